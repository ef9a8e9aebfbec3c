"""One task of a run: its job, its record and its line in the report."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ubunye_ci.batches.key import Batch
from ubunye_ci.core.files import portable, write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.engine import records
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.evidence.observer import Observer
from ubunye_ci.identity import attempt_key
from ubunye_ci.project.loading import Project
from ubunye_ci.project.selection import Selected
from ubunye_ci.records import table_workers
from ubunye_ci.records.record import files_of
from ubunye_ci.records.writer import PendingRecord, RecordWriter
from ubunye_ci.report.model import Report, TaskStatus
from ubunye_ci.report.text import count
from ubunye_ci.workers import findings, logs
from ubunye_ci.workers.progress import Progress
from ubunye_ci.workers.steps import Call, Spec, Step

if TYPE_CHECKING:
    from ubunye_ci.batches.policy import AppendPolicy

_UNFINISHED = "The attempt began and has not reported its end: it is still running, or was killed."
_UNMASKED = records.UNMASKED | {"environment.batch"}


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
    say: Callable[[str], None] = lambda _: None
    #: False for a result folder that is thrown away.
    out_lasts: bool = True
    #: When the call began, or the call that it resumes; and a digest of its tasks and dates.
    call: str = field(default_factory=records.now)
    plan: str = ""
    #: The finished records that the observer has not seen yet.
    finished: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.keeper = RecordWriter(self.run_records, self.run_records_fallback, self.redactor)
        self.observer = Observer(self.release)
        self.report.identity = self.observer.identity(self.report.identity)
        self.run_key, self.attempt = attempt_key.current()

    def write(self, name: str, text: str) -> bool:
        """Write into the result folder. A failure fails the call, but stops no task."""
        try:
            if self.out:
                write_whole(self.out / name, text)
        except OSError as error:
            message = (
                f"The result folder {self.out} lacks records or logs: {error.strerror}. "
                "Make room there, or name another folder with --out."
            )
            finding = Finding(rule="result-incomplete", severity="error", message=message)
            if finding not in self.report.findings:
                self.report.findings.append(finding)
            return False
        return bool(self.out)


class Attempt(Step):
    def __init__(
        self, run: Run, project: Project, item: Selected, batch: Batch, job: Job, spec: Spec | None
    ) -> None:
        self._run, self._project, self._batch = run, project, batch
        self.task, self.job, self.spec = item.task, job, spec
        self.title, self.timeout = self.task.id, self.task.settings.timeout
        #: Why it must not start. They are known before any task runs.
        self.refusals: list[Finding] = []
        #: Whether its job will be sent to another process.
        self.in_worker = False
        self._done_before: str | None = None
        self._store = run.keeper.outbox(self.task)
        self._sending: list[PendingRecord] = []
        self._written: dict[str, str] = {}
        self.result = item.result(project, "unchecked")
        self.result.reason = "The call ended before this task started."
        self.result.dt = self.task.variables["dt"]
        run.report.tasks.append(self.result)

    @cached_property
    def guarding(self) -> AppendPolicy | None:
        if not self._batch.appends:
            return None
        from ubunye_ci.batches.policy import AppendPolicy

        return AppendPolicy(self._batch, self._batch.key(self._run.call), self._store)

    def refuse(self, reasons: list[Finding]) -> None:
        self.refusals, self.spec, self.needs, self.follows = reasons, None, (), ()

    def pass_over(self, why: str) -> None:
        """It was done by an earlier call, so it is no attempt and leaves no record."""
        self._done_before = why
        self.refuse([])

    def begin(self) -> Job | Call | None:
        run, result = self._run, self.result
        if self._done_before:
            self.passed, result.status, result.reason = True, "skipped", self._done_before
            self._show("")
            return None
        self._started = time.monotonic()
        self._record = records.begin(self.job, in_worker=False)
        self._observed = run.observer.environment(self._project, self.task)
        if correlation := self._observed.get("correlation"):
            result.correlation_id = correlation["correlation_id"]
            run.say(f"{self._label}: correlation_id {result.correlation_id}")
        if not self.refusals and self.guarding and (refusal := self.guarding.refusal()):
            self.refusals = [refusal]
        if self.refusals:
            self._finish("failed", "error", self.refusals)
            return None
        if self.guarding:
            about = {"task": self.task.id, "dt": result.dt, "url": self._observed.get("run_url")}
            about = run.redactor.data({**run.report.identity, **about})
            self.guarding.arm(self.job, about, run.attempt, in_worker=self.in_worker)
        # Written first, and never as `running`: a kill leaves no chance to correct it.
        self._save({**self._record, "error": _UNFINISHED}, finished=False)
        return self.job

    def end(self, outcome: Outcome) -> Job | Call | None:
        if self._sending:
            self._store.table_answered(self._sending, outcome)
            return None
        redactor = self._run.redactor
        redactor.add(outcome.secrets)
        self._record = outcome.record or self._record
        self._note_outputs(outcome)
        found = [findings.of_fault(f, self.task, self._project, redactor) for f in outcome.faults]
        if self.guarding:
            found = self.guarding.findings(self.job.run_id, outcome, found)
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
        if has_session and (storing := self._store.table_call()):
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

    def _note_outputs(self, outcome: Outcome) -> None:
        """The report gives the batch's state, and the record only what this attempt did."""
        earlier = (outcome.value or {}).get("earlier", {})
        measured = {output["name"]: output for output in self._record["outputs"]}
        for output in self.result.outputs:
            own = self._written[output.name] = outcome.outputs.get(output.name, "not written")
            output.state = own if own != "not written" else earlier.get(output.name, own)  # type: ignore[assignment]
            if step := measured.get(output.name):
                if output.name in earlier:
                    step.update(row_count=None, data_hash=None)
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
        self._save(
            {**self._record, **ending, "status": recorded, "error": result.reason}, finished=True
        )
        name = portable(f"logs/{self.task.id}/{self.job.run_id}.log")
        if log.strip() and run.write(name, log):
            result.log = name
        self._show(log)

    def _save(self, record: dict[str, Any], *, finished: bool) -> None:
        run, batch, request = self._run, self._batch, self.task.request
        identity = run.observer.identity(
            record["environment"].get("identity") or run.report.identity
        )
        if request.deploy_target and not request.target_is_implied:
            identity = {**identity, "deploy_target": request.deploy_target}
        place = {"id": batch.id, "overwrites": batch.overwrites, "call": run.call, "plan": run.plan}
        record["environment"] = {
            **record["environment"],
            **self._observed,
            "identity": identity,
            "batch": {**place, "rerun": run.rerun, "outputs": self._written},
        }
        record = run.redactor.data(record, _UNMASKED)
        files = files_of(record, finished=finished)
        folder = portable(f"records/{self.task.id}")
        if all(run.write(f"{folder}/{name}", text) for name, text in files.items()):
            self.result.record = f"{folder}/{next(iter(files))}"
        self._store.offer({f"{self.task.id}/{name}": text for name, text in files.items()})
        if finished:
            run.finished.append(record)

    @property
    def _label(self) -> str:
        return f"{self.result.id} [{self.result.dt}]" if self.result.dt else self.result.id

    def _show(self, log: str) -> None:
        if not (progress := self._run.progress):
            return
        result, mask = self.result, self._run.redactor.text
        took = f" in {result.seconds:.1f} s" if result.seconds is not None else ""
        written = [
            f"{o.name}: {count(o.rows, 'row')} -> {o.location}"
            for o in result.outputs
            if o.rows is not None
        ]
        summary = mask("\n".join(written if result.status == "passed" else [result.reason or ""]))
        progress.finished(
            mask(f"{self._label}: {result.status}{took}"),
            "\n".join(filter(None, [log.rstrip(), summary])),
            failed=bool(log) and not self.passed,
        )
