"""The attempts of one date: the worker and job of each, what it waits for, and which may not start."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from ubunye_ci.batches.key import Batches
from ubunye_ci.core.files import write_whole
from ubunye_ci.engine.job import Job
from ubunye_ci.installer import environments
from ubunye_ci.project import lfs, spark_settings, writes
from ubunye_ci.project.loading import Project
from ubunye_ci.project.selection import Selected
from ubunye_ci.project.tasks import Task
from ubunye_ci.records.table import TableStore
from ubunye_ci.run import tables
from ubunye_ci.run.attempt import Attempt
from ubunye_ci.run.call import Run
from ubunye_ci.workers import specs
from ubunye_ci.workers.protocol import Spec
from ubunye_ci.workers.spark import needs


class Schedule:
    """`selected` are in an order that they can run in."""

    def __init__(self, run: Run, project: Project, selected: Sequence[Selected]) -> None:
        self.run, self.project, self.selected = run, project, selected
        self.tasks = [item.task for item in selected]
        self.runnable = [task for task in self.tasks if not (task.problems or task.missing)]
        self.batches = Batches(project, run.run_key)

    @cached_property
    def specs(self) -> dict[str, Spec]:
        outboxes = [self.run.recorder.writer.outbox(task) for task in self.runnable]
        stores = [one.store for outbox in outboxes for one in (outbox, outbox.fallback) if one]
        in_table = any(isinstance(store, TableStore) for store in stores)
        if self.run.runner.session:
            return {task.id: specs.in_session(task) for task in self.runnable}
        python = sys.executable if self.run.runner.in_process else None
        for backend in {task.backend for task in self.runnable if python} & {"pandas", "spark"}:
            environments.activate(backend)
        return specs.for_run(self.runnable, tables=in_table, python=python)

    @property
    def spark(self) -> Spec | None:
        """A worker through which a table of records can be reached."""
        return next((spec for spec in self.specs.values() if spec.backend != "pandas"), None)

    def attempts(self) -> dict[str, Attempt]:
        self._keep_checkout_clean()
        attempts = {}
        for item in self.selected:
            task, spec = item.task, self.specs.get(item.task.id)
            batch, job = self.batches[task.id], self._job(task, spec)
            attempts[task.id] = Attempt(self.run, self.project, item, batch, job, spec)
        self._link(attempts)
        unfetched = []
        for attempt in attempts.values():
            task, spec = attempt.task, attempt.spec
            reasons = task.problems or task.missing
            if spec:
                reasons = [*self.batches[task.id].scripts.problems]
                reasons += () if self.run.runner.session else needs.missing_jars(task, spec)
                reasons += tables.refusals(task) if attempt.job.tables_vanish else []
                if pointers := list(lfs.of_task(self.project, task)):
                    reasons, unfetched = [*reasons, *pointers], [attempt]
            if reasons:
                attempt.refuse(reasons)
            elif spec and spec.catalog:
                self.run.note("local-tables", tables.are_local(task, self.project))
        for attempt in (attempt for attempt in attempts.values() if unfetched and attempt.spec):
            attempt.needs = unfetched  # the checkout is at fault, so nothing starts
        return attempts

    def _job(self, task: Task, spec: Spec | None) -> Job:
        job, scripts = specs.job(task, self._session_conf(task)), self.batches[task.id].scripts
        job.lease, job.rerun = task.variables, self.run.rerun
        job.before, job.after = scripts.before, scripts.after
        job.delta = [n for n, write in writes.of_task(task).items() if write.file_format == "delta"]
        if spec and task.backend != "pandas":
            job.tables_vanish = tables.vanish(task, self.batches.workspace, self.run.runner.session)
            is_remote = not spark_settings.is_local(spark_settings.of_task(task), task.environment)
            if is_remote and not self.run.runner.in_process:
                code = self.batches.packs.files(task)
                job.shipped = [str(self.project.root / n) for n in code if n.endswith(".py")]
        return job

    def _session_conf(self, task: Task) -> dict[str, str]:
        conf = spark_settings.of_task(task)
        if not self.run.runner.session:
            return spark_settings.split(conf)[1] if task.backend == "spark" else conf
        # ubunye-ci.yaml's jars and extensions are for JVMs that we start. This one is the caller's.
        own = {str(key): str(value) for key, value in task.engine["spark_conf"].items()}
        return {**spark_settings.split(conf)[1], **own}

    def _link(self, attempts: dict[str, Attempt]) -> None:
        graph, position = self.project.graph, {name: index for index, name in enumerate(attempts)}
        for name, parents in graph.among(attempts).items():
            attempts[name].needs = [attempts[parent] for parent in parents]
            others = [other for other in graph.co_writers(name) if other in position]
            attempts[name].follows = [attempts[o] for o in others if position[o] < position[name]]
        for broken in [attempt for attempt in attempts.values() if attempt.spec is None]:
            for reader in filter(None, map(attempts.get, graph.might_read(broken.task))):
                reader.needs = [*reader.needs, broken]

    def _keep_checkout_clean(self) -> None:
        """The engine's own folders for records and leases ignore themselves, as the results do."""
        for pipelines in {task.pipelines for task in self.project.tasks.values()}:
            for name in ("lineage", "leases"):
                if not (ignore := pipelines / ".ubunye" / name / ".gitignore").exists():
                    with suppress(OSError):  # a worker's copy of the code may be read-only
                        write_whole(ignore, "*\n")
