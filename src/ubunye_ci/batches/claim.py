"""Claiming a batch in the record store's ledger, for outputs that keep no ledger of their own.

A run claims the batch just before its first append: it adds an event, then looks for another run's.
Of two runs, at least one sees the other. An output is `unknown` in the ledger from before its
write until after it, so however the run dies, the ledger says nothing false.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from ubunye_ci.batches import state
from ubunye_ci.batches.ledger import NOT_WRITTEN, UNKNOWN, WRITTEN, Entry, Ledger
from ubunye_ci.batches.origin import Origin
from ubunye_ci.batches.request import ClaimRequest
from ubunye_ci.engine import records
from ubunye_ci.engine.outputs import Outputs
from ubunye_ci.records import stores
from ubunye_ci.records.file_stores import FolderStore
from ubunye_ci.records.store import LedgerStorage, StoreError

# How many of a family's latest batches are searched for rows that still stand.
_RELATIVES = 50


class _Nowhere:
    """For a checkout that cannot be written, where the engine too goes on unguarded."""

    def put(self, files: object) -> None:
        pass

    def contents(self, folder: str) -> list[str]:
        return []


class Claim:
    """Every method raises StoreError."""

    def __init__(self, outputs: Outputs, request: ClaimRequest) -> None:
        self._outputs, self._request, self._run_id = outputs, request, outputs.job.run_id
        self._origin = request.appender.origin
        #: The outputs that this ledger guards, and those of them that this run is to append.
        self.guarded = [name for name in request.appends if name not in outputs.job.delta]
        self.due: list[str] = []
        #: Whether the ledger says that this run is at work.
        self.is_open = False
        self._storage = self._open()
        self._ledgers: dict[str, Ledger] = {}
        self._appenders = {
            name: self._ledger(f"{request.destinations[name]}-by") for name in self.guarded
        }
        self._dropped = {name: self._when_last_absent(name) for name in self.guarded}
        self._listed = {name: ledger.read() for name, ledger in self._appenders.items()}

    @property
    def key(self) -> str:
        return self._request.keys.ledgers(self._origin.name)[0]

    @property
    def is_noted(self) -> bool:
        return not isinstance(self._storage, _Nowhere)

    def appenders(self) -> list[tuple[str, Origin]]:
        """When each task began to append to these destinations, in each of its versions."""
        return [
            (entry.since, Origin.read(entry.origin))
            for one in self._listed.values()
            for entry in one
        ]

    def entries(self, names: Sequence[str]) -> list[Entry]:
        """What other runs did to the batch, under these names of a task. Today's key comes last."""
        keys = [key for name in names for key in self._request.keys.ledgers(name)]
        found = [entry for key in reversed(keys) for entry in self._ledger(key).read()]
        return [entry for entry in found if entry.run_id != self._run_id]

    def state(self, output: str, entries: Sequence[Entry]) -> state.OutputState:
        if dropped := self._dropped.get(output):
            entries = [entry for entry in entries if entry.open or entry.until > dropped]
        folder = self._request.appends[output] if output in self.guarded else None
        return state.of_output(entries, self._request.destinations[output], folder, self._storage)

    def in_other_batch(self, output: str) -> Entry | None:
        """A run that appended to the output for this dt, under other variables."""
        keys, name = self._request.keys, self._origin.name
        family = [entry.run_id for entry in self._ledger(keys.family(name)).read()]
        for key in [key for key in reversed(family) if key not in keys.ledgers(name)][:_RELATIVES]:
            found = self.state(output, self._ledger(key).read())
            if entry := found.doubt or next(reversed(found.writers), None):
                return entry
        return None

    def announce(self) -> None:
        """List the batch under its dt, and the task under its destinations."""
        self._ledger(self._request.keys.family(self._origin.name)).add(self.key)
        mine: dict[str, Any] = {
            **asdict(self._origin),
            "deploy_target": None,
            "environment": {},
            "unsure": [],
            "all_code": "",
        }
        for name, entries in self._listed.items():
            if [e.origin for e in entries if e.origin.get("name") == mine["name"]][-1:] != [mine]:
                self._appenders[name].add(self._run_id, origin=mine)

    def open(self, begun: str) -> None:
        self.is_open = True
        about, origin = self._outputs.job.about, asdict(self._origin)
        self.add(about=about, origin=origin, open=True, outputs=self.states(begun))

    def close(self, **changes: Any) -> None:
        self.is_open = False
        self.add(**{"open": False, "outputs": self.states(), **changes})

    def add(self, **changes: Any) -> None:
        self._ledger(self.key).add(self._run_id, **changes)

    def states(self, begun: str | None = None) -> dict[str, dict[str, Any]]:
        files, states = self._outputs.files(), {}
        for name in self.due:
            now = UNKNOWN if name == begun else self._outputs.outcome.outputs.get(name, NOT_WRITTEN)
            said: dict[str, Any] = {"name": name, "state": now}
            states[self._request.destinations[name]] = said
            if now == WRITTEN and name in files and (folder := self._request.appends[name]):
                said["files"] = [os.path.relpath(path, folder) for path in files[name]]
        return states

    def take_back(self) -> None:
        """The run failed. Files are taken back only once the ledger no longer counts on them."""
        outputs = self._outputs
        counted = {
            self._request.destinations[name]: {"name": name, "state": UNKNOWN}
            for name in outputs.files()
            if outputs.outcome.outputs.get(name) == WRITTEN
        }
        try:
            if counted:
                self.add(outputs=counted)
        except StoreError:
            outputs.leave_files()
        taken = outputs.take_back()
        for name in outputs.files().keys() | taken:
            outputs.mark(name, NOT_WRITTEN if name in taken else UNKNOWN)

    @contextmanager
    def takeover(self, run_id: str, key: str, names: list[str]) -> Iterator[list[str]]:
        """The engine is about to remove the files of a run that died in this checkout."""
        ledger = self._ledger(key)
        entry = next((entry for entry in ledger.read() if entry.run_id == run_id), None)
        if not entry:
            yield []
            return
        own = {said["name"]: destination for destination, said in entry.outputs.items()}
        kept = [name for name in own if entry.settled and entry.state(own[name]) == WRITTEN]
        taken = [name for name in names if name in own and name not in kept]
        ledger.add(run_id, outputs={own[n]: {"name": n, "state": UNKNOWN} for n in taken})
        yield kept
        outputs = {own[name]: {"name": name, "state": NOT_WRITTEN} for name in taken}
        ledger.add(run_id, open=False, outputs=outputs)

    def _when_last_absent(self, output: str) -> str | None:
        """A table that was dropped holds no batch from before, also once it has been made again."""
        if (
            self._outputs.blocks[output]["format"] not in ("hive", "unity")
            or not self._outputs.spark
        ):
            return None
        sightings, now = self._ledger(self._request.destinations[output]), records.now()
        times = [entry.about["at"] for entry in sightings.read()]
        if not self._outputs.exists(output):
            sightings.add(self._run_id, about={"at": now})
            return now
        return max(times, default=None)

    def _ledger(self, key: str) -> Ledger:
        return self._ledgers.setdefault(key, Ledger(self._storage, key))

    def _open(self) -> LedgerStorage:
        request = self._request
        if request.relay:
            from ubunye_ci.records.relay import Borrowed

            return Borrowed(request.relay)
        store = stores.open_store(request.store, lambda asked: asked.run(self._outputs.spark))
        if not store.lasts():
            request.store, request.lasting = request.local, False
            store = FolderStore(request.local)
        return (
            _Nowhere() if request.store == request.local and _is_read_only(request.store) else store
        )


def _is_read_only(folder: str) -> bool:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        return error.errno not in (errno.ENOSPC, errno.EDQUOT)
    return not os.access(folder, os.W_OK)
