"""`ubunye-ci merge`"""

from __future__ import annotations

import click

from ubunye_ci.cli import options as flags


@click.command("merge")
@click.argument("folders", nargs=-1, required=True)
@flags.out
def command(folders: tuple[str, ...], out: str | None) -> int:
    """Join the result folders at or below FOLDERS into one, with each task's latest attempt."""
    from ubunye_ci.commands.merge import merge
    from ubunye_ci.commands.session import run_command

    return run_command("merge", lambda session: merge(session, folders), out=out, inputs=folders)
