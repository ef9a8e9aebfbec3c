"""Which run made each version of a Delta table, and the statement that undoes it."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ubunye_ci.core.sql import identifier
from ubunye_ci.evidence import delta_log
from ubunye_ci.evidence.delta_log import DeltaLog, LoggedCommit
from ubunye_ci.evidence.history import Access, History
from ubunye_ci.project.datasets import ANY
from ubunye_ci.records.record import DeltaWrite


class Unrecorded(NamedTuple):
    """Versions that no recorded run made. Where the log has them, each is by itself."""

    table: TableVersions
    versions: range
    commit: LoggedCommit


class Undo(NamedTuple):
    statement: str | None
    #: What else the statement undoes, or why there is none.
    note: str | None


@dataclass(eq=False)
class TableVersions:
    """One table, from its creation on. One that is dropped and made again is another."""

    table_id: str
    #: A write to where it lies.
    place: Access
    writes: dict[Access, DeltaWrite] = field(default_factory=dict)
    #: Further versions of those writes, which only the log tells of.
    logged: dict[int, Access] = field(default_factory=dict)
    unrecorded: list[Unrecorded] = field(default_factory=list)
    log: DeltaLog | None = None
    latest: int = 0
    #: Another table has taken its name or path.
    replaced: bool = False
    #: The recorded writes to its place that name no version, as those of older records do not.
    unversioned: int = 0

    def maker_of(self, version: int) -> Access | None:
        """Where writes ran at once, one's commit may lie between another's first and last."""
        found = [write for write, delta in self.writes.items() if version in delta.versions]
        exact = (
            w for w in found if version in (self.writes[w].version, self.writes[w].last_version)
        )
        return next(exact, None) or next(iter(found), None) or self.logged.get(version)

    def gaps(self) -> Iterator[range]:
        start = 0
        for made in sorted((d.versions for d in self.writes.values()), key=lambda made: made.start):
            if made.start > start:
                yield range(start, made.start)
            start = max(start, made.stop)
        if self.latest >= start:
            yield range(start, self.latest + 1)

    def undo(self, write: Access) -> Undo:
        delta, name = self.writes[write], self._sql_name(write)
        if self.replaced:
            return Undo(
                None, "Another table has since taken its place, so there is none to restore."
            )
        # Spark fills in ${...} even between backticks, and a log would show other characters escaped.
        if "${" in name or not name.isprintable():
            return Undo(None, "Its name cannot be written safely in SQL.")
        others = [range(delta.last_version + 1, self.latest + 1)]
        if delta.previous_version is not None:
            others.insert(0, range(delta.previous_version + 1, delta.version))
        lost = [described(versions) for versions in others if versions]
        if not self.log:
            lost.append("any later version that no run recorded")
        note = f"That also undoes {', and '.join(lost)}." if lost else None
        if delta.previous_version is not None:
            return Undo(f"RESTORE TABLE {name} TO VERSION AS OF {delta.previous_version}", note)
        remove = f"DROP TABLE {name}" if write.dataset.kind == "table" else "delete its folder"
        created = (
            f"The run created the table, so there is no version to restore. To undo it, {remove}."
        )
        return Undo(None, f"{created} {note}" if note else created)

    def _sql_name(self, write: Access) -> str:
        if write.dataset.kind == "table":
            parts = [part for part in write.spellings[0].parts if part != ANY]
            return ".".join(map(identifier, parts))
        return f"delta.{identifier(self.log.folder if self.log else write.location)}"


class DeltaVersions:
    """The Delta tables that some writes went to. `root` is the repository on this machine."""

    def __init__(self, history: History, writes: Sequence[Access], root: Path) -> None:
        self._history, self._tables = history, dict[str, TableVersions]()
        # Other runs may know a table by another name, or by its path.
        history.load(write.delta.table_id for write in writes if write.delta)
        wanted = {write.delta.table_id for write in writes if write.delta}
        for run in sorted(history.runs.values(), key=lambda run: run.started):
            for write in run.writes:
                if write.delta and write.delta.table_id in wanted:
                    self._table(write.delta.table_id, write).writes[write] = write.delta
        read = cache(delta_log.read)
        for write in (write for write in writes if write.dataset.kind == "local"):
            log = read(write.location)
            if not log:  # the checkout may have moved, or have a table of its own there
                moved = read(posixpath.join(root.as_posix(), write.dataset.name))
                log = moved if moved and moved.table_id in wanted else None
            if log:
                self._table(log.table_id, write).log = log
        # The tables are in the order that they were first written in, and then come the logs'.
        newest = {table.place.spellings: table for table in self.tables}
        newest |= {table.place.spellings: table for table in self.tables if table.log}
        for table in self.tables:
            table.replaced = not table.log and newest[table.place.spellings] is not table
            self._account_for(table)
        self._by_write = {write: table for table in self.tables for write in table.writes}
        silent = Counter(
            w.spellings for w in writes if w.written is not False and w not in self._by_write
        )
        for table in self.tables:
            table.unversioned = silent[table.place.spellings]

    @property
    def tables(self) -> list[TableVersions]:
        return list(self._tables.values())

    def table_of(self, write: Access) -> TableVersions | None:
        return self._by_write.get(write)

    def _table(self, table_id: str, write: Access) -> TableVersions:
        return self._tables.setdefault(table_id, TableVersions(table_id, write))

    def _account_for(self, table: TableVersions) -> None:
        """Give each version that no record names to the run that its commit names, or to none."""
        log = table.log
        known = [delta.last_version for delta in table.writes.values()]
        table.latest = max([*known, *(log.versions[-1:] if log else ())])
        for gap in list(table.gaps()):
            logged = range(0)
            if log and gap[-1] in log.versions:
                logged = range(max(gap.start, log.versions.start), gap.stop)
            if unlogged := gap[: len(gap) - len(logged)]:
                table.unrecorded.append(Unrecorded(table, unlogged, LoggedCommit()))
            for version in logged:
                self._attribute(table, version)

    def _attribute(self, table: TableVersions, version: int) -> None:
        assert table.log
        commit = table.log.commit(version)
        run = self._history.runs.get(commit.run_id or "")
        here = (w for w in (run.writes if run else ()) if w.spellings == table.place.spellings)
        if not (write := next(here, None)):
            table.unrecorded.append(Unrecorded(table, range(version, version + 1), commit))
        elif write in table.writes:
            table.logged[version] = write
        else:  # it was killed before its record could tell
            table.writes[write] = DeltaWrite(
                table_id=table.table_id,
                version=version,
                previous_version=version - 1 if version else None,
                last_version=version,
            )


def described(versions: range) -> str:
    first, last = versions[0], versions[-1]
    return f"version {first}" if first == last else f"versions {first} to {last}"
