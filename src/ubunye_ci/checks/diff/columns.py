"""The columns that both sides have, and what it means for two of their cells to be the same."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from ubunye_ci.checks.diff import values
from ubunye_ci.checks.diff.database import Database
from ubunye_ci.checks.diff.tables import Table

# Noise is what summing in another order does. A looser 1e-9 would hide a cent in ten million.
_DOUBLE_NOISE, _SINGLE_NOISE = 1e-12, 1e-6
# Subtraction leaves residue near zero. In a column of only tiny values, that size is the signal.
_RESIDUE, _TINY = 1e-12, 1e-6


@dataclass(frozen=True)
class SharedColumn:
    """A column of the views `base` and `head`, where it has one name and one type."""

    name: str
    sql: str
    type: Any
    #: Whether floats in it may differ a little and still be the same.
    loose: bool = False
    #: The difference that is passed over whatever the values' size.
    margin: float = 0.0

    def exact(self, row: str) -> str:
        value = f"{row}.{self.sql}"
        return values.without_floats(value, self.type) if self.loose else value

    def floats(self, row: str) -> str:
        return values.floats(f"{row}.{self.sql}", self.type)

    def same(self, one: str, other: str) -> str:
        """SQL that is true or false, never null, for this column in two rows."""
        a, b = f"{one}.{self.sql}", f"{other}.{self.sql}"
        equal = f"({a} IS NOT DISTINCT FROM {b})"
        if not self.loose:
            return equal
        if self.type.id in values.FLOATS:
            near = close(f"{a}::DOUBLE", f"{b}::DOUBLE", self.type.id == "float", self.margin)
        else:
            pairs = f"list_zip({self.floats(one)}, {self.floats(other)})"
            each = close("p[1]['v']", "p[2]['v']", "p[1]['single']", self.margin)
            shape = f"({self.exact(one)} IS NOT DISTINCT FROM {self.exact(other)})"
            near = f"{shape} AND len([1 FOR p IN {pairs} IF NOT {each}]) = 0"
        return f"(CASE WHEN {equal} THEN true ELSE coalesce({near}, false) END)"


def close(a: str, b: str, single: str | bool, margin: str | float) -> str:
    """SQL for whether two doubles are the same but for noise, or within the margin."""
    gap, size = f"abs({a} - {b})", f"greatest(abs({a}), abs({b}))"
    # pandas holds integers as floats once one is null, and those stay exact.
    counts = f"CASE WHEN {single} THEN {2**24} ELSE {2**53} END"
    whole = f"{a} = trunc({a}) AND {b} = trunc({b}) AND {size} <= {counts}"
    noise = f"CASE WHEN {whole} THEN 0 WHEN {single} THEN {_SINGLE_NOISE} ELSE {_DOUBLE_NOISE} END"
    allowed = f"{size} * {noise} + greatest({margin}, if({a} = 0 OR {b} = 0, {_RESIDUE}, 0))"
    within = f"isfinite({gap}) AND {gap} <= {allowed}"
    return f"(({a} IS NOT DISTINCT FROM {b}) OR coalesce({within}, false))"


def shared_columns(
    db: Database, base: Table, head: Table, ignore: Collection[str], tolerance: float | None
) -> list[SharedColumn]:
    """Create the views `base` and `head`, and return their columns in the head's order."""
    names = [name for name in head.fields if name in base.fields and name not in ignore]
    if not names:
        return []
    for view, own, other in (("base", base, head), ("head", head, base)):
        selected = ", ".join(
            values.aligned(f"t.{own.fields[n].sql}", own.fields[n].type, other.fields[n].type)
            + f" AS v{at}"
            for at, n in enumerate(names)
        )
        db.run(f"CREATE VIEW {view} AS SELECT {selected} FROM {own.view} t")
    columns = []
    for at, (name, kind) in enumerate(zip(names, db.types("FROM head"), strict=True)):
        column = SharedColumn(name, f"v{at}", kind)
        if tolerance != 0 and values.holds(kind, values.FLOATS):
            residue = 0.0 if _only_tiny(db, column) else _RESIDUE
            column = replace(column, loose=True, margin=max(tolerance or 0.0, residue))
        columns.append(column)
    return columns


def _only_tiny(db: Database, column: SharedColumn) -> bool:
    large = f"[1 FOR f IN {column.floats('t')} IF isfinite(f['v']) AND abs(f['v']) >= {_TINY}]"
    return not any(
        db.rows(f"SELECT 1 FROM {view} t WHERE len({large}) > 0 LIMIT 1")
        for view in ("base", "head")
    )


def listed(columns: list[SharedColumn], row: str = "") -> str:
    return ", ".join(f"{row}.{column.sql}" if row else column.sql for column in columns)
