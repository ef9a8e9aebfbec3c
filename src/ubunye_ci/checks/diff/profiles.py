"""Each column's statistics, before and after."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ubunye_ci.checks.diff import values
from ubunye_ci.checks.diff.database import Database
from ubunye_ci.checks.diff.tables import Table
from ubunye_ci.report.model import Profile, Statistics

_BINS = 16
# An exact distinct count holds every value in memory. In a large table, a column with many values
# is counted on those whose hash ends in four zero bits: the same ones on both sides.
_LARGE_ROWS, _PROBE_ROWS, _MANY_VALUES, _THINNING = 1_000_000, 100_000, 50_000, 16


@dataclass
class _Measured:
    statistics: Statistics
    #: A query for values `v` and how many rows `n` hold them.
    source: str
    #: Of the finite numbers, in a numeric column that has any.
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def profile(
    db: Database, base: Table, head: Table, names: Sequence[str], key: Sequence[str], samples: bool
) -> list[Profile]:
    profiles = []
    for name in names:
        tables = [table for table in (base, head) if name in table.fields]
        unique = [name] == list(key)
        # An estimate is poor on a side that has few values, so both must have many.
        estimated = not unique and all(_many_valued(db, table, name) for table in tables)
        old, new = (
            _measure(db, table, name, key, estimated, samples) if table in tables else None
            for table in (base, head)
        )
        _add_histograms(db, [side for side in (old, new) if side and side.low is not None])
        profiles.append(
            Profile(
                column=name,
                type=tables[-1].fields[name].type_name,
                base=old.statistics if old else None,
                head=new.statistics if new else None,
                mean_shift=_shift(old.mean, new.mean) if old and new else None,
            )
        )
    return profiles


def _many_valued(db: Database, table: Table, name: str) -> bool:
    probe = f"SELECT {table.fields[name].sql} AS v FROM {table.view} LIMIT {_PROBE_ROWS}"
    query = f"SELECT count(DISTINCT hash(v)) FROM ({probe})"
    return table.rows > _LARGE_ROWS and db.row(query)[0] > _MANY_VALUES


def _measure(
    db: Database, table: Table, name: str, key: Sequence[str], estimated: bool, samples: bool
) -> _Measured:
    kind = table.fields[name].type
    value = values.aligned(f"t.{table.fields[name].sql}", kind, kind)
    source = f"SELECT {value} AS v, 1 AS n FROM {table.view} t"
    number = "if(isfinite(v), v, NULL)" if kind.id in values.FLOATS else "v"
    parts = {"filled": "count(v)", "distinct": "count(v)"}
    mean_sql = f"avg({number}::DOUBLE)"
    if estimated:
        share = (
            f"SELECT count(DISTINCT v) FROM ({source}) WHERE hash(v) & {_THINNING - 1}::UBIGINT = 0"
        )
        parts["distinct"] = f"({share}) * {_THINNING}"
    elif [name] != list(key):
        # Parquet's dictionaries make this grouping cheaper than any aggregate over the rows.
        grouped = f"SELECT v, count(*) AS n FROM ({source}) WHERE v IS NOT NULL GROUP BY v"
        db.run(f"CREATE OR REPLACE TABLE {table.view}_values AS {grouped}")
        source = f"FROM {table.view}_values"
        parts["filled"] = "coalesce(sum(n), 0)"
        mean_sql = f"weighted_avg({number}::DOUBLE, n)"
    if samples and kind.id not in values.NESTED:
        parts |= {end: values.as_text(f"{end}(v)") for end in ("min", "max")}
    if kind.id in values.NUMBERS and name not in key:
        parts |= {
            "mean": mean_sql,
            "low": f"min({number})::DOUBLE",
            "high": f"max({number})::DOUBLE",
        }
    found = db.row(f"SELECT {', '.join(parts.values())} FROM ({source})")
    got = dict(zip(parts, found, strict=True))
    mean = got.get("mean")
    statistics = Statistics(
        nulls=table.rows - got["filled"],
        distinct=min(got["distinct"], got["filled"]),
        estimated=estimated,
        min=got.get("min"),
        max=got.get("max"),
        mean=_rounded(mean) if samples and mean is not None else None,
    )
    return _Measured(statistics, source, mean, got.get("low"), got.get("high"))


def _add_histograms(db: Database, sides: list[_Measured]) -> None:
    ends = [end for side in sides for end in (side.low, side.high) if end is not None]
    if not ends or not 0 < (width := (max(ends) - min(ends)) / _BINS) < math.inf:
        return
    # NaN and the infinities cast to null.
    position = f"TRY_CAST(floor((v::DOUBLE - {min(ends):.17e}) / {width:.17e}) AS TINYINT)"
    for side in sides:
        counts = dict(db.rows(f"SELECT {position}, sum(n) FROM ({side.source}) GROUP BY 1"))
        side.statistics.histogram = [counts.get(at, 0) for at in range(_BINS)]
        side.statistics.histogram[-1] += counts.get(_BINS, 0)


def _rounded(number: float) -> str:
    """Seven significant digits, without the exponent that they would get from ten million up."""
    short = float(f"{number:.7g}")
    return f"{short:.15g}"


def _shift(before: float | None, after: float | None) -> float | None:
    if not before or after is None:
        return None
    percent = round((after - before) / abs(before) * 100, 6)
    return float(f"{percent:.3g}") if math.isfinite(percent) else None
