"""Making pyspark take three-part names where Spark has no catalog of that name."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ubunye_ci.core.files import write_whole
from ubunye_ci.engine.faults import TaskFault
from ubunye_ci.engine.job import Fault, Job
from ubunye_ci.installer import cache
from ubunye_ci.workers.protocol import Spec, Work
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
    rf"(?is){_COMMENTS}(?:CREATE(?:\s+OR\s+REPLACE)?|REPLACE)\s+(?:EXTERNAL\s+)?(TABLE|VIEW)\b"
)
_DEFAULT_FORMAT = "spark.sql.sources.default"
VANISHES = (
    "The table {table} would be written to a catalog that vanishes with this machine. Give Spark "
    "a catalog that lasts or, if this run is only a test, set `spark: {{catalog: local}}` in "
    "ubunye-ci.yaml."
)
_held: dict[Path, Any] = {}


def open_folder(folder: Path, java: Any) -> None:
    """Wait for the catalog, which one JVM can have open, and keep it until this process ends."""
    write_whole(folder / ".gitignore", "*\n")
    if folder not in _held:
        _held[folder] = cache.locked(str(folder / "lock"))
        _held[folder].__enter__()
    java.java.lang.System.setProperty("derby.stream.error.file", str(folder / "derby.log"))


@contextmanager
def serving(spark: Any, spec: Spec, work: Work) -> Iterator[None]:
    """Wraps one piece of work. Where there is no local catalog, it may still refuse new tables."""
    refuses = isinstance(work, Job) and work.tables_vanish
    with ExitStack() as patches:
        if spark is not None and (spec.catalog or refuses):
            _Patches(spark, not refuses, patches).apply()
        yield


class _Patches:
    def __init__(self, spark: Any, may_create: bool, stack: ExitStack) -> None:
        self._spark, self._may_create, self._stack = spark, may_create, stack
        self._sql = type(spark).sql
        self._names = TableNames(real=_RealCatalogs(spark))

    def apply(self) -> None:
        for owner, methods in _TAKE_A_TABLE.items():
            for method in methods.split():
                self._patch(owner, method, functools.partial(self._on_table, method))
        for method in _TAKE_A_SCHEMA.split():
            self._patch("pyspark.sql.Catalog", method, functools.partial(self._on_schema, method))
        self._patch("pyspark.sql.SparkSession", "sql", self._on_statement)
        self._patch("pyspark.sql.Catalog", "setCurrentCatalog", self._on_catalog)

    def _patch(
        self, owner: str, method: str, handler: Callable[[str, Callable[[str], Any]], Any]
    ) -> None:
        """`handler` gets the call's first text, and a function that makes the call with another."""
        module, _, name = owner.rpartition(".")
        with suppress(ImportError, KeyError):  # it is in another version of Spark, or in Delta
            cls = getattr(importlib.import_module(module), name)
            original = vars(cls)[method]
            function = getattr(original, "__func__", original)
            signature = inspect.signature(function)

            @functools.wraps(function)
            def patched(*given: Any, **named: Any) -> Any:
                call = signature.bind(*given, **named)
                key = next(
                    (k for k, value in call.arguments.items() if isinstance(value, str)), None
                )

                def proceed(text: str) -> Any:
                    call.arguments[str(key)] = text
                    return function(*call.args, **call.kwargs)

                return handler(call.arguments[key], proceed) if key else function(*given, **named)

            setattr(cls, method, patched if original is function else type(original)(patched))
            self._stack.callback(setattr, cls, method, original)

    def _on_table(self, method: str, name: str, proceed: Callable[[str], Any]) -> Any:
        self._names.schemas.clear()
        translated = self._names.table(name)
        if method in _CREATE:
            self._before_creating(name)
        with self._as_on_databricks(method in ("saveAsTable", "createTable")):
            return proceed(translated)

    def _on_schema(self, method: str, name: str, proceed: Callable[[str], Any]) -> Any:
        self._names.schemas.clear()
        translated = self._names.schema(name)
        if method == "setCurrentDatabase":
            self._use_schema()
        return proceed(translated)

    def _on_catalog(self, name: str, proceed: Callable[[str], Any]) -> Any:
        if not self._names.is_local(name):
            self._names.current = None
            return proceed(name)
        self._names.current = name
        self._spark.sql("USE default")
        return None

    def _on_statement(self, statement: str, proceed: Callable[[str], Any]) -> Any:
        if found := _CATALOG.fullmatch(statement):
            name = found[2].strip("`'")
            if found[1].upper() != "CREATE":
                self._spark.catalog.setCurrentCatalog(name)
            return self._sql(self._spark, "SELECT 1 WHERE false")  # a local catalog is always there
        self._names.schemas.clear()
        translated, creates = self._names.sql(statement), _CREATES.match(statement)
        if re.match(rf"(?is){_COMMENTS}USE\s", statement):
            self._use_schema()
        elif creates:
            name = re.match(
                r"(?i)\s*(?:IF\s+NOT\s+EXISTS\s+)?([^\s(]*)", statement[creates.end() :]
            )
            lasting = creates[1].upper() == "VIEW" or re.search(
                r"(?i)\bLOCATION\s+['\"]", statement
            )
            self._names.schemas.clear()
            self._names.table(table := name[1] if name else "")
            self._before_creating(table, rows_last=bool(lasting) or "/" in table)
        with self._as_on_databricks(bool(creates)):
            return proceed(translated)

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

    @contextmanager
    def _as_on_databricks(self, creating: bool) -> Iterator[None]:
        """There, a table with a three-part name and no format is a Delta table."""
        conf = self._spark.conf
        applies = creating and self._names.schemas and conf.get(_DEFAULT_FORMAT, None) is None
        if applies := applies and "DeltaSparkSessionExtension" in conf.get(
            "spark.sql.extensions", ""
        ):
            conf.set(_DEFAULT_FORMAT, "delta")
        try:
            yield
        finally:
            if applies:
                conf.unset(_DEFAULT_FORMAT)


class _RealCatalogs:
    """Asked each time, since a task may give its session a catalog."""

    def __init__(self, spark: Any) -> None:
        self._spark = spark

    def __contains__(self, name: object) -> bool:
        return name != "spark_catalog" and bool(
            self._spark.conf.get(f"spark.sql.catalog.{name}", "")
        )
