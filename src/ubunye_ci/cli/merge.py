"""`ubunye-ci merge`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags

if TYPE_CHECKING:
    from ubunye_ci.commands.session import Session


@click.command("merge")
@click.argument("folders", nargs=-1, required=True)
@flags.out
def command(folders: tuple[str, ...], out: str | None) -> int:
    """Join the result folders at or below FOLDERS into one, with each task's latest attempt."""
    from ubunye_ci.commands import result_folder, session
    from ubunye_ci.report import merging, parts

    def work(call: Session) -> None:
        assert call.wanted_out
        given, wanted = list(map(Path, folders)), call.wanted_out.resolve()
        if parts.is_one(wanted, given):
            call.inputs.append(wanted)
            result_folder.require_apart(wanted, call.inputs)
        found = parts.find(given, wanted)
        call.inputs += [part.folder for part in found]
        call.report = report = merging.merge(found)
        call.comment = report.command == "check"
        report.findings += [finding for part in found for finding in parts.damage(part)]
        if report.command == "export":
            from ubunye_ci.exports import merge

            report.findings += parts.copy_files(found, call.out, merge.NAMES)
            merge.join(merging.newest(found), call.out / "exports")
        else:
            report.findings += parts.copy_files(found, call.out, ())

    return session.run_command("merge", work, out=out, inputs=folders)
