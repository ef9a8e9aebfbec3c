"""`run`: the selected tasks in dependency order, for one date after another."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ubunye_ci.batches.ledger import short
from ubunye_ci.core.findings import Finding
from ubunye_ci.project.loading import Project
from ubunye_ci.project.selection import Selected
from ubunye_ci.run import resuming, targets, upstream
from ubunye_ci.run.attempt import Attempt
from ubunye_ci.run.call import Run
from ubunye_ci.run.schedule import Schedule

_log = logging.getLogger("ubunye_ci")


def run_dates(
    run: Run, project: Project, selected: Sequence[Selected], dates: Sequence[str]
) -> None:
    """Run each date in order, and stop after the first on which a task fails."""
    first, history, stopped = Schedule(run, project, selected), resuming.History(run), None
    for task in first.tasks if len(dates) > 1 else ():
        if not upstream.follows_dt(project, task.id):
            message = (
                "Neither its config nor one upstream uses dt, so every date of this backfill "
                "does the same work."
            )
            run.report.findings.append(task.finding("ignores-dt", message, severity="warning"))
    run.report.findings += targets.unchosen(first.runnable)
    run.plan = short([sorted(task.id for task in first.tasks), dates])
    with _concluded(first, run.report.findings):
        resumed = resuming.resume(run, first.tasks, _each(first, dates)) if run.resume else None
        for schedule in _each(first, dates):
            date = schedule.project.request.dt
            if stopped:
                for item in schedule.selected:
                    result = item.result(schedule.project, "blocked")
                    result.dt, result.reason = date, stopped
                    run.report.tasks.append(result)
                continue
            attempts = schedule.attempts()
            for name, reasons in upstream.overwritten(schedule, history):
                if attempts[name].spec:
                    attempts[name].refuse(reasons)
            for name, past in resumed.done(schedule).items() if resumed else ():
                attempts[name].pass_over(f"It was done by run {past.run_id}, before --resume.")
            run.runner.run(list(attempts.values()))
            if not all(attempt.passed for attempt in attempts.values()):
                flags = "--rerun --resume" if run.rerun else "--resume"
                stopped = f"The backfill stopped at {date}. Go on from there with {flags}."


def run_task(run: Run, project: Project, item: Selected) -> Attempt:
    """For a caller that shows no report: what it should know of the records is logged."""
    schedule, found = Schedule(run, project, [item]), list[Finding]()
    with _concluded(schedule, found):
        (attempt,) = schedule.attempts().values()
        run.runner.run([attempt])
    guarded = [f for f in run.report.findings if f.rule.startswith(("batch-", "no-lasting"))]
    found += [f for f in guarded if f.severity == "warning"]
    for finding in found + [f for f in run.report.findings if f.rule == "local-tables"]:
        _log.warning("%s", run.redactor.text(finding.message))
    run.report.findings.clear()
    return attempt


@contextmanager
def _concluded(schedule: Schedule, found: list[Finding]) -> Iterator[None]:
    """However the run ends, its records reach their stores and its evidence is written."""
    run = schedule.run
    run.recorder.writer.use(run.runner, schedule.spark)
    try:
        yield
    except OSError:
        run.runner.cancelled = True  # its workers may be in mid-task, so it must be given no more
        raise
    finally:
        found += run.recorder.conclude()


def _each(first: Schedule, dates: Sequence[str | None]) -> Iterator[Schedule]:
    for date in [*dates] or [first.project.request.dt]:
        if date == first.project.request.dt:
            yield first
        else:
            project = first.project.again(replace(first.project.request, dt=date))
            selected = [replace(item, task=project.tasks[item.task.id]) for item in first.selected]
            yield Schedule(first.run, project, selected)
