"""Keeping a run's records and logs: in the result folder, in their store, and as evidence."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ubunye_ci.core.files import portable, write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.engine import records
from ubunye_ci.evidence.observer import Observer
from ubunye_ci.project.tasks import Task
from ubunye_ci.records.record import files_of
from ubunye_ci.records.writer import PendingRecord, RecordWriter
from ubunye_ci.report.model import Report

_UNMASKED = records.UNMASKED | {"environment.batch"}


class Recorder:
    def __init__(
        self,
        report: Report,
        redactor: Redactor,
        writer: RecordWriter,
        observer: Observer,
        out: Path | None,
        *,
        out_lasts: bool,
    ) -> None:
        """`out` is the result folder, or None where records go to the store alone."""
        self._report, self._redactor, self._out, self._out_lasts = report, redactor, out, out_lasts
        self.writer, self.observer = writer, observer
        self._finished: list[PendingRecord] = []
        report.identity = observer.identity(report.identity)

    def save(self, task: Task, record: dict[str, Any], *, finished: bool) -> str | None:
        """Gives its name in the result folder, if it is there."""
        identity = self.observer.identity(
            record["environment"].get("identity") or self._report.identity
        )
        if task.request.deploy_target and not task.request.target_is_implied:
            identity = {**identity, "deploy_target": task.request.deploy_target}
        record = {**record, "environment": {**record["environment"], "identity": identity}}
        record = self._redactor.data(record, _UNMASKED)
        files = files_of(record, finished=finished)
        kept = [self.keep(f"records/{task.id}/{name}", text) for name, text in files.items()]
        pending = {f"{task.id}/{name}": text for name, text in files.items()}
        self.writer.outbox(task).offer(pending)
        self._finished += [pending] * finished
        return kept[0] if all(kept) else None

    def keep(self, name: str, text: str) -> str | None:
        """Write into the result folder. A failure fails the call, but stops no task."""
        if not self._out:
            return None
        try:
            write_whole(self._out / portable(name), text)
        except OSError as error:
            message = (
                f"The result folder {self._out} lacks records or logs: {error.strerror}. "
                "Make room there, or name another folder with --out."
            )
            finding = Finding(rule="result-incomplete", severity="error", message=message)
            if finding not in self._report.findings:
                self._report.findings.append(finding)
            return None
        return portable(name)

    def conclude(self) -> list[Finding]:
        """Wait for the records to reach their stores, and write the evidence."""
        found = self.writer.flush(in_result=bool(self._out and self._out_lasts))
        self._report.release_id = self.observer.release_id
        finished, self._finished = self._finished, []
        concluded = self.observer.conclude(finished, self._out, self._redactor)
        return found + [f for f in self.observer.findings if f not in concluded] + concluded
