"""ubunye-ci.yaml: its model, where it is found, and what it gives one task."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from ubunye_ci.core.errors import Failure, UsageError, did_you_mean
from ubunye_ci.project import yaml_file
from ubunye_ci.project.export_settings import ExportSettings
from ubunye_ci.project.section import AnyCase, Environment, Names, Section, Values

NAME = "ubunye-ci.yaml"
DEFAULT_MODE, DEFAULT_BACKEND = "DEV", "spark"
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def seconds(value: object) -> float:
    """A duration such as 90, `90s`, `15m` or `2h`."""
    found = re.fullmatch(
        r"(\d+\.?\d*) *(?:([smh])(?:ec|econd|in|inute|our|r)?s?)?", str(value).strip().lower()
    )
    if not found or not float(found[1]):
        raise ValueError(f"'{value}' is not a duration. Write it like 90s, 15m or 2h")
    return float(found[1]) * _UNITS[found[2] or ""]


def _are_scripts(names: list[str]) -> list[str]:
    for name in names:
        if not name.lower().endswith((".sql", ".py")):
            raise ValueError(f"'{name}' is not a script. Name a .sql or a .py file")
    return names


Scripts = Annotated[Names, AfterValidator(_are_scripts)]


class Spark(Section):
    master: str | None = Field(
        default=None, description="A master URL, or an sc:// Spark Connect address."
    )
    conf: Values = Field(default={}, description="Spark settings. A task's own `spark_conf` wins.")
    catalog: Annotated[Literal["local", "external"], AnyCase] | None = Field(
        default=None,
        description="Where no catalog is set up: `local` keeps tables in a folder, as on a laptop.",
    )
    packages: Names = Field(default=[], description="Maven coordinates of more jars.")
    repositories: Names = Field(default=[], description="Maven repositories to look in as well.")
    jars: Names = Field(default=[], description="Jar files or URLs.")


class Batch(Section):
    by: Names = Field(
        default=[], description="Environment variables whose values are batches of their own."
    )
    not_by: Names = Field(default=[], description="Those that have no bearing on the batch.")
    name: str | None = Field(default=None, description="The id under which its batches are known.")

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Batch:
        for name in sorted(set(self.by) & set(self.not_by)):
            raise ValueError(f"{name} is in both `by` and `not_by`. Keep one")
        return self


class Fixture(Section):
    path: str = Field(description="A file or folder, relative to ubunye-ci.yaml.")
    file_format: Annotated[str, AnyCase] | None = Field(
        default=None, description="Default: by its ending."
    )
    options: Values = Field(default={}, description="Read options, as in a task's input.")
    ddl: str | None = Field(
        default=None, description="Column types, such as `id INT, name STRING`."
    )

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


class TaskSettings(Section):
    """What can be set for all tasks, per deploy target, and per task."""

    backend: Annotated[str, AnyCase] | None = Field(default=None, description="spark or pandas.")
    mode: str | None = Field(default=None, description="The profile to run. Default: DEV.")
    variables: Values = Field(default={}, description="Template variables, as from --var.")
    environment: Environment = Field(
        default={}, description="Environment variables, where not already set."
    )
    requirements: Names = Field(default=[], description="Requirement files or specifiers.")
    import_paths: Names = Field(default=[], description="Folders that tasks import from.")
    spark: Spark = Spark()
    before: Scripts = Field(default=[], description=".sql and .py files to run before the task.")
    after: Scripts = Field(default=[], description="The same, once its outputs are written.")
    batch: Batch = Batch()
    timeout: (
        Annotated[float, BeforeValidator(seconds, json_schema_input_type=float | str)] | None
    ) = Field(default=None, description="How long one task may run: 90s, 15m, 2h.")
    upstream: Names = Field(
        default=[], description="Tasks to run first, where paths do not show it."
    )
    watch: Names = Field(default=[], description="More files, by glob, whose change is the task's.")
    side_effects: bool = Field(default=False, description="The task is exported with no retries.")
    fixtures: dict[str, Fixture] = Field(
        default={}, description="Stand-ins, by input or table name."
    )
    keys: dict[str, Names] = Field(
        default={}, description="The columns that identify a row, by output."
    )
    ignore_columns: Names = Field(default=[], description="Columns that the data diff leaves out.")
    tolerance: float | None = Field(
        default=None, ge=0, description="Float differences to pass over."
    )
    waiver: str | None = Field(default=None, description="Why the task may stay unchecked.")

    def environment_over(self, own: Mapping[str, str]) -> Mapping[str, str]:
        """A process's variables, with these settings' for those that are unset or empty."""
        defaults = {name: value for name, value in self.environment.items() if not own.get(name)}
        return {**own, **defaults} if defaults else own


class Layer(TaskSettings):
    run_records: str | None = Field(
        default=None, description="A folder, URL or table for run records."
    )
    run_records_fallback: str | None = Field(
        default=None, description="Used when that cannot be written."
    )
    tasks: dict[str, TaskSettings] = Field(
        default={}, description="Settings by task name, id or glob."
    )


class Sandbox(Section):
    variables: Values = Field(
        default={}, description="Template variables; {{ scratch }} is the side's folder."
    )
    environment: Environment = Field(
        default={}, description="Environment variables; they may use {{ scratch }}."
    )
    live_inputs: bool = Field(
        default=False, description="Read inputs that have no fixture from their source."
    )
    secrets: Names = Field(default=[], description="Environment variables to let into the sandbox.")
    samples: bool = Field(
        default=False, description="Show sample rows of data that is not in the repository."
    )


class Settings(Layer):
    deploy_targets: dict[str, Layer] = Field(
        default={}, description="Settings for --deploy-target NAME."
    )
    exports: ExportSettings = ExportSettings()
    sandbox: Sandbox = Sandbox()
    rules: dict[str, Annotated[Literal["error", "warning", "note", "off"], AnyCase]] = Field(
        default={}, description="The severity of `check` rules, by name."
    )


def matches(pattern: str, task_id: str) -> bool:
    """Whether a name, id or glob names the task. A glob's `*` may cross `/`."""
    ends = (task_id, task_id.partition("/")[2], task_id.rpartition("/")[2])
    pattern = pattern.strip("/")
    candidates = ends if "/" in pattern else ends[2:]
    return any(pattern == end or fnmatchcase(end, pattern) for end in candidates)


@dataclass(frozen=True)
class SettingsFile:
    #: Relative paths in the file start here.
    folder: Path
    values: Settings
    document: yaml_file.YamlFile | None = None

    @property
    def path(self) -> Path:
        return self.folder.resolve() / NAME

    def error(self, message: str, *keys: object) -> UsageError:
        assert self.document
        name, line = self.document.name, self.document.line(*keys)
        return UsageError(f"{name}, line {line}: {message}", file=name, line=line)

    def target(self, name: str | None, *, required: bool = True) -> str | None:
        """The deploy target's name as this file spells it; None if it does not define it."""
        known = self.values.deploy_targets
        found = [key for key in known if name and key.lower() == name.lower()]
        if name and known and not found and required:
            message = f"there is no deploy target '{name}'.{did_you_mean(name, known)}"
            raise self.error(f"{message} Defined: {', '.join(known)}.", "deploy_targets")
        return name if name in found else next(iter(found), None)

    def layers(self, target: str | None) -> list[Layer]:
        return [self.values, *([self.values.deploy_targets[target]] if target else [])]

    def every_layer(self) -> list[TaskSettings]:
        layers = [self.values, *self.values.deploy_targets.values()]
        return [part for layer in layers for part in (layer, *layer.tasks.values())]

    def for_task(self, task_id: str, target: str | None) -> TaskSettings:
        """Later wins: the defaults, their task globs, the deploy target, its task globs."""
        merged: dict[str, Any] = {}
        for layer in self.layers(target):
            own = [values for glob, values in layer.tasks.items() if matches(glob, task_id)]
            for part in (layer, *own):
                for key in part.model_fields_set & TaskSettings.model_fields.keys():
                    merged[key] = _merge(merged.get(key), getattr(part, key))
        return TaskSettings().model_copy(update=merged)


def _merge(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, Spark | Batch):
        parts = {k: _merge(getattr(earlier, k), getattr(later, k)) for k in later.model_fields_set}
        return earlier.model_copy(update=parts)
    if isinstance(earlier, dict):
        return {**earlier, **later}
    return list(dict.fromkeys(earlier + later)) if isinstance(earlier, list) else later


def locate(pipelines: Path, root: Path) -> Path | None:
    """The nearest file, from the pipelines folder up to the repository's root."""
    for folder in (pipelines, *pipelines.parents):
        if (folder / NAME).is_file():
            return folder / NAME
        for near in folder.glob("[uU.]*[cC][iI].[yY]*[lL]"):
            if re.fullmatch(r"\.?ubunye[-_]ci\.ya?ml", near.name.lower()):
                raise UsageError(f"{near} would not be read. Rename it to {NAME}.")
        if folder == root or not folder.is_relative_to(root):
            break
    return None


def read(path: Path, name: str) -> SettingsFile:
    return parse(yaml_file.read(path, name), name, path.parent)


def parse(content: bytes, name: str, folder: Path) -> SettingsFile:
    try:
        document = yaml_file.parse(content, name, yaml_file.TextLoader)
    except Failure as failure:
        raise UsageError(str(failure), file=name, line=failure.line) from failure
    try:
        return SettingsFile(folder, Settings.model_validate(document.data), document)
    except ValidationError as invalid:
        error = invalid.errors(include_input=False)[0]
        keys = [*error["loc"], *filter(None, [error.get("ctx", {}).get("key")])]
        where = ".".join(map(str, error["loc"]))
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        message += "" if message.endswith("?") else "."
        blank = SettingsFile(folder, Settings(), document)
        raise blank.error(f"{where}: {message}" if where else message, *keys) from None
