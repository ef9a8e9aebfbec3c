"""Records, and the ledger beside them, in a Spark table."""

from __future__ import annotations

import json
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ubunye_ci.records.storage import StoreError

_RECORDS = ("name", "run_id", "task_path", "status", "started_at", "digest", "record")
_LEDGER = ("name", "folder", "event")
_TRIES = 3


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except Exception as error:  # Spark's errors have no common base across its versions
        cause = getattr(error, "java_exception", None) or error
        lines = str(cause).strip().splitlines() or [type(error).__name__]
        raise StoreError(lines[0][:500].rstrip(".")) from error


class Table:
    """As a shelf it is the second table, NAME_batches, so that the first holds only records."""

    def __init__(self, spark: Any, name: str) -> None:
        if spark is None:
            raise StoreError("a table is reached through Spark, and this task does not run on it")
        parts = [part.strip("`") for part in name.split(".")]
        self._spark, self._catalog = spark, parts[-3:-2]
        self._records = ".".join(f"`{part}`" for part in parts)
        self._ledger = f"{self._records[:-1]}_batches`"
        self._present: set[str] = set()

    @property
    def lasts(self) -> bool:
        """False in Spark's default catalog, which forgets its tables when the JVM ends."""
        with suppress(Exception):  # a managed platform may hide its settings
            get = self._spark.conf.get
            return not (
                (self._catalog or [get("spark.sql.defaultCatalog")]) == ["spark_catalog"]
                and get("spark.sql.catalogImplementation") == "in-memory"
            )
        return True

    def add(self, finished: Sequence[tuple[str, str, str]]) -> None:
        """Each record's name, text and digest."""
        rows = [
            {**json.loads(text), "name": name, "record": text, "digest": digest}
            for name, text, digest in finished
        ]
        self._append(self._records, _RECORDS, rows)

    def records(self, mentioning: Sequence[str]) -> list[list[str]]:
        def holds(column: Any) -> Any:
            terms = [column.record.contains(text) for text in mentioning]
            while len(terms) > 1:  # in pairs, since a long chain overflows Spark's stack
                terms = [*terms[2:], terms[0] | terms[1]]
            return terms[0] if terms else "true"

        return self._select(self._records, holds, "name", "record", "digest")

    def put(self, files: Mapping[str, str]) -> None:
        rows = [{"name": n, "folder": n.rpartition("/")[0], "event": e} for n, e in files.items()]
        self._append(self._ledger, _LEDGER, rows)

    def contents(self, folder: str) -> list[str]:
        found = self._select(self._ledger, lambda column: column.folder == folder, "name", "event")
        return [event for _, event in found]

    def _exists(self, table: str) -> bool:
        if table not in self._present and self._spark.catalog.tableExists(table):
            self._present.add(table)
        return table in self._present

    def _select(self, table: str, where: Callable[[Any], Any], *columns: str) -> list[list[str]]:
        """The first column is the row's name; a row that a retry repeated is given once."""
        with _explained():
            if not self._exists(table):
                return []
            with suppress(Exception):  # serverless refuses it, and Delta has no need of it
                self._spark.catalog.refreshTable(table)
            frame = self._spark.table(table)
            rows = frame.where(where(frame)).select(*columns).collect()
        return list({row[0]: list(row) for row in rows}.values())

    def _append(self, table: str, columns: Sequence[str], rows: list[dict[str, str]]) -> None:
        # Two jobs that append to a Parquet table share one staging folder, and the first to
        # finish deletes it, at times with no error in the other. So every write is read back.
        cause = StoreError("the rows were written and could not be read back")
        for attempt in range(_TRIES):
            time.sleep(attempt * random.random())
            try:
                self._insert(table, columns, rows)
            except StoreError as error:
                cause = error
            names = [row["name"] for row in rows]
            found = self._select(table, lambda column, n=names: column.name.isin(n), "name")  # type: ignore[misc]
            there = {name for (name,) in found}
            if not (rows := [row for row in rows if row["name"] not in there]):
                return
        raise cause

    def _insert(self, table: str, columns: Sequence[str], rows: list[dict[str, str]]) -> None:
        shape = ", ".join(f"`{column}` string" for column in columns)
        with _explained():
            if not self._exists(table):
                from pyspark.sql.types import StringType, StructField, StructType

                schema = StructType([StructField(column, StringType()) for column in columns])
                self._spark.catalog.createTable(table, schema=schema)
            self._spark.sql(
                f"INSERT INTO {table} ({', '.join(f'`{column}`' for column in columns)}) "
                f"SELECT inline(from_json(:rows, 'array<struct<{shape}>>'))",
                args={"rows": json.dumps([{key: row[key] for key in columns} for row in rows])},
            )
