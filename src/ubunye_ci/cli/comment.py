"""`ubunye-ci comment`"""

from __future__ import annotations

from pathlib import Path

import click

from ubunye_ci import platforms


@click.command("comment")
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path))
def command(folders: tuple[Path, ...]) -> int:
    """Post the comments that a fork's run left in its downloaded artifacts."""
    from ubunye_ci.platforms.github.relay import relay

    relay(platforms.enter(), folders)
    return 0
