"""A task's pack: its own files, and the code and files it uses from elsewhere in the repository."""

from __future__ import annotations

import os
import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.git import Git
from ubunye_ci.project import imports
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.discovery import RESULT_MARK, TRANSFORM
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Task
from ubunye_ci.project.templates import UNKNOWN

#: Beside a task, this folder holds the stand-ins for its inputs.
FIXTURES = "fixtures"
_PROSE = re.compile(
    r"(?i)(readme|changelog|licen[cs]e|notes|codeowners)(\.\w+)?|.*\.(md|rst|ipynb)"
)
_LITTER = re.compile(r"(^|/)(\.|__pycache__/)|(\.pyc|\.log|\.bak|\.orig|\.swp|~)$")
_TESTS = re.compile(r"(^|/)(tests?/|test_[^/]*\.py$|[^/]*_test\.py$|conftest\.py$)")


class Packs:
    """All paths in and out are relative to the repository, with `/`."""

    def __init__(self, project: Project, also: Iterable[str] = ()) -> None:
        """`also` names files that are gone, so that a task which still uses one is noticed."""
        self._project = project
        self._root = str(project.root)
        #: Links to folders outside the repository. What they hold is no part of it.
        self.outside_links: list[str] = []
        present = set(_source_files(project, self.outside_links))
        self.gone = set(also) - present
        self._known = present | self.gone
        self._sorted = sorted(self._known)
        self._sources: dict[str, imports.Source] = {}
        self._packs: dict[str, list[str]] = {}

    def files(self, task: Task) -> list[str]:
        """Everything that the task needs on a worker, but for data its config reads elsewhere."""
        if task.id not in self._packs:
            folder = self._relative(task.folder.resolve())
            own = [name for name in self.under(folder) if self._belongs(name, folder)]
            start = [f"{folder}/{TRANSFORM}", *(name for name in own if name.endswith(".py"))]
            named = [
                self._relative(place.path)
                for place in chain(*task.reads.values())
                if place.kind == "local"
            ]
            data = [
                name for path in named if path.startswith(f"{folder}/") for name in self.under(path)
            ]
            used = {*own, *data, *self._follow(task, start)}
            self._packs[task.id] = sorted(name for name in used if not self._is_output(name))
        return self._packs[task.id]

    def mentions(self, task: Task) -> set[str]:
        """The short texts in a task's code, such as the names of the variables that it reads."""
        code = (self._source(name) for name in self.files(task) if name.endswith(".py"))
        return {text for source in code for text in source.mentions}

    def under(self, path: str) -> list[str]:
        """The source files at or below a path."""
        if path in self._known:
            return [path]
        if path == ".":
            return self._sorted
        return self._sorted[
            bisect_left(self._sorted, f"{path}/") : bisect_left(self._sorted, f"{path}0")
        ]

    def data(self, place: Dataset) -> list[str]:
        """The source files that a local input reads."""
        if UNKNOWN.search(place.text):  # it may read the files of any date
            parts = tuple(UNKNOWN.sub("*", part) for part in place.parts)
            place = Dataset(place.kind if UNKNOWN.sub("", place.text).strip("/.") else "url", parts)
        names = self.under(self._relative(place.path)) if place.kind == "local" else []
        return [name for name in names if place.overlaps(self._place(name))]

    def _belongs(self, name: str, folder: str) -> bool:
        inner = name[len(folder) + 1 :]
        passed_over = (
            _LITTER.search(inner) or _TESTS.search(inner) or inner.startswith(f"{FIXTURES}/")
        )
        return not passed_over and not _PROSE.fullmatch(inner.rpartition("/")[2])

    def _follow(self, task: Task, start: list[str]) -> set[str]:
        roots = list(map(str, task.import_paths))
        roots += filter(None, task.environment.get("PYTHONPATH", "").split(os.pathsep))
        found = {name for name in start if name in self._known}
        while True:
            sources = {name: self._source(name) for name in found if name.endswith(".py")}
            added = [root for source in sources.values() for root in source.roots]
            anywhere = any(source.unknown_root for source in sources.values())
            more = {
                used
                for name, source in sources.items()
                for used in chain(
                    self._imported(source, roots, added, anywhere),
                    self._opened(name, source, task),
                )
            }
            if more <= found:
                return found
            found |= more

    def _imported(
        self, source: imports.Source, roots: list[str], added: list[str], anywhere: bool
    ) -> Iterator[str]:
        def guess(parts: list[str]) -> list[str]:
            unknown = anywhere and parts[0] not in sys.stdlib_module_names
            return (
                [os.path.join(self._root, f) for f in self._folders_holding.get(parts[0], [])]
                if unknown
                else []
            )

        def files_in(folder: str) -> list[str]:
            return self.under(self._relative(folder))

        return imports.resolve(source, roots, added, self._module, files_in, guess)

    def _module(self, path: str) -> list[str]:
        stem = self._relative(path)
        return [name for name in (f"{stem}.py", f"{stem}/__init__.py") if name in self._known]

    def _opened(self, name: str, source: imports.Source, task: Task) -> Iterator[str]:
        folder = os.path.dirname(name)
        for mention in source.mentions:
            if "." in mention:
                for start in (os.path.join(self._root, folder), task.request.workdir):
                    if (path := self._relative(os.path.join(start, mention))) in self._known:
                        yield path
        for pattern in (pattern for pattern in source.globs if "/" in pattern):
            glob = self._relative(os.path.join(task.request.workdir, pattern))
            fixed = glob.partition("*")[0].rpartition("/")[0]
            if fixed and fixed not in self._above_tasks:
                yield from (
                    n
                    for n in self.under(fixed)
                    if fnmatchcase(n, glob) and "readme" not in n.lower()
                )
        if source.opens_neighbours and folder and folder not in self._above_tasks:
            endings = tuple(m[m.rindex(".") :] for m in source.mentions if re.search(r"\.\w+$", m))
            for neighbour in self.under(folder):
                wanted = neighbour.endswith(endings) and "readme" not in neighbour.lower()
                if not neighbour.endswith(".py") and (wanted or self._belongs(neighbour, folder)):
                    yield neighbour

    @cached_property
    def _above_tasks(self) -> set[str]:
        return {
            str(p.as_posix()) for t in self._project.tasks.values() for p in Path(t.path).parents
        }

    @cached_property
    def _folders_holding(self) -> dict[str, list[str]]:
        """By top-level module name, the folders outside tasks that it could be imported from."""
        tasks = {task.path for task in self._project.tasks.values()}
        holders: dict[str, dict[str, None]] = {}
        for name in self._sorted:
            if name.endswith(".py"):
                parts = name.removesuffix(".py").split("/")
                for length, part in enumerate(parts):
                    if (folder := "/".join(parts[:length]) or ".") in tasks:
                        break
                    holders.setdefault(part, {})[folder] = None
        return {module: list(folders) for module, folders in holders.items()}

    def _source(self, name: str) -> imports.Source:
        if name not in self._sources:
            workdir = str(self._project.request.workdir)
            self._sources[name] = imports.read(os.path.join(self._root, name), workdir)
        return self._sources[name]

    def _is_output(self, name: str) -> bool:
        return not name.endswith(".py") and any(
            self._project.graph.writers.overlapping(self._place(name))
        )

    def _place(self, name: str) -> Dataset:
        return Dataset("local", (self._project.root / name).parts)

    def _relative(self, path: str | Path) -> str:
        whole = os.path.normpath(path)
        if whole.startswith(self._root + os.sep):
            return whole[len(self._root) + 1 :].replace(os.sep, "/")
        return self._project.relative(whole)


def _source_files(project: Project, outside_links: list[str]) -> Iterator[str]:
    """What git tracks or would track; without git, every file that is not plainly generated."""
    listed = ["."]
    if project.in_git:
        with suppress(Failure):
            listed = Git(project.root).paths(
                "ls-files", "--cached", "--others", "--exclude-standard"
            )
            folders = {task.path: f"{task.path}/{TRANSFORM}" for task in project.tasks.values()}
            unlisted = set(folders.values()) - set(listed)
            listed += [folder for folder, file in folders.items() if file in unlisted]
    for name in listed:
        path = os.path.join(project.root, name)
        if os.path.isfile(path):
            yield name
            continue
        if os.path.islink(path) and not Path(path).resolve().is_relative_to(project.root):
            outside_links.append(name)
            continue
        # A submodule, a link to a folder, or a task that git ignores.
        for parent, below, files in os.walk(path):
            generated = "pyvenv.cfg" in files or RESULT_MARK in files
            below[:] = (
                [] if generated else [f for f in below if f[0] != "." and f != "node_modules"]
            )
            if not generated:
                yield from (project.relative(os.path.join(parent, file)) for file in files)
