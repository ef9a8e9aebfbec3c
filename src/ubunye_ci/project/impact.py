"""Which tasks a change reaches, and through which file."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import chain
from pathlib import Path

from ubunye_ci.errors import Failure
from ubunye_ci.installer import requirements
from ubunye_ci.project import settings, tasks, yaml_file
from ubunye_ci.project.changes import Change
from ubunye_ci.project.discovery import CONFIG, TRANSFORM, task_id
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import FIXTURES, Packs
from ubunye_ci.project.places import Index, Place
from ubunye_ci.project.selection import Selected
from ubunye_ci.project.settings import Settings, SettingsFile
from ubunye_ci.project.tasks import Task

# These steer the check's verdict, not what a task does.
_VERDICT_SETTINGS = {"waiver", "keys", "ignore_columns", "tolerance", "watch", "timeout"}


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
                more = f" and {len(reasons) - 3} more" if len(reasons) > 3 else ""
                found[name] = ", ".join(reasons[:3]) + more
        return found

    @cached_property
    def earlier(self) -> dict[str, Task]:
        """The base's version of each task whose config the change edits or deletes."""
        project, found = self._project, {}
        folders = project.request.folders or (project.request.workdir,)
        for name in sorted(self.change.paths):
            folder = (project.root / name).parent
            inside = any(folder.is_relative_to(f.resolve()) for f in folders)
            if name.rpartition("/")[2] != CONFIG or not inside or len(folder.parts) < 4:
                continue
            now, content = project.tasks.get(task_id(folder)), self.change.before(name)
            if content and (now or f"{project.relative(folder)}/{TRANSFORM}" in self.change.paths):
                file = now.settings_file if now else project.settings_files[0]
                found[task_id(folder)] = tasks.load(
                    folder, project.relative(folder), project.request, file, content
                )
        return found

    @property
    def removed(self) -> dict[str, Task]:
        return {
            name: task for name, task in self.earlier.items() if name not in self._project.tasks
        }

    @cached_property
    def orphans(self) -> dict[str, list[tuple[str, str, Place]]]:
        """By task, each (input, former writer, place) that the former writer no longer writes."""
        lost: Index[str] = Index()
        for name, task in self.earlier.items():
            now = self._project.tasks.get(name)
            if not (now and now.problems):
                for place in chain(*task.writes.values()):
                    lost.add(place, name)
        found: dict[str, list[tuple[str, str, Place]]] = {}
        for task in self._project.tasks.values() if self.earlier else ():
            for name, read in task.reads.items():
                for place in read:
                    writers = {
                        writer for writer, _ in self._project.graph.writers.overlapping(place)
                    }
                    for former in sorted(set(lost.overlapping(place)) - writers):
                        found.setdefault(task.id, []).append((name, former, place))
        return found

    def reached(self) -> dict[str, Selected]:
        """The changed tasks and all that is downstream of the change."""
        project = self._project
        why = {name: f"read from {lost[0][1]}" for name, lost in self.orphans.items()}
        for name in self.changed:
            if project.tasks[name].problems:
                why.update(
                    dict.fromkeys(
                        project.graph.might_read(project.tasks[name]), f"may read from {name}"
                    )
                )
        below = project.graph.below([*self.changed, *why])
        why.update({name: f"reads from {feeder}" for name, feeder in below.items()})
        chosen = {
            name: Selected(project.tasks[name], "downstream", text) for name, text in why.items()
        }
        return chosen | {
            name: Selected(project.tasks[name], "changed", text)
            for name, text in self.changed.items()
        }

    def edited(self, task: Task) -> bool:
        """Whether what the task does changed, and not only the data or fixtures it reads."""
        code = {*self.packs.files(task), *self._dependencies(task)} - set(self._data(task))
        return any(map(self._differs, code)) or self._settings_changed(task)

    def settings_before(self, task: Task) -> SettingsFile:
        """The ubunye-ci.yaml that applied to the task in the base; empty if it was not valid."""
        return self._earlier_settings(self._settings_names(task))

    def _reasons(self, task: Task) -> Iterator[str]:
        config = self._project.relative(task.folder.resolve() / CONFIG)
        if config in self.change.paths and self.change.before(config) is None:
            yield "new task"
            return
        for name in chain(self.packs.files(task), self._data(task), self._dependencies(task)):
            if self._differs(name):
                gone = not (self._project.root / name).exists()
                yield f"{name.removeprefix(task.path + '/')} {'deleted' if gone else 'changed'}"
        if self._settings_changed(task):
            yield f"its settings in {settings.NAME} changed"

    def _data(self, task: Task) -> Iterator[str]:
        relative, folder = self._project.relative, task.settings_file.folder
        for place in chain(*task.reads.values()):
            if not any(
                writer != task.id for writer, _ in self._project.graph.writers.overlapping(place)
            ):
                yield from self.packs.data(place)
        yield from self.packs.under(f"{task.path}/{FIXTURES}")
        used = {*task.reads, *(p.text.lower() for p in chain(*task.reads.values()))}
        for name, fixture in task.settings.fixtures.items():
            if name in used or name.lower() in used:
                yield from self.packs.under(relative(folder / fixture.path))

    def _dependencies(self, task: Task) -> Iterator[str]:
        relative, folder = self._project.relative, task.settings_file.folder
        yield from map(relative, requirements.local_files(task.requirements, task.request.workdir))
        yield from (relative(folder / jar) for jar in task.settings.spark.jars)
        for pattern in task.settings.watch:
            glob = relative(os.path.join(folder, pattern))
            globs = (glob, f"{glob}/*", glob.replace("**/", ""))
            yield from sorted(n for n in self.change.paths if any(fnmatchcase(n, g) for g in globs))

    def _really_differs(self, name: str) -> bool:
        path = self._project.root / name
        if name not in self.change.paths:
            # A moved submodule is listed alone, and a link stands for its target.
            target = self._project.relative(path.resolve()) if path.is_symlink() else name
            inside = not self.change.paths.isdisjoint(map(Path.as_posix, Path(name).parents))
            return inside or (target != name and self._differs(target))
        is_listing = name.endswith((".txt", ".in")) and "requirements" in name
        if not (name.endswith((".yaml", ".yml")) or is_listing) or not path.is_file():
            return True
        if (before := self.change.before(name)) is None:
            return True
        meaning = requirements.lines if is_listing else _yaml_meaning
        try:
            return meaning(before) != meaning(path.read_bytes())
        except Failure:
            return True

    def _settings_changed(self, task: Task) -> bool:
        if self.change.paths.isdisjoint(self._settings_names(task)):
            return False
        return _effect(self.settings_before(task), task) != _effect(task.settings_file, task)

    def _settings_names(self, task: Task) -> tuple[str, ...]:
        inside = Path(task.path).parents
        return tuple((folder / settings.NAME).as_posix() for folder in list(inside)[2:])

    def _read_earlier_settings(self, names: tuple[str, ...]) -> SettingsFile:
        for name in names:
            if (content := self.change.before(name)) is not None:
                with suppress(Failure):
                    return settings.parse(content, name, (self._project.root / name).parent)
                break
        return SettingsFile(self._project.root, Settings())


def _effect(file: SettingsFile, task: Task) -> object:
    """All that a settings file decides about a task, on any deploy target."""
    chosen = {
        target: file.for_task(task.id, target).model_dump(exclude=_VERDICT_SETTINGS)
        for target in (None, *file.values.deploy_targets)
    }
    stores = [
        (layer.run_records, layer.run_records_fallback)
        for layer in (file.values, *file.values.deploy_targets.values())
    ]
    exported = task.document and "ORCHESTRATION" in task.document.data
    return (
        chosen,
        file.values.sandbox.variables,
        file.values.sandbox.environment,
        exported and (file.values.exports, stores),
    )


def _yaml_meaning(content: bytes) -> str:
    """Text that differs when the values do: `1` and `true` are equal to Python, but not here."""

    def plain(node: object) -> object:
        if isinstance(node, dict):
            return {repr(key): plain(value) for key, value in node.items()}
        return [plain(item) for item in node] if isinstance(node, list) else repr(node)

    return json.dumps(plain(yaml_file.parse(content, "").data), sort_keys=True)
