"""From steps to a job: what they must agree on, their edges, and what its owner may not expect."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, time
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from ubunye_ci.core.errors import UsageError
from ubunye_ci.core.findings import Finding
from ubunye_ci.exports import assets, schedule
from ubunye_ci.exports.orchestration import NAME, UPSTREAM, WHOLE_JOB
from ubunye_ci.exports.spec import JobSpec, JobStep, Orchestration, identifier
from ubunye_ci.exports.steps import store
from ubunye_ci.exports.targets import Target
from ubunye_ci.project.graph import Graph
from ubunye_ci.project.packs import Packs
from ubunye_ci.records import stores
from ubunye_ci.records.file_stores import BucketStore, FolderStore


def build(
    name: str, steps: list[JobStep], target: Target, graph: Graph, packs: Callable[[], Packs]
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


def _agreed(name: str, steps: list[JobStep]) -> Orchestration:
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


def _sets(step: JobStep, field: str) -> bool:
    given = step.section.model_fields_set
    # A task with a time of its own has chosen these too, if only by their defaults.
    timed = step.section.schedule not in (None, UPSTREAM)
    return field in given or (timed and field in ("timezone", "dt_offset"))


def _meaning(step: JobStep, field: str) -> object:
    value = getattr(step.section, field)
    return schedule.parse(value) if field == "schedule" and value != UPSTREAM else value


def warn_of_edges(
    job: JobSpec, target: Target, graph: Graph, goes_here: Callable[[str], bool]
) -> None:
    """Name each edge that the job does not keep. `goes_here` tells a task of the same target."""
    inside = {step.task.id for step in job.steps}
    outer = [(step, name) for step in job.steps for name in step.upstream if name not in inside]
    if job.section.schedule == UPSTREAM:
        _check_triggers(job, [name for _, name in outer], goes_here)
        return
    for step, parent in outer:
        name = step.task.id
        if target.links_jobs and goes_here(parent) and not job.schedule:
            continue
        if target.renders_config:
            remedy = "A pipeline reads that place as it is, and does not write to it."
        elif not goes_here(parent):
            remedy = f"{parent} is not exported to {target.name}; give it that ORCHESTRATION.type."
        elif parent.partition("/")[0] == name.partition("/")[0]:
            remedy = "Export with --group usecase to keep the order."
        else:
            remedy = "Schedule it late enough."
        if target.follows_upstream and goes_here(parent):
            remedy += f' Or give it `schedule: "{UPSTREAM}"`.'
        link = graph.upstream[name][parent]
        message = (
            f"{name} reads from {parent} (through {link if ':/' in link else assets.local_path(step, link)}), "
            f"but its job will not wait for it. {remedy}"
        )
        step.warn("export-edge-not-kept", message, "CONFIG", "inputs")


def _check_triggers(
    job: JobSpec, upstream_ids: list[str], goes_here: Callable[[str], bool]
) -> None:
    step = job.setter("schedule")
    elsewhere = [name for name in upstream_ids if not goes_here(name)]
    if elsewhere or not upstream_ids:
        why = (
            f"{elsewhere[0]} is not exported to {job.target}"
            if elsewhere
            else "no other job feeds it"
        )
        message = f"A job on {UPSTREAM} would never start, since {why}. Give it a time."
        raise step.refusal("invalid-schedule", message, "schedule")
    if any("dt" in each.task.rendered.variables for each in job.steps):
        message = (
            f"On {UPSTREAM}, dt is the day on which the job is triggered. After a backfill or past "
            "midnight, that is not the dt of the jobs that feed it. One job keeps one dt: see --group."
        )
        step.warn("export-own-date", message, NAME, "schedule")


def warn_of_destinations(job: JobSpec) -> None:
    for step in job.steps:
        task = step.task
        given = step.section.databricks.get("spark_env_vars") or {}
        for output in task.writes:
            if unset := [name for name in task.defaulted(output) if name not in given]:
                message = (
                    f"'{output}' will land in {task.location(output)}, a default, unless the worker "
                    f"sets {', '.join(unset)}. Set it under a deploy target's `environment` in "
                    "ubunye-ci.yaml, and pass --deploy-target."
                )
                step.warn("export-default-destination", message, "CONFIG", "outputs", output)


def warn_of_records(job: JobSpec) -> None:
    for step in job.steps:
        if why := _store_fault(step):
            message = (
                f"The jobs have no lasting record store: {why} Name one with --run-records, or as "
                "run_records in ubunye-ci.yaml."
            )
            step.findings.append(Finding.of("export-no-record-store", message))


def _store_fault(step: JobStep) -> str | None:
    unseen = "where a trace or a retry on another worker cannot see them."
    if not (where := store(step, "--run-records")):
        return f"their records stay on the worker, {unseen}"
    if stores.kind_of(where) is BucketStore or where.lower().startswith(
        ("/", "file:/", "{{", "${")
    ):
        return None
    try:
        if stores.kind_of(stores.resolve(where, step.home)) is FolderStore:
            return f"a relative folder keeps their records on the worker, {unseen}"
    except UsageError as error:
        return str(error)
    backend = step.task.backend
    return (
        None if backend == "spark" else f"only Spark writes a table, and a task runs on {backend}."
    )
