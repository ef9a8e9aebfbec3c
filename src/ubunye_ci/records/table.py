"""A record store in a Spark table. The ledger is in a second table, NAME_batches."""

from __future__ import annotations

import base64
import json
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ubunye_ci.core.files import digest
from ubunye_ci.core.secrets import shortened
from ubunye_ci.records.record import StoredRecord, parse
from ubunye_ci.records.store import RecordStore, Search, StoreError, spellings

FORGETFUL = (
    "Spark's default catalog forgets its tables when the job ends. Set "
    "spark.sql.catalogImplementation to hive, or name a table in a catalog that lasts"
)
_TRIES = 3
Row = dict[str, str]


@dataclass
class TableAnswer:
    rows: list[Row] = field(default_factory=list)
    lasts: bool = True
    problem: str | None = None


@dataclass
class TableRequest:
    """Add `rows` to a table, or else select those whose `column` holds one of the `texts`."""

    #: The parts of its name.
    table: list[str]
    rows: list[Row] | None = None
    column: str = "name"
    texts: Sequence[str] = ()

    def run(self, spark: Any) -> TableAnswer:
        if spark is None:
            problem = "a table is reached through Spark, and this task does not run on it"
            return TableAnswer(problem=problem)
        name = ".".join(f"`{part}`" for part in self.table)
        try:
            if self.rows is None:
                return TableAnswer(
                    _select(spark, name, self.column, self.texts), self._lasts(spark)
                )
            _append(spark, name, self.rows)
        except Exception as error:  # Spark's errors have no common base across its versions
            return TableAnswer(problem=_cause(error))
        return TableAnswer(lasts=self._lasts(spark))

    def _lasts(self, spark: Any) -> bool:
        with suppress(Exception):  # a managed platform may hide its settings
            get = spark.conf.get
            return not (
                (self.table[-3:-2] or [get("spark.sql.defaultCatalog")]) == ["spark_catalog"]
                and get("spark.sql.catalogImplementation") == "in-memory"
            )
        return True


#: Runs a request where there is a Spark session: in this process, or in a worker.
SparkAccess = Callable[[TableRequest], TableAnswer]


class TableStore(RecordStore):
    def __init__(self, where: str, spark: SparkAccess) -> None:
        self.where, self._spark = where, spark
        self._records = [part.strip("`") for part in where.split(".")]
        self._ledger = [*self._records[:-1], f"{self._records[-1]}_batches"]
        self._lasts: bool | None = None

    def lasts(self) -> bool:
        if self._lasts is None:
            self._ask(TableRequest(self._records, rows=[]))
        return bool(self._lasts)

    def saving(self, files: Mapping[str, str]) -> TableRequest:
        """What `save` asks of Spark, for a caller that has a worker at hand."""
        rows = []
        for name, text in files.items():
            if name.endswith(".json"):
                record = json.loads(text)
                own = {key: record[key] for key in ("run_id", "task_path", "status", "started_at")}
                rows.append({"name": name, **own, "digest": digest(text.encode()), "record": text})
        return TableRequest(self._records, rows)

    def save(self, files: Mapping[str, str]) -> None:
        self._ask(self.saving(files))

    def read(self, tasks: Sequence[str] | None = None) -> Iterator[StoredRecord]:
        found = self._holding("task_path", tasks or ())
        return (one for one in found if tasks is None or one.name.rpartition("/")[0] in tasks)

    def search(self, identifier: str | None = None) -> Search:
        return lambda texts: self._holding("record", spellings(texts))

    def put(self, files: Mapping[str, str]) -> None:
        rows = [{"name": n, "folder": n.rpartition("/")[0], "event": e} for n, e in files.items()]
        self._ask(TableRequest(self._ledger, rows))

    def contents(self, folder: str) -> list[str]:
        found = self._ask(TableRequest(self._ledger, column="folder", texts=[folder]))
        return [row["event"] for row in found.rows if row["folder"] == folder]

    def _holding(self, column: str, texts: Sequence[str]) -> Iterator[StoredRecord]:
        found = self._ask(TableRequest(self._records, column=column, texts=texts))
        if not (found.rows or found.lasts):
            raise StoreError(FORGETFUL)
        for row in found.rows:
            line = row["digest"].encode() if row["digest"] else None
            if stored := parse(row["name"], (row["record"] or "").encode(), line):
                yield stored

    def _ask(self, request: TableRequest) -> TableAnswer:
        if (answer := self._spark(request)).problem:
            raise StoreError(answer.problem)
        self._lasts = answer.lasts
        return answer


def _cause(error: Exception) -> str:
    """Hive wraps the reason several times over, so the innermost is given too."""
    chain: list[Any] = [getattr(error, "java_exception", None) or error]
    with suppress(Exception):  # only Java's exceptions have a cause to ask for
        java = getattr(error, "_origin", None) or chain[0]
        while len(chain) < 20 and (java := java.getCause()):
            chain.append(java)
    lines = (
        shortened(str(one).strip().partition("\n")[0], 500).rstrip(".")
        for one in (chain[0], chain[-1])
    )
    return ": ".join(dict.fromkeys(lines)) or type(error).__name__


def _select(spark: Any, table: str, column: str, texts: Sequence[str]) -> list[Row]:
    """A row that a retry repeated is given once."""
    if not spark.catalog.tableExists(table):
        return []
    with suppress(Exception):  # serverless refuses it, and Delta has no need of it
        spark.catalog.refreshTable(table)
    frame = spark.table(table)
    terms = [frame[column].contains(text) for text in texts]
    while len(terms) > 1:  # in pairs, since a long chain overflows Spark's stack
        terms = [*terms[2:], terms[0] | terms[1]]
    rows = frame.where(terms[0] if terms else "true").collect()
    return list({row["name"]: row.asDict() for row in rows}.values())


def _append(spark: Any, table: str, rows: list[Row]) -> None:
    # Two jobs that append to a Parquet table share one staging folder, and the first to
    # finish deletes it, at times with no error in the other. So every write is read back.
    cause: Exception = StoreError("the rows were written and could not be read back")
    for attempt in range(_TRIES):
        if not rows:
            return
        time.sleep(attempt * random.random())
        try:
            _insert(spark, table, rows)
        except Exception as error:
            cause = error
        there = {row["name"] for row in _select(spark, table, "name", [r["name"] for r in rows])}
        rows = [row for row in rows if row["name"] not in there]
    if rows:
        raise cause


def _insert(spark: Any, table: str, rows: list[Row]) -> None:
    columns = [f"`{column}`" for column in rows[0]]
    shape = ", ".join(f"{column} string" for column in columns)
    if not spark.catalog.tableExists(table):
        from pyspark.sql.types import StringType, StructField, StructType

        schema = StructType([StructField(column, StringType()) for column in rows[0]])
        spark.catalog.createTable(table, source=_format(spark), schema=schema)
    # Delta's parser drops a statement's parameters, and base64 needs no quoting.
    encoded = base64.b64encode(json.dumps(rows).encode()).decode()
    spark.sql(
        f"INSERT INTO {table} ({', '.join(columns)}) "
        f"SELECT inline(from_json(string(unbase64('{encoded}')), 'array<struct<{shape}>>'))"
    )


def _format(spark: Any) -> str | None:
    """Delta, which takes writers at once, if the session has it; else the catalog's default."""
    with suppress(Exception):  # a managed platform may hide its settings
        if "DeltaSparkSessionExtension" in spark.conf.get("spark.sql.extensions", ""):
            return "delta"
    return None
