"""Questions about one side's columns."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ubunye_ci.checks.diff.database import database, literal
from ubunye_ci.checks.diff.tables import load, surplus_rows
from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.report.text import count


def column_names(files: Sequence[Path]) -> list[str]:
    with database() as db:
        return list(load(db, "files", files).fields)


def columns_holding(files: Sequence[Path], text: str) -> list[str]:
    """The text columns that hold this text somewhere in their first rows."""
    with database() as db:
        table = load(db, "files", files)
        names = [name for name, field in table.fields.items() if field.type.id == "varchar"]
        tests = (f"bool_or(contains({table.fields[name].sql}, {literal(text)}))" for name in names)
        found = (
            db.row(f"SELECT {', '.join(tests)} FROM (FROM {table.view} LIMIT 1000)")
            if names
            else ()
        )
    return [name for name, holds in zip(names, found, strict=True) if holds]


def key_problem(files: Sequence[Path], key: Sequence[str]) -> str | None:
    """A sentence, with no cell's value in it, if the keys are missing or not unique."""
    if not key:
        return "No merge keys are named. Name the columns that identify a row in merge_keys."
    with database() as db:
        table = load(db, "files", files)
        if not table.fields:
            return None
        if missing := [name for name in key if name not in table.fields]:
            hint = did_you_mean(missing[0], table.fields)
            return f"The output has no column {', '.join(missing)} to merge on.{hint}"
        surplus = surplus_rows(db, table.view, [table.fields[name].sql for name in key])
    if not surplus:
        return None
    return (
        f"The merge keys ({', '.join(key)}) are not unique: {surplus:,} of "
        f"{count(table.rows, 'row')} would repeat a key. Remove the duplicates or add a key column."
    )
