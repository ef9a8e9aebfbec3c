"""How one output differs between the base and the head."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from ubunye_ci.checks.diff.columns import shared_columns
from ubunye_ci.checks.diff.database import Database, database
from ubunye_ci.checks.diff.profiles import profile
from ubunye_ci.checks.diff.rows import SAMPLES, Rows, choose_key, compare_rows
from ubunye_ci.checks.diff.tables import Table, load
from ubunye_ci.checks.diff.values import as_text
from ubunye_ci.report.model import DataDiff, SampleRow


def compare(
    output: str,
    base: Sequence[Path],
    head: Sequence[Path],
    *,
    keys: Sequence[Sequence[str]] = (),
    ignore: Collection[str] = (),
    tolerance: float | None = None,
    samples: bool = False,
) -> DataDiff:
    """Compare two lists of Parquet files. An empty list is a new or a removed output.

    `keys` are candidates, best first. Without `samples`, the result holds no cell's value.
    """
    diff = DataDiff(output=output)
    with database() as db:
        old, new = load(db, "old_files", base), load(db, "new_files", head)
        diff.base_rows, diff.head_rows = old.rows if base else None, new.rows if head else None
        if base and head:
            diff.schema_changes = _schema_changes(old, new)
        elif base or head:
            diff.schema_changes = ["the output is new" if head else "the output is removed"]

        columns = shared_columns(db, old, new, ignore, tolerance)
        key, diff.rejected_keys = choose_key(db, columns, keys)
        shown = [column.name for column in columns]
        if columns:
            rows = compare_rows(db, columns, key, samples)
        elif old.fields.keys() & new.fields.keys():
            # Every column is ignored, which leaves the row count.
            rows = Rows(max(new.rows - old.rows, 0), max(old.rows - new.rows, 0))
        else:
            rows = Rows(new.rows, old.rows)
            table, side = (new, "head") if new.fields else (old, "base")
            shown = [name for name in table.fields if name not in ignore]
            rows.samples = _first_rows(db, table, shown, side) if samples and shown else []

        diff.key = rows.key
        diff.added, diff.removed, diff.changed = rows.added, rows.removed, rows.changed
        diff.columns, diff.samples = rows.columns, rows.samples
        diff.sample_columns = shown if rows.samples else []
        moved = [
            name
            for name in {**new.fields, **old.fields}
            if rows.added or rows.removed or name in rows.columns or _reshaped(name, old, new)
            if name not in ignore
        ]
        diff.profiles = profile(db, old, new, moved, diff.key, samples)
    return diff


def _reshaped(name: str, old: Table, new: Table) -> str | None:
    before, after = (t.fields[name].type_name if name in t.fields else None for t in (old, new))
    if before is None:
        return f"column {name} added ({after})"
    if after is None:
        return f"column {name} removed ({before})"
    return f"column {name} changed type: {before} -> {after}" if before != after else None


def _schema_changes(old: Table, new: Table) -> list[str]:
    """The order of columns is no part of it, as in the engine's hashes."""
    return list(filter(None, (_reshaped(name, old, new) for name in {**new.fields, **old.fields})))


def _first_rows(db: Database, table: Table, names: list[str], side: str) -> list[SampleRow]:
    fields = [table.fields[name].sql for name in names]
    order = f"ORDER BY {', '.join(fields)}"
    chosen = f"FROM {table.view} {order} LIMIT {SAMPLES}"
    found = db.rows(f"SELECT {', '.join(map(as_text, fields))} FROM ({chosen}) {order}")
    return [SampleRow.model_validate({side: cells}) for cells in found]
