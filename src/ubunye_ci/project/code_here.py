"""The modules that a task would import on this machine, found without walking any folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from ubunye_ci.project import imports
from ubunye_ci.project.tasks import Task


class CodeHere:
    """A worker's folder may have no git and hold a lake, so only what imports name is looked at."""

    def __init__(self) -> None:
        self._source, self._listing = cache(imports.read), cache(_listing)

    def modules(self, task: Task, start: Iterable[str], root: Path) -> set[str]:
        """The Python files in `start`, and those below `root` that they lead to. All absolute."""
        workdir = str(task.request.workdir)
        # The process's own PYTHONPATH leads to installed packages, which no pack holds.
        named = filter(None, task.settings.environment.get("PYTHONPATH", "").split(os.pathsep))
        roots = [*map(str, task.import_paths), *map(os.path.abspath, named)]
        found = {path for path in start if path.endswith(".py")}
        while True:
            sources = [self._source(path, workdir) for path in sorted(found)]
            added = [folder for source in sources for folder in source.roots]
            more = {
                path
                for source in sources
                for path in self._imported(source, roots, added, found)
                if path not in found and Path(path).parent.resolve().is_relative_to(root)
            }
            if not more:
                return found
            found |= more

    def _imported(
        self, source: imports.Source, roots: Sequence[str], added: Sequence[str], known: set[str]
    ) -> Iterator[str]:
        def shown(parts: list[str]) -> list[str]:
            within = f"{os.sep}{os.sep.join(parts)}.py"
            ending = (path for path in known if source.unknown_root and path.endswith(within))
            return [path.removesuffix(within) for path in ending]

        def files_in(folder: str) -> list[str]:
            return [os.path.join(folder, name) for name in self._listing(folder)]

        return imports.resolve(source, roots, added, self._module, files_in, shown)

    def _module(self, stem: str) -> list[str]:
        # By listing, since Python minds letter case where the disk does not.
        folder, name = os.path.split(stem)
        beside = self._listing(folder)
        found = [f"{stem}.py"] if f"{name}.py" in beside else []
        if name in beside and os.path.isfile(package := os.path.join(stem, "__init__.py")):
            found.append(package)
        return found


def _listing(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except (OSError, ValueError):
        return frozenset()
