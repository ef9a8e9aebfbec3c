"""Running steps in the caller's own process and Spark session, one at a time."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ubunye_ci.engine import backends, compat
from ubunye_ci.engine.execution import Execution
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.workers import isolation, serving
from ubunye_ci.workers.protocol import Spec, Work
from ubunye_ci.workers.ready_queue import ReadyQueue
from ubunye_ci.workers.spark import local_catalog
from ubunye_ci.workers.steps import Step, active_session


class Inline:
    """Stands in for a Pool where no other process can reach the session, as on Databricks."""

    def __init__(self, backend: Any = None, spark: Any = None, hooks: Any = None) -> None:
        self._choice, self._spark, self._hooks = backend, spark, hooks
        self._started: list[Any] = []
        own = getattr(backend, "is_spark", False) and backend
        self.in_process, self.session = True, spark or active_session() or own
        self.cancelled = False
        #: The attempts so far, with their frames and exceptions, by task id.
        self.executions: dict[str, Execution] = {}

    def __enter__(self) -> Inline:
        compat.require()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for backend in reversed(self._started):
            backend.stop()
        if self.cancelled and not error:
            raise KeyboardInterrupt

    def run(self, steps: Sequence[Step]) -> None:
        waiting = ReadyQueue(steps)
        while waiting.ready:
            step = waiting.take(next(iter(waiting.ready)))
            work = step.begin()
            while work:
                work = step.end(self._do(step, work))
            waiting.finish(step)
            if self.cancelled:
                waiting.cancel()

    def _do(self, step: Step, work: Work) -> Outcome:
        spec = step.spec
        assert spec
        job = work if isinstance(work, Job) else Job("", "", "", {}, {}, spec.backend)
        with ExitStack() as stack:
            stack.enter_context(isolation.variables(dict(spec.environment)))
            stack.enter_context(isolation.imports_from([*job.import_paths, *spec.python_jars]))

            def start() -> Any:
                backend = self._backend(job, spec)
                stack.enter_context(
                    local_catalog.serving(getattr(backend, "spark", None), spec, work)
                )
                return backend

            if not isinstance(work, Job):
                return serving.call(work, getattr(start(), "spark", None))
            attempt = self.executions[work.task_id] = Execution(work, hooks=self._hooks)
            outcome = attempt.run(start)
        self.cancelled |= outcome.interrupted
        return outcome

    def _backend(self, job: Job, spec: Spec) -> Any:
        if starts_spark := spec.backend == "spark" and not (self.session or active_session()):
            jars = {"spark.driver.extraClassPath": os.pathsep.join(spec.jars)} if spec.jars else {}
            job = replace(job, spark_conf={**dict(spec.conf), **jars, **job.spark_conf})
        choice = self._choice or (None if self._spark is not None else job.backend)
        self._started.append(backend := backends.callers(job, choice, self._spark))
        backend.start()
        if starts_spark and spec.catalog:
            local_catalog.open_folder(Path(spec.catalog), backend.spark._jvm)
        return backend
