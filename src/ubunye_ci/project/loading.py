"""Loading every task that a call can see."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ubunye_ci.core import git
from ubunye_ci.core.errors import UsageError, did_you_mean
from ubunye_ci.core.findings import Finding
from ubunye_ci.identity import job_settings
from ubunye_ci.installer.requirements import parse as parse_requirements
from ubunye_ci.project import discovery, settings, tasks
from ubunye_ci.project.graph import Graph
from ubunye_ci.project.settings import Layer, Settings, SettingsFile, matches
from ubunye_ci.project.tasks import Request, Task


@dataclass
class Project:
    #: The repository, or the working folder where there is none.
    root: Path
    request: Request
    tasks: dict[str, Task]

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.tasks)

    @property
    def in_git(self) -> bool:
        return (self.root / ".git").exists()

    @property
    def settings_files(self) -> list[SettingsFile]:
        return list({id(t.settings_file): t.settings_file for t in self.tasks.values()}.values())

    def relative(self, path: Path | str) -> str:
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def again(self, request: Request) -> Project:
        """The same tasks, rendered for another request."""
        loaded = [
            tasks.load(t.folder, t.path, request, t.settings_file) for t in self.tasks.values()
        ]
        return replace(self, request=request, tasks={task.id: task for task in loaded})


def request_here(
    *,
    folders: Iterable[Path] = (),
    mode: str | None = None,
    variables: Mapping[str, Any] | None = None,
    backend: str | None = None,
    requirements: Sequence[str] = (),
    deploy_target: str | None = None,
    implied_target: str | None = None,
) -> Request:
    """What this process is asked for. The job's settings fill in a missing mode or dt.

    `implied_target` is the CI's or the job's own name for where it runs.
    """
    others, workdir = dict(variables or {}), Path.cwd()
    given = job_settings({"dt": others.pop("dt", None), "mode": mode})
    return Request(
        workdir=workdir,
        environment=dict(os.environ),
        folders=tuple(dict.fromkeys(folders)),
        mode=given.mode if "mode" in given.source else None,
        dt=given.dt,
        variables=others,
        backend=backend and backend.lower(),
        requirements=tuple(parse_requirements(requirements, workdir)),
        deploy_target=deploy_target or implied_target,
        target_is_implied=not deploy_target,
    )


def load(request: Request, root: Path | None = None) -> Project:
    """Load the tasks in the request's folders. With `root`, finding none is no error."""
    folders = request.folders or (request.workdir,)
    found = discovery.find(folders)
    if root is None:
        _require_folders(request)
        repository = git.find_root(folders[0]) or git.find_root(request.workdir)
        if repository and not request.folders:
            found = discovery.without_ignored(found, repository)
        if not found:
            raise UsageError(
                f"There is no task under {', '.join(map(str, folders))}. A task is a folder "
                "DIR/USECASE/PACKAGE/TASK with config.yaml and transformations.py; name DIR with -d."
            )
        inside = folders[0].is_relative_to(request.workdir)
        root = repository or (request.workdir if inside else found[0].parents[3])
    project = Project(root, request, {})

    @cache
    def read(path: Path) -> SettingsFile:
        return settings.read(path, project.relative(path))

    @cache
    def settings_for(pipelines: Path) -> SettingsFile:
        path = settings.locate(pipelines, project.root)
        return read(path) if path else SettingsFile(request.workdir, Settings())

    for folder in found:
        task = tasks.load(
            folder, project.relative(folder), request, settings_for(folder.parents[2])
        )
        twin = project.tasks.setdefault(task.id, task)
        if twin.folder.resolve() != folder.resolve():
            raise UsageError(
                f"{twin.path} and {task.path} have the same id, {task.id}. "
                "Rename one, or choose one pipelines folder with -d."
            )
    _require_one_mode(project)
    return project


def _require_folders(request: Request) -> None:
    for folder in request.folders:
        if not folder.is_dir():
            beside = os.listdir(folder.parent) if folder.parent.is_dir() else []
            name = os.path.relpath(folder, request.workdir)
            raise UsageError(f"There is no folder {name}.{did_you_mean(folder.name, beside)}")


def _require_one_mode(project: Project) -> None:
    """`{{ mode }}` in two spellings would have one task write where the next does not read."""
    first: dict[str, Task] = {}
    for task in project.tasks.values():
        if "mode" in task.rendered.variables:
            other = first.setdefault(task.mode.lower(), task)
            if other.mode != task.mode:
                raise UsageError(
                    f"{{{{ mode }}}} would be '{other.mode}' in {other.id} but '{task.mode}' in "
                    f"{task.id}. Pass --mode as the profiles spell it, and spell them all alike."
                )


def unused_settings(project: Project) -> Iterator[Finding]:
    """Names in ubunye-ci.yaml that match nothing, so that their settings would be lost unseen."""
    for file in project.settings_files:
        for target in (None, *file.values.deploy_targets) if file.document else ():
            at = ("deploy_targets", target, "tasks") if target else ("tasks",)
            for message, *keys in _unused(project, file.layers(target)[-1]):
                assert file.document
                yield file.document.finding("unused-setting", message, *at, *keys)


def _unused(project: Project, layer: Layer) -> Iterator[tuple[str, ...]]:
    for pattern, own in layer.tasks.items():
        named = [task for name, task in project.tasks.items() if matches(pattern, name)]
        ids = project.tasks if "/" in pattern else [n.split("/")[2] for n in project.tasks]
        # The file may also serve folders that this call does not look at.
        if not named and ((hint := did_you_mean(pattern, ids)) or not project.request.folders):
            yield f"'{pattern}' matches no task.{hint}", pattern
        outputs = {name for task in named for name in task.writes}
        for name in sorted(own.keys.keys() - outputs) if named else ():
            hint = did_you_mean(name, outputs)
            yield f"'{name}' is no output of {pattern}.{hint}", pattern, "keys", name
