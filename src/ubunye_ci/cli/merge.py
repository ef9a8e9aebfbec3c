"""`ubunye-ci merge`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags

if TYPE_CHECKING:
    from ubunye_ci.cli.session import Session


@click.command("merge")
@click.argument("folders", nargs=-1, required=True)
@flags.out
def command(folders: tuple[str, ...], out: str | None) -> int:
    """Join the result folders at or below FOLDERS into one, with each task's latest attempt."""
    from ubunye_ci.cli import session
    from ubunye_ci.report import merging

    def work(call: Session) -> None:
        assert call.wanted_out
        parts = merging.find(map(Path, folders), call.wanted_out.resolve())
        call.inputs += [part.folder for part in parts]
        call.report = merging.merge(parts)
        call.comment = call.report.command == "check"
        call.report.findings += merging.copy_files(parts, call.out)

    return session.conduct("merge", work, out=out, inputs=folders)
