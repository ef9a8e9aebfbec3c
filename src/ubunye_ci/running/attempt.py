"""One task of a run: its job, its record and its line in the report."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ubunye_ci.engine import records
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.engine.redaction import Redactor
from ubunye_ci.files import portable, write_whole
from ubunye_ci.project.loading import Project
from ubunye_ci.project.selection import Selected
from ubunye_ci.records import folder
from ubunye_ci.report.model import Finding, Report, TaskStatus
from ubunye_ci.running import findings, logs
from ubunye_ci.running.progress import Progress
from ubunye_ci.running.steps import Call, Spec, Step

_UNFINISHED = "The attempt began and has not reported its end: it is still running, or was killed."


@dataclass
class Run:
    """What the attempts of one call share."""

    report: Report
    redactor: Redactor
    #: None when the caller wants records in the store alone.
    out: Path | None
    progress: Progress | None = None
    run_records: str | None = None
    run_records_fallback: str | None = None
    rerun: bool = False
    resume: bool = False
    release: Path | None = None


class Attempt(Step):
    def __init__(
        self, run: Run, project: Project, item: Selected, job: Job, spec: Spec | None
    ) -> None:
        self._run, self._project, self.task, self.job, self.spec = (
            run,
            project,
            item.task,
            job,
            spec,
        )
        self.title, self.timeout = self.task.id, self.task.settings.timeout
        #: Why it must not start. They are known before any task runs.
        self.refusals: list[Finding] = []
        self.result = item.result(project, "unchecked")
        self.result.reason = "The call ended before this task started."
        self.result.dt = self.task.variables["dt"]
        run.report.tasks.append(self.result)

    def refuse(self, reasons: list[Finding]) -> None:
        self.refusals, self.spec, self.needs, self.follows = reasons, None, (), ()

    def begin(self) -> Job | Call | None:
        self._started = time.monotonic()
        self._record = records.begin(self.job, in_worker=False)
        if self.refusals:
            self._finish("failed", "error", self.refusals)
            return None
        # Written first, and never as `running`: a kill leaves no chance to correct it.
        self._save({**self._record, "error": _UNFINISHED}, finished=False)
        return self.job

    def end(self, outcome: Outcome) -> Job | Call | None:
        redactor = self._run.redactor
        redactor.add(outcome.secrets)
        self._record = outcome.record or self._record
        found = [findings.of_fault(f, self.task, self._project, redactor) for f in outcome.faults]
        measured = {output["name"]: output for output in self._record["outputs"]}
        for output in self.result.outputs:
            output.state = outcome.outputs.get(output.name, "not written")  # type: ignore[assignment]
            output.rows = measured.get(output.name, {}).get("row_count")
            output.data_hash = measured.get(output.name, {}).get("data_hash")
        log = logs.readable(outcome.log, redactor)
        if not found:
            self._finish("passed", "success", findings.of_success(self._record, self.task), log)
        elif found[0].rule == "batch-finished":
            found[0].severity = "note"
            self._finish("skipped", "skipped", found, log)
        else:
            self._finish("failed", "interrupted" if outcome.interrupted else "error", found, log)
        return None

    def block(self, cause: Step | None) -> None:
        if isinstance(cause, Attempt):
            failed = cause.result.status == "failed"
            self.result.status = "blocked"
            self.result.reason = f"{cause.task.id} failed." if failed else cause.result.reason
        else:
            self.result.reason = "The job was cancelled before this task started."
        self._show("")

    def _finish(
        self, status: TaskStatus, recorded: str, found: list[Finding], log: str = ""
    ) -> None:
        run, result = self._run, self.result
        self.passed = status != "failed"
        result.status, result.reason = status, None if status == "passed" else found[0].message
        seconds = self._record["duration_sec"] or time.monotonic() - self._started
        result.seconds = round(seconds, 3)
        run.report.findings += found
        ending = {"ended_at": self._record["ended_at"] or records.now(), "duration_sec": seconds}
        self._save(
            {**self._record, **ending, "status": recorded, "error": result.reason}, finished=True
        )
        if log.strip() and run.out:
            result.log = portable(f"logs/{self.task.id}/{self.job.run_id}.log")
            write_whole(run.out / result.log, log)
        self._show(log)

    def _save(self, record: dict[str, Any], *, finished: bool) -> None:
        run = self._run
        record["environment"] = {**record["environment"], "identity": run.report.identity}
        record = run.redactor.data(record, records.UNMASKED)
        if run.out:
            saved = folder.save(
                run.out / portable(f"records/{self.task.id}"), record, finished=finished
            )
            self.result.record = saved.relative_to(run.out).as_posix()
        store = (
            Path(run.run_records) if run.run_records else self.task.pipelines / ".ubunye/lineage"
        )
        folder.save(store / self.task.id, record, finished=finished)

    def _show(self, log: str) -> None:
        if not (progress := self._run.progress):
            return
        result, mask = self.result, self._run.redactor.text
        took = f" in {result.seconds:.1f} s" if result.seconds is not None else ""
        written = [
            f"{o.name}: {o.rows:,} rows -> {o.location}"
            for o in result.outputs
            if o.rows is not None
        ]
        summary = mask("\n".join(written if result.status == "passed" else [result.reason or ""]))
        title = mask(f"{result.id}{f' [{result.dt}]' if result.dt else ''}: {result.status}{took}")
        progress.finished(
            title,
            "\n".join(filter(None, [log.rstrip(), summary])),
            failed=bool(log) and not self.passed,
        )
