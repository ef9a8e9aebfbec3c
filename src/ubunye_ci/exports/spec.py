"""What every target is written from: a JobSpec, its steps and their ORCHESTRATION sections."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ubunye_ci.core.findings import Finding, Severity
from ubunye_ci.exports.schedule import Schedule, zone_name
from ubunye_ci.project import scripts
from ubunye_ci.project.export_settings import ExportSettings
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.settings import seconds
from ubunye_ci.project.tasks import Task

Files = dict[str, bytes]
_PLAIN = re.compile(r"[a-z0-9]+(_[a-z0-9]+)*")
_MAX_ID = 80


class Refused(Exception):
    """A task cannot be exported."""

    def __init__(self, *findings: Finding) -> None:
        self.findings = findings


def _names(value: object) -> object:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


def _delay(value: object) -> float:
    return 0 if str(value) in ("0", "0s") else seconds(value)


def _moment(value: object) -> str:
    # pydantic would take 20260713 for seconds since 1970.
    if not re.match(r"(19[7-9]\d|2\d{3})-", str(value).strip()):
        raise ValueError("write a date such as 2026-07-13")
    return str(value).strip()


def _no_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number")
    return value


_WITHIN_A_YEAR = Field(le=366 * 86400)
_Count = Annotated[int, BeforeValidator(_no_switch)]
_Zone = Annotated[str, AfterValidator(lambda text: zone_name(text.strip()))]
_Names = Annotated[list[str], BeforeValidator(_names)]


class Orchestration(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    type: str | None = None
    schedule: str | None = None
    timezone: _Zone = "UTC"
    dt_offset: _Count = Field(default=0, ge=-3660, le=3660)
    paused: bool | None = None
    max_active_runs: _Count = Field(default=1, ge=1, le=1000)
    name: str | None = None
    description: str | None = None
    retries: _Count = Field(default=2, ge=0, le=1000)
    retry_delay: Annotated[float, _WITHIN_A_YEAR, BeforeValidator(_delay)] = 300
    timeout: Annotated[float, _WITHIN_A_YEAR, BeforeValidator(seconds)] | None = None
    owner: str | None = None
    tags: _Names = []

    catchup: bool = False
    start_date: Annotated[datetime, BeforeValidator(_moment)] | None = None
    end_date: Annotated[datetime, BeforeValidator(_moment)] | None = None
    pool: str | None = None
    pool_slots: _Count | None = None
    queue: str | None = None
    priority_weight: _Count | None = None
    depends_on_past: bool | None = None
    retry_exponential_backoff: bool | None = None
    email: _Names = []
    email_on_failure: bool | None = None
    email_on_retry: bool | None = None
    kubernetes: dict[str, Any] = {}

    databricks: dict[str, Any] = {}
    work_pool: str | None = None
    storage: str | None = None
    catalog: str | None = None
    database: str | None = None


@dataclass
class JobStep:
    """One task within a job."""

    task: Task
    section: Orchestration
    settings: ExportSettings
    #: The job's working folder, in this checkout.
    home: Path
    #: The flags of `ubunye-ci run` that choose the task and its variables.
    selection: list[str] = field(default_factory=list)
    #: The flags that a deploy target would otherwise decide, such as `--mode`.
    flags: dict[str, str] = field(default_factory=dict)
    #: What pip must install on a worker.
    requirements: list[str] = field(default_factory=list)
    #: The steps of its job that it waits for, by key.
    after: list[str] = field(default_factory=list)
    #: Every task that feeds it, in whichever job.
    upstream: list[str] = field(default_factory=list)
    #: Whether another job starts when this task has finished.
    awaited: bool = False
    findings: list[Finding] = field(default_factory=list)

    @property
    def key(self) -> str:
        return identifier(self.task.id)

    @property
    def arguments(self) -> list[str]:
        """All that follows `ubunye-ci`, but for what is known only when the job runs."""
        flags = [word for pair in self.flags.items() for word in pair]
        return ["run", *self.selection, *flags, "--temporary-out"]

    @property
    def retries(self) -> int:
        return 0 if self.task.settings.side_effects else self.section.retries

    @property
    def needed_environment(self) -> list[str]:
        """The variables that the config or a script names, with no default here or in ubunye-ci.yaml."""
        task, missing = self.task, self.task.rendered.missing.keys()
        named = {name for name, uses in task.rendered.environment.items() if missing & uses}
        unset = {name for name in named if not task.environment.get(name)}
        return sorted(unset | scripts.as_deployed(task)[1])

    def relative(self, path: Path | str) -> str:
        return os.path.relpath(path, self.home).replace(os.sep, "/")

    def warn(
        self, rule: str, message: str, *keys: object, severity: Severity | None = None
    ) -> None:
        self.findings.append(self.task.finding(rule, message, *keys, severity=severity))

    def refusal(self, rule: str, message: str, *keys: object) -> Refused:
        """`keys` lead into the ORCHESTRATION section."""
        return Refused(self.task.finding(rule, message, "ORCHESTRATION", *keys))


@dataclass
class JobSpec:
    target: str
    #: Names the job's files, and the job too unless its section gives a name.
    id: str
    #: The folder of its task or use case, relative to the repository.
    source: str
    #: In an order they can run in.
    steps: list[JobStep]
    #: The steps' sections as one, for the fields that belong to a whole job.
    section: Orchestration
    schedule: Schedule | None
    #: Asked for only by targets that copy code, since it lists the whole repository.
    packs: Callable[[], Packs]

    @property
    def name(self) -> str:
        return self.section.name or self.id

    @property
    def settings(self) -> ExportSettings:
        return self.steps[0].settings

    @property
    def tags(self) -> list[str]:
        return list(dict.fromkeys(tag for step in self.steps for tag in step.section.tags))

    @property
    def owners(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (step.section.owner for step in self.steps))))

    @property
    def requirements(self) -> list[str]:
        return list(dict.fromkeys(line for step in self.steps for line in step.requirements))

    def setter(self, name: str) -> JobStep:
        """The step whose section gives the job this field."""
        return next((s for s in self.steps if name in s.section.model_fields_set), self.steps[0])

    def schedule_line(self, *, quartz: bool = False) -> str | None:
        if self.schedule is None:
            return None
        try:
            return self.schedule.quartz() if quartz else self.schedule.cron()
        except ValueError as why:
            message = f"The schedule '{self.section.schedule}' cannot go to {self.target}: {why}."
            raise self.setter("schedule").refusal("invalid-schedule", message, "schedule") from None


def identifier(path: str) -> str:
    """A name that every orchestrator and file system takes. Different paths get different names."""
    parts = path.split("/")
    joined = "__".join(parts)
    if all(map(_PLAIN.fullmatch, parts)) and len(joined) <= _MAX_ID:
        return joined
    words = "__".join("_".join(re.findall("[a-z0-9]+", part.lower())) or "x" for part in parts)
    mark = hashlib.sha256(path.encode(errors="backslashreplace")).hexdigest()[:10]
    # Three underscores, which no plain name holds.
    return f"{words[: _MAX_ID - 33].rstrip('_')}___{mark}"
