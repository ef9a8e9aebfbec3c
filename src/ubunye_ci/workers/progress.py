"""Showing tasks as they run: live in a terminal, and as one folded group each in a log."""

from __future__ import annotations

import sys
import time
from typing import Any

from ubunye_ci.core.secrets import Redactor
from ubunye_ci.platforms.base import Platform
from ubunye_ci.report.model import TaskResult
from ubunye_ci.report.text import count
from ubunye_ci.workers.steps import Step

#: Of each task's log, and of all together, the CI's log gets this much. The files get more.
TASK_CHARACTERS, TOTAL_CHARACTERS = 60_000, 3_000_000
_HEARTBEAT_SECONDS = 60


class Progress:
    def __init__(self, platform: Platform, total: int) -> None:
        self._platform = platform
        self._room, self._said_at = TOTAL_CHARACTERS, time.monotonic()
        self._bar: Any = None
        if sys.stdout.isatty() and not platform.facts.platform:
            from rich import progress

            columns = (
                progress.SpinnerColumn(),
                progress.BarColumn(20),
                progress.MofNCompleteColumn(),
            )
            words = progress.TextColumn("{task.description}", markup=False)
            self._bar = progress.Progress(
                *columns, progress.TimeElapsedColumn(), words, transient=True
            )
            self._row = self._bar.add_task("", total=total)

    def __enter__(self) -> Progress:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def tick(self, running: list[Step]) -> None:
        names = ", ".join(repr(step.title)[1:-1] for step in running)
        if self._bar:
            self._bar.update(self._row, description=names)
        elif names and time.monotonic() - self._said_at > _HEARTBEAT_SECONDS:
            self._said_at = time.monotonic()
            self._platform.line(f"Still running: {names}")

    def attempted(self, result: TaskResult, log: str, redactor: Redactor) -> None:
        """Show how a task of a run ended. The log is redacted already."""
        took = f" in {result.seconds:.1f} s" if result.seconds is not None else ""
        outputs = [
            f"{o.name}: {'not written' if o.rows is None else count(o.rows, 'row')} -> {o.location}"
            for o in result.outputs
            if o.rows is not None or o.state == "not written"
        ]
        summary = "\n".join(outputs if result.status == "passed" else [result.reason or ""])
        self.finished(
            redactor.text(f"{result.label}: {result.status}{took}"),
            "\n".join(filter(None, [log.rstrip(), redactor.text(summary)])),
            failed=bool(log) and result.status == "failed",
        )

    def finished(self, title: str, log: str, *, failed: bool = False) -> None:
        """Both texts are redacted already."""
        self._said_at = time.monotonic()
        if self._bar:
            self._bar.advance(self._row)
            if not (failed and log):
                return
        limit = TASK_CHARACTERS if self._room > 0 else 2_000 * failed
        if len(log) > limit:
            end = log[len(log) - limit // 2 :]
            log = f"{log[: limit // 2]}\n[shortened: the result folder's logs/ has more]\n{end}"
        self._room -= len(log)
        self._platform.group(title, log)
