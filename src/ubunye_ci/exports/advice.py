"""What a job would do, once deployed, that its owner may not expect."""

from __future__ import annotations

from collections.abc import Callable

from ubunye_ci.core.errors import UsageError
from ubunye_ci.core.findings import Finding
from ubunye_ci.exports import assets, steps
from ubunye_ci.exports.orchestration import NAME, UPSTREAM
from ubunye_ci.exports.spec import JobSpec, Step
from ubunye_ci.exports.targets import Target
from ubunye_ci.project.graph import Graph
from ubunye_ci.records import stores
from ubunye_ci.records.file_stores import BucketStore, FolderStore


def edges(job: JobSpec, target: Target, graph: Graph, goes_here: Callable[[str], bool]) -> None:
    """Name each edge that the job does not keep. `goes_here` tells a task of the same target."""
    inside = {step.task.id for step in job.steps}
    outer = [(step, name) for step in job.steps for name in step.upstream if name not in inside]
    if job.section.schedule == UPSTREAM:
        _check_triggers(job, [name for _, name in outer], goes_here)
        return
    for step, feeder in outer:
        name = step.task.id
        if target.links_jobs and goes_here(feeder) and not job.schedule:
            continue
        if target.renders_config:
            remedy = "A pipeline reads that place as it is, and does not write to it."
        elif not goes_here(feeder):
            remedy = f"{feeder} is not exported to {target.name}; give it that ORCHESTRATION.type."
        elif feeder.partition("/")[0] == name.partition("/")[0]:
            remedy = "Export with --group usecase to keep the order."
        else:
            remedy = "Schedule it late enough."
        if target.follows_upstream and goes_here(feeder):
            remedy += f' Or give it `schedule: "{UPSTREAM}"`.'
        link = graph.upstream[name][feeder]
        message = (
            f"{name} reads from {feeder} (through {link if ':/' in link else assets.local_path(step, link)}), "
            f"but its job will not wait for it. {remedy}"
        )
        step.warn("export-edge-not-kept", message, "CONFIG", "inputs")


def _check_triggers(job: JobSpec, feeders: list[str], goes_here: Callable[[str], bool]) -> None:
    step = job.setter("schedule")
    elsewhere = [name for name in feeders if not goes_here(name)]
    if elsewhere or not feeders:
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


def destinations(job: JobSpec) -> None:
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


def records(job: JobSpec) -> None:
    for step in job.steps:
        if why := _store_fault(step):
            message = (
                f"The jobs have no lasting record store: {why} Name one with --run-records, or as "
                "run_records in ubunye-ci.yaml."
            )
            step.findings.append(Finding.of("export-no-record-store", message))


def _store_fault(step: Step) -> str | None:
    unseen = "where a trace or a retry on another worker cannot see them."
    if not (where := steps.store(step, "--run-records")):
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
