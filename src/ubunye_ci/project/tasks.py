"""One task, with its config rendered for a call."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from ubunye_ci.core.errors import Failure, did_you_mean
from ubunye_ci.core.findings import Finding, Severity
from ubunye_ci.core.secrets import Redactor, in_plain_text
from ubunye_ci.engine import configs
from ubunye_ci.installer import requirements
from ubunye_ci.project import datasets, templates, yaml_file
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.discovery import CONFIG, TRANSFORM, task_id
from ubunye_ci.project.settings import DEFAULT_BACKEND, DEFAULT_MODE, SettingsFile, TaskSettings

_DATASET_KEYS = ("path", "table", "db_name", "tbl_name", "catalog", "schema", "url", "format")


@dataclass(frozen=True)
class Request:
    """What the caller asked for. None leaves the choice to ubunye-ci.yaml."""

    workdir: Path
    environment: Mapping[str, str]
    folders: tuple[Path, ...] = ()
    mode: str | None = None
    dt: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    backend: str | None = None
    requirements: tuple[str, ...] = ()
    deploy_target: str | None = None
    #: The target is the CI's own environment name, which need not be one of ours.
    target_is_implied: bool = False
    #: `check` took dt from a commit, so the sandbox's own dt comes first.
    dt_is_implied: bool = False


@dataclass
class Task:
    folder: Path
    #: The folder, relative to the repository.
    path: str
    request: Request
    settings_file: SettingsFile
    settings: TaskSettings
    #: As ubunye-ci.yaml spells it; None where that file defines no such target.
    deploy_target: str | None
    #: As the config's profiles spell it.
    mode: str
    document: yaml_file.YamlFile | None = None
    #: The config without its ORCHESTRATION section, which never changes how a task runs.
    rendered: templates.Rendered = field(default_factory=lambda: templates.Rendered({}))
    #: Why the config does not load, whatever variables are given.
    problems: list[Finding] = field(default_factory=list)

    @cached_property
    def id(self) -> str:
        return task_id(self.folder)

    @property
    def pipelines(self) -> Path:
        return self.folder.parents[2]

    @property
    def backend(self) -> str:
        return self.request.backend or self.settings.backend or DEFAULT_BACKEND

    @property
    def variables(self) -> dict[str, Any]:
        """As the engine passes them to a config and records them."""
        dt = {"dt": self.request.dt} if self.request.dt else {}
        given = {**self.settings.variables, **self.request.variables, **dt}
        return {"dt": None, "dtf": None, **given, "mode": self.mode}

    @cached_property
    def environment(self) -> Mapping[str, str]:
        return self.settings.environment_over(self.request.environment)

    @cached_property
    def requirements(self) -> list[str]:
        own = requirements.parse(self.settings.requirements, self.settings_file.folder)
        return list(dict.fromkeys([*own, *self.request.requirements]))

    @property
    def import_paths(self) -> list[Path]:
        """In the order that Python searches them."""
        named = [self.settings_file.folder / name for name in self.settings.import_paths]
        return [path.resolve() for path in (self.folder, *named, self.request.workdir)]

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.rendered.value)

    @property
    def missing(self) -> list[Finding]:
        """Variables that the task needs to run, though not to be listed or exported."""
        return [
            self.finding("missing-variable", f"{_dotted(keys)} {why}.", *keys)
            for why, keys in {why: keys for keys, why in self.rendered.missing.items()}.items()
        ]

    def blocks(self, side: str) -> dict[str, dict[str, Any]]:
        """The rendered `inputs`, `outputs` or `expectations`, by name."""
        found = _mapping(_mapping(self.rendered.value.get("CONFIG")).get(side))
        return {str(name): block for name, block in found.items() if isinstance(block, dict)}

    @property
    def profiles(self) -> list[str]:
        return list(map(str, _mapping(_mapping(self.rendered.value.get("ENGINE")).get("profiles"))))

    @property
    def engine(self) -> dict[str, Any]:
        """The ENGINE section, with the mode's profile applied."""
        section = _mapping(self.rendered.value.get("ENGINE"))
        profile = _mapping(_mapping(section.get("profiles")).get(self.mode))
        conf = {**_mapping(section.get("spark_conf")), **_mapping(profile.get("spark_conf"))}
        chosen = {key: value for key, value in profile.items() if value is not None}
        return {**section, **chosen, "spark_conf": conf}

    @cached_property
    def reads(self) -> dict[str, list[Dataset]]:
        return self._datasets("inputs")

    @cached_property
    def writes(self) -> dict[str, list[Dataset]]:
        return self._datasets("outputs")

    @property
    def sources(self) -> list[Dataset]:
        return list(chain(*self.reads.values()))

    @property
    def destinations(self) -> list[Dataset]:
        return list(chain(*self.writes.values()))

    def location(self, output: str) -> str:
        """Where an output lands, relative to the working folder if it is within it."""
        for dataset in self.writes[output]:
            return dataset.location(self.request.workdir)
        return str(self.blocks("outputs")[output].get("format", ""))

    def defaulted(self, output: str) -> list[str]:
        """The unset environment variables whose defaults decide where an output lands."""
        in_engine = any(dataset.kind == "table" for dataset in self.writes[output])

        def steers(keys: templates.Keys) -> bool:
            if keys[0] == "ENGINE":
                return in_engine and keys[-1] in ("catalog", "schema_name")
            return keys[:3] == ("CONFIG", "outputs", output) and keys[-1] in _DATASET_KEYS

        return [
            name
            for name, uses in self.rendered.environment.items()
            if not self.environment.get(name)
            and any(steers(keys) and keys not in self.rendered.missing for keys in uses)
        ]

    def finding(
        self,
        rule: str,
        message: str,
        *keys: object,
        severity: Severity | None = None,
        snippet: str | None = None,
    ) -> Finding:
        """A finding at these nested keys of config.yaml."""
        line = self.document.line(*keys) if self.document else 1
        file = f"{self.path}/{CONFIG}".removeprefix("./")
        return Finding.of(
            rule, message, severity, task=self.id, file=file, line=line, snippet=snippet
        )

    def register_secrets(self, redactor: Redactor) -> None:
        """Tell the redactor the secrets in the task's variables, settings and config."""
        redactor.register_secrets(
            [self.variables, self.settings.environment, self.settings.spark.conf]
        )
        redactor.register_config(self.config, self.environment)
        if self.document:  # with ORCHESTRATION, and the fallbacks that this call does not use
            redactor.add(chain(*in_plain_text(self.document.data).values()))

    def render(self, raw: Any, environment: Mapping[str, str] | None = None) -> templates.Rendered:
        variables = {**self.variables, "task_dir": self.folder.resolve().as_posix()}
        return templates.render(
            raw, variables, self.environment if environment is None else environment
        )

    @property
    def dataset_context(self) -> datasets.Context:
        names = (self.engine.get("catalog"), self.engine.get("schema_name"))
        return datasets.Context(self.request.workdir, *(str(n) if n else None for n in names))

    def _datasets(self, side: str) -> dict[str, list[Dataset]]:
        context = self.dataset_context
        return {
            name: datasets.of_block(block, context) for name, block in self.blocks(side).items()
        }


def load(
    folder: Path, path: str, request: Request, file: SettingsFile, content: bytes | None = None
) -> Task:
    """Never raises for a task's own faults: they become its `problems`.

    `content` stands in for config.yaml, to see the task as another commit has it.
    """
    target = file.target(request.deploy_target, required=not request.target_is_implied)
    settings = file.for_task(task_id(folder), target)
    mode = request.mode or settings.mode or DEFAULT_MODE
    task = Task(folder, path, request, file, settings, target, mode)
    try:
        name = f"{path}/{CONFIG}".removeprefix("./")
        if content is None:
            _require_files(folder)
            content = yaml_file.read(folder / CONFIG, name)
        task.document = yaml_file.parse(content, name)
        raw = {key: value for key, value in task.document.data.items() if key != "ORCHESTRATION"}
    except Failure as failure:
        problem = task.finding("invalid-config", str(failure))
        task.problems.append(problem.model_copy(update={"line": failure.line or 1}))
        raw = _salvage(folder)
    _choose_profile(task, _mapping(_mapping(raw.get("ENGINE")).get("profiles")))
    task.rendered = task.render(raw)
    for keys, why in task.rendered.broken.items():
        task.problems.append(task.finding("invalid-config", f"{_dotted(keys)} {why}.", *keys))
    return task


def _require_files(folder: Path) -> None:
    for name in (CONFIG, TRANSFORM):
        if not (folder / name).is_file():
            near = did_you_mean(name, (path.name for path in folder.iterdir()))
            found = near.replace("Did you mean", "Rename").replace("?", f" to {name}.")
            raise Failure(f"The task has no {name}.{found or ' Add one.'}")


def _choose_profile(task: Task, profiles: dict[Any, Any]) -> None:
    if not profiles or task.mode in profiles:
        return
    names = [str(name) for name in profiles]
    alike = [name for name in names if name.lower() == task.mode.lower()]
    if len(alike) == 1:
        task.mode = alike[0]
        return
    message = (
        f"The config has no profile '{task.mode}'.{did_you_mean(task.mode, names)} "
        f"Pass --mode with one of: {', '.join(names)}."
    )
    task.problems.append(task.finding("unknown-mode", message, "ENGINE", "profiles"))


def _salvage(folder: Path) -> dict[str, Any]:
    """The outputs of a config that does not parse, line by line, so its readers can be held."""
    try:
        file = next(folder.glob("[cC][oO][nN][fF][iI][gG].[yY]*[lL]"))
        text = file.read_bytes()[: yaml_file.MAX_BYTES].decode(errors="replace")
    except (OSError, StopIteration):
        return {}
    outputs: list[dict[str, str]] = []
    for line in re.split(r"(?m)^\s*inputs\b", text.partition("outputs")[2])[0].splitlines():
        if found := re.match(rf"\s*({'|'.join(_DATASET_KEYS)}) *: *(.+)", line):
            if not outputs or found[1] in outputs[-1]:
                outputs.append({})
            outputs[-1][found[1]] = re.sub(r"\s#.*", "", found[2]).strip().strip("\"'[]")
    return {"CONFIG": {"outputs": {f"output {n}": block for n, block in enumerate(outputs, 1)}}}


def _mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _dotted(keys: templates.Keys) -> str:
    return ".".join(map(str, keys))


def schema_problems(task: Task) -> list[Finding]:
    """What the engine's schema says against the config, but for values that are not filled in."""
    unfilled = task.rendered.missing
    return task.problems or [
        task.finding("invalid-config", problem.message, *problem.keys)
        for problem in configs.problems(task.config)
        if not (problem.needs_plugin and task.requirements)
        and not (problem.keys in unfilled or (unfilled and "{{" in problem.message))
    ]
