"""Reaching a table of records from the command, which has no Spark session of its own."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from ubunye_ci.core.errors import Failure
from ubunye_ci.engine.job import Outcome
from ubunye_ci.project import discovery, loading, spark_settings
from ubunye_ci.project.settings import DEFAULT_MODE, Settings, SettingsFile, TaskSettings
from ubunye_ci.project.tasks import Request, Task
from ubunye_ci.records import stores
from ubunye_ci.records.storage import StoreError, request_timeout
from ubunye_ci.records.table import Table
from ubunye_ci.workers import specs
from ubunye_ci.workers.pool import Pool
from ubunye_ci.workers.steps import Call, Spec, Step

FORGETFUL = (
    "Spark's default catalog forgets its tables when the job ends. Set "
    "spark.sql.catalogImplementation to hive, or name a table in a catalog that lasts"
)


class Runner(Protocol):
    """A Pool, or Inline."""

    cancelled: bool

    def run(self, steps: Sequence[Step]) -> None: ...


def active_session() -> Any:
    """The Spark session that this process already has, as on Databricks; else None."""
    sql = sys.modules.get("pyspark.sql")
    return sql and sql.SparkSession.getActiveSession()


def timeout() -> float:
    """For one call, which is several Spark jobs."""
    return max(10 * request_timeout(), 120)


def call(table: str, method: str, argument: Any) -> Call:
    return Call(f"{__name__}:serve", [table, method, argument])


def serve(spark: Any, request: list[Any]) -> dict[str, Any]:
    """Runs in a worker."""
    name, method, argument = request
    try:
        table = Table(spark, name)
        return {"value": getattr(table, method)(argument), "lasts": table.lasts}
    except StoreError as error:
        return {"problem": str(error)}


def answer(outcome: Outcome) -> dict[str, Any]:
    if outcome.faults or "problem" in outcome.value:
        cause = outcome.faults[0].message if outcome.faults else outcome.value["problem"]
        raise StoreError(cause.rstrip("."))
    return dict(outcome.value)


class _Ask(Step):
    title = "the record table"

    def __init__(self, spec: Spec, work: Call) -> None:
        self.spec, self._work, self.timeout = spec, work, timeout()
        self.outcome = Outcome(value={"problem": "the job was cancelled"})

    def begin(self) -> Call:
        return self._work

    def end(self, outcome: Outcome) -> None:
        self.outcome, self.passed = outcome, True


class Remote:
    """A table, through a worker's session."""

    def __init__(self, name: str, runner: Runner, spec: Spec | None) -> None:
        self._name, self._runner, self._spec = name, runner, spec

    def ask(self, method: str, argument: Any) -> dict[str, Any]:
        if not self._spec:
            raise StoreError("a table is reached through Spark, and no task here runs on it")
        step = _Ask(self._spec, call(self._name, method, argument))
        self._runner.run([step])
        return answer(step.outcome)

    def records(self, mentioning: Sequence[str]) -> Iterator[stores.Stored]:
        found = self.ask("records", stores.spellings(mentioning))
        if not (found["value"] or found["lasts"]):
            raise StoreError(FORGETFUL)
        for name, text, digest in found["value"]:
            line = digest.removeprefix("sha256:").encode() if digest else None
            yield stores.parse(name, (text or "").encode(), line)

    def put(self, files: Mapping[str, str]) -> None:
        self.ask("put", dict(files))

    def contents(self, folder: str) -> list[str]:
        return list(self.ask("contents", folder)["value"])


@contextmanager
def reach(where: str, task: Task | None = None) -> Iterator[Remote]:
    """The table, in this process's Spark session or else in one with the task's settings."""
    if session := active_session():
        from ubunye_ci.workers.inline import Inline

        with Inline(spark=session) as inline:
            yield Remote(where, inline, Spec(sys.executable, "spark", os.getcwd(), ()))
        return
    task = task or any_task()
    task = replace(task, request=replace(task.request, backend="spark"))
    specs.require_java([task])
    conf = spark_settings.of_task(task)
    with Pool(1) as pool:
        yield Remote(where, pool, specs.spec(task, conf, task.environment, small=True, single=True))


def read(
    where: str, mentioning: Sequence[str] = (), task: Task | None = None
) -> Iterator[stores.Stored]:
    """As `stores.read`, for a table. To ask several times in one session, use `reach`."""
    try:
        with reach(where, task) as table:
            found = list(table.records(mentioning))
    except StoreError as error:
        raise Failure(f"The record store {where} cannot be read: {error}.") from error
    return iter(found)


def any_task(deploy_target: str | None = None, requirements: Sequence[str] = ()) -> Task:
    """One under the working folder, for its project's settings; else one with none."""
    request = Request(
        Path.cwd(), dict(os.environ), requirements=tuple(requirements), deploy_target=deploy_target
    )
    if discovery.find([request.workdir]):
        return min(loading.load(request).tasks.values(), key=lambda task: task.backend != "spark")
    file = SettingsFile(request.workdir, Settings())
    return Task(request.workdir, ".", request, file, TaskSettings(), None, DEFAULT_MODE)
