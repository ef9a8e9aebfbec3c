"""Making pyspark take three-part names where Spark has no catalog of that name."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from ubunye_ci.engine import delta
from ubunye_ci.engine.faults import TaskFault
from ubunye_ci.engine.job import Fault
from ubunye_ci.workers.spark.table_names import TableNames, parts_of

#: By class, the methods whose first argument names a table.
_TAKE_A_TABLE = {
    "pyspark.sql.SparkSession": "table",
    "pyspark.sql.DataFrameReader": "table",
    "pyspark.sql.DataFrameWriter": "saveAsTable insertInto",
    "pyspark.sql.classic.dataframe.DataFrame": "writeTo mergeInto",
    "pyspark.sql.DataFrame": "writeTo mergeInto",
    "pyspark.sql.streaming.DataStreamReader": "table",
    "pyspark.sql.streaming.DataStreamWriter": "toTable",
    "pyspark.sql.Catalog": "tableExists getTable listColumns createTable refreshTable isCached "
    "cacheTable uncacheTable recoverPartitions",
    "delta.tables.DeltaTable": "forName",
    "delta.tables.DeltaTableBuilder": "tableName",
}
_TAKE_A_SCHEMA = "databaseExists getDatabase listTables setCurrentDatabase"
_CREATE = ("saveAsTable", "writeTo", "toTable", "createTable", "tableName")
_COMMENTS = r"(?:\s|--[^\n]*\n|/\*.*?\*/)*"
_CATALOG = re.compile(
    rf"(?is){_COMMENTS}(USE|SET|CREATE)\s+CATALOG\s+(?:IF\s+NOT\s+EXISTS\s+)?(`[^`]+`|'[^']+'|[\w-]+).*"
)
_CREATES = re.compile(
    rf"(?is){_COMMENTS}(?:CREATE(?:\s+OR\s+REPLACE)?|REPLACE)\s+(?:EXTERNAL\s+)?(TABLE|VIEW)\s+"
    r"(?:IF\s+NOT\s+EXISTS\s+)?([^\s(]*)"
)
_DEFAULT_FORMAT = "spark.sql.sources.default"
VANISHES = (
    "The table {table} would be written to a catalog that vanishes with this machine. Give Spark "
    "a catalog that lasts or, if this run is only a test, set `spark: {{catalog: local}}` in "
    "ubunye-ci.yaml."
)


@dataclass
class _Invocation:
    """A call to a patched method, by the first text that it was given."""

    method: str
    owner: Any
    text: str
    #: Makes the call with another text.
    proceed: Callable[[str], Any]


class NamePatches:
    """Without `may_create`, making a table that would vanish is refused."""

    def __init__(self, spark: Any, *, may_create: bool) -> None:
        self._spark, self._may_create = spark, may_create
        self._sql = type(spark).sql
        self._names = TableNames(real=_RealCatalogs(spark))

    def apply(self, undo: ExitStack) -> None:
        for owner, methods in _TAKE_A_TABLE.items():
            for method in methods.split():
                _patch(owner, method, self._on_table, undo)
        for method in _TAKE_A_SCHEMA.split():
            _patch("pyspark.sql.Catalog", method, self._on_schema, undo)
        _patch("pyspark.sql.SparkSession", "sql", self._on_statement, undo)
        _patch("pyspark.sql.Catalog", "setCurrentCatalog", self._on_catalog, undo)
        _patch("pyspark.sql.DataFrameWriter", "format", self._on_format, undo)

    def _on_format(self, call: _Invocation) -> Any:
        call.owner.has_format = True
        return call.proceed(call.text)

    def _on_table(self, call: _Invocation) -> Any:
        self._names.schemas.clear()
        translated = self._names.table(call.text)
        if call.method in _CREATE:
            self._before_creating(call.text)
        if (
            call.method == "saveAsTable"
            and not hasattr(call.owner, "has_format")
            and self._is_delta()
        ):
            call.owner.format("delta")
        with self._as_on_databricks(call.method == "createTable"):
            return call.proceed(translated)

    def _on_schema(self, call: _Invocation) -> Any:
        self._names.schemas.clear()
        translated = self._names.schema(call.text)
        if call.method == "setCurrentDatabase":
            self._use_schema()
        return call.proceed(translated)

    def _on_catalog(self, call: _Invocation) -> Any:
        if not self._names.is_local(call.text):
            self._names.current = None
            return call.proceed(call.text)
        self._names.current = call.text
        self._spark.sql("USE default")
        return None

    def _on_statement(self, call: _Invocation) -> Any:
        statement = call.text
        if found := _CATALOG.fullmatch(statement):
            if found[1].upper() != "CREATE":  # a local catalog is always there
                self._spark.catalog.setCurrentCatalog(found[2].strip("`'"))
            return self._sql(self._spark, "SELECT 1 WHERE false")
        self._names.schemas.clear()
        translated, creates = self._names.sql(statement), _CREATES.match(statement)
        if re.match(rf"(?is){_COMMENTS}USE\s", statement):
            self._use_schema()
        elif creates:
            kind, name = creates.groups()
            self._names.schemas.clear()
            self._names.table(name)
            elsewhere = "/" in name or re.search(r"(?i)\bLOCATION\s+['\"]", statement)
            self._before_creating(name, rows_last=bool(elsewhere) or kind.upper() == "VIEW")
        with self._as_on_databricks(bool(creates)):
            return call.proceed(translated)

    def _use_schema(self) -> None:
        self._names.current = next(iter(self._names.schemas.values()), None)
        self._make_schemas()

    def _before_creating(self, table: str, *, rows_last: bool = False) -> None:
        if not (self._may_create or rows_last):
            catalog = (parts_of(table)[-3:-2] or [self._spark.catalog.currentCatalog()])[0]
            if catalog not in self._names.real:
                raise TaskFault(Fault("catalog-vanishes", VANISHES.format(table=table)))
        self._make_schemas()

    def _make_schemas(self) -> None:
        """Production's were made by hand, long ago."""
        for schema in self._names.schemas:
            self._sql(self._spark, f"CREATE SCHEMA IF NOT EXISTS {schema}")

    def _is_delta(self) -> bool:
        """As on Databricks, a table with a three-part name and no format is a Delta table."""
        get = self._spark.conf.get
        has_delta = "DeltaSparkSessionExtension" in get("spark.sql.extensions", "")
        return bool(self._names.schemas) and has_delta and get(_DEFAULT_FORMAT, None) is None

    def _as_on_databricks(self, creating: bool) -> AbstractContextManager[Any]:
        conf = {_DEFAULT_FORMAT: "delta"} if creating and self._is_delta() else {}
        return delta.settings(self._spark, conf)


def _patch(owner: str, method: str, handler: Callable[[_Invocation], Any], undo: ExitStack) -> None:
    module, _, name = owner.rpartition(".")
    try:
        cls = getattr(importlib.import_module(module), name)
        original = vars(cls)[method]
    except (ImportError, KeyError):  # it is in another version of Spark, or in Delta
        return
    function = getattr(original, "__func__", original)
    signature = inspect.signature(function)

    @functools.wraps(function)
    def patched(*given: Any, **named: Any) -> Any:
        bound = signature.bind(*given, **named)
        key = next((k for k, value in bound.arguments.items() if isinstance(value, str)), "")

        def proceed(text: str) -> Any:
            bound.arguments[key] = text
            return function(*bound.args, **bound.kwargs)

        if not key:
            return function(*given, **named)
        return handler(_Invocation(method, given[0], bound.arguments[key], proceed))

    setattr(cls, method, patched if original is function else type(original)(patched))
    undo.callback(setattr, cls, method, original)


class _RealCatalogs:
    """Asked each time, since a task may give its session a catalog."""

    def __init__(self, spark: Any) -> None:
        self._spark = spark

    def __contains__(self, name: object) -> bool:
        return name != "spark_catalog" and bool(
            self._spark.conf.get(f"spark.sql.catalog.{name}", "")
        )
