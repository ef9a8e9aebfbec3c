"""A Databricks job, as JSON for `databricks jobs create` and as a bundle's resource."""

from __future__ import annotations

import json
import posixpath
import re
from typing import Any
from urllib.parse import quote

from ubunye_ci.core.files import digest_of
from ubunye_ci.core.findings import Finding
from ubunye_ci.exports import marks, orchestration, source, steps
from ubunye_ci.exports.spec import Files, JobSpec, JobStep
from ubunye_ci.exports.targets import Target
from ubunye_ci.exports.targets.databricks_compute import Compute

DEFAULT_FOLDER = "/Workspace/Shared/ubunye"
#: The job parameters that stand in for flags of `ubunye-ci run`.
FLAGS = {
    "ubunye_mode": "--mode",
    "ubunye_run_records": "--run-records",
    "ubunye_run_records_fallback": "--run-records-fallback",
}
_FROM_BUNDLE = {
    "git_commit": "${bundle.git.commit}",
    "git_branch": "${bundle.git.branch}",
    "deploy_target": "${bundle.target}",
}
_COORDINATES = {
    "job_id": "{{job.id}}",
    "job_run_id": "{{job.run_id}}",
    "task_key": "{{task.name}}",
    "execution_count": "{{task.execution_count}}",
    "triggered": "{{job.trigger.time.timestamp_ms}}",
    "started": "{{job.start_time.timestamp_ms}}",
}
_MAX_TAGS, _MAX_TASKS = 25, 1000


def render(job: JobSpec) -> Files:
    if len(job.steps) > _MAX_TASKS:
        message = f"A Databricks job holds up to {_MAX_TASKS:,} tasks. Export without --group."
        raise job.steps[0].refusal("export-group-conflict", message)
    if not job.settings.bundle:
        message = (
            "The bundle is named 'ubunye'. Bundles of one name replace each other's jobs, so set "
            "exports.bundle in ubunye-ci.yaml if more than one project deploys to the workspace."
        )
        job.steps[0].findings.append(Finding.of("export-bundle-name", message))
    computes, tags = {step.key: Compute(step) for step in job.steps}, _tags(job)
    alone = _job(job, computes, tags, bundled=False)
    resource = {"resources": {"jobs": {job.id: _job(job, computes, tags, bundled=True)}}}
    return {
        f"{job.id}.json": f"{json.dumps(alone, indent=2)}\n".encode(),
        f"resources/{job.id}.job.yml": source.yaml_document(
            marks.sentence(job.target, job.source), resource
        ),
    }


def shared(job: JobSpec) -> Files:
    step = job.steps[0]
    pinned = step.flags.get("--deploy-target")
    names = (
        [pinned] if pinned else list(step.task.settings_file.values.deploy_targets) or ["default"]
    )
    bundle = {
        "bundle": {"name": job.settings.bundle or "ubunye"},
        "include": ["resources/*.job.yml"],
        # release.json is never checked in, and a bundle leaves out what git ignores.
        "sync": {"include": [posixpath.normpath(f"{job.settings.bundle_folder}/release.json")]},
        "targets": {name: {"default": len(names) == 1} for name in names},
    }
    return {"databricks.yml": source.yaml_document(marks.sentence(job.target), bundle)}


def _job(
    job: JobSpec, computes: dict[str, Compute], tags: dict[str, str], *, bundled: bool
) -> dict[str, Any]:
    section, settings = job.section, job.settings
    folder = settings.worker_folder or DEFAULT_FOLDER
    if bundled:
        folder = posixpath.normpath(f"${{workspace.file_path}}/{settings.bundle_folder}")
    described = [marks.sentence(job.target, job.source), section.description]
    parameters = _parameters(job, bundled)
    whole: dict[str, Any] = {
        "name": job.name,
        # A bundle would take ${...} for one of its own references.
        "description": "\n".join(filter(None, described)).replace("${", "$ {"),
        "tags": tags,
        "max_concurrent_runs": section.max_active_runs,
        "queue": {"enabled": True},
        "parameters": [{"name": name, "default": value} for name, value in parameters.items()],
    }
    if line := job.schedule_line(quartz=True):
        whole["schedule"] = {"quartz_cron_expression": line, "timezone_id": section.timezone}
        # Left unsaid, a bundle's development mode pauses it.
        if section.paused is not None or not bundled:
            whole["schedule"]["pause_status"] = "PAUSED" if section.paused else "UNPAUSED"
    whole["tasks"] = []
    for step in job.steps:
        compute = computes[step.key]
        task = _task(job, step, list(parameters), folder, bundled)
        whole["tasks"].append({**task, **_placed(compute, folder, whole), **compute.task_fields})
        for key, value in compute.job_fields.items():
            if whole.setdefault(key, value) != value:
                message = (
                    f"The tasks of {job.id} give different values of {key}. Make them the same."
                )
                raise step.refusal("export-group-conflict", message, "databricks", key)
    return {key: value for key, value in whole.items() if value != {}}


def _follows_bundle(step: JobStep, bundled: bool) -> bool:
    """With no deploy target chosen, the bundle's own target picks one of ubunye-ci.yaml's."""
    defined = step.task.settings_file.values.deploy_targets
    return bundled and bool(defined) and "--deploy-target" not in step.flags


def _flag(step: JobStep, flag: str, bundled: bool) -> str | None:
    if flag == "--mode" and _follows_bundle(step, bundled) and not step.task.request.mode:
        return None
    return step.flags.get(flag)


def _parameters(job: JobSpec, bundled: bool) -> dict[str, str]:
    """An empty one leaves the choice to the step's own flags, and then to ubunye-ci.yaml."""

    def default(step: JobStep, flag: str) -> str:
        value = _flag(step, flag, bundled) or ""
        if not value and flag != "--mode" and not _follows_bundle(step, bundled):
            value = steps.store(step, flag) or ""
            # A relative folder starts at ubunye-ci.yaml, which only `run` knows.
            value = value if re.fullmatch(r"/.*|\w+:/.*|\w+(\.\w+)+", value) else ""
        return "" if "{" in value else value

    found = {"dt": ""}
    for name, flag in FLAGS.items():
        values = {default(step, flag) for step in job.steps}
        found[name] = values.pop() if len(values) == 1 else ""
    return {**found, **(_FROM_BUNDLE if bundled else {})}


def _task(
    job: JobSpec, step: JobStep, parameters: list[str], folder: str, bundled: bool
) -> dict[str, Any]:
    section = step.section
    flags = [word for f in step.flags if (value := _flag(step, f, bundled)) for word in (f, value)]
    release = ["--release", step.settings.release] if step.settings.release else []
    named = {
        "folder": folder,
        "timezone": job.section.timezone,
        "dt_offset": str(job.section.dt_offset),
        **({"apply_target": "true"} if _follows_bundle(step, bundled) else {}),
        **{name: f"{{{{job.parameters.{name}}}}}" for name in parameters},
        **_COORDINATES,
    }
    # Encoded, since Databricks replaces {{...}} and a bundle ${...} wherever they stand.
    words = [
        quote(w, safe="/=:,@", errors="surrogateescape")
        for w in (*step.selection, *flags, *release)
    ]
    task: dict[str, Any] = {
        "task_key": step.key,
        "depends_on": [{"task_key": key} for key in step.after],
        "python_wheel_task": {
            "package_name": "ubunye_ci",
            "entry_point": "ubunye-ci-databricks",
            "parameters": [
                *(f"--{k}={v}" for k, v in named.items()),
                *(f"--run={w}" for w in words),
            ],
        },
        "max_retries": step.retries,
        "min_retry_interval_millis": round(section.retry_delay * 1000),
        "timeout_seconds": section.timeout and max(1, round(section.timeout)),
        "email_notifications": {"on_failure": section.email} if section.email else None,
    }
    return {key: value for key, value in task.items() if value not in (None, [])}


def _placed(compute: Compute, folder: str, whole: dict[str, Any]) -> dict[str, Any]:
    """A task's fields that say where it runs. Tasks that need the same share it."""
    if compute.cluster_id:
        return {"existing_cluster_id": compute.cluster_id, "libraries": compute.libraries(folder)}
    if compute.cluster:
        key = _share(whole, "job_clusters", "job_cluster_key", {"new_cluster": compute.cluster})
        return {"job_cluster_key": key, "libraries": compute.libraries(folder)}
    spec = {"environment_version": compute.version, "dependencies": compute.dependencies(folder)}
    key = _share(whole, "environments", "environment_key", {"spec": spec})
    # Serverless retries by itself, unless told not to.
    once = {} if compute.step.retries else {"disable_auto_optimization": True}
    return {"environment_key": key, **once}


def _share(whole: dict[str, Any], listing: str, key_name: str, content: dict[str, Any]) -> str:
    entries = whole.setdefault(listing, [])
    for entry in entries:
        if content.items() <= entry.items():
            return str(entry[key_name])
    key = f"ubunye_{len(entries) + 1}"
    entries.append({key_name: key, **content})
    return key


def _tags(job: JobSpec) -> dict[str, str]:
    """A job's tags go onto its machines, so they follow the clouds' rules."""

    def allowed(text: str, field: str, longest: int) -> str:
        fit = re.sub(r"[^\w +=.:/@-]", "_", text)
        if fit == text and len(text) <= longest:
            return text
        fit = f"{fit[: longest - 7]}_{digest_of(text)[-6:]}"
        message = f"A cloud would refuse '{text}' in a tag, so it is exported as '{fit}'."
        job.setter(field).warn("export-tag-changed", message, orchestration.NAME, field)
        return fit

    tags = {allowed(tag, "tags", 127): "" for tag in job.tags if tag}
    if job.owners:
        tags["owner"] = allowed(" ".join(job.owners), "owner", 255)
    if len(tags) > _MAX_TAGS:
        message = f"A Databricks job takes {_MAX_TAGS} tags, its owner included. Remove some."
        raise job.setter("tags").refusal("invalid-orchestration", message, "tags")
    return tags


TARGET = Target(
    "databricks",
    {*orchestration.COMMON, "databricks", "email"},
    render,
    patterns=("*.json", "resources/*.job.yml"),
    shared=shared,
)
