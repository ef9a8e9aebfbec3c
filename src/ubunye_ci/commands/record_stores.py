"""Opening a record store outside a run, with the settings that `run` would use."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.identity import job_settings
from ubunye_ci.installer import requirements
from ubunye_ci.project import discovery, loading, spark_settings
from ubunye_ci.project.settings import DEFAULT_MODE, Settings, SettingsFile, TaskSettings
from ubunye_ci.project.tasks import Request, Task
from ubunye_ci.records import stores, table_workers
from ubunye_ci.records.file_stores import FolderStore
from ubunye_ci.records.record import StoredRecord
from ubunye_ci.records.store import RecordStore, Search, StoreError
from ubunye_ci.records.table import SparkAccess
from ubunye_ci.workers import specs
from ubunye_ci.workers.pool import Pool
from ubunye_ci.workers.spark.needs import needs_of
from ubunye_ci.workers.steps import active_session


@dataclass
class StoreOpener:
    session: Session
    deploy_target: str | None
    requirements: Sequence[str]

    @contextmanager
    def open(self, where: str) -> Iterator[RecordStore]:
        """A StoreError within the block is given the store's name."""
        self.session.redactor.register_secrets(where)
        resolved = stores.resolve(where, Path.cwd())
        if _is_absent(resolved):
            raise UsageError(f"There is no folder of records at {where}.")
        with ExitStack() as stack, _named(where):
            spark = cache(partial(self._spark, stack))
            yield stores.open_store(resolved, lambda request: spark()(request), self._task)

    @contextmanager
    def searching(self, where: str, identifier: str | None) -> Iterator[Search]:
        """For a caller with several stores open, so that an error names the right one."""

        def find(texts: Sequence[str]) -> Iterator[StoredRecord]:
            with _named(where):
                yield from search(texts)

        with self.open(where) as store:
            search = store.search(identifier)
            yield find

    def configured(self) -> str | None:
        """The store that ubunye-ci.yaml names for the tasks under the working folder."""
        return stores.configured(self._task(), "run_records")

    def usual(self) -> list[str]:
        """The stores that `run` would use here, but for folders that it has not made."""
        given = job_settings({})
        named = [given.run_records, given.run_records_fallback]
        for task in () if given.run_records else self._tasks:
            named += [
                stores.configured(task, "run_records") or str(task.pipelines / stores.DEFAULT),
                stores.configured(task, "run_records_fallback", given.run_records_fallback),
            ]
        resolved = dict.fromkeys(stores.resolve(where, Path.cwd()) for where in named if where)
        if not (found := [where for where in resolved if not _is_absent(where)]):
            raise UsageError("There is no record store here. Name one with --run-records.")
        return found

    @cached_property
    def _request(self) -> Request:
        needed = tuple(requirements.parse(self.requirements, Path.cwd()))
        return Request(
            Path.cwd(), dict(os.environ), requirements=needed, deploy_target=self.deploy_target
        )

    @cached_property
    def _tasks(self) -> list[Task]:
        found = discovery.find([Path.cwd()])
        return list(loading.load(self._request).tasks.values()) if found else []

    def _task(self) -> Task:
        """One under the working folder, for its project's settings; else one with none."""
        file = SettingsFile(Path.cwd(), Settings())
        blank = Task(Path.cwd(), ".", self._request, file, TaskSettings(), None, DEFAULT_MODE)
        task = min(self._tasks, key=lambda task: task.backend != "spark", default=blank)
        task.register_secrets(self.session.redactor)
        return task

    def _spark(self, stack: ExitStack) -> SparkAccess:
        """This process's Spark session, or else a worker's, which then serves every request."""
        if session := active_session():
            return lambda request: request.run(session)
        task = self._task()
        task = replace(task, request=replace(task.request, backend="spark"))
        conf = spark_settings.of_task(task)
        # Its settings may call for jars, such as a metastore's driver.
        needs = needs_of([task] if self._tasks else [], [], tables=True, small=True)
        spec = specs.spec(task, conf, task.environment, needs)
        return partial(table_workers.ask, stack.enter_context(Pool(1)), spec)


@contextmanager
def _named(where: str) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise Failure(f"The record store {where} cannot be used: {error}.") from error


def _is_absent(where: str) -> bool:
    return stores.kind_of(where) is FolderStore and not os.path.isdir(where)
