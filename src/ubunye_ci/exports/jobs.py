"""From steps to a job: what they must agree on, and the edges between them."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, time
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from ubunye_ci.exports import schedule
from ubunye_ci.exports.orchestration import NAME, UPSTREAM, WHOLE_JOB, Orchestration
from ubunye_ci.exports.spec import JobSpec, Step, identifier
from ubunye_ci.exports.targets import Target
from ubunye_ci.project.graph import Graph
from ubunye_ci.project.packs import Packs


def build(
    name: str, steps: list[Step], target: Target, graph: Graph, packs: Callable[[], Packs]
) -> JobSpec:
    """`name` is the task's id, or the use case. The steps come in an order they can run in."""
    section = _agreed(name, steps)
    timed = section.schedule not in (None, UPSTREAM)
    first = steps[0]
    folder = PurePosixPath(first.task.path)
    job = JobSpec(
        target=target.name,
        id=first.settings.prefix + identifier(name),
        source=str(folder if "/" in name else folder.parent.parent),
        steps=steps,
        section=section,
        schedule=schedule.parse(section.schedule) if section.schedule and timed else None,
        packs=packs,
    )
    if job.schedule and job.schedule.meets_clock_change(section.timezone):
        message = (
            f"Daylight saving in {section.timezone} skips or repeats an hour of this schedule. "
            "On those days Databricks leaves a run out, and other schedulers move it. "
            "Choose another hour, or UTC."
        )
        job.setter("schedule").warn("schedule-meets-clock-change", message, NAME, "schedule")
    if section.schedule == UPSTREAM and not target.follows_upstream:
        message = f"{target.name} cannot start a job on {UPSTREAM}. Export with --group usecase."
        raise job.setter("schedule").refusal("invalid-schedule", message, "schedule")
    if (start := section.start_date) and (end := section.end_date):
        last = datetime.combine(end, time.max) if not end.tzinfo and end.time() == time.min else end
        zone = ZoneInfo(section.timezone)
        if start.replace(tzinfo=start.tzinfo or zone) > last.replace(tzinfo=last.tzinfo or zone):
            message = f"{NAME}.end_date is before start_date, so the job would never run."
            raise job.setter("end_date").refusal("invalid-orchestration", message, "end_date")
    inside = {step.task.id for step in steps}
    edges = graph.among(inside) if len(steps) > 1 else {}
    for step in steps:
        step.upstream = list(graph.upstream[step.task.id])
        step.after = list(map(identifier, edges.get(step.task.id, [])))
    return job


def _agreed(name: str, steps: list[Step]) -> Orchestration:
    """A field that only some tasks set counts for all of them."""
    if len(steps) == 1:
        return steps[0].section
    chosen: dict[str, object] = {}
    for field in WHOLE_JOB:
        setters = [step for step in steps if _sets(step, field)]
        if field == "schedule":
            # Within a job, the edges already say it.
            setters = [s for s in setters if s.section.schedule != UPSTREAM] or setters
        for step in setters:
            chosen.setdefault(field, getattr(step.section, field))
            if _meaning(step, field) != _meaning(setters[0], field):
                message = (
                    f"The job for {name} can have one {field}, but {setters[0].task.id} has "
                    f"'{chosen[field]}' and {step.task.id} has '{getattr(step.section, field)}'. "
                    "Make them the same, or set it on one task only."
                )
                raise step.refusal("export-group-conflict", message, field)
    described = dict.fromkeys(filter(None, (step.section.description for step in steps)))
    return Orchestration().model_copy(
        update={**chosen, "description": "\n".join(described) or None}
    )


def _sets(step: Step, field: str) -> bool:
    given = step.section.model_fields_set
    # A task with a time of its own has chosen these too, if only by their defaults.
    timed = step.section.schedule not in (None, UPSTREAM)
    return field in given or (timed and field in ("timezone", "dt_offset"))


def _meaning(step: Step, field: str) -> object:
    value = getattr(step.section, field)
    return schedule.parse(value) if field == "schedule" and value != UPSTREAM else value
