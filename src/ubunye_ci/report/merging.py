"""Joining the reports of shards and attempts."""

from __future__ import annotations

from collections.abc import Iterator

from ubunye_ci.core.errors import UsageError
from ubunye_ci.core.findings import Finding
from ubunye_ci.report import shards
from ubunye_ci.report.model import Call, Report, TaskResult
from ubunye_ci.report.parts import Part
from ubunye_ci.report.text import listed

_WORST_FIRST = ("failed", "blocked", "unchecked", "passed", "skipped", "removed")
#: By task and date, the results that no later attempt replaces.
_Standing = dict[tuple[str, str | None], list[tuple[TaskResult, Part]]]


def merge(parts: list[Part]) -> Report:
    """Each task's latest attempt, with that attempt's findings."""
    _require_one_job(parts)
    standing, last = _standing(parts), newest(parts)
    speaks_for = {(task.id, part) for results in standing.values() for task, part in results}
    known = {name for name, _ in standing}
    findings = {
        finding.model_dump_json(): finding
        for part in parts
        for finding in part.report.findings
        if ((finding.task, part) in speaks_for if finding.task in known else part in last)
    }
    merged = {
        "shard": None,
        "call": None,
        "seconds": max(part.report.seconds or 0 for part in last),
        "tasks": [
            min((task for task, _ in results), key=lambda task: _WORST_FIRST.index(task.status))
            for results in standing.values()
        ],
        "findings": [*shards.gaps(parts), *_repeated(standing), *findings.values()],
    }
    return parts[-1].report.model_copy(update=merged)


def newest(parts: list[Part]) -> list[Part]:
    """The last attempt of each shard."""
    found: dict[object, list[Part]] = {}
    for part in parts:
        others = found.get(key := (part.report.scope, part.report.shard), [])
        found[key] = [*(other for other in others if _apart(other, part)), part]
    return [part for same in found.values() for part in same]


def _apart(one: Part, other: Part) -> str:
    """Why the second is no later attempt at the work of the first; empty if it is one."""
    first, second = (part.report.call or Call() for part in (one, other))
    if one.report.call and other.report.call and first.conditions != second.conditions:
        return shards.difference(first.conditions, second.conditions)
    if one.report.shard == other.report.shard and first.leg and second.leg not in (None, first.leg):
        return f"matrix leg ({first.leg}; {second.leg})"
    return ""


def _standing(parts: list[Part]) -> _Standing:
    found: _Standing = {}
    for part in parts:
        for task in part.report.tasks:
            earlier = found.get((task.id, task.dt), [])
            # One shard may run, only to feed its own, a task that another shard checks.
            own = [(t, p) for t, p in earlier if t.why != "upstream"]
            if task.why != "upstream" or not own:
                found[task.id, task.dt] = [*(r for r in own if _apart(r[1], part)), (task, part)]
    return found


def _repeated(standing: _Standing) -> Iterator[Finding]:
    if twice := {name: results for (name, _), results in standing.items() if len(results) > 1}:
        (_, one), (_, other), *_ = next(iter(twice.values()))
        message = (
            f"{listed(twice, 3)} ran in both {one.name} and {other.name}, which differ in "
            f"{_apart(one, other)}. The worst result is shown. To see each, merge them separately."
        )
        yield Finding.of("merged-different-calls", message)


def _require_one_job(parts: list[Part]) -> None:
    for what, examples in (
        ("commands", {part.report.command: part for part in parts}),
        ("commits", {part.report.identity.get("git_commit"): part for part in parts}),
    ):
        named = [f"{value} in {part.name}" for value, part in examples.items() if value]
        if len(named) > 1:
            raise UsageError(
                f"These results come from different {what}: {listed(named, 5)}. "
                "Merge only the shards and attempts of one job."
            )
