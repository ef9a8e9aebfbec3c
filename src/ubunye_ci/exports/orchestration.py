"""Reading a task's ORCHESTRATION section."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from math import isfinite
from typing import Any

import yaml
from pydantic import ValidationError

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.core.findings import Finding
from ubunye_ci.exports import schedule
from ubunye_ci.exports.spec import Orchestration, Refused
from ubunye_ci.project import templates, yaml_file
from ubunye_ci.project.tasks import Task

NAME = "ORCHESTRATION"
TYPES = ("airflow", "databricks", "prefect", "dagster")
#: The schedule of a job that starts when the tasks that feed it have finished.
UPSTREAM = "@upstream"
#: The fields that every orchestrator uses.
COMMON = frozenset(
    {"type", "schedule", "timezone", "dt_offset", "paused", "max_active_runs", "name"}
    | {"description", "retries", "retry_delay", "timeout", "owner", "tags"}
)
#: The fields on which the tasks of one job must agree.
WHOLE_JOB = (
    *("schedule", "timezone", "dt_offset", "name", "paused"),
    *("catchup", "start_date", "end_date", "max_active_runs", "work_pool"),
)
#: Databricks fills this in when a cluster starts.
DATABRICKS_SECRET = re.compile(r"\{\{\s*secrets/[^{}]+\}\}")
_ALIASES = {
    "dag_id": "name",
    "job_name": "name",
    "schedule_interval": "schedule",
    "schedule_quartz": "schedule",
    "time_zone": "timezone",
    "timezone_id": "timezone",
    "execution_timeout": "timeout",
    "timeout_seconds": "timeout",
    "max_concurrent_runs": "max_active_runs",
}
_LABELS = ("owner", "tags", "description")


def written(task: Task) -> dict[str, Any] | None:
    """The section's fields by their standard names, not yet rendered. None if there is none."""
    section = task.document.data.get(NAME) if task.document else None
    if section is None:
        return None
    if not isinstance(section, dict):
        raise _invalid(task, f"{NAME} must hold `key: value` lines, such as `type: airflow`.")
    fields = {_standard(key): value for key, value in section.items() if value not in (None, "")}
    if any(not isinstance(label, str) for label in _labels(fields)):
        # YAML reads the tag `no` as false and `1.10` as 1.1.
        assert task.document
        typed = yaml.load(task.document.content, _AsTyped)[NAME]
        fields |= {_standard(k): v for k, v in typed.items() if _standard(k) in _LABELS and v}
    return fields


class _AsTyped(yaml_file.TextLoader):
    # The engine lets a config give a key twice.
    construct_mapping = yaml.CSafeLoader.construct_mapping


def own_type(task: Task) -> str | None:
    """The orchestrator that the task names; None if it has no section."""
    fields = written(task)
    if fields is None:
        return None
    named = str(_render(task, fields.get("type", "")).value).strip().lower()
    if named not in TYPES:
        fault = (
            f"'{named}' is not an orchestrator.{did_you_mean(named, TYPES)}"
            if named
            else "It is missing."
        )
        raise _invalid(task, f"{NAME}.type: {fault} Use one of: {', '.join(TYPES)}.", "type")
    return named


def follows_upstream(task: Task) -> bool:
    try:
        line = (written(task) or {}).get("schedule", "")
    except Refused:
        return False
    return str(_render(task, line).value).strip().lower() == UPSTREAM


def read(task: Task, target: str, usable: Collection[str]) -> tuple[Orchestration, list[Finding]]:
    """The section with only the fields that the target can use, and warnings about the rest."""
    own_type(task)
    fields = written(task) or {}
    warnings = [
        unused(task, target, (key,), usable) for key in fields if key not in {*usable, *COMMON}
    ]
    fields = _filled(task, {key: value for key, value in fields.items() if key in usable}, warnings)
    line = str(fields.pop("schedule", "")).strip()
    if line.lower() not in ("", "none", "null", "manual", "false"):
        fields["schedule"] = _checked_schedule(task, line)
    try:
        section = Orchestration.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors(include_input=False)[0]
        said = error["msg"].removeprefix("Value error, ")
        key = error["loc"][0]
        raise _invalid(task, f"{NAME}.{key}: {_sentence(said)}", key) from None
    if section.catchup and not section.start_date:
        raise _invalid(task, f"{NAME}.catchup needs a start_date to catch up from.", "catchup")
    return section, warnings


def unused(task: Task, target: str, keys: tuple[str, ...], usable: Iterable[str]) -> Finding:
    hint = (
        ""
        if keys[0] in Orchestration.model_fields and len(keys) == 1
        else did_you_mean(keys[-1], usable)
    )
    message = (
        f"The {target} export has no use for {'.'.join([NAME, *keys])}, and leaves it out.{hint}"
    )
    return task.finding("export-unused-field", message, NAME, *keys)


def _standard(key: object) -> str:
    name = str(key).strip().lower().replace("-", "_")
    return _ALIASES.get(name, name)


def _labels(fields: dict[str, Any]) -> list[Any]:
    tags = fields.get("tags", [])
    return [fields.get("owner", ""), *(tags if isinstance(tags, list) else [tags])]


def _render(task: Task, raw: Any) -> templates.Rendered:
    # Without task_dir, which would put this machine's path into the export.
    return templates.render(raw, task.variables, task.environment)


def _filled(task: Task, fields: dict[str, Any], warnings: list[Finding]) -> dict[str, Any]:
    def fill(node: Any, keys: tuple[Any, ...]) -> Any:
        if isinstance(node, dict):
            return {
                str(k): fill(value, (*keys, k)) for k, value in node.items() if value is not None
            }
        if isinstance(node, list):
            return [fill(item, (*keys, index)) for index, item in enumerate(node)]
        if not isinstance(node, str | int) and not (isinstance(node, float) and isfinite(node)):
            return str(node)  # a date, or something else that JSON cannot hold
        if not isinstance(node, str) or "{{" not in node or DATABRICKS_SECRET.fullmatch(node):
            return node
        result = _render(task, node)
        if not (why := result.missing.get(()) or result.broken.get(())):
            return result.value
        where = ".".join(map(str, [NAME, *keys]))
        if keys[0] in _LABELS:
            message = f"{where} is exported as it is written, since it {why}."
            warnings.append(task.finding("export-literal-text", message, NAME, *keys))
            return node
        if result.environment:
            why = (
                f"needs {', '.join(result.environment)} before the job runs, and an export does not "
                "read this machine's environment. Set it under `environment` in ubunye-ci.yaml, "
                "or use a variable and pass --var"
            )
        raise _invalid(task, f"{where} {why}.", *keys)

    return dict(fill(fields, ()))


def _checked_schedule(task: Task, line: str) -> str:
    if line.lower() == UPSTREAM:
        return UPSTREAM
    try:
        schedule.parse(line)
    except ValueError as why:
        message = f"'{line}' is not a schedule: {_sentence(str(why))}"
        raise Refused(task.finding("invalid-schedule", message, NAME, "schedule")) from None
    return line


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def _invalid(task: Task, message: str, *keys: object) -> Refused:
    return Refused(task.finding("invalid-orchestration", message, NAME, *keys))
