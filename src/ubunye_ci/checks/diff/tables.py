"""One side's Parquet files as a view, and questions about its columns.

DuckDB's names ignore letter case and Parquet's do not, so columns are known to SQL by position.
"""

from __future__ import annotations

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from ubunye_ci.checks.diff.database import Database, database, literal
from ubunye_ci.checks.diff.values import INTEGERS
from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.report.text import count

_BITS_PER_ROW, _MOST_BITS = 64, 2**29
_Layout = tuple[tuple[Any, ...], ...]


@dataclass(frozen=True)
class Field:
    sql: str
    type: Any

    @property
    def type_name(self) -> str:
        return str(self.type).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")


@dataclass(frozen=True)
class Table:
    view: str
    fields: dict[str, Field]
    rows: int


def load(db: Database, view: str, files: Sequence[Path]) -> Table:
    """Files may differ in their columns, as when several tasks append to one table."""
    groups: dict[_Layout, list[str]] = {}
    for file in files:
        pattern = literal(glob.escape(str(file.absolute())))
        if layout := _layout(db, pattern):
            groups.setdefault(layout, []).append(pattern)
    if not groups:
        db.run(f"CREATE VIEW {view} AS SELECT 1 WHERE false")
        return Table(view, {}, 0)
    aliases: dict[str, str] = {}
    selects = [_select(layout, patterns, aliases) for layout, patterns in groups.items()]
    db.run(f"CREATE VIEW {view} AS {' UNION ALL BY NAME '.join(selects)}")
    types = db.types(f"SELECT {', '.join(aliases.values())} FROM {view}")
    fields = {name: Field(aliases[name], kind) for name, kind in zip(aliases, types, strict=True)}
    return Table(view, fields, db.row(f"SELECT count(*) FROM {view}")[0])


def _layout(db: Database, pattern: str) -> _Layout:
    """The file's schema, depth first, without its root."""
    wanted = "name, num_children, type, converted_type, logical_type, scale, precision"
    try:
        return tuple(db.rows(f"SELECT {wanted} FROM parquet_schema({pattern})")[1:])
    except duckdb.InvalidInputException as error:
        # pandas writes a frame with no columns as a file that DuckDB will not open.
        if "at least one non-root column" in str(error):
            return ()
        raise


def _select(layout: _Layout, patterns: list[str], aliases: dict[str, str]) -> str:
    values: dict[str, str] = {}
    inside = 0
    for name, children, physical, *_ in layout:
        if not inside:
            while name in values:
                name += " (again)"
            alias = aliases.setdefault(name, f"c{len(aliases)}")
            # Spark's default timestamp is an instant, though the file does not say so.
            cast = "::TIMESTAMPTZ" if physical == "INT96" else ""
            values[name] = f"#{len(values) + 1}{cast} AS {alias}"
        inside = max(inside - 1, 0) + (children or 0)
    source = f"read_parquet([{', '.join(patterns)}], hive_partitioning = false)"
    return f"SELECT {', '.join(values.values())} FROM {source}"


def surplus_rows(db: Database, view: str, key: Sequence[str]) -> int:
    """How many rows repeat the key of another. Null matches null."""
    names = ", ".join(key)
    distinct = f"SELECT count(*) FROM (SELECT DISTINCT {names} FROM {view})"
    kind = db.types(f"SELECT {names} FROM {view}")[0]
    if len(key) == 1 and kind.id in INTEGERS:
        low, high, rows = db.row(f"SELECT min({names}), max({names}), count(*) FROM {view}")
        if low is not None and high - low < min(_BITS_PER_ROW * rows, _MOST_BITS):
            # Ids that lie close together fit a bitmap, which is far faster than a hash table.
            wide = "UBIGINT" if kind.id == "ubigint" else "BIGINT"
            bitmap = f"bitstring_agg({names}::{wide}, ({low})::{wide}, ({high})::{wide})"
            distinct = f"SELECT bit_count({bitmap}) + (count({names}) < count(*))::INT FROM {view}"
    return int(db.row(f"SELECT (SELECT count(*) FROM {view}) - ({distinct})")[0])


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
