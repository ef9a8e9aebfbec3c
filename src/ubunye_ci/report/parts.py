"""The result folders that `merge` is given: finding them, and gathering their files."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.core.files import write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.report.model import UNFINISHED, Report
from ubunye_ci.report.text import listed

MAX_REPORT_BYTES = 200_000_000
_UPLOADED = "Did the shards get as far as uploading their results?"


@dataclass(eq=False)
class Part:
    folder: Path
    report: Report

    @property
    def name(self) -> str:
        inside = self.folder.is_relative_to(Path.cwd())
        return os.path.relpath(self.folder) if inside else str(self.folder)


def is_one(out: Path, folders: Iterable[Path]) -> bool:
    """Whether the folder to be written holds a result to merge, rather than an earlier merge's."""
    with suppress(Failure, OSError):
        if any(out.is_relative_to(folder.resolve()) for folder in folders):
            return (out / UNFINISHED).exists() or bool(read(out / "report.json").call)
    return False


def find(folders: Iterable[Path], out: Path) -> list[Part]:
    """The result folders at or below these, earliest attempt first."""
    files: dict[Path, Path] = {}
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"There is no folder {folder}. {_UPLOADED}")
        for name in (UNFINISHED, "report.json"):
            files.update((file.parent, file) for file in sorted(folder.resolve().rglob(name)))
    parts = [
        Part(home, read(file))
        for home, file in files.items()
        if not home.is_relative_to(out) and files.keys().isdisjoint(home.parents)
    ]
    if not parts:
        raise Failure(f"There is no report.json to merge. {_UPLOADED}")
    return sorted(parts, key=lambda part: (part.report.attempt or 1, part.report.started_at or ""))


def read(file: Path) -> Report:
    if file.stat().st_size > MAX_REPORT_BYTES:
        raise Failure(f"{file} is over {MAX_REPORT_BYTES:,} bytes.")
    try:
        return Report.model_validate_json(file.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as invalid:
        why = invalid.errors()[0]["msg"]
        raise Failure(f"{file} is not a report of ubunye-ci ({why}). Download it again.") from None


def damage(part: Part) -> Iterator[Finding]:
    """Files that the report names, and that are not there as they were written."""

    def whole(name: str) -> bool:
        file = part.folder / name
        digest = file.with_suffix(".sha256")
        if not (file.resolve().is_relative_to(part.folder) and file.is_file()):
            return False
        return not (name.startswith("records/") and digest.is_file()) or (
            digest.read_bytes().startswith(hashlib.sha256(file.read_bytes()).hexdigest().encode())
        )

    named = (name for task in part.report.tasks for name in (task.record, task.log, *task.exports))
    if lost := [name for name in dict.fromkeys(named) if name and not whole(name)]:
        message = f"In {part.name}, missing or altered: {listed(lost, 3)}. Download it again."
        yield Finding.of("result-incomplete", message)


def copy_files(parts: list[Part], out: Path, joined: Collection[str]) -> Iterator[Finding]:
    """Gather every attempt's records, logs and exports. Shards differ in the `joined` exports."""
    writers: dict[Path, str | None] = {}
    disputed: dict[str, None] = {}
    for part in parts:
        for kind in ("records", "logs", "exports"):
            for file in sorted((part.folder / kind).rglob("*")):
                if not file.is_file() or not file.resolve().is_relative_to(part.folder):
                    continue
                name, content = file.relative_to(part.folder), file.read_bytes()
                other_shard = writers.get(name, part.report.shard) != part.report.shard
                if other_shard and part.report.command == "export":
                    own = name.as_posix().removeprefix("exports/")
                    if own not in joined and (out / name).read_bytes() != content:
                        disputed[name.as_posix()] = None
                writers[name] = part.report.shard
                write_whole(out / name, content)
    if disputed:
        message = f"Shards wrote {listed(disputed, 3)} differently. Export without --shard."
        yield Finding.of("shards-disagree", message)
