"""Each column's statistics, before and after."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ubunye_ci.checks.diff import values
from ubunye_ci.checks.diff.database import Database
from ubunye_ci.checks.diff.tables import Field, Table
from ubunye_ci.report.diffs import Profile, Statistics

_BINS = 16
# An exact distinct count holds every value in memory. In a large table, a column with many values
# is counted on those whose hash ends in five zero bits: the same ones on both sides.
_LARGE_ROWS, _PROBE_ROWS, _MANY_VALUES, _THINNING = 1_000_000, 200_000, 100_000, 32
# Columns to a query, since each distinct count has a hash table of its own.
_BATCH = 16


@dataclass
class _Measured:
    statistics: Statistics
    #: Of the finite numbers, in a numeric column that has any.
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def profile(
    db: Database, base: Table, head: Table, names: Sequence[str], key: Sequence[str], samples: bool
) -> list[Profile]:
    profiles = []
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        thinned = _many_valued(db, max(base, head, key=lambda table: table.rows), batch)
        before, after = (_measure(db, t, batch, thinned, key, samples) for t in (base, head))
        for name in batch:
            old, new = before.get(name), after.get(name)
            if name not in key:
                _add_histograms(db, name, [(base, old), (head, new)])
            profiles.append(
                Profile(
                    column=name,
                    type=(head.fields.get(name) or base.fields[name]).type_name,
                    base=old.statistics if old else None,
                    head=new.statistics if new else None,
                    mean_shift=_shift(old.mean, new.mean) if old and new else None,
                )
            )
    return profiles


def _many_valued(db: Database, table: Table, names: Sequence[str]) -> set[str]:
    names = [name for name in names if name in table.fields]
    if table.rows <= _LARGE_ROWS or not names:
        return set()
    counts = ", ".join(f"count(DISTINCT hash({table.fields[name].sql}))" for name in names)
    found = db.row(f"SELECT {counts} FROM (FROM {table.view} LIMIT {_PROBE_ROWS})")
    return {name for name, count in zip(names, found, strict=True) if count > _MANY_VALUES}


def _finite(field: Field) -> str:
    number = f"{field.sql}::DOUBLE"
    return f"if(isfinite({number}), {number}, NULL)" if field.type.id in values.FLOATS else number


def _measure(
    db: Database,
    table: Table,
    names: Sequence[str],
    thinned: set[str],
    key: Sequence[str],
    samples: bool,
) -> dict[str, _Measured]:
    aggregates = {}
    for name in filter(table.fields.__contains__, names):
        field = table.fields[name]
        value = values.aligned(field.sql, field.type, field.type)
        parts = {"filled": f"count({field.sql})"}
        if [name] != list(key):
            share = f" FILTER (hash({value}) % {_THINNING} = 0)" if name in thinned else ""
            parts["distinct"] = f"count(DISTINCT {value}){share}"
        if samples and field.type.id not in values.NESTED:
            parts |= {end: values.as_text(f"{end}({value})") for end in ("min", "max")}
        if field.type.id in values.NUMBERS and name not in key:
            functions = {"mean": "avg", "low": "min", "high": "max"}
            parts |= {part: f"{call}({_finite(field)})" for part, call in functions.items()}
        aggregates[name] = "{" + ", ".join(f"'{k}': {sql}" for k, sql in parts.items()) + "}"
    if not aggregates:
        return {}
    found = db.row(f"SELECT {', '.join(aggregates.values())} FROM {table.view}")
    measured = {}
    for name, got in zip(aggregates, found, strict=True):
        estimated = name in thinned and "distinct" in got
        distinct = got.get("distinct", got["filled"]) * (_THINNING if estimated else 1)
        mean = got.get("mean")
        statistics = Statistics(
            nulls=table.rows - got["filled"],
            distinct=min(distinct, got["filled"]),
            estimated=estimated,
            min=got.get("min"),
            max=got.get("max"),
            mean=f"{mean:.7g}" if samples and mean is not None else None,
        )
        measured[name] = _Measured(statistics, mean, got.get("low"), got.get("high"))
    return measured


def _add_histograms(db: Database, name: str, sides: list[tuple[Table, _Measured | None]]) -> None:
    numeric = [(table, side) for table, side in sides if side and side.low is not None]
    ends = [end for _, side in numeric for end in (side.low, side.high) if end is not None]
    if not ends or not 0 < (width := (max(ends) - min(ends)) / _BINS) < math.inf:
        return
    for table, side in numeric:
        position = f"floor(({_finite(table.fields[name])} - {min(ends):.17e}) / {width:.17e})"
        counts = dict(db.rows(f"SELECT {position}::TINYINT, count(*) FROM {table.view} GROUP BY 1"))
        side.statistics.histogram = [counts.get(at, 0) for at in range(_BINS)]
        side.statistics.histogram[-1] += counts.get(_BINS, 0)


def _shift(before: float | None, after: float | None) -> float | None:
    if not before or after is None:
        return None
    percent = round((after - before) / abs(before) * 100, 6)
    return float(f"{percent:.3g}") if math.isfinite(percent) else None
