"""What differs between two exports of a task, in words."""

from __future__ import annotations

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from ubunye_ci.exports import assets
from ubunye_ci.exports.build import Export
from ubunye_ci.exports.destination import text_diff
from ubunye_ci.exports.orchestration import WHOLE_JOB
from ubunye_ci.exports.spec import JobSpec
from ubunye_ci.report.model import ExportChange


def of_task(name: str, base: Export, head: Export, now: datetime) -> list[ExportChange]:
    if name in head.failed or name in head.blocked:
        return []
    old, new = (side.jobs.get(side.job_of.get(name, "")) for side in (base, head))
    if old and new and old.target == new.target:
        diff = _diff(base.job_files[base.job_of[name]], head.job_files[head.job_of[name]])
        words = [*_schedule(old, new, now), *_others(_facts(base, name), _facts(head, name))]
        if diff and not words and len(old.steps) == len(new.steps) == 1:
            words = ["definition changed"]
        return [ExportChange(target=new.target, changes=words, diff=diff)] if words and diff else []
    found = []
    if old:
        rest = head.job_files.get(base.job_of[name], {})
        words = [f"task removed from job {old.name}" if rest else "job removed"]
        found.append(
            ExportChange(target=old.target, changes=words, diff=_diff(base.files_of(name), rest))
        )
    if new:
        earlier = base.job_files.get(head.job_of[name], {})
        words = [f"task added to job {new.name}" if earlier else "job added"]
        if name in base.failed or name in base.blocked:
            words = ["job exports again; on the base it does not"]
        words.append(f"schedule {_when(new)}{_upcoming(new, now)}")
        found.append(
            ExportChange(target=new.target, changes=words, diff=_diff(earlier, head.files_of(name)))
        )
    return found


def _diff(before: dict[str, bytes], after: dict[str, bytes]) -> str:
    names = sorted({*before, *after})
    return "".join(text_diff(name, before.get(name, b""), after.get(name, b"")) for name in names)


def _schedule(old: JobSpec, new: JobSpec, now: datetime) -> list[str]:
    before, after = _when(old), _when(new)
    if before == after:
        return []
    if new.schedule:
        before = before.removesuffix(f" {new.section.timezone}")
    return [f"schedule {before} -> {after}{_upcoming(new, now)}"]


def _when(job: JobSpec) -> str:
    if job.schedule:
        return f"{job.schedule.words()} {job.section.timezone}"
    return job.section.schedule or "none"


def _upcoming(job: JobSpec, now: datetime) -> str:
    zone = ZoneInfo(job.section.timezone)
    times = job.schedule.upcoming(now.astimezone(zone), 3) if job.schedule else []
    return (
        f", next runs {', '.join(f'{time:%a %Y-%m-%d %H:%M}' for time in times)}" if times else ""
    )


def _facts(export: Export, name: str) -> dict[str, Any]:
    job, step = export.jobs[export.job_of[name]], export.step_of(name)
    section = {**step.section.model_dump(), **job.section.model_dump(include=set(WHOLE_JOB))}
    for block in ("databricks", "kubernetes"):
        section |= {f"{block}.{key}": value for key, value in section.pop(block).items()}
    for told_apart in ("type", "schedule", *(["timezone"] if job.schedule else [])):
        del section[told_apart]
    return {
        **section,
        "name": job.name,
        "retries": step.retries,
        "timeout": step.section.timeout and f"{step.section.timeout:g} s",
        "retry_delay": f"{step.section.retry_delay:g} s",
        **{flag.lstrip("-"): value for flag, value in step.flags.items()},
        "waits for": step.after,
        "writes": assets.written(step),
        "requirements": step.requirements,
        "needs environment": step.needed_environment,
        **step.settings.model_dump(exclude={"checked_in", "archive", "install", "prefix"}),
    }


def _others(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    words = []
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old, list) and isinstance(new, list):
            words += [f"{key}: added {item}" for item in new if item not in old]
            words += [f"{key}: removed {item}" for item in old if item not in new]
        elif old != new:
            words.append(f"{key} {_shown(old)} -> {_shown(new)}")
    return words


def _shown(value: object) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
