"""Dagster definitions: an asset per task, and a job and schedule over them."""

from __future__ import annotations

import re
from typing import Any

from ubunye_ci.exports import assets, marks, orchestration, source
from ubunye_ci.exports.source import Code
from ubunye_ci.exports.spec import Files, JobSpec, JobStep, identifier
from ubunye_ci.exports.targets import Target


def render(job: JobSpec) -> Files:
    if not re.fullmatch(r"\w+", job.name, re.ASCII):
        message = "A Dagster job's name is letters, digits and _."
        raise job.setter("name").refusal("invalid-orchestration", message, "name")
    steps = [(step, _asset(step)) for step in job.steps]
    code = source.job_python(job, steps=steps, cron=job.schedule_line(), tags=_tags(job.tags))
    return {f"{job.id}.py": code}


def shared(job: JobSpec) -> Files:
    return {"definitions.py": source.python("dagster_definitions", marks.sentence("dagster"))}


def _asset(step: JobStep) -> dict[str, Any]:
    task, section = step.task, step.section
    upstream_ids = dict.fromkeys([*map(identifier, step.upstream), *step.after])
    owner = {"owner": section.owner} if section.owner else {}
    return {
        "key": step.key,
        "description": section.description or task.id,
        "group_name": identifier(f"ubunye/{task.id.partition('/')[0]}"),
        "deps": list(upstream_ids) or None,
        "owners": [_owner(section.owner)] if section.owner else None,
        "metadata": {"outputs": assets.written(step), "tags": section.tags, **owner},
        "retry_policy": Code(
            f"dg.RetryPolicy(max_retries={step.retries}, delay={section.retry_delay:.10g})"
        ),
    }


def _owner(name: str) -> str:
    """Dagster takes an email address or a team."""
    if re.fullmatch(r"[\w.+-]+@[a-z0-9-]+(\.[a-z0-9-]+)*\.[a-z]{2,7}", name, re.ASCII):
        return name
    return "team:" + re.sub(r"\W", "_", name.removeprefix("team:"), flags=re.ASCII)


def _tags(tags: list[str]) -> dict[str, str]:
    """A tag that cannot be a key is the value of one."""
    valid = re.compile(r"[\w.-]{1,63}", re.ASCII).fullmatch
    return dict((tag, "") if valid(tag) else (identifier(f"{tag}/")[-63:], tag) for tag in tags)


TARGET = Target(
    "dagster", orchestration.COMMON, render, patterns=("*.py",), shared=shared, links_jobs=True
)
