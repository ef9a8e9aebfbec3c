"""Choosing how the rows of two sides are matched."""

from __future__ import annotations

from collections.abc import Sequence

from ubunye_ci.checks.diff.columns import Column
from ubunye_ci.checks.diff.database import Database
from ubunye_ci.checks.diff.keyed import compare_keyed
from ubunye_ci.checks.diff.multiset import compare_multisets
from ubunye_ci.checks.diff.rows import Rows
from ubunye_ci.checks.diff.tables import surplus_rows


def compare_rows(
    db: Database, columns: list[Column], key: list[Column], samples: bool = False
) -> Rows:
    if not key:
        return compare_multisets(db, columns, samples)
    rows = compare_keyed(db, columns, key, samples)
    if rows.added and rows.removed and any(column.loose for column in key):
        # Keys are paired exactly, so noise in a float key parts rows that are the same.
        keyless = compare_multisets(db, columns, samples)
        if keyless.added < rows.added + rows.changed:
            return keyless
    return rows


def choose_key(
    db: Database, columns: list[Column], candidates: Sequence[Sequence[str]]
) -> tuple[list[Column], list[list[str]]]:
    """The first candidate that is unique on both sides, and those before it that were not."""
    by_name = {column.name: column for column in columns}
    rejected: list[list[str]] = []
    for names in dict.fromkeys(tuple(dict.fromkeys(candidate)) for candidate in candidates):
        if not names or not all(name in by_name for name in names):
            continue
        key = [by_name[name] for name in names]
        if not any(
            surplus_rows(db, view, [column.sql for column in key]) for view in ("base", "head")
        ):
            return key, rejected
        rejected.append(list(names))
    return [], rejected
