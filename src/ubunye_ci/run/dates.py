"""`run`: the selected tasks in dependency order, for one date after another."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.batches.key import Batch, short
from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.project import spark_settings
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.selection import Selected
from ubunye_ci.project.tasks import Task
from ubunye_ci.records.store import StoreError
from ubunye_ci.records.table_workers import Runner, active_session
from ubunye_ci.run import resuming, targets, upstream
from ubunye_ci.run.attempt import Attempt, Run
from ubunye_ci.run.resuming import Resumption
from ubunye_ci.workers import specs
from ubunye_ci.workers.pool import Pool
from ubunye_ci.workers.spark import jars
from ubunye_ci.workers.steps import Spec

_log = logging.getLogger("ubunye_ci")


def runnable(selected: Sequence[Selected]) -> list[Task]:
    return [item.task for item in selected if not (item.task.problems or item.task.missing)]


def run_dates(
    run: Run, runner: Runner, project: Project, selected: Sequence[Selected], dates: Sequence[str]
) -> None:
    """Run each date in order, and stop after the first on which a task fails."""
    if len(dates) > 1:
        for task in (
            item.task for item in selected if not upstream.follows_dt(project, item.task.id)
        ):
            message = (
                "Neither its config nor one upstream uses dt, so every date of this backfill "
                "does the same work."
            )
            run.report.findings.append(task.finding("ignores-dt", message, severity="warning"))
    run.report.findings += targets.unchosen(runnable(selected))
    run.plan = short([sorted(item.task.id for item in selected), dates])
    spark, stopped = _spark(runner, selected), None
    history = _history(run)
    with _concluded(run, runner, spark, run.report.findings):
        resumed = _resume(run, project, selected, dates) if run.resume else None
        for date in _each(dates, project):
            if date != project.request.dt:
                project = project.again(replace(project.request, dt=date))
                selected = [replace(item, task=project.tasks[item.task.id]) for item in selected]
            if stopped:
                for item in selected:
                    result = item.result(project, "blocked")
                    result.dt, result.reason = date, stopped
                    run.report.tasks.append(result)
                continue
            attempts = _run_date(run, runner, project, selected, resumed, history)
            if not all(attempt.passed for attempt in attempts):
                flags = "--rerun --resume" if run.rerun else "--resume"
                stopped = f"The backfill stopped at {date}. Go on from there with {flags}."


def run_once(
    run: Run, runner: Runner, project: Project, selected: Sequence[Selected]
) -> list[Attempt]:
    """For a caller that shows no report: what it should know of the records is logged."""
    found: list[Finding] = []
    with _concluded(run, runner, _spark(runner, selected), found):
        attempts = _run_date(run, runner, project, selected, None, None)
    guarded = [f for f in run.report.findings if f.rule.startswith(("batch-", "no-lasting"))]
    for finding in found + [finding for finding in guarded if finding.severity == "warning"]:
        _log.warning("%s", run.redactor.text(finding.message))
    run.report.findings.clear()
    return attempts


@contextmanager
def _concluded(
    run: Run, runner: Runner, spark: Spec | None, found: list[Finding]
) -> Iterator[None]:
    """However the run ends, its records reach their stores and its evidence is written."""
    run.keeper.use(runner, spark)
    try:
        yield
    except OSError:
        runner.cancelled = True  # its workers may be in mid-task, so it must be given no more
        raise
    finally:
        found += run.keeper.flush(in_result=bool(run.out and run.out_lasts))
        run.report.release_id = run.observer.release_id
        finished, run.finished = run.finished, []
        concluded = run.observer.conclude(finished, run.out, run.redactor)
        found += [f for f in run.observer.findings if f not in concluded] + concluded


def _each(dates: Sequence[str], project: Project) -> Sequence[str | None]:
    return dates if dates else [project.request.dt]


def _specs(runner: Runner, selected: Sequence[Selected]) -> dict[str, Spec]:
    tasks = runnable(selected)
    if isinstance(runner, Pool):
        return specs.for_run(tasks)
    return {task.id: _own_process(task) for task in tasks}


def _spark(runner: Runner, selected: Sequence[Selected]) -> Spec | None:
    """A worker through which a table of records can be reached."""
    on_spark = [item for item in selected if item.task.backend != "pandas"]
    return next(iter(_specs(runner, on_spark).values()), None)


def _workspace(project: Project) -> Path:
    folder = platforms.read_facts().workspace_folder
    root = folder.resolve() if folder and project.root.is_relative_to(folder) else project.root
    # A container's job may start in /, which would make every mounted disk part of it.
    return (next(iter(project.tasks.values())).pipelines if root == root.parent else root).resolve()


def _resume(
    run: Run, project: Project, selected: Sequence[Selected], dates: Sequence[str]
) -> Resumption:
    tasks = [item.task for item in selected]
    past: list[resuming.Past] = []
    for outbox in dict.fromkeys(map(run.keeper.outbox, tasks)):
        names = [task.id for task in tasks if run.keeper.outbox(task) is outbox]
        try:
            past += resuming.recall(outbox, names)
        except StoreError as error:
            raise Failure(
                f"--resume cannot tell what is left to do, since the record store {outbox.store.where} "
                f"cannot be read: {error}. Nothing was run."
            ) from error
    workspace, ids = _workspace(project), set()
    for date in _each(dates, project):
        dated = project.again(replace(project.request, dt=date)) if len(dates) > 1 else project
        ids |= {Batch(dated.tasks[task.id], run.run_key, workspace).id for task in tasks}
    resumed = Resumption(past, ids, run.plan, rerun=run.rerun)
    if resumed.rerun and not run.rerun:
        run.rerun = True
        message = "The call that --resume goes on with had --rerun, so this one replaces too."
        run.report.findings.append(Finding(rule="resumes-rerun", severity="note", message=message))
    if resumed.call:
        run.call = resumed.call
    elif tasks:
        message = (
            "--resume found no earlier attempt at these batches in "
            f"{run.keeper.outbox(tasks[0]).store.where}, so every task is run."
        )
        run.report.findings.append(
            Finding(rule="nothing-to-resume", severity="note", message=message)
        )
    return resumed


def _history(run: Run) -> upstream.History:
    """For tasks outside the call, whose records are read once and only if they are asked for."""
    known: dict[str, list[resuming.Past]] = {}

    def of_task(task: Task) -> list[resuming.Past]:
        if task.id not in known:
            outbox, known[task.id] = run.keeper.outbox(task), []
            try:
                known[task.id] = resuming.recall(outbox, [task.id])
            except StoreError as error:
                message = (
                    f"There is no telling for which date {task.id} last wrote, since the record "
                    f"store {outbox.store.where} cannot be read: {error}."
                )
                run.report.findings.append(
                    Finding(rule="input-unchecked", severity="warning", message=message)
                )
        return known[task.id]

    return of_task


def _keep_checkout_clean(project: Project) -> None:
    """The engine's own folders for records and leases ignore themselves, as the results do."""
    for pipelines in {task.pipelines for task in project.tasks.values()}:
        for name in ("lineage", "leases"):
            if not (ignore := pipelines / ".ubunye" / name / ".gitignore").exists():
                with suppress(OSError):  # a worker's copy of the code may be read-only
                    write_whole(ignore, "*\n")


def _run_date(
    run: Run,
    runner: Runner,
    project: Project,
    selected: Sequence[Selected],
    resumed: Resumption | None,
    history: upstream.History | None,
) -> list[Attempt]:
    _keep_checkout_clean(project)
    on_workers, needed = isinstance(runner, Pool), _specs(runner, selected)
    packs, workspace = cache(lambda: Packs(project)), _workspace(project)
    batches = {item.task.id: Batch(item.task, run.run_key, workspace) for item in selected}
    attempts: dict[str, Attempt] = {}
    for item in selected:
        task, conf = item.task, spark_settings.of_task(item.task)
        job = specs.job(task, _for_session(task, conf, on_workers))
        job.lease, job.rerun = task.variables, run.rerun
        if (
            task.backend == "spark"
            and on_workers
            and not spark_settings.is_local(conf, task.environment)
        ):
            job.shipped = [
                str(project.root / name) for name in packs().files(task) if name.endswith(".py")
            ]
        attempts[task.id] = Attempt(run, project, item, batches[task.id], job, needed.get(task.id))
        attempts[task.id].in_worker = on_workers
    _link(project, attempts)
    if history:
        for name, reasons in upstream.overwritten(project, batches, history, resume=run.resume):
            if attempts[name].spec:
                attempts[name].refuse(reasons)
    if resumed:
        for name, past in resumed.done(batches, project.graph.among(attempts)).items():
            attempts[name].pass_over(f"It was done by run {past.run_id}, before --resume.")
    if on_workers:
        _refuse_without_jars(runner, attempts)
    runner.run(list(attempts.values()))
    return list(attempts.values())


def _for_session(task: Task, conf: dict[str, str], on_workers: bool) -> dict[str, str]:
    if on_workers:
        return spark_settings.split(conf)[1] if task.backend == "spark" else conf
    if not active_session():
        return conf
    # ubunye-ci.yaml's jars and extensions are for JVMs that we start. This one is the caller's.
    own = {str(key): str(value) for key, value in task.engine["spark_conf"].items()}
    return {**spark_settings.split(conf)[1], **own}


def _own_process(task: Task) -> Spec:
    return Spec(
        sys.executable, task.backend, str(task.request.workdir), tuple(task.environment.items())
    )


def _link(project: Project, attempts: dict[str, Attempt]) -> None:
    """`attempts` are in an order that they can run in."""
    graph, position = project.graph, {name: index for index, name in enumerate(attempts)}
    for name, parents in graph.among(attempts).items():
        attempts[name].needs = [attempts[feeder] for feeder in parents]
        earlier = [
            r for r in graph.co_writers(name) if position.get(r, len(position)) < position[name]
        ]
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
