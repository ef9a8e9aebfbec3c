"""A Delta table as its own ledger: each append's commit says which batch it is.

Delta refuses a second commit with the same application id and number. The number is one more than
the version of the batch's last commit, so runs that saw the same history cannot both append.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from ubunye_ci.batches.ledger import WRITTEN, Entry
from ubunye_ci.batches.origin import Origin
from ubunye_ci.batches.state import OutputState
from ubunye_ci.core.secrets import shortened
from ubunye_ci.core.sql import identifier
from ubunye_ci.engine.delta import Commit, DeltaTable

_OLD = "ubunye_ci_replaced"


class Inexact(Exception):
    """The batch's rows cannot be told from the others. The message says why."""


class DeltaLedger:
    def __init__(self, table: DeltaTable, destination: str) -> None:
        self.table, self._destination = table, destination
        self.refresh()

    def refresh(self) -> None:
        self.detail = self.table.detail(again=True)
        self._history = self.table.history() if self.detail else []
        self._appends = [commit for commit in self._history if "batch" in commit.note]

    def appenders(self) -> list[tuple[str, Origin]]:
        return [(c.time, Origin.read(c.note["batch"]["origin"])) for c in self._appends]

    def entries(self, keys: list[str], field: str = "key") -> list[Entry]:
        """The commits of the batch with these keys, whether or not their rows are still there."""
        return [self._entry(c) for c in self._appends if c.note["batch"].get(field) in keys]

    def number(self, application: str) -> int:
        own = (
            c.version + 1 for c in self._appends if c.note["batch"]["application"] == application
        )
        return max(own, default=0)

    def reaches_back(self, application: str) -> bool:
        """False if the log has dropped commits of this application that came before those it has."""
        numbers = [
            c.note["batch"]["number"]
            for c in self._appends
            if c.note["batch"]["application"] == application
        ]
        return not numbers or 0 in numbers

    def lost_rows(self) -> Commit | None:
        """The last commit that may have removed a batch whose own commit the log has dropped."""
        return next(filter(_removes, reversed(self._history)), None)

    def standing(self, entries: list[Entry]) -> list[Entry]:
        """Those that no RESTORE has undone."""
        versions = {commit.version for commit in self._in_effect}
        return [entry for entry in entries if entry.version in versions]

    def state(self, entries: list[Entry]) -> OutputState:
        """Raises Inexact if there is no telling whether the last of these still stands."""
        if not (chain := self._chain(entries)):
            return OutputState()
        later = [commit for commit in self._in_effect if commit.version > chain[-1].version]
        if removing := next(filter(_removes, reversed(later)), None):
            # As that commit left the table, since later batches may have added equal rows.
            rows, left = self._counts(chain, removing.version)
            if rows and not left and not any(map(_updates, later)):
                return OutputState()
        return OutputState(writers=[self._entry(chain[-1])])

    def replacement(self, entries: list[Entry], new: Any) -> Callable[[], None]:
        """One MERGE that takes the batch's rows out and puts these in. Raises Inexact."""
        chain, current = self._chain(entries), self.table.spark.table(self.table.name)
        kinds = {name.lower(): kind for name, kind in current.dtypes}
        for name, kind in new.dtypes:
            if kinds.get(name.lower()) != kind:
                raise Inexact(f"the table has no column {name} of type {kind}")
        rows, left = self._counts(chain, self._history[-1].version)
        if left != rows:
            raise Inexact("some of them have been changed or deleted since")
        return functools.partial(self._merge, self._rows(chain), new, current)

    def _merge(self, old: Any, new: Any, current: Any) -> None:
        spark, empty = self.table.spark, current.limit(0)
        names = list(map(identifier, current.columns))
        old, new = (empty.unionByName(one, allowMissingColumns=True) for one in (old, new))
        equal = " AND ".join(f"t.{name} <=> s.{name}" for name in names)
        # A MERGE deletes every row that equals an old one, so other batches' go back in.
        others = spark.sql(
            f"SELECT t.* FROM {{t}} t SEMI JOIN {{s}} s ON {_braced(equal)}", t=current, s=old
        ).exceptAll(old)
        source = (
            old.distinct()
            .selectExpr("*", f"true AS {_OLD}")
            .union(others.union(new).selectExpr("*", "false"))
        )
        source.createOrReplaceTempView(_OLD)
        try:
            spark.sql(
                f"MERGE INTO {self.table.name} t USING {_OLD} s ON s.{_OLD} AND {equal} "
                f"WHEN MATCHED THEN DELETE WHEN NOT MATCHED AND NOT s.{_OLD} THEN "
                f"INSERT ({', '.join(names)}) VALUES ({', '.join(f's.{name}' for name in names)})"
            )
        finally:
            spark.catalog.dropTempView(_OLD)

    @property
    def _in_effect(self) -> list[Commit]:
        """The commits that no RESTORE has undone."""
        kept, horizon = [], None
        for commit in reversed(self._history):
            if horizon is None or commit.version <= horizon:
                horizon = _restored(commit)
                kept += [commit] * (horizon is None)
        return kept[::-1]

    def _chain(self, entries: list[Entry]) -> list[Commit]:
        """The batch's last append, and the replacements of it since."""
        versions = {entry.version for entry in entries}
        chain: list[Commit] = []
        for commit in (commit for commit in self._in_effect if commit.version in versions):
            chain = [*chain, commit] if commit.note["batch"]["replaces"] else [commit]
        return chain

    def _rows(self, chain: list[Commit]) -> Any:
        """What each commit added is what the table held after it, less what it held before."""
        if chain[0].note["batch"]["replaces"]:
            raise Inexact("the table's log no longer reaches back to them")
        rows = self._as_of(self._history[-1].version).limit(0)
        for commit in chain:
            rows = rows.unionByName(self._as_of(commit.version), allowMissingColumns=True)
            if commit.version:
                before = rows.limit(0).unionByName(
                    self._as_of(commit.version - 1), allowMissingColumns=True
                )
                rows = rows.exceptAll(before)
        return rows

    def _counts(self, chain: list[Commit], version: int) -> tuple[int, int]:
        """How many rows the batch had, and how many of them that version holds."""
        try:
            with self.table.order_free():
                rows = self._rows(chain)
                then = rows.limit(0).unionByName(self._as_of(version), allowMissingColumns=True)
                return rows.count(), rows.intersectAll(then).count()
        except Inexact:
            raise
        except Exception as error:  # vacuumed files, or columns that cannot be compared
            cause = shortened(" ".join(str(getattr(error, "java_exception", error)).split()), 200)
            raise Inexact(f"they cannot be compared with the table ({cause})") from error

    def _as_of(self, version: int) -> Any:
        return self.table.spark.sql(f"SELECT * FROM {self.table.name} VERSION AS OF {version}")

    def _entry(self, commit: Commit) -> Entry:
        note, batch = commit.note, commit.note["batch"]
        return Entry(
            str(note.get("run_id")),
            commit.time,
            about=note,
            origin=batch["origin"],
            outputs={self._destination: {"name": note.get("output"), "state": WRITTEN}},
            inputs=batch.get("inputs"),
            version=commit.version,
        )


def _braced(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _restored(commit: Commit) -> int | None:
    version = commit.parameters.get("version") if commit.operation == "RESTORE" else None
    return int(version) if version and version.isdecimal() else None


def _removes(commit: Commit) -> bool:
    overwrites = commit.parameters.get("mode") == "Overwrite"
    return overwrites or bool(re.search("DELETE|TRUNCATE|RESTORE|REPLACE", commit.operation))


def _updates(commit: Commit) -> bool:
    return commit.operation in ("UPDATE", "MERGE") and "batch" not in commit.note
