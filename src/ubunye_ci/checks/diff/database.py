"""A scratch DuckDB database that spills to disk and reaches no network."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from ubunye_ci.core import temporary
from ubunye_ci.core.errors import Failure

# DuckDB goes somewhat past its limit, and each thread needs working memory of its own.
_MEMORY = "2GB"
_THREADS = 8


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def run(self, statement: str) -> None:
        self._connection.execute(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(query).fetchall()

    def row(self, query: str) -> tuple[Any, ...]:
        return self.rows(query)[0]

    def types(self, query: str) -> list[Any]:
        return list(self._connection.sql(query).types)


@contextmanager
def database() -> Iterator[Database]:
    with temporary.folder() as scratch:
        settings: dict[str, Any] = {
            "memory_limit": _MEMORY,
            "threads": min(os.cpu_count() or 1, _THREADS),
            "temp_directory": str(scratch),
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                yield Database(connection)
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            cause = str(error).partition("\n")[0]
            raise Failure(
                f"The data could not be compared: {cause}. Check that the files exist and that "
                f"{tempfile.gettempdir()} has room, or use smaller fixtures."
            ) from error
        except duckdb.Error as error:
            # DuckDB's other messages may quote a cell.
            raise Failure(
                f"The data could not be compared: DuckDB raised {type(error).__name__}. "
                "Check that the output can be written as valid Parquet."
            ) from error


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
