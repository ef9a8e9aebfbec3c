"""Getting each record to its store, or else to the fallback, without holding up the run."""

from __future__ import annotations

import os
import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ubunye_ci.core.errors import UsageError
from ubunye_ci.core.files import digest, write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.engine.job import Outcome
from ubunye_ci.project.tasks import Task
from ubunye_ci.records import storage, stores, table_store
from ubunye_ci.records.storage import Bucket, Folder, StoreError
from ubunye_ci.records.table_store import Runner
from ubunye_ci.workers import isolation
from ubunye_ci.workers.steps import Call, Spec

DEFAULT = ".ubunye/lineage"
# After a failure, records go straight to the fallback for this long.
_REST_SECONDS = 60
# A cancelled job has seconds to live.
_HURRY_SECONDS = 1.5


@dataclass(eq=False)
class PendingRecord:
    """A record's file and, if it is finished, its digest's, by their paths within a store."""

    files: dict[str, str]

    @property
    def name(self) -> str:
        return next(iter(self.files))

    @property
    def finished(self) -> bool:
        return len(self.files) > 1


def open_bucket(url: str, task: Task) -> Bucket:
    """With the packages and variables that ubunye-ci.yaml gives the task."""
    storage.use_requirements(url, task.requirements, task.request.workdir)
    with isolation.variables(task.environment):
        return Bucket(url)


class Store:
    def __init__(self, where: str, task: Task, *, named: bool, fallback: Store | None) -> None:
        self.where, self.named, self.fallback = where, named, fallback
        self.is_url = stores.is_url(where)
        self.is_table = not (self.is_url or os.path.isabs(where))
        #: Why it last failed, and how many finished records it has missed.
        self.cause: str | None = None
        self.missed = 0
        self.forgetful = False
        self.shelf: Folder | Bucket | None = None
        self._unsent: dict[str, PendingRecord] = {}
        self._outbox: queue.SimpleQueue[PendingRecord | None] = queue.SimpleQueue()
        self._courier: threading.Thread | None = None
        self._lock, self._resting_until = threading.RLock(), 0.0
        if self.is_url:
            try:
                self.shelf = open_bucket(where, task)
            except StoreError as error:
                self.cause = str(error)
        elif not self.is_table:
            self.shelf = Folder(where)

    @cached_property
    def relay(self) -> str:
        from ubunye_ci.records import relay

        assert self.shelf
        return relay.lend(self.shelf)

    def offer(self, parcel: PendingRecord) -> None:
        with self._lock:
            if parcel.finished:
                self._unsent[parcel.name] = parcel
            if not self.named:
                self._write_here(parcel)
            elif not self.is_table:
                if not self._courier:
                    self._courier = threading.Thread(target=self._carry, daemon=True)
                    self._courier.start()
                self._outbox.put(parcel)

    def table_call(self) -> tuple[Call, list[PendingRecord]] | None:
        """Work that stores the waiting records, for a worker that has a session at hand."""
        if not (self.is_table and self._unsent) or time.monotonic() < self._resting_until:
            return None
        parcels = self._take()
        return table_store.call(self.where, "add", _rows(parcels)), parcels

    def table_answered(self, parcels: list[PendingRecord], outcome: Outcome) -> None:
        try:
            self.forgetful = not table_store.answer(outcome)["lasts"]
        except StoreError:  # `flush` tries once more
            self._resting_until = time.monotonic() + _REST_SECONDS
            self._unsent.update({parcel.name: parcel for parcel in parcels})

    def flush(self, runner: Runner, spark: Spec | None) -> None:
        if self.is_table and (parcels := self._take()):
            try:
                table = table_store.Remote(self.where, runner, spark)
                self.forgetful = not table.ask("add", _rows(parcels))["lasts"]
            except StoreError as error:
                self._divert(parcels, error)
        if courier := self._courier:
            self._outbox.put(None)
            hurried = 0.0
            while courier.is_alive() and hurried < _HURRY_SECONDS:
                courier.join(0.1)
                hurried += 0.1 * runner.cancelled
            self._courier = None
            if parcels := self._take():
                self._divert(parcels, "the job was cancelled before it answered")
        if self.fallback:
            self.fallback.flush(runner, spark)

    def _write_here(self, parcel: PendingRecord) -> None:
        try:
            for name, text in parcel.files.items():
                write_whole(Path(self.where, name), text)
        except OSError as error:
            self._divert(self._take([parcel]), error.strerror)
        else:
            self._take([parcel])

    def _carry(self) -> None:
        going = True
        while going:
            waiting = [self._outbox.get()]
            with suppress(queue.Empty):
                while True:
                    waiting.append(self._outbox.get_nowait())
            going = None not in waiting
            if parcels := list({p.name: p for p in waiting if p}.values()):
                self._deliver(parcels)

    def _deliver(self, parcels: list[PendingRecord]) -> None:
        if not self.shelf or time.monotonic() < self._resting_until:
            with self._lock:
                self._divert(self._take(parcels), self.cause)
            return
        files = {name: text for parcel in parcels for name, text in parcel.files.items()}
        try:
            # A digest must never lie beside the unfinished form of its record.
            for ending in (".json", ".sha256"):
                self.shelf.put(
                    {name: text for name, text in files.items() if name.endswith(ending)}
                )
        except StoreError as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            with self._lock:
                self._divert(self._take(parcels), error)
        else:
            self._take(parcels)

    def _take(self, among: list[PendingRecord] | None = None) -> list[PendingRecord]:
        """The finished records that nobody has dealt with yet; the caller now does."""
        with self._lock:
            offered = list(self._unsent.values()) if among is None else among
            return [self._unsent.pop(p.name) for p in offered if self._unsent.get(p.name) is p]

    def _divert(self, parcels: list[PendingRecord], cause: object) -> None:
        self.cause, self.missed = str(cause), self.missed + len(parcels)
        for parcel in parcels if self.fallback else ():
            assert self.fallback
            self.fallback.offer(parcel)


def _rows(parcels: list[PendingRecord]) -> list[tuple[str, str, str]]:
    return [(p.name, p.files[p.name], digest(p.files[p.name].encode())) for p in parcels]


class RecordWriter:
    """The stores of one call. A flag, job parameter or variable beats ubunye-ci.yaml."""

    def __init__(self, run_records: str | None, fallback: str | None, redactor: Redactor) -> None:
        self._redactor = redactor
        self._given = {"run_records": run_records, "run_records_fallback": fallback}
        self._stores: dict[tuple[str, str | None], Store] = {}
        self._by_folder: dict[Path, Store] = {}

    def store_of(self, task: Task) -> Store:
        if task.pipelines not in self._by_folder:
            named, second = (self._setting(task, key) for key in self._given)
            self._redactor.register_secrets([named, second])  # a URL may hold a token
            where = named or str(task.pipelines / DEFAULT)
            if (where, second) not in self._stores:
                storage.request_timeout()  # so that a wrong value is refused before anything runs
                fallback = Store(second, task, named=True, fallback=None) if second else None
                store = Store(where, task, named=bool(named), fallback=fallback)
                self._stores[where, second] = store
            self._by_folder[task.pipelines] = self._stores[where, second]
        return self._by_folder[task.pipelines]

    def flush(self, runner: Runner, spark: Spec | None, *, in_result: bool) -> list[Finding]:
        """Wait for every record, and say which did not reach their store."""
        found = []
        for store in self._stores.values():
            store.flush(runner, spark)
            for one in filter(None, (store, store.fallback)):
                if one.forgetful:
                    message = f"The records in {one.where} will not last. {table_store.FORGETFUL}."
                    found.append(Finding(rule="store-forgets", severity="warning", message=message))
            if store.missed:
                found.append(_missed(store, in_result))
        return found

    def _setting(self, task: Task, key: str) -> str | None:
        if given := self._given[key]:
            return stores.resolve(given, task.request.workdir)
        file = task.settings_file
        values = [getattr(layer, key) for layer in file.layers(task.deploy_target)]
        if not (typed := next(filter(None, reversed(values)), None)):
            return None
        rendered = task.render(typed)
        for why in (*rendered.missing.values(), *rendered.broken.values()):
            raise UsageError(f"{key} in ubunye-ci.yaml {why}.")
        where = str(rendered.value).strip()
        return stores.resolve(where, file.folder) if where else None


def _missed(store: Store, in_result: bool) -> Finding:
    second, count = store.fallback, store.missed
    records = "1 record" if count == 1 else f"{count:,} records"
    message = f"The record store {store.where} could not be written: {store.cause}. "
    store.missed = 0
    if second and not second.missed:
        message += f"{records} went to the fallback, {second.where}."
        return Finding(rule="store-fallback", severity="warning", message=message)
    if second:
        message += f"Nor could the fallback, {second.where}: {second.cause}. "
        second.missed = 0
    message += (
        f"{records} can be found only in the result folder." if in_result else f"{records} lost."
    )
    lost = not in_result and (store.named or second)
    message += "" if second else " Name a second store as run-records-fallback."
    return Finding(rule="store-failed", severity="error" if lost else "warning", message=message)
