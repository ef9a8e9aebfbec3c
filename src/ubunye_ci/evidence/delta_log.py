"""The `_delta_log` of a table on a local disk, read without Spark."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

_COMMIT = re.compile(r"(\d{20})\.json")
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError)


@dataclass
class LoggedCommit:
    time: datetime | None = None
    operation: str | None = None
    #: From its userMetadata, if `run` made it.
    run_id: str | None = None
    task: str | None = None


@dataclass
class DeltaLog:
    folder: str
    table_id: str
    #: Those that still have a file. Delta deletes the oldest.
    versions: range

    def commit(self, version: int) -> LoggedCommit:
        """With as much as can be read of it."""
        found = LoggedCommit()
        with suppress(*_UNREADABLE):
            info = _action(self.folder, f"{version:020}.json", "commitInfo")
            found.operation = str(info["operation"])
            found.time = datetime.fromtimestamp(info["timestamp"] / 1000, timezone.utc)
            note = json.loads(info["userMetadata"])["ubunye"]
            found.run_id, found.task = str(note["run_id"]), str(note["task"])
        return found


def read(folder: str) -> DeltaLog | None:
    """None where there is no log, or none that tells which table it is of."""
    try:
        names = os.listdir(Path(folder, "_delta_log"))
    except (OSError, ValueError):
        return None
    versions = sorted(int(found[1]) for found in map(_COMMIT.fullmatch, names) if found)
    # Every checksum file holds the id. Of the commits, only those that change the metadata do.
    checksums = [(name, "metadata") for name in sorted(names) if name.endswith(".crc")]
    commits = [(f"{version:020}.json", "metaData") for version in versions]
    for name, key in [*checksums[-1:], *reversed(commits)] if versions else ():
        with suppress(*_UNREADABLE):
            table_id = str(_action(folder, name, key)["id"])
            return DeltaLog(folder, table_id, range(versions[0], versions[-1] + 1))
    return None


def _action(folder: str, name: str, key: str) -> Any:
    """The file has one JSON object to a line. None if none has the key."""
    with Path(folder, "_delta_log", name).open(encoding="utf-8") as file:
        objects = (json.loads(line) for line in file if f'"{key}"' in line)
        return next((one[key] for one in objects if key in one), None)
