"""What each run did to one batch, as events that are only ever added.

No event is changed and no lock is taken, so any store will do that lists what was written.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, Final

from ubunye_ci.core.files import digest_of
from ubunye_ci.engine.job import WriteState
from ubunye_ci.records.store import LedgerStorage, StoreError

WRITTEN: Final = "written"
NOT_WRITTEN: Final = "not written"
UNKNOWN: Final = "unknown"


def short(value: object) -> str:
    return digest_of(value).removeprefix("sha256:")[:24]


@dataclass(frozen=True)
class BatchKeys:
    """The keys of a batch's ledgers, once the task's name is known."""

    #: The variables and mode; then, if that differs, as earlier versions spelt them.
    variables: list[dict[str, str]]
    #: For a batch that no dt or variable names: the CI's run, or else the call.
    run_key: str | None
    call: str | None
    day: str | None

    def ledgers(self, name: str) -> list[str]:
        """Each holds every destination apart, since a new output must not make the batch new."""
        return [short([[name, given, self.run_key], self.call]) for given in self.variables]

    def family(self, name: str) -> str:
        """The ledger that lists the task's batches of this dt, whatever their variables."""
        return short(["family", name, self.day])


@dataclass
class Entry:
    """One run's events, with the later laid over the earlier."""

    run_id: str
    since: str
    #: The task, dt, identity and link, for people to read.
    about: dict[str, Any] = field(default_factory=dict)
    #: The fields of an `Origin`. Entries of earlier versions have none.
    origin: dict[str, Any] = field(default_factory=dict)
    #: It claimed the batch and has not said that it is over.
    open: bool = False
    #: By destination: `name`, `state` and, where they are known, the `files` that it added.
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: The destinations of all the task's outputs, once it has written every one.
    finished: list[str] = field(default_factory=list)
    #: Each input's data hash, once the run has taken them.
    inputs: dict[str, str | None] | None = None
    #: Who last settled it, when and why.
    settled: dict[str, Any] | None = None
    #: Its ledger and the time of its last event or, if it is a Delta commit, the version.
    key: str = ""
    until: str = ""
    version: int | None = None

    def state(self, destination: str) -> WriteState:
        state: WriteState = self.outputs.get(destination, {}).get("state", NOT_WRITTEN)
        return state

    def describe(self) -> str:
        facts = [f"{self.since[:16].replace('T', ' ')} UTC", self.about.get("url")]
        if self.settled:
            facts.append(f"settled by {self.settled.get('run_by') or 'hand'}")
        return f"run {self.run_id} ({', '.join(filter(None, facts))})"


class Ledger:
    def __init__(self, storage: LedgerStorage, key: str) -> None:
        self._storage, self._key, self._folder, self._order = storage, key, f".batches/{key}", 0

    def read(self) -> list[Entry]:
        """Oldest first."""
        entries: dict[str, Entry] = {}
        try:
            events = [json.loads(text) for text in self._storage.contents(self._folder)]
            for event in sorted(events, key=lambda event: (event["order"], event["at"])):
                self._order = max(self._order, event["order"])
                entry = entries.setdefault(event["run_id"], Entry(event["run_id"], event["at"]))
                outputs = {**entry.outputs, **event["changes"].get("outputs", {})}
                vars(entry).update(
                    event["changes"], outputs=outputs, key=self._key, until=event["at"]
                )
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise StoreError(f"a file in its folder {self._folder} is damaged") from error
        return list(entries.values())

    def add(self, run_id: str, **changes: Any) -> None:
        """Set fields of a run's entry. It counts as later than every event read so far."""
        self._order += 1
        now = datetime.now(timezone.utc).isoformat(timespec="microseconds")
        event = {"order": self._order, "at": now, "run_id": run_id, "changes": changes}
        # Not .json, which the engine's `lineage` commands would take for a record.
        name = f"{self._folder}/{self._order:04}-{os.urandom(8).hex()}.event"
        self._storage.put({name: json.dumps(event)})
