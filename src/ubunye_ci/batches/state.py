"""What a batch's ledger, and the destination itself, say of one output."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from ubunye_ci.batches.ledger import UNKNOWN, WRITTEN, Entry, Ledger
from ubunye_ci.records.store import LedgerStorage


@dataclass
class OutputState:
    #: The runs whose rows it holds. There are two only if a --rerun was killed as it ended.
    writers: list[Entry] = field(default_factory=list)
    #: A run that may be writing it, or may have written it.
    doubt: Entry | None = None
    #: The doubt is that the run's files were moved or deleted since.
    vanished: bool = False


def of_output(
    entries: Sequence[Entry], destination: str, folder: str | None, storage: LedgerStorage
) -> OutputState:
    found = OutputState()
    for position, entry in enumerate(entries):
        state, files = entry.state(destination), files_of(entry, destination, folder)
        if state == UNKNOWN or (entry.open and destination in entry.outputs):
            return OutputState(doubt=entry)
        if state != WRITTEN:
            continue
        if not (folder and files) or any(map(os.path.exists, files)):
            found.writers.append(entry)
            continue
        replaced = any(
            destination in later.finished and destination in later.outputs
            for later in entries[position + 1 :]
        )
        if not (replaced or _emptied(Ledger(storage, destination), folder, entry)):
            return OutputState(doubt=entry, vanished=True)
    return found


def files_of(entry: Entry, destination: str, folder: str | None) -> list[str] | None:
    """The files that a run added; None where they cannot be told from other runs' files."""
    names = entry.outputs.get(destination, {}).get("files")
    if names is None or not folder:
        return None
    paths = [os.path.normpath(os.path.join(folder, name)) for name in names]
    # --rerun deletes these, and more people may write to the store than to the disk.
    return paths if all(path.startswith(os.path.join(folder, "")) for path in paths) else None


def _emptied(sightings: Ledger, folder: str, entry: Entry) -> bool:
    """Whether the folder was ever seen empty after the run. If not, it may have been compacted."""
    if any(sighting.since > entry.since for sighting in sightings.read()):
        return True
    for _, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if "=" in name or not name.startswith(("_", "."))]
        if any(not name.startswith(("_", ".")) for name in names):
            return False
    # Remembered, since the next date of a backfill will find this date's new files there.
    sightings.add(os.urandom(8).hex())
    return True
