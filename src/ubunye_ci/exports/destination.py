"""An export in a folder or file of the user's choice: writing it there, and comparing with it."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from ubunye_ci.core.errors import UsageError
from ubunye_ci.core.files import write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.exports import marks, orchestration, targets
from ubunye_ci.exports.build import Export
from ubunye_ci.exports.spec import Files
from ubunye_ci.exports.targets.spark_pipeline import CODE, SPEC
from ubunye_ci.project.discovery import CONFIG

_FILE_ENDINGS = (".py", ".json", ".yml", ".yaml")
_MAX_DIFF_LINES = 400


class Destination:
    def __init__(self, export: Export, path: Path) -> None:
        self._export, self._path = export, path
        self._is_file = path.suffix.lower() in _FILE_ENDINGS and not path.is_dir()
        #: Each file to write, with its content and the task it is about.
        self._wanted: dict[Path, tuple[bytes, str | None]] = {}
        #: Files of the user's own that stand where a shared file would go.
        self.kept: list[Path] = []
        if path.is_file() and not self._is_file:
            raise UsageError(f"{path.name} is a file. Name a folder, or a .py, .json or .yml file.")
        if any(path.is_relative_to(task.folder) for task in export.project.tasks.values()):
            raise UsageError(f"{self.name(path)} is within a task. Export to a place outside it.")
        self._plan_file() if self._is_file else self._plan_folder()

    def name(self, path: Path) -> str:
        project = self._export.project
        return project.relative(path) if path.is_relative_to(project.root) else str(path)

    def write(self, *, prune: bool) -> list[Path]:
        """Gives the orphans, which are removed only with `prune`."""
        if own := next(self._hand_written(), None):
            raise UsageError(
                f"{self.name(own)} was not written by an export, so nothing was replaced. "
                "Delete it, or export to another place."
            )
        orphans = self._orphans
        for path in (*self._leftovers, *(orphans if prune else ())):
            path.unlink()
            with suppress(OSError):
                os.removedirs(path.parent)
        for path, (content, _) in self._wanted.items():
            if path.is_symlink() or not path.is_file() or path.read_bytes() != content:
                write_whole(path, content)
        return orphans

    def differences(self, fix: str) -> list[Finding]:
        """`fix` is the command that would bring the files up to date."""
        found = []

        def add(rule: str, path: Path, fault: str, task: str | None, *sides: bytes) -> None:
            name = self.name(path)
            file = None if os.path.isabs(name) else name
            message = f"{'This file' if file else name} {fault}. Run: {fix}"
            diff = text_diff(name, *sides) if sides else None
            found.append(Finding.of(rule, message, task=task, file=file, snippet=diff))

        for path, (content, task) in self._wanted.items():
            if self._is_linked(path):
                add("export-stale", path, "is a link, not an exported file", task)
            elif not path.is_file():
                add("export-missing", path, "is missing", task, b"", content)
            elif _as_saved(present := path.read_bytes()) != _as_saved(content):
                add("export-stale", path, "is out of date", task, present, content)
        for path in (*self._leftovers, *self._orphans):
            add("export-orphaned", path, "is no longer exported", None, path.read_bytes(), b"")
        return found

    def _hand_written(self) -> Iterator[Path]:
        # A pipeline's copy of the code has no mark, and neither has the engine's spec.
        unmarked = [
            spec.parent / name
            for spec in self._wanted
            if spec.name == SPEC
            and any(map(marks.is_generated, [spec, *spec.parent.glob("transformations/*.py")]))
            for name in (SPEC, CODE)
        ]
        for path, (content, _) in self._wanted.items():
            if path.is_file() and not (
                self._is_linked(path) or any(map(path.is_relative_to, unmarked))
            ):
                present = _as_saved(path.read_bytes())
                if present.strip() and present != content and not marks.is_generated(path):
                    yield path

    def _plan_file(self) -> None:
        export, ending = self._export, self._path.suffix.lower().replace(".yaml", ".yml")
        if len(export.jobs) > 1:
            raise UsageError(
                f"{self._path.name} can hold one job, and the selection makes {len(export.jobs)}. "
                "Name a folder, or select one task with -t or -c."
            )
        for key, job in export.jobs.items():
            files = export.job_files[key]
            fitting = [content for name, content in files.items() if name.endswith(ending)]
            if targets.named(job.target).renders_config or not fitting:
                kinds = " or ".join(dict.fromkeys(Path(name).suffix for name in files))
                form = "a folder" if targets.named(job.target).renders_config else f"a {kinds} file"
                raise UsageError(
                    f"The {job.target} export is {form}, which {self._path.name} is not."
                )
            self._wanted[self._path] = (fitting[0], job.steps[0].task.id)

    def _plan_folder(self) -> None:
        export = self._export
        skipped = 1 if export.overrides.target else 0
        if export.overrides.target and targets.named(export.overrides.target).renders_config:
            # One pipeline is the folder itself, unless the folder already holds several.
            several = len(export.names) > 1 or any(map(marks.read, self._path.glob(f"*/{SPEC}")))
            skipped = 1 if several else 2

        def placed(files: Files) -> Iterator[tuple[Path, bytes]]:
            return ((self._path.joinpath(*n.split("/")[skipped:]), c) for n, c in files.items())

        for key, job in export.jobs.items():
            task = job.steps[0].task.id
            self._wanted |= {
                path: (content, task) for path, content in placed(export.job_files[key])
            }
        for path, content in placed(export.shared_files):
            if path.exists() and not marks.read(path):
                self.kept.append(path)
            else:
                self._wanted[path] = (content, None)

    @cached_property
    def _leftovers(self) -> list[Path]:
        """Files of an earlier export of a Spark pipeline that is now written again."""
        specs = [path for path in self._wanted if path.name == SPEC and marks.read(path)]
        return [path for spec in specs for path in _pipeline_files(spec) if self._is_spare(path)]

    @cached_property
    def _orphans(self) -> list[Path]:
        """Job files whose tasks are gone, or were exported just now without them."""
        export = self._export
        if self._is_file:
            named = {"": [self._path]}
        else:
            target = export.overrides.target
            folders = (
                {target: self._path} if target else {t: self._path / t for t in orchestration.TYPES}
            )
            named = {
                name: sorted(
                    path for glob in targets.named(name).patterns for path in folder.glob(glob)
                )
                for name, folder in folders.items()
            }
        found = []
        for name, paths in named.items():
            for path in paths:
                mark = None if path in self._wanted else marks.read(path)
                if mark and name in ("", mark[0]) and mark[1] and self._is_settled(mark[1]):
                    found += _pipeline_files(path) if path.name == SPEC else [path]
        return [path for path in found if self._is_spare(path)]

    def _is_settled(self, source: str) -> bool:
        """Whether this export has the last word on the tasks in that folder."""
        if source in self._settled:
            return self._settled[source]
        folder = self._export.project.root / source
        return not any(chain(folder.glob(CONFIG), folder.glob(f"*/*/{CONFIG}")))

    @cached_property
    def _settled(self) -> dict[str, bool]:
        export, found = self._export, dict[str, bool]()
        done = {*export.names} - {*export.failed, *export.blocked}
        for name, task in export.project.tasks.items():
            for source in (task.path, str(PurePosixPath(task.path).parent.parent)):
                found[source] = found.get(source, True) and name in done
        return found

    def _is_spare(self, path: Path) -> bool:
        return path not in self._wanted and not self._is_linked(path)

    def _is_linked(self, path: Path) -> bool:
        """A link could put any file of this machine into a diff, or have it removed."""
        below = (folder for folder in path.parents if self._path in folder.parents)
        return any(part.is_symlink() for part in (path, *below))


def _pipeline_files(spec: Path) -> list[Path]:
    """What we wrote of a pipeline, which may hold its users' own definitions and data too."""
    code = (
        p for p in (spec.parent / CODE).rglob("*") if p.is_file() and "__pycache__" not in p.parts
    )
    return [spec, *filter(marks.read, spec.parent.glob("transformations/*.py")), *sorted(code)]


def _as_saved(content: bytes) -> bytes:
    """git may check text out with CRLF, and an editor add a byte order mark."""
    return content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def text_diff(name: str, before: bytes, after: bytes) -> str:
    old, new = (_as_saved(side).decode(errors="replace").splitlines() for side in (before, after))
    diff = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="")
    return "".join(f"{line}\n" for line in islice(diff, _MAX_DIFF_LINES))
