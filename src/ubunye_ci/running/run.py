"""`run`: the selected tasks in dependency order, for one date after another."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Protocol

from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.selection import Selected
from ubunye_ci.project.tasks import Task
from ubunye_ci.running import jars, spark_settings, specs
from ubunye_ci.running.attempt import Attempt, Run
from ubunye_ci.running.pool import Pool
from ubunye_ci.running.steps import Spec, Step


class Runner(Protocol):
    """A Pool, or Inline."""

    cancelled: bool

    def run(self, steps: Sequence[Step]) -> None: ...


def runnable(selected: Sequence[Selected]) -> list[Task]:
    return [item.task for item in selected if not (item.task.problems or item.task.missing)]


def run_dates(
    run: Run, runner: Runner, project: Project, selected: Sequence[Selected], dates: Sequence[str]
) -> None:
    """Run each date in order, and stop after the first on which a task fails."""
    if len(dates) > 1:
        for task in (item.task for item in selected if "dt" not in item.task.rendered.variables):
            message = (
                "Its config does not use dt, so every date of this backfill does the same work."
            )
            run.report.findings.append(task.finding("ignores-dt", message, severity="warning"))
    stopped = None
    for date in dates or [project.request.dt]:
        if date != project.request.dt:
            project = project.again(replace(project.request, dt=date))
            selected = [replace(item, task=project.tasks[item.task.id]) for item in selected]
        if stopped:
            for item in selected:
                result = item.result(project, "blocked")
                run.report.tasks.append(result.model_copy(update={"dt": date, "reason": stopped}))
        elif not all(attempt.passed for attempt in run_once(run, runner, project, selected)):
            stopped = f"The backfill stopped at {date}."


def run_once(
    run: Run, runner: Runner, project: Project, selected: Sequence[Selected]
) -> list[Attempt]:
    on_workers = isinstance(runner, Pool)
    tasks = runnable(selected)
    needed = specs.for_run(tasks) if on_workers else {task.id: _own_process(task) for task in tasks}
    packs = cache(lambda: Packs(project))
    attempts: dict[str, Attempt] = {}
    for item in selected:
        task, conf = item.task, spark_settings.of_task(item.task)
        job = specs.job(
            task, spark_settings.split(conf)[1] if on_workers and task.backend == "spark" else conf
        )
        job.lease, job.rerun = task.variables, run.rerun
        if (
            task.backend == "spark"
            and on_workers
            and not spark_settings.is_local(conf, task.environment)
        ):
            job.shipped = [
                str(project.root / name) for name in packs().files(task) if name.endswith(".py")
            ]
        attempts[task.id] = Attempt(run, project, item, job, needed.get(task.id))
    _link(project, attempts)
    if on_workers:
        _refuse_without_jars(runner, attempts)
    runner.run(list(attempts.values()))
    return list(attempts.values())


def _own_process(task: Task) -> Spec:
    return Spec(
        sys.executable, task.backend, str(task.request.workdir), tuple(task.environment.items())
    )


def _link(project: Project, attempts: dict[str, Attempt]) -> None:
    """`attempts` are in an order that they can run in."""
    graph, position = project.graph, {name: index for index, name in enumerate(attempts)}
    for name, feeders in graph.among(attempts).items():
        attempts[name].needs = [attempts[feeder] for feeder in feeders]
        earlier = [r for r in graph.rivals(name) if position.get(r, len(position)) < position[name]]
        attempts[name].follows = [attempts[rival] for rival in earlier]
    broken = [attempt for attempt in attempts.values() if attempt.spec is None]
    for attempt in broken:
        for reader in filter(None, map(attempts.get, graph.might_read(attempt.task))):
            reader.needs = [*reader.needs, attempt]
    for attempt in broken:
        attempt.refuse(attempt.task.problems or attempt.task.missing)


def _refuse_without_jars(runner: Runner, attempts: dict[str, Attempt]) -> None:
    asking: dict[Spec, list[Task]] = {}
    for attempt in attempts.values():
        spec = attempt.spec
        if spec and spec.backend == "spark" and any(jars.needs(attempt.task)):
            asking.setdefault(spec, []).append(attempt.task)
    probes = [
        jars.Probe(spec, tasks)
        for spec, tasks in asking.items()
        if "spark.remote" not in dict(spec.conf)
    ]
    runner.run(probes)
    for probe in probes:
        for name, reasons in probe.missing.items():
            attempts[name].refuse(reasons)
