"""The ends of task logs, for the formats that embed them."""

from __future__ import annotations

import os
from pathlib import Path

from ubunye_ci.report import text
from ubunye_ci.report.model import TaskResult


def log_tail(task: TaskResult, folder: Path, limit: int) -> str:
    """The last whole lines of the task's log, from at most `limit` bytes."""
    if not task.log:
        return ""
    # `merge` reads reports from other jobs, and those must not be able to name any file here.
    path = os.path.realpath(os.path.join(folder, task.log))
    if not path.startswith(os.path.join(folder, "")) or not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        skipped = file.seek(max(0, os.path.getsize(path) - limit))
        tail = file.read(limit).decode(errors="replace")
    if skipped:
        tail = "… the start is in the log file …\n" + (tail.partition("\n")[2] or tail)
    return text.lines(tail, len(tail))
