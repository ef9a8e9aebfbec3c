"""A task's pack: its own files, and the code and files it uses from elsewhere in the repository."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import RESULT_MARK
from ubunye_ci.core.git import Git
from ubunye_ci.installer import requirements
from ubunye_ci.project import imports, scripts
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.discovery import CONFIG, TRANSFORM
from ubunye_ci.project.loading import Project
from ubunye_ci.project.settings import NAME as SETTINGS
from ubunye_ci.project.tasks import Task
from ubunye_ci.project.templates import UNKNOWN

#: Beside a task, this folder holds the stand-ins for its inputs.
FIXTURES = "fixtures"
_PROSE = re.compile(
    r"(?i)(readme|changelog|licen[cs]e|notes|codeowners)(\.\w+)?|.*\.(md|rst|ipynb)"
)
_LITTER = re.compile(r"(^|/)(\.|__pycache__/)|(\.pyc|\.log|\.bak|\.orig|\.swp|~)$")
_TESTS = re.compile(r"(^|/)(tests?/|test_[^/]*\.py$|[^/]*_test\.py$|conftest\.py$)")
_SMALL_BYTES = 1_000_000
_ANY_MODULE = re.compile(r"import_module|__import__|pkgutil|spec_from_file_location")
_ANY_FILE = re.compile(r"iterdir|listdir|scandir|os\.walk")


def entry_points(task: Task) -> list[Path]:
    """The files that are run for a task. Its code is these, and all that they import or open.

    Selection, releases, archives and the drift check on a worker all start here.
    """
    return [task.folder.resolve() / TRANSFORM, *scripts.paths(task)]


def dependencies(project: Project, task: Task) -> list[str]:
    """The files that say what is installed for a task: requirements, local packages, jars."""
    listed = requirements.local_files(task.requirements, task.request.workdir)
    jars = [task.settings_file.folder / jar for jar in task.settings.spark.jars]
    return list(map(project.relative, (*listed, *jars)))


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
        self.source = cache(self._read)
        self._packs: dict[object, list[str]] = {}

    def files(self, task: Task) -> list[str]:
        """Everything that the task needs on a worker, but for data its config reads elsewhere."""
        roots = _roots(task, task.environment)
        first = [self._relative(path) for path in entry_points(task)]
        if (key := (task.id, *roots, *first)) not in self._packs:
            folder = self._relative(task.folder.resolve())
            own = [name for name in self.under(folder) if self._belongs(name, folder)]
            start = [name for name in (*first, *own) if name in self._known]
            used = imports.follow(start, roots, _beside(task), self, partial(self._opened, task))
            for path in map(self._relative, _local_inputs(task)):
                used.update(self.under(path) if path.startswith(f"{folder}/") else ())
            self._packs[key] = sorted(name for name in used if not self._is_output(name))
        return self._packs[key]

    def mentions(self, task: Task) -> set[str]:
        """The short texts in a task's code, such as the names of the variables that it reads."""
        code = (self.source(name) for name in self.files(task) if name.endswith(".py"))
        return {text for source in code for text in source.mentions}

    def under(self, path: str) -> list[str]:
        """The source files at or below a path."""
        if path in self._known:
            return [path]
        if path == ".":
            return self._sorted
        start, end = (bisect_left(self._sorted, path + mark) for mark in "/0")
        return self._sorted[start:end]

    def data(self, dataset: Dataset) -> list[str]:
        """The source files that a local input reads."""
        if UNKNOWN.search(dataset.text):  # it may read the files of any date
            parts = tuple(UNKNOWN.sub("*", part) for part in dataset.parts)
            dataset = Dataset(
                dataset.kind if UNKNOWN.sub("", dataset.text).strip("/.") else "url", parts
            )
        names = self.under(self._relative(dataset.path)) if dataset.kind == "local" else []
        return [name for name in names if dataset.overlaps(self._dataset(name))]

    def _belongs(self, name: str, folder: str) -> bool:
        inner = name[len(folder) + 1 :]
        passed_over = (
            _LITTER.search(inner) or _TESTS.search(inner) or inner.startswith(f"{FIXTURES}/")
        )
        return not passed_over and not _PROSE.fullmatch(inner.rpartition("/")[2])

    def files_in(self, folder: str) -> list[str]:
        return self.under(self._relative(folder))

    def guess(self, module: list[str], found: Collection[str]) -> list[str]:
        return [os.path.join(self._root, f) for f in self._folders_holding.get(module[0], [])]

    def module_at(self, stem: str) -> list[str]:
        stem = self._relative(stem)
        return [name for name in (f"{stem}.py", f"{stem}/__init__.py") if name in self._known]

    def _opened(self, task: Task, name: str) -> Iterator[str]:
        source, folder = self.source(name), os.path.dirname(name)
        for mention in source.mentions:
            if "." in mention:
                for start in (os.path.join(self._root, folder), task.request.workdir):
                    if (path := self._relative(os.path.join(start, mention))) in self._known:
                        yield path
        for pattern in (pattern for pattern in source.globs if "/" in pattern):
            glob = self._relative(os.path.join(task.request.workdir, pattern))
            fixed = glob.partition("*")[0].rpartition("/")[0]
            if fixed and fixed not in self._above_tasks:
                fitting = (n for n in self.under(fixed) if fnmatchcase(n, glob))
                yield from (n for n in fitting if "readme" not in n.lower())
        if source.opens_neighbours and folder and folder not in self._above_tasks:
            endings = tuple(m[m.rindex(".") :] for m in source.mentions if re.search(r"\.\w+$", m))
            for neighbour in self.under(folder):
                wanted = neighbour.endswith(endings) and "readme" not in neighbour.lower()
                if not neighbour.endswith(".py") and (wanted or self._belongs(neighbour, folder)):
                    yield neighbour

    @cached_property
    def _above_tasks(self) -> set[str]:
        return {p.as_posix() for t in self._project.tasks.values() for p in Path(t.path).parents}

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

    def _read(self, name: str) -> imports.Source:
        return imports.read(os.path.join(self._root, name), str(self._project.request.workdir))

    def _is_output(self, name: str) -> bool:
        return not name.endswith(".py") and any(
            self._project.graph.writers.overlapping(self._dataset(name))
        )

    def _dataset(self, name: str) -> Dataset:
        return Dataset("local", (self._project.root / name).parts)

    def _relative(self, path: str | Path) -> str:
        whole = os.path.normpath(path)
        if whole.startswith(self._root + os.sep):
            return whole[len(self._root) + 1 :].replace(os.sep, "/")
        return self._project.relative(whole)


class DeployedCode:
    """A task's code on a worker, by absolute path.

    The folder there may have no git and hold a lake, so only what imports name is looked at.
    """

    def __init__(self, workdir: Path, root: Path) -> None:
        self._root, self._listing = root, cache(_listing)
        self.source = cache(lambda file: imports.read(file, str(workdir)))
        self._packages: dict[Path, Packs] = {}

    def files(self, task: Task, also: Iterable[str] = ()) -> set[str]:
        """The task's own code, its settings, and the modules that they and `also` lead to."""
        folder, settings = task.folder.resolve(), task.settings_file
        if folder.parent not in self._packages:
            package = Packs(Project(folder.parent, task.request, {}))
            package.source = cache(lambda name: self.source(os.path.join(folder.parent, name)))
            self._packages[folder.parent] = package
        own = [
            str(folder.parent / name)
            for name in self._packages[folder.parent].files(task)
            if name.endswith((".py", ".sql")) and name.startswith(f"{folder.name}/")
        ]
        own += [str(settings.folder.resolve() / SETTINGS)] if settings.document else []
        # The process's own PYTHONPATH leads to installed packages, which no pack holds.
        roots = _roots(task, task.settings.environment)
        start = [*map(os.path.normpath, entry_points(task)), *own, *also]
        return imports.follow(start, roots, _beside(task), self)

    def opened(self, task: Task, code: Iterable[str]) -> set[str]:
        """The small files that this code, or the transform's parameters, name."""
        workdir, found = str(task.request.workdir), set()
        said = {file: self.source(file).mentions for file in code if file.endswith(".py")}
        parameters = repr(
            task.config.get("CONFIG", {}).get("transform") if not task.problems else ""
        )
        said[str(task.folder.resolve() / CONFIG)] = set(re.findall(r"'([^']+)'", parameters))
        for file, mentions in said.items():
            for start in (os.path.dirname(file), workdir):
                found |= {os.path.normpath(os.path.join(start, m)) for m in mentions if "." in m}
        files = (path for path in found if os.path.isfile(path))
        return {path for path in self._within_root(files) if os.path.getsize(path) < _SMALL_BYTES}

    def module_at(self, stem: str) -> list[str]:
        # By listing, since Python minds letter case where the disk does not.
        folder, name = os.path.split(stem)
        beside = self._listing(folder)
        found = [f"{stem}.py"] if f"{name}.py" in beside else []
        if name in beside and os.path.isfile(package := os.path.join(stem, "__init__.py")):
            found.append(package)
        return self._within_root(found)

    def files_in(self, folder: str) -> list[str]:
        return self._within_root(os.path.join(folder, name) for name in self._listing(folder))

    def guess(self, module: list[str], found: Collection[str]) -> list[str]:
        ending = f"{os.sep}{os.sep.join(module)}.py"
        return [path.removesuffix(ending) for path in found if path.endswith(ending)]

    def _within_root(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if Path(path).parent.resolve().is_relative_to(self._root)]


def without_strays(task: Task, pack: list[Path]) -> list[Path]:
    """For a copy of the code. A file in the task's folder stays if
    the config, or code that stays, could be naming it.
    """
    own = [p for p in pack if p.is_relative_to(task.folder) and p != task.folder / CONFIG]
    inputs = _local_inputs(task)
    kept = {path for path in pack if not path.is_relative_to(task.folder)}
    kept |= {path for path in own if any(map(path.resolve().is_relative_to, inputs))}
    # The config's globs are for its inputs, which are kept already.
    text, new = repr(task.config).replace("*", "_"), {task.folder / TRANSFORM}
    while new:
        kept |= new
        text += "".join(path.read_text("utf-8", "replace") for path in new if path.suffix == ".py")
        new = {p for p in own if p not in kept and _is_named(p.relative_to(task.folder), text)}
    return sorted(kept)


def _is_named(path: Path, text: str) -> bool:
    if path.suffix == ".py":
        module = path.parent.name if path.stem == "__init__" else path.stem
        return bool(re.search(rf"\b{re.escape(module)}\b", text) or _ANY_MODULE.search(text))
    # By its name, by its folder, or by a pattern such as "*.sql" or f"{name}.sql".
    ways = [re.escape(path.name), *(rf"""["'/]{re.escape(f)}/?["'{{*]""" for f in path.parts[:-1])]
    if path.suffix:
        ways.append(rf"""[*}}"']{re.escape(path.suffix)}["']""")
    return bool(re.search("|".join(ways), text) or _ANY_FILE.search(text))


def _roots(task: Task, environment: Mapping[str, str]) -> list[str]:
    named = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    folders = [*task.import_paths, *(task.request.workdir / name for name in named)]
    return list(map(os.path.normpath, folders))


def _beside(task: Task) -> list[str]:
    """A .py script imports from its own folder too."""
    return [str(path.parent) for path in scripts.paths(task) if path.suffix.lower() == ".py"]


def _local_inputs(task: Task) -> list[Path]:
    return [dataset.path for dataset in task.sources if dataset.kind == "local"]


def _listing(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except (OSError, ValueError):
        return frozenset()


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
            below[:] = [f for f in below if not generated and f[0] != "." and f != "node_modules"]
            if not generated:
                yield from (project.relative(os.path.join(parent, file)) for file in files)


def text_of(files: Iterable[str]) -> str:
    """The Python and SQL among these files, for searching."""
    paths = (Path(file) for file in sorted(files) if file.lower().endswith((".py", ".sql")))
    return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())
