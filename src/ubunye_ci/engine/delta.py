"""A Delta table's history, and the note in each commit of the run that made it.

All of it goes through SQL, so that it works on Databricks and Spark Connect too.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ubunye_ci.core.sql import identifier

USER_METADATA = "spark.databricks.delta.commitInfo.userMetadata"
_OURS = "ubunye"
_RECENT = 20
_ABSENT = re.compile(
    r"\[(TABLE_OR_VIEW_NOT_FOUND|SCHEMA_NOT_FOUND|PATH_NOT_FOUND|DELTA_PATH_DOES_NOT_EXIST"
    r"|DELTA_MISSING_DELTA_TABLE|DELTA_TABLE_NOT_FOUND|DELTA_MISSING_TRANSACTION_LOG)\]"
)


@dataclass(frozen=True)
class Commit:
    version: int
    #: In UTC.
    time: str
    operation: str
    parameters: dict[str, str]
    #: Our part of its userMetadata; empty if another program made it.
    note: dict[str, Any]


class DeltaTable:
    def __init__(
        self,
        spark: Any,
        block: Mapping[str, Any],
        order_free: Callable[[], AbstractContextManager[Any]],
    ) -> None:
        """`block` is an output, with its secrets filled in. `order_free` wraps our own queries."""
        self.spark, self.path, self.order_free = spark, None, order_free
        table = table_of(block)
        if not table:
            self.path = _qualified(spark, block["path"])
            table = f"delta.{identifier(self.path)}"
        #: As SQL names it.
        self.name, self._detail = table, None

    def detail(self, *, again: bool = False) -> Any:
        """None if there is no such Delta table. Any other trouble is raised."""
        if again or not self._detail:
            with self.order_free():
                self._detail = self._describe()
        return self._detail

    def versions(self, run_id: str, output: str) -> dict[str, Any] | None:
        """What that write made, for the record; None if it made no commit."""
        mark = {"run_id": run_id, "output": output}.items()
        for limit in (_RECENT, None):
            history = self.history(limit)
            own = [commit for commit in history if mark <= commit.note.items()]
            if len(history) < _RECENT or (own and own[0] is not history[0]):
                break
        if not own:
            return None
        first, last = own[0].version, own[-1].version
        before = first - 1 if first else None
        return {
            "table_id": self.detail()["id"],
            "version": first,
            "previous_version": before,
            "last_version": last,
        }

    def _describe(self) -> Any:
        try:
            row = self.spark.sql(f"DESCRIBE DETAIL {self.name}").collect()[0]
        except Exception as error:
            if _ABSENT.search(str(error)):
                return None
            raise
        return row if row["id"] else None

    def history(self, limit: int | None = None) -> list[Commit]:
        """The oldest first, as far back as the table's log goes."""
        query = f"DESCRIBE HISTORY {self.name}{f' LIMIT {limit}' if limit else ''}"
        columns = ("unix_seconds(timestamp)", "operation", "operationParameters", "userMetadata")
        with self.order_free():
            rows = self.spark.sql(query).selectExpr("version", *columns).collect()
        rows.sort(key=lambda row: row[0])
        return [
            Commit(version, _utc(seconds), operation or "", dict(given or {}), _note_in(metadata))
            for version, seconds, operation, given, metadata in rows
        ]


def table_of(block: Mapping[str, Any]) -> str | None:
    """The table that the engine's writer would choose; None if it writes to a path."""
    if block["format"] == "s3":
        return None
    schema = block.get("db_name") or block.get("schema")
    parts = [block.get("catalog"), schema, block.get("tbl_name")] if schema else []
    return str(block.get("table") or ".".join(filter(None, parts))) or None


def user_metadata(note: Mapping[str, Any], theirs: str | None) -> str:
    """Our note beside the keys of the user's own JSON object, or beside their text."""
    kept = _object(theirs)
    if kept is None:
        kept = {"userMetadata": theirs} if theirs else {}
    return json.dumps({**kept, _OURS: note}, ensure_ascii=False)


def session_metadata(spark: Any) -> str | None:
    with suppress(Exception):  # serverless refuses the setting
        return str(spark.conf.get(USER_METADATA, "")) or None
    return None


@contextmanager
def settings(spark: Any, conf: Mapping[str, str]) -> Iterator[bool]:
    """Set these for a while. Gives False where the platform refuses them, as serverless does."""
    before = {}
    with suppress(Exception):
        for key, value in conf.items():
            earlier = spark.conf.get(key, None)
            spark.conf.set(key, value)
            before[key] = earlier
    try:
        yield len(before) == len(conf)
    finally:
        with suppress(Exception):  # the session is gone, and its error is on its way up
            for key, earlier in before.items():
                spark.conf.unset(key) if earlier is None else spark.conf.set(key, earlier)


def _qualified(spark: Any, path: str) -> str:
    """Delta's SQL takes no relative path, and the engine then takes a merge for a first write."""
    if re.match(r"/|[A-Za-z][\w+.-]*:", path):
        return path
    with suppress(Exception):  # Spark Connect has no context
        if not spark.sparkContext.master.startswith("local"):
            hadoop = spark._jvm.org.apache.hadoop.fs
            home = hadoop.FileSystem.get(spark._jsc.hadoopConfiguration()).getWorkingDirectory()
            return str(hadoop.Path(home, path).toString())
    return os.path.abspath(path)


def _object(text: str | None) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        found = json.loads(text or "")
        return found if isinstance(found, dict) else None
    return None


def _note_in(metadata: str | None) -> dict[str, Any]:
    note = (_object(metadata) or {}).get(_OURS)
    return note if isinstance(note, dict) else {}


def _utc(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat()
