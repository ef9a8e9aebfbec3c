"""Which tasks a change reaches, and through which file."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain
from pathlib import Path

from ubunye_ci.errors import Failure
from ubunye_ci.installer import requirements
from ubunye_ci.project import settings, yaml_file
from ubunye_ci.project.changes import Change
from ubunye_ci.project.discovery import CONFIG
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import FIXTURES, Packs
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

    def changed(self) -> dict[str, str]:
        """The changed tasks, each with the reason."""
        found = {}
        for name, task in self._project.tasks.items() if self.change.paths else ():
            if reasons := list(dict.fromkeys(self._reasons(task))):
                more = f" and {len(reasons) - 3} more" if len(reasons) > 3 else ""
                found[name] = ", ".join(reasons[:3]) + more
        return found

    def edited(self, task: Task) -> bool:
        """Whether the task's own code or config changed, rather than its data or a library."""
        own = (name for name in self.packs.files(task) if name.startswith(f"{task.path}/"))
        data = {name for place in chain(*task.reads.values()) for name in self.packs.data(place)}
        return any(self._differs(name) for name in own if name not in data)

    def _reasons(self, task: Task) -> Iterator[str]:
        config = self._project.relative(task.folder.resolve() / CONFIG)
        if config in self.change.paths and self.change.before(config) is None:
            yield "new task"
            return
        for name in chain(self.packs.files(task), self._other_files(task)):
            if self._differs(name):
                gone = not (self._project.root / name).exists()
                yield f"{name.removeprefix(task.path + '/')} {'deleted' if gone else 'changed'}"
        if self._settings_changed(task):
            yield f"its settings in {settings.NAME} changed"

    def _other_files(self, task: Task) -> Iterator[str]:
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
        folders = (task.pipelines, *task.pipelines.parents)
        names = [self._project.relative(folder / settings.NAME) for folder in folders]
        names = [name for name in names if not name.startswith("../")]
        if self.change.paths.isdisjoint(names):
            return False
        try:
            earlier = self._earlier_settings(tuple(names))
        except Failure:
            return True
        return _effect(earlier, task) != _effect(task.settings_file, task)

    def _read_earlier_settings(self, names: tuple[str, ...]) -> SettingsFile:
        for name in names:
            if (content := self.change.before(name)) is not None:
                return settings.parse(content, name, (self._project.root / name).parent)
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
