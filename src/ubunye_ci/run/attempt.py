"""One task of a run: its job, its record and its line in the report."""

from __future__ import annotations

import time
from functools import cached_property
from typing import TYPE_CHECKING

from ubunye_ci.batches.key import Batch
from ubunye_ci.core.findings import Finding
from ubunye_ci.engine import records
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.project.loading import Project
from ubunye_ci.project.selection import Selected
from ubunye_ci.records import table_workers
from ubunye_ci.records.writer import PendingRecord
from ubunye_ci.report.model import TaskStatus
from ubunye_ci.run.call import Run
from ubunye_ci.workers import findings, logs
from ubunye_ci.workers.protocol import Spec, Work
from ubunye_ci.workers.steps import Step

if TYPE_CHECKING:
    from ubunye_ci.batches.policy import AppendPolicy

_UNFINISHED = "The attempt began and has not reported its end: it is still running, or was killed."


class Attempt(Step):
    def __init__(
        self, run: Run, project: Project, item: Selected, batch: Batch, job: Job, spec: Spec | None
    ) -> None:
        self._run, self._project, self._batch = run, project, batch
        self.task, self.job, self.spec = item.task, job, spec
        self.title, self.timeout = self.task.id, self.task.settings.timeout
        self._refusals: list[Finding] = []
        self._done_before: str | None = None
        self._outbox = run.recorder.writer.outbox(self.task)
        self._sending: list[PendingRecord] = []
        self._written: dict[str, str] = {}
        self.result = item.result(project, "unchecked")
        self.result.reason = "The call ended before this task started."
        self.result.dt = self.task.variables["dt"]
        run.report.tasks.append(self.result)

    def refuse(self, reasons: list[Finding]) -> None:
        """It must not start, for reasons that are known before any task runs."""
        self._refusals, self.spec, self.needs, self.follows = reasons, None, (), ()

    def pass_over(self, why: str) -> None:
        """It was done by an earlier call, so it is no attempt and leaves no record."""
        self._done_before = why
        self.refuse([])

    def begin(self) -> Work | None:
        run, result = self._run, self.result
        if self._done_before:
            self.passed, result.status, result.reason = True, "skipped", self._done_before
            self._show("")
            return None
        self._started = time.monotonic()
        self._record = records.begin(self.job, in_worker=False)
        self._observed = run.recorder.observer.environment(self._project, self.task)
        if correlation := self._observed.get("correlation"):
            result.correlation_id = correlation["correlation_id"]
            run.say(f"{result.label}: correlation_id {result.correlation_id}")
        if refusals := self._refusals or (self._policy.refusals() if self._policy else []):
            self._finish("failed", "error", refusals)
            return None
        about = {"task": self.task.id, "dt": result.dt, "url": self._observed.get("run_url")}
        about = run.redactor.data({**run.report.identity, **about})
        self.job.about = {name: value for name, value in about.items() if value is not None}
        self.job.code = [file for file in self._batch.code if file.endswith(".py")]
        if self._policy:
            self._policy.arm(self.job, run.attempt, in_worker=not run.runner.in_process)
        # Written first, and never as `running`: a kill leaves no chance to correct it.
        self._save({"error": _UNFINISHED}, finished=False)
        return self.job

    def end(self, outcome: Outcome) -> Work | None:
        if self._sending:
            self._outbox.table_answered(self._sending, outcome)
            return None
        redactor = self._run.redactor
        redactor.add(outcome.secrets)
        self._record = outcome.record or self._record
        self._note_outputs(outcome)
        found = [findings.of_fault(f, self.task, self._project, redactor) for f in outcome.faults]
        if self._policy:
            found = self._policy.findings(self.job.run_id, outcome, found)
        log = logs.readable(outcome.log, redactor)
        if not outcome.faults:
            found += findings.of_success(self._record, self.task)
            self._finish("passed", "success", found, log)
        elif found[0].rule == "batch-finished":
            found[0].severity = "note"
            self._finish("skipped", "skipped", found, log)
        else:
            self._finish("failed", "interrupted" if outcome.interrupted else "error", found, log)
        has_session = outcome.record and not outcome.interrupted and self.job.backend != "pandas"
        if has_session and (storing := self._outbox.table_call()):
            (work, self._sending), self.timeout = storing, table_workers.timeout()
            return work
        return None

    def block(self, cause: Step | None) -> None:
        if isinstance(cause, Attempt):
            failed = cause.result.status == "failed"
            self.result.status = "blocked"
            self.result.reason = f"{cause.task.id} failed." if failed else cause.result.reason
        else:
            self.result.reason = "The job was cancelled before this task started."
        self._show("")

    @cached_property
    def _policy(self) -> AppendPolicy | None:
        if not self._batch.appends:
            return None
        from ubunye_ci.batches.policy import AppendPolicy

        return AppendPolicy(self._batch, self._run.call, self._outbox)

    def _note_outputs(self, outcome: Outcome) -> None:
        """The report gives the batch's state, and the record only what this attempt did."""
        measured = {output["name"]: output for output in self._record["outputs"]}
        for output in self.result.outputs:
            own = self._written[output.name] = outcome.outputs.get(output.name, "not written")
            output.state = own if own != "not written" else outcome.earlier.get(output.name, own)
            if step := measured.get(output.name):
                if own == "not written":
                    step.update(row_count=None, data_hash=None)
                if output.name in outcome.versions:
                    step["delta"] = outcome.versions[output.name]
                output.rows, output.data_hash = step["row_count"], step["data_hash"]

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
        self._save({**ending, "status": recorded, "error": result.reason}, finished=True)
        if log.strip():
            result.log = run.recorder.keep(f"logs/{self.task.id}/{self.job.run_id}.log", log)
        self._show(log)

    def _save(self, changes: dict[str, object], *, finished: bool) -> None:
        run, batch = self._run, self._batch
        noted: dict[str, object] = {
            "id": batch.id,
            "overwrites": batch.overwrites,
            "definition": batch.definition,
        }
        noted |= {"call": run.call, "plan": run.plan, "rerun": run.rerun, "outputs": self._written}
        environment = {**self._record["environment"], **self._observed, "batch": noted}
        record = {**self._record, **changes, "environment": environment}
        name = run.recorder.save(self.task, record, finished=finished)
        self.result.record = name or self.result.record

    def _show(self, log: str) -> None:
        if progress := self._run.progress:
            progress.attempted(self.result, log, self._run.redactor)
