"""Joining the reports of shards and attempts, and telling whether they did all of the work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ubunye_ci.core.errors import UsageError
from ubunye_ci.core.findings import Finding
from ubunye_ci.report.model import VARIABLE, Invocation, Report, TaskResult
from ubunye_ci.report.parts import Part
from ubunye_ci.report.text import listed

_WORST_FIRST = ("failed", "blocked", "unchecked", "passed", "skipped", "removed")
#: By task and date, the results that no later attempt replaces.
_Latest = dict[tuple[str, str | None], list[tuple[TaskResult, Part]]]
_MOST_SHARDS = 10_000


def merge(parts: list[Part]) -> Report:
    """Each task's latest attempt, with that attempt's findings."""
    _require_one_job(parts)
    latest, last = _latest(parts), newest(parts)
    speaks_for = {(task.id, part) for results in latest.values() for task, part in results}
    known = {name for name, _ in latest}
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
            for results in latest.values()
        ],
        "findings": [*_gaps(parts), *_repeated(latest), *findings.values()],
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
    first, second = (part.report.call or Invocation() for part in (one, other))
    if one.report.call and other.report.call and first.conditions != second.conditions:
        return _difference(first.conditions, second.conditions)
    if one.report.shard == other.report.shard and first.leg and second.leg not in (None, first.leg):
        return f"matrix leg ({first.leg}; {second.leg})"
    return ""


def _latest(parts: list[Part]) -> _Latest:
    found: _Latest = {}
    for part in parts:
        for task in part.report.tasks:
            earlier = found.get((task.id, task.dt), [])
            # One shard may run, only to feed its own, a task that another shard checks.
            own = [(t, p) for t, p in earlier if t.why != "upstream"]
            if task.why != "upstream" or not own:
                found[task.id, task.dt] = [*(r for r in own if _apart(r[1], part)), (task, part)]
    return found


def _repeated(latest: _Latest) -> Iterator[Finding]:
    if twice := {name: results for (name, _), results in latest.items() if len(results) > 1}:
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


def _inputs(part: Part) -> dict[str, str]:
    """What the shards of one call have in common, by the name that a message gives it."""
    report = part.report
    return {
        **(report.call.conditions if report.call else {}),
        "selection": report.scope,
        "number of shards": (report.shard or "").partition("/")[2],
    }


def _difference(one: Mapping[str, str], other: Mapping[str, str]) -> str:
    name = next(name for name in {**one, **other} if one.get(name) != other.get(name))
    if name.startswith(VARIABLE):
        return name
    return f"{name} ({one.get(name) or 'none'}; {other.get(name) or 'none'})"


def _gaps(parts: Sequence[Part]) -> Iterator[Finding]:
    calls: dict[object, list[Part]] = {}
    for part in (part for part in parts if part.report.shard):
        calls.setdefault(frozenset(_inputs(part).items()), []).append(part)
    for own in calls.values():
        if absent := _absent(own):
            first, remedy = own[0], "Run it again."
            if other := next((o[0] for o in calls.values() if o is not own), None):
                remedy = (
                    f"{first.name} and {other.name} are of different calls: they differ in "
                    f"{_difference(_inputs(first), _inputs(other))}. Give every shard the same inputs."
                )
            message = f"There is no result from shard {absent}, so its tasks may not have run."
            yield Finding.of("shard-missing", f"{message} {remedy}")
        yield from _split_differently(own)


def _absent(own: Sequence[Part]) -> str:
    count = _inputs(own[0])["number of shards"]
    every = [f"{index}/{count}" for index in range(1, min(int(count), _MOST_SHARDS) + 1)]
    dates: dict[str | None, set[str]] = {}
    for report in (part.report for part in own):
        dates.setdefault(report.shard, set()).update(report.call.dates if report.call else ())
    if absent := [shard for shard in every if shard not in dates]:
        return listed(absent, 10)
    asked = set().union(*dates.values())
    behind = {shard: sorted(asked - dates[shard]) for shard in every if asked - dates[shard]}
    return listed([f"{shard} for {listed(days, 3)}" for shard, days in behind.items()], 3)


def _split_differently(own: Sequence[Part]) -> Iterator[Finding]:
    newest = {part.report.shard: part for part in own}.values()
    splits = {p.report.call.split: p for p in newest if p.report.call and p.report.call.split}
    if len(splits) > 1:
        message = (
            f"{listed([part.name for part in splits.values()], 3)} divided the tasks differently, "
            "so some may have run twice and others not at all. They differ in --changed, the base, "
            "or a variable that a path depends on. Run every shard again, with the same inputs."
        )
        yield Finding.of("shards-disagree", message)
