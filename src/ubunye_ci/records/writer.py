"""Getting each record to its store, or else to the fallback, without holding up the run."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.engine.job import Outcome
from ubunye_ci.project.tasks import Task
from ubunye_ci.records import stores, table_workers
from ubunye_ci.records.store import RecordStore, StoreError, request_timeout
from ubunye_ci.records.table import FORGETFUL, TableAnswer, TableRequest, TableStore
from ubunye_ci.workers.protocol import Spec, Work
from ubunye_ci.workers.steps import Runner

# After a failure, records go straight to the fallback for this long.
_REST_SECONDS = 60
# A cancelled job has seconds to live.
_HURRY_SECONDS = 1.5
#: A record's file and, if it is finished, its digest's, by their paths within a store.
PendingRecord = dict[str, str]


class Outbox:
    """The records on their way to one store."""

    def __init__(self, store: RecordStore, *, named: bool, fallback: Outbox | None) -> None:
        #: `named` is false for the default folder.
        self.store, self.named, self.fallback = store, named, fallback
        #: Why the store last failed, and how many finished records it has missed.
        self.cause, self.missed = store.fault, 0
        self.forgetful = False
        self._unsent: dict[str, PendingRecord] = {}
        self._queue: queue.SimpleQueue[PendingRecord | None] = queue.SimpleQueue()
        self._sender: threading.Thread | None = None
        self._lock, self._resting_until = threading.RLock(), 0.0

    @cached_property
    def relay(self) -> str:
        from ubunye_ci.records import relay

        return relay.lend(self.store)

    def offer(self, record: PendingRecord) -> None:
        with self._lock:
            if len(record) > 1:
                self._unsent[_name(record)] = record
            if not self.named:
                self._send([record])
            elif not isinstance(self.store, TableStore):
                if not self._sender:
                    self._sender = threading.Thread(target=self._send_queued, daemon=True)
                    self._sender.start()
                self._queue.put(record)

    def table_call(self) -> tuple[Work, list[PendingRecord]] | None:
        """Work that stores the waiting records, for a worker that has a session at hand."""
        if isinstance(self.store, TableStore) and self._unsent and not self._resting:
            records = self._take()
            return table_workers.call(self.store.saving(_files(records))), records
        return None

    def table_answered(self, records: list[PendingRecord], outcome: Outcome) -> None:
        answer = table_workers.answer(outcome)
        self.forgetful |= not answer.lasts
        if answer.problem:  # `flush` tries once more
            self._resting_until = time.monotonic() + _REST_SECONDS
            self._unsent.update({_name(record): record for record in records})

    def flush(self, cancelled: Callable[[], bool]) -> None:
        if sender := self._sender:
            self._queue.put(None)
            hurried = 0.0
            while sender.is_alive() and hurried < _HURRY_SECONDS:
                sender.join(0.1)
                hurried += 0.1 * cancelled()
            self._sender = None
            if records := self._take():
                self._divert(records, "the job was cancelled before it answered")
        elif self._unsent:
            self._resting_until = 0.0
            self._send(list(self._unsent.values()))
        if self.fallback:
            self.fallback.flush(cancelled)

    @property
    def _resting(self) -> bool:
        return self.named and time.monotonic() < self._resting_until

    def _send_queued(self) -> None:
        going = True
        while going:
            waiting = [self._queue.get()]
            with suppress(queue.Empty):
                while True:
                    waiting.append(self._queue.get_nowait())
            going = None not in waiting
            if records := list({_name(record): record for record in waiting if record}.values()):
                self._send(records)

    def _send(self, records: list[PendingRecord]) -> None:
        if not self._resting:
            try:
                self.store.save(_files(records))
                self._take(records)
                self.forgetful = not self.store.lasts()
                return
            except StoreError as error:
                self.cause, self._resting_until = str(error), time.monotonic() + _REST_SECONDS
        with self._lock:
            self._divert(self._take(records), self.cause)

    def _take(self, among: list[PendingRecord] | None = None) -> list[PendingRecord]:
        """The finished records that nobody has dealt with yet; the caller now does."""
        with self._lock:
            offered = list(self._unsent.values()) if among is None else among
            return [self._unsent.pop(_name(r)) for r in offered if self._unsent.get(_name(r)) is r]

    def _divert(self, records: list[PendingRecord], cause: str | None) -> None:
        self.cause, self.missed = cause, self.missed + len(records)
        if self.fallback:
            for record in records:
                self.fallback.offer(record)


def _name(record: PendingRecord) -> str:
    return next(iter(record))


def _files(records: list[PendingRecord]) -> dict[str, str]:
    return {name: text for record in records for name, text in record.items()}


class RecordWriter:
    """The stores of one call."""

    def __init__(self, run_records: str | None, fallback: str | None, redactor: Redactor) -> None:
        self._redactor = redactor
        self._given = {"run_records": run_records, "run_records_fallback": fallback}
        self._outboxes: dict[tuple[str, str | None], Outbox] = {}
        self._by_folder: dict[Path, Outbox] = {}

    def use(self, runner: Runner, spark: Spec | None) -> None:
        """Say how a table is reached, before any store is read or flushed."""
        self._runner, self._spark = runner, spark

    def outbox(self, task: Task) -> Outbox:
        if task.pipelines not in self._by_folder:
            named, second = (stores.configured(task, *given) for given in self._given.items())
            self._redactor.register_secrets([named, second])  # a URL may hold a token
            where = named or str(task.pipelines / stores.DEFAULT)
            if (where, second) not in self._outboxes:
                request_timeout()  # so that a wrong value is refused before anything runs
                fallback = (
                    Outbox(self._open(second, task), named=True, fallback=None) if second else None
                )
                outbox = Outbox(self._open(where, task), named=bool(named), fallback=fallback)
                self._outboxes[where, second] = outbox
            self._by_folder[task.pipelines] = self._outboxes[where, second]
        return self._by_folder[task.pipelines]

    def flush(self, *, in_result: bool) -> list[Finding]:
        """Wait for every record, and say which did not reach their store."""
        found = []
        for outbox in self._outboxes.values():
            outbox.flush(lambda: self._runner.cancelled)
            for one in filter(None, (outbox, outbox.fallback)):
                if one.forgetful:
                    message = f"The records in {one.store.where} will not last. {FORGETFUL}."
                    found.append(Finding(rule="store-forgets", severity="warning", message=message))
            if outbox.missed:
                found.append(_missed(outbox, in_result))
        return found

    def _open(self, where: str, task: Task) -> RecordStore:
        def in_worker(request: TableRequest) -> TableAnswer:
            return table_workers.ask(self._runner, self._spark, request)

        return stores.open_store(where, in_worker, lambda: task)


def _missed(outbox: Outbox, in_result: bool) -> Finding:
    second, count = outbox.fallback, outbox.missed
    records = "1 record" if count == 1 else f"{count:,} records"
    message = f"The record store {outbox.store.where} could not be written: {outbox.cause}. "
    outbox.missed = 0
    if second and not second.missed:
        message += f"{records} went to the fallback, {second.store.where}."
        return Finding(rule="store-fallback", severity="warning", message=message)
    if second:
        message += f"Nor could the fallback, {second.store.where}: {second.cause}. "
        second.missed = 0
    message += (
        f"{records} can be found only in the result folder." if in_result else f"{records} lost."
    )
    lost = not in_result and (outbox.named or second)
    message += "" if second else " Name a second store as run-records-fallback."
    return Finding(rule="store-failed", severity="error" if lost else "warning", message=message)
