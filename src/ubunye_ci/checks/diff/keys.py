"""Whether an output has the columns that its writer is told to use."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ubunye_ci.checks.diff.database import database
from ubunye_ci.checks.diff.tables import load, surplus_rows
from ubunye_ci.errors import did_you_mean
from ubunye_ci.report.text import count


def column_names(files: Sequence[Path]) -> list[str]:
    with database() as db:
        return list(load(db, "files", files).fields)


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
