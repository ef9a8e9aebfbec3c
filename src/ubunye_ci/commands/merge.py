"""`merge`: the result folders of shards and attempts, as one."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ubunye_ci.commands.session import Session, require_apart
from ubunye_ci.report import merging, parts


def merge(session: Session, folders: Sequence[str]) -> None:
    assert session.wanted_out
    given, wanted = list(map(Path, folders)), session.wanted_out.resolve()
    if parts.is_one(wanted, given):
        session.inputs.append(wanted)
        require_apart(wanted, session.inputs)
    found = parts.find(given, wanted)
    session.inputs += [part.folder for part in found]
    session.report = report = merging.merge(found)
    session.comment = report.command == "check"
    report.findings += [finding for part in found for finding in parts.damage(part)]
    if report.command == "export":
        from ubunye_ci.exports.merge import NAMES, join

        report.findings += parts.copy_files(found, session.out, NAMES)
        join(merging.newest(found), session.out / "exports")
    else:
        report.findings += parts.copy_files(found, session.out, ())
