"""Running steps in the caller's own process and Spark session, one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ubunye_ci.engine import backends
from ubunye_ci.engine.execution import Execution
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.workers import isolation, serving
from ubunye_ci.workers.ready_queue import ReadyQueue
from ubunye_ci.workers.steps import Call, Step


class Inline:
    """Stands in for a Pool where no other process can reach the session, as on Databricks."""

    def __init__(self, backend: Any = None, spark: Any = None, hooks: Any = None) -> None:
        self._choice, self._spark, self._hooks = backend, spark, hooks
        self._started: list[Any] = []
        self.cancelled = False
        #: The attempts so far, with their frames and exceptions, by task id.
        self.executions: dict[str, Execution] = {}

    def __enter__(self) -> Inline:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for backend in reversed(self._started):
            backend.stop()
        if self.cancelled and not error:
            raise KeyboardInterrupt

    def run(self, steps: Sequence[Step]) -> None:
        agenda = ReadyQueue(steps)
        while agenda.ready:
            step = agenda.take(next(iter(agenda.ready)))
            work = step.begin()
            while work:
                work = step.end(self._do(step, work))
            agenda.finish(step)
            if self.cancelled:
                agenda.cancel()

    def _do(self, step: Step, work: Job | Call) -> Outcome:
        assert step.spec
        if isinstance(work, Call):
            blank = Job("", "", "", {}, {}, step.spec.backend)
            backend = self._backend(blank)
            backend.start()
            return serving.call(work.name, work.argument, getattr(backend, "spark", None))
        attempt = self.executions[work.task_id] = Execution(work, hooks=self._hooks)
        with (
            isolation.variables(dict(step.spec.environment)),
            isolation.imports_from(work.import_paths),
        ):
            outcome = attempt.run(lambda: self._backend(work))
        self.cancelled |= outcome.interrupted
        return outcome

    def _backend(self, job: Job) -> Any:
        choice = self._choice or (None if self._spark is not None else job.backend)
        self._started.append(backends.callers(job, choice, self._spark))
        return self._started[-1]
