"""`ubunye-ci init`"""

from __future__ import annotations

import click

from ubunye_ci.platforms import starters


@click.command("init")
@click.option(
    "--ci",
    type=click.Choice(list(starters.STARTERS), case_sensitive=False),
    help="Default: the one that the repository's files or remote show.",
)
def command(ci: str | None) -> int:
    """Write the pull request check for this repository's CI, and a ubunye-ci.yaml.

    A file that is there already is left as it is.
    """
    from ubunye_ci.commands.init import init

    init(ci, click.echo)
    return 0
