"""Which tasks a change reaches, and through which file."""

from __future__ import annotations

import ast
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.installer import requirements
from ubunye_ci.project import scripts, settings, tasks, yaml_file
from ubunye_ci.project.changes import Change
from ubunye_ci.project.datasets import Dataset, Index, real_path
from ubunye_ci.project.discovery import CONFIG, TRANSFORM, task_id
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import FIXTURES, Packs, dependencies
from ubunye_ci.project.selection import Selected
from ubunye_ci.project.settings import Settings, SettingsFile
from ubunye_ci.project.tasks import Task
from ubunye_ci.report.text import listed

# These steer the check's verdict, not what a task does.
_VERDICT_SETTINGS = {"waiver", "keys", "ignore_columns", "tolerance", "watch", "timeout"}
# These count by the config, code and data that they lead to, or only order and retry the task.
_INDIRECT_SETTINGS = {
    "variables",
    "environment",
    "mode",
    "backend",
    "import_paths",
    "fixtures",
    "upstream",
    "side_effects",
}


class Impact:
    def __init__(self, project: Project, change: Change) -> None:
        self._project, self.change = project, change
        self.packs = Packs(project, also=change.paths)
        self._differs = cache(self._really_differs)
        self._earlier_settings = cache(self._read_earlier_settings)

    @cached_property
    def changed(self) -> dict[str, str]:
        """The changed tasks, each with the reason."""
        found = {}
        for name, task in self._project.tasks.items() if self.change.paths else ():
            if reasons := list(dict.fromkeys(self._reasons(task))):
                found[name] = listed(reasons, 3)
        return found

    @cached_property
    def earlier(self) -> dict[str, Task]:
        """The base's version of each task whose config or settings are edited, or that is gone."""
        project = self._project
        folders = list(map(Path.resolve, project.request.folders or [project.request.workdir]))
        files = {
            t.folder: t.document.content
            for t in project.tasks.values()
            if t.document and self._settings_changed(t)
        }
        for name in sorted(self.change.paths):
            folder = (project.root / name).parent
            if name.rpartition("/")[2] == CONFIG and any(map(folder.is_relative_to, folders)):
                files.pop(folder, None)
                was_task = (
                    task_id(folder) in project.tasks
                    or name.removesuffix(CONFIG) + TRANSFORM in self.change.paths
                    or ((folder / TRANSFORM).exists() and not (folder / CONFIG).exists())
                )
                if was_task and (content := self.change.before(name)):
                    files[folder] = content
        request, found = replace(project.request, target_is_implied=True), {}
        for folder, content in files.items():
            path = project.relative(folder)
            file = self._earlier_settings(_settings_names(path))
            found[task_id(folder)] = tasks.load(folder, path, request, file, content)
        return found

    def is_new(self, task: Task) -> bool:
        config = self._project.relative(task.folder.resolve() / CONFIG)
        return config in self.change.paths and self.change.before(config) is None

    @cached_property
    def renamed(self) -> dict[str, str]:
        """Each new task that took over a removed one's outputs, with that one's id."""
        gone = {
            (o, *ps): n for n, task in self.removed.items() for o, ps in task.writes.items() if ps
        }
        return {
            task.id: gone[key]
            for task in self._project.tasks.values()
            for key in ((output, *datasets) for output, datasets in task.writes.items())
            if key in gone and self.is_new(task)
        }

    @property
    def removed(self) -> dict[str, Task]:
        return {n: task for n, task in self.earlier.items() if n not in self._project.tasks}

    @cached_property
    def orphans(self) -> dict[str, list[tuple[str, str, Dataset]]]:
        """By task, each (input, former writer, dataset) that the former writer no longer writes."""
        lost: Index[str] = Index()
        for name, task in self.earlier.items():
            now = self._project.tasks.get(name)
            if not (now and now.problems):
                for dataset in task.destinations:
                    lost.add(dataset, name)
        found: dict[str, list[tuple[str, str, Dataset]]] = {}
        for task in self._project.tasks.values() if self.earlier else ():
            for name, read in task.reads.items():
                for dataset in read:
                    writers = {
                        writer for writer, _ in self._project.graph.writers.overlapping(dataset)
                    }
                    for former in sorted(set(lost.overlapping(dataset)) - writers):
                        found.setdefault(task.id, []).append((name, former, dataset))
        return found

    @cached_property
    def reached(self) -> dict[str, Selected]:
        """The changed tasks and all that is downstream of the change."""
        project = self._project
        why = {name: f"read from {lost[0][1]}" for name, lost in self.orphans.items()}
        for name in self.changed:
            if project.tasks[name].problems:
                readers = project.graph.might_read(project.tasks[name])
                why.update(dict.fromkeys(readers, f"may read from {name}"))
        below = project.graph.descendants([*self.changed, *why])
        why.update({name: f"reads from {parent}" for name, parent in below.items()})
        chosen = {
            name: Selected(project.tasks[name], "downstream", text) for name, text in why.items()
        }
        return chosen | {
            name: Selected(project.tasks[name], "changed", text)
            for name, text in self.changed.items()
        }

    def edited(self, task: Task) -> bool:
        """Whether what the task does changed, and not only the data or fixtures it reads."""
        code = set(self._changed_files(task)) - set(self._data(task))
        if not all(map(self._only_comments, code)):
            return True
        before, read = self.earlier.get(task.id), self.packs.mentions(task)
        return before is not None and self._behaviour(before, read) != self._behaviour(task, read)

    def _behaviour(self, task: Task, read: set[str]) -> object:
        """What a task does, as far as settings decide it. A setting counts unless it is excused."""
        return (
            task.settings.model_dump(exclude=_VERDICT_SETTINGS | _INDIRECT_SETTINGS),
            (task.config, task.engine, task.backend, self.packs.files(task)),
            {name: value for name, value in task.settings.environment.items() if name in read},
        )

    def _only_comments(self, name: str) -> bool:
        before = self.change.before(name) if name.endswith(".py") else None
        with suppress(OSError, SyntaxError, ValueError, RecursionError):
            now = (self._project.root / name).read_bytes()
            return before is not None and ast.dump(ast.parse(before)) == ast.dump(ast.parse(now))
        return False

    def settings_before(self, task: Task) -> SettingsFile:
        """The ubunye-ci.yaml that applied to the task in the base; empty if it was not valid."""
        return self._earlier_settings(_settings_names(task.path))

    def _reasons(self, task: Task) -> Iterator[str]:
        if self.is_new(task):
            yield "new task"
            return
        for name in self._changed_files(task):
            gone = not (self._project.root / name).exists()
            yield f"{name.removeprefix(task.path + '/')} {'deleted' if gone else 'changed'}"
        if self._settings_changed(task):
            yield f"its settings in {settings.NAME} changed"

    def _data(self, task: Task) -> Iterator[str]:
        relative, folder = self._project.relative, task.settings_file.folder
        for dataset in task.sources:
            if not self._project.graph.written_by_others(task, dataset):
                yield from self.packs.data(dataset)
        yield from self.packs.under(f"{task.path}/{FIXTURES}")
        used = {*task.reads, *(p.text.lower() for p in task.sources)}
        for name, fixture in task.settings.fixtures.items():
            if name in used or name.lower() in used:
                yield from self.packs.under(relative(folder / fixture.path))

    def _changed_files(self, task: Task) -> Iterator[str]:
        installed = dependencies(self._project, task)
        for path in requirements.sources(task.requirements, task.request.workdir):
            installed += sorted(self.packs.gone & {*self.packs.under(self._project.relative(path))})
        used = chain(self.packs.files(task), self._data(task), installed, self._watched(task))
        return filter(self._differs, used)

    def _watched(self, task: Task) -> Iterator[str]:
        relative, folder = self._project.relative, task.settings_file.folder
        for pattern in task.settings.watch:
            glob = relative(os.path.join(folder, pattern))
            globs = (glob, f"{glob}/*", glob.replace("**/", ""))
            yield from sorted(n for n in self.change.paths if any(fnmatchcase(n, g) for g in globs))

    def _really_differs(self, name: str) -> bool:
        path = self._project.root / name
        if name not in self.change.paths:
            # A moved submodule is listed alone, and a link stands for its target.
            target = self._project.relative(real_path(str(path)))
            inside = not self.change.paths.isdisjoint(map(Path.as_posix, Path(name).parents))
            return inside or (target != name and self._differs(target))
        is_listing = name.endswith((".txt", ".in")) and "requirements" in name
        if not (name.endswith((".yaml", ".yml")) or is_listing) or not path.is_file():
            return True
        if (before := self.change.before(name)) is None:
            return True
        of_yaml = partial(_yaml_meaning, is_config=path.name == CONFIG)
        meaning = requirements.lines if is_listing else of_yaml
        try:
            return meaning(before) != meaning(path.read_bytes())
        except Failure:
            return True

    def _settings_changed(self, task: Task) -> bool:
        if self.change.paths.isdisjoint(_settings_names(task.path)):
            return False
        return _effect(self.settings_before(task), task) != _effect(task.settings_file, task)

    def _read_earlier_settings(self, names: tuple[str, ...]) -> SettingsFile:
        for name in names:
            if (content := self.change.before(name)) is not None:
                with suppress(Failure):
                    return settings.parse(content, name, (self._project.root / name).parent)
                break
        return SettingsFile(self._project.root, Settings())


def _settings_names(path: str) -> tuple[str, ...]:
    """Where the ubunye-ci.yaml of the task in this folder may be, nearest first."""
    return tuple((folder / settings.NAME).as_posix() for folder in list(Path(path).parents)[2:])


def _effect(file: SettingsFile, task: Task) -> object:
    """All that a settings file decides about a task, on any deploy target."""
    section = task.document and task.document.data.get("ORCHESTRATION")
    named = task.rendered.variables | task.render(section).variables
    named |= scripts.of_task(task).variables

    def used(variables: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in variables.items() if name in named}

    chosen = {}
    for target in (None, *file.values.deploy_targets):
        values = file.for_task(task.id, target).model_dump(exclude=_VERDICT_SETTINGS)
        layer = file.layers(target)[-1]
        exported = section and (file.values.exports, layer.run_records, layer.run_records_fallback)
        chosen[target] = ({**values, "variables": used(values["variables"])}, exported)
    return chosen, used(file.values.sandbox.variables), file.values.sandbox.environment


def _yaml_meaning(content: bytes, is_config: bool) -> str:
    """Text that differs when the values do: `1` and `true` are equal to Python, but not here."""

    def plain(node: object, ordered: bool) -> object:
        if isinstance(node, dict):
            # The order of keys matters only where a task's own code reads them.
            pairs = [(repr(k), plain(v, ordered or k == "params")) for k, v in node.items()]
            return {"": pairs if ordered else sorted(pairs, key=lambda pair: pair[0])}
        return [plain(item, ordered) for item in node] if isinstance(node, list) else repr(node)

    return json.dumps(plain(yaml_file.parse(content, "").data, not is_config))
