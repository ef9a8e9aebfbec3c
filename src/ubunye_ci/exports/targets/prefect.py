"""A Prefect flow, with its deployment."""

from __future__ import annotations

import re

from ubunye_ci.exports import orchestration, source
from ubunye_ci.exports.source import Code, literal
from ubunye_ci.exports.spec import Files, JobSpec
from ubunye_ci.exports.targets import Target


def render(job: JobSpec) -> Files:
    if re.search("[/%&><]", job.name):
        message = "A Prefect flow's name cannot hold /, %, &, > or <."
        raise job.setter("name").refusal("invalid-orchestration", message, "name")
    section, line = job.section, job.schedule_line()
    deployment = {
        "name": job.name,
        "description": section.description,
        "schedules": [Code(f"Cron({literal(line)}, timezone=TIME_ZONE)")] if line else None,
        "paused": section.paused,
        "concurrency_limit": section.max_active_runs,
        "tags": [*job.tags, *(f"owner:{owner}" for owner in job.owners)],
        "work_pool_name": section.work_pool,
    }
    steps = {
        step.key: {
            "arguments": step.arguments,
            "retries": step.retries,
            "retry_delay": step.section.retry_delay,
            "timeout": step.section.timeout,
            "after": step.after,
        }
        for step in job.steps
    }
    return {f"{job.id}.py": source.job_python(job, deployment=deployment, steps=steps)}


TARGET = Target("prefect", {*orchestration.COMMON, "work_pool"}, render, patterns=("*.py",))
