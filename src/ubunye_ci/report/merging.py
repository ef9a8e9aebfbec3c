"""Joining the result folders of shards and attempts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ubunye_ci.errors import Failure, UsageError
from ubunye_ci.files import write_whole
from ubunye_ci.report.model import Finding, Report, TaskResult

MAX_REPORT_BYTES = 200_000_000


@dataclass
class Part:
    folder: Path
    report: Report


def find(folders: Iterable[Path], out: Path) -> list[Part]:
    """The result folders at or below these, earliest attempt first."""
    files: dict[Path, None] = {}
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"There is no folder {folder}. Name the downloaded result folders.")
        files.update(dict.fromkeys(sorted(folder.resolve().rglob("report.json"))))
    homes = {file.parent for file in files}
    parts = [
        Part(file.parent, read(file))
        for file in files
        if not file.is_relative_to(out) and homes.isdisjoint(file.parent.parents)
    ]
    if not parts:
        raise Failure("There is no report.json to merge. Did the shards upload their results?")
    return sorted(parts, key=lambda part: (part.report.attempt or 1, part.report.started_at or ""))


def read(file: Path) -> Report:
    if file.stat().st_size > MAX_REPORT_BYTES:
        raise Failure(f"{file} is over {MAX_REPORT_BYTES:,} bytes.")
    try:
        return Report.model_validate_json(file.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as invalid:
        why = invalid.errors()[0]["msg"]
        raise Failure(f"{file} is not a report of ubunye-ci ({why}). Download it again.") from None


def merge(parts: list[Part]) -> Report:
    """Each task's latest attempt, with that attempt's findings."""
    _require_one_call(parts)
    latest: dict[tuple[str, str | None], tuple[TaskResult, Report]] = {}
    for report in (part.report for part in parts):
        for task in report.tasks:
            known = latest.get((task.id, task.dt))
            # One shard may run, only to feed its own, a task that another shard checks.
            if not known or task.why != "upstream" or known[0].why == "upstream":
                latest[task.id, task.dt] = (task, report)
    newest = {(part.report.scope, part.report.shard): part.report for part in parts}
    speaks_for = {(task.id, id(report)) for task, report in latest.values()}
    listed = {name for name, _ in latest}
    findings = {
        finding.model_dump_json(): finding
        for report in (part.report for part in parts)
        for finding in report.findings
        if (
            (finding.task, id(report)) in speaks_for
            if finding.task in listed
            else newest[report.scope, report.shard] is report
        )
    }
    merged = {
        "shard": None,
        "seconds": max(report.seconds or 0 for report in newest.values()),
        "tasks": [task for task, _ in latest.values()],
        "findings": [*_missing_shards(newest), *findings.values()],
    }
    return parts[-1].report.model_copy(update=merged)


def copy_files(parts: list[Part], out: Path) -> Iterator[Finding]:
    """Gather every attempt's records, logs and exports."""
    writers: dict[Path, str | None] = {}
    for part in parts:
        for name in ("records", "logs", "exports"):
            for file in sorted((part.folder / name).rglob("*")):
                if not file.is_file() or not file.resolve().is_relative_to(part.folder):
                    continue
                target, content = out / file.relative_to(part.folder), file.read_bytes()
                rival = writers.get(target, part.report.shard) != part.report.shard
                if rival and part.report.command == "export" and target.read_bytes() != content:
                    message = f"Two shards wrote {target.relative_to(out)} differently. Export without --shard."
                    yield Finding(rule="shards-disagree", severity="error", message=message)
                writers[target] = part.report.shard
                write_whole(target, content)


def _require_one_call(parts: list[Part]) -> None:
    reports = [part.report for part in parts]
    for what, values in (
        ("commands", {report.command for report in reports}),
        ("commits", {report.identity.get("git_commit") for report in reports} - {None}),
    ):
        if len(values) > 1:
            raise UsageError(
                f"These results come from different {what}: {', '.join(sorted(map(str, values)))}. "
                "Merge only the shards and attempts of one job."
            )


def _missing_shards(present: Iterable[tuple[str, str | None]]) -> Iterator[Finding]:
    seen: dict[tuple[str, str], set[str]] = {}
    for scope, shard in present:
        if shard:
            index, _, count = shard.partition("/")
            seen.setdefault((scope, count), set()).add(index)
    for (_, count), indexes in seen.items():
        absent = [
            f"{n}/{count}" for n in range(1, min(int(count), 1000) + 1) if str(n) not in indexes
        ]
        if absent:
            message = (
                f"There is no result from shard {', '.join(absent)}, "
                "so its tasks may not have run. Run it again."
            )
            yield Finding(rule="shard-missing", severity="error", message=message)
