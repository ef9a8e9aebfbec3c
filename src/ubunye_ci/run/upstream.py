"""Inputs that hold another date's rows, because the task that writes them is not in the call."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ubunye_ci.batches.key import Batch
from ubunye_ci.core.findings import Finding
from ubunye_ci.project.dates import day
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Task
from ubunye_ci.run.resuming import History
from ubunye_ci.run.schedule import Schedule


def follows_dt(project: Project, name: str) -> bool:
    """Whether its config uses dt, or that of a task upstream of it."""
    names = [name, *project.graph.ancestors([name])]
    return any("dt" in project.tasks[one].rendered.variables for one in names)


def overwritten(schedule: Schedule, history: History) -> Iterator[tuple[str, list[Finding]]]:
    """The tasks of one date that must not run, each with the reasons."""
    project, graph = schedule.project, schedule.project.graph
    batches = {task.id: schedule.batches[task.id] for task in schedule.tasks}
    for name, batch in batches.items():
        left_out = [writer for writer in graph.upstream[name] if writer not in batches]
        if not (batch.day and left_out):
            continue
        # Reading the store takes time, so a plain run does it only where the rows would stay.
        reached = (batches.get(one) for one in (name, *graph.descendants([name])))
        if schedule.run.resume or any(one and one.appends for one in reached):
            found = [
                finding
                for writer in left_out
                if follows_dt(project, writer)
                for finding in _of_other_dates(project.tasks[writer], batch, history)
            ]
            if found:
                yield name, found


def _of_other_dates(writer: Task, batch: Batch, history: History) -> Iterator[Finding]:
    places = batch.among[writer.id].overwrites
    spelling = batch.task.variables["dtf"]
    read = [
        output
        for output in places
        if any(
            p.overlaps(q) for p in writer.writes[output] for q in chain(*batch.task.reads.values())
        )
    ]
    linked_by_hand = not any(
        p.overlaps(q)
        for p in chain(*writer.writes.values())
        for q in chain(*batch.task.reads.values())
    )
    for output in places if linked_by_hand else read:
        place = places[output]
        # A write that may have happened can spoil the place, but only a sure one mends it.
        writes = [
            past
            for past in history.of(writer)
            if place in (past.wrote if day(past.dt, spelling) == batch.day else past.touched)
        ]
        last = max(writes, key=lambda past: past.started_at, default=None)
        if last and last.dt and day(last.dt, spelling) != batch.day:
            message = (
                f"It would read the rows of {last.dt} as those of {batch.task.variables['dt']}: "
                f"{writer.id} overwrites {writer.location(output)} on every date, and last did so "
                f"for {last.dt}, in run {last.run_id}. Add -t {writer.id} to this call."
            )
            yield batch.task.finding("input-overwritten", message, "CONFIG", "inputs")
