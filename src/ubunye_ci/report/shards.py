"""Whether the shards of a call, taken together, did all of its work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ubunye_ci.core.findings import Finding
from ubunye_ci.report.model import VARIABLE
from ubunye_ci.report.parts import Part
from ubunye_ci.report.text import listed

_MOST_SHARDS = 10_000


def terms(part: Part) -> dict[str, str]:
    """What the shards of one call have in common, by the name that a message gives it."""
    report = part.report
    return {
        **(report.call.conditions if report.call else {}),
        "selection": report.scope,
        "number of shards": (report.shard or "").partition("/")[2],
    }


def difference(one: Mapping[str, str], other: Mapping[str, str]) -> str:
    name = next(name for name in {**one, **other} if one.get(name) != other.get(name))
    if name.startswith(VARIABLE):
        return name
    return f"{name} ({one.get(name) or 'none'}; {other.get(name) or 'none'})"


def gaps(parts: Sequence[Part]) -> Iterator[Finding]:
    calls: dict[object, list[Part]] = {}
    for part in (part for part in parts if part.report.shard):
        calls.setdefault(frozenset(terms(part).items()), []).append(part)
    for own in calls.values():
        if absent := _absent(own):
            first, remedy = own[0], "Run it again."
            if stranger := next((o[0] for o in calls.values() if o is not own), None):
                remedy = (
                    f"{first.name} and {stranger.name} are of different calls: they differ in "
                    f"{difference(terms(first), terms(stranger))}. Give every shard the same inputs."
                )
            message = f"There is no result from shard {absent}, so its tasks may not have run."
            yield Finding.of("shard-missing", f"{message} {remedy}")
        yield from _split_differently(own)


def _absent(own: Sequence[Part]) -> str:
    count = terms(own[0])["number of shards"]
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
