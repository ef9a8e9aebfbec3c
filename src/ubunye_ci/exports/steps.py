"""From one task to a step of a job."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ubunye_ci.exports import needs, orchestration
from ubunye_ci.exports.secrets import SecretCheck
from ubunye_ci.exports.spec import JobStep, Refused
from ubunye_ci.exports.targets import Target
from ubunye_ci.project import scripts, tasks, templates
from ubunye_ci.project.discovery import CONFIG
from ubunye_ci.project.export_settings import ExportSettings
from ubunye_ci.project.tasks import Task

_TEMPLATED = ("prefix", "worker_folder", "command", "install", "release", "image", "bundle")
_STORES = {"--run-records": "run_records", "--run-records-fallback": "run_records_fallback"}


@dataclass(frozen=True)
class Overrides:
    """What the call adds to the project's own settings."""

    #: None leaves it to each task's ORCHESTRATION.type.
    target: str | None = None
    #: Values that replace those of ubunye-ci.yaml's `exports` section.
    settings: Mapping[str, object] = field(default_factory=dict)
    run_records: str | None = None
    run_records_fallback: str | None = None

    def settings_for(self, task: Task) -> ExportSettings:
        return task.settings_file.values.exports.model_copy(update=self.settings)


def build(
    task: Task, target: Target, overrides: Overrides, home: Path, secrets: SecretCheck
) -> JobStep:
    if problems := tasks.schema_problems(task):
        raise Refused(*problems)
    section, warnings = orchestration.read(task, target.name, target.fields)
    step = JobStep(task, section, _settings(task, overrides), home, findings=warnings)
    secrets.section(step)
    if target.renders_config:
        if task.missing:
            raise Refused(*task.missing)
        secrets.rendered_config(step)
        return step
    _require_variables(task)
    if problems := scripts.as_deployed(task)[0]:
        raise Refused(*problems)
    step.selection = _selection(step)
    step.flags = _flags(task, overrides)
    step.requirements = needs.of(step, stores(step))
    secrets.job(step)
    if any("\0" in word for word in (*step.arguments, section.owner or "")):
        message = "A variable or the owner holds a NUL character, which no job can be given."
        raise step.refusal("invalid-orchestration", message)
    if task.settings.side_effects and section.retries and "retries" in section.model_fields_set:
        message = "The task is marked `side_effects`, so it is exported with no retries."
        step.warn("export-no-retries", message, orchestration.NAME, "retries")
    return step


def stores(step: JobStep) -> list[str]:
    """Where the step's records will go."""
    return list(filter(None, (store(step, flag) for flag in _STORES)))


def store(step: JobStep, flag: str) -> str | None:
    layers = step.task.settings_file.layers(step.task.deploy_target)
    named = (getattr(layer, _STORES[flag]) for layer in reversed(layers))
    return step.flags.get(flag) or next(filter(None, named), None)


def _settings(task: Task, overrides: Overrides) -> ExportSettings:
    settings = overrides.settings_for(task)
    raw = {name: getattr(settings, name) for name in _TEMPLATED}
    variables = {**task.variables, "deploy_target": task.deploy_target}
    filled = templates.render(raw, variables, task.environment)
    for keys, why in {**filled.missing, **filled.broken}.items():
        raise Refused(task.finding("invalid-export-settings", f"exports.{keys[0]} {why}."))
    if not re.fullmatch(r"[A-Za-z]\w{0,19}", filled.value["prefix"], re.ASCII):
        message = "exports.prefix must be a letter and up to 19 more letters, digits and _."
        raise Refused(task.finding("invalid-export-settings", message))
    return settings.model_copy(update=filled.value)


def _require_variables(task: Task) -> None:
    """A job supplies dt and its worker the environment; nothing would supply any other name."""
    if task.rendered.missing:
        assert task.document
        raw = {key: value for key, value in task.document.data.items() if key != orchestration.NAME}
        variables = {**task.variables, "dt": "2000-01-01", "task_dir": "."}
        environment = dict.fromkeys(task.rendered.environment, "x")
        for keys, why in templates.render(raw, variables, environment).missing.items():
            if "environment variable" not in why:
                where = ".".join(map(str, keys))
                raise Refused(task.finding("missing-variable", f"{where} {why}.", *keys))


def _selection(step: JobStep) -> list[str]:
    task = step.task
    words = ["-d", _path(step, task.pipelines)]
    if re.search(r"[*?\[]", task.id) or task.id != task.id.strip():
        # -t would take the name for a glob, or trim it.
        words += ["-c", _path(step, task.folder / CONFIG)]
    else:
        words += ["-t", task.id]
    for name, value in sorted(task.request.variables.items()):
        words += ["--var", f"{name}={value}"]
    if task.request.backend:
        words += ["--backend", task.request.backend]
    for item in task.request.requirements:
        words += [
            "--requirements",
            f"./{step.relative(item)}" if Path(item).is_absolute() else item,
        ]
    return words


def _path(step: JobStep, path: Path) -> str:
    relative = step.relative(path)
    return f"./{relative}" if relative[0] in "~ " else relative


def _flags(task: Task, overrides: Overrides) -> dict[str, str]:
    request = task.request
    given = {
        "--mode": task.mode,
        "--deploy-target": task.deploy_target
        or (None if request.target_is_implied else request.deploy_target),
        **{flag: getattr(overrides, name) for flag, name in _STORES.items()},
    }
    return {flag: value for flag, value in given.items() if value}
