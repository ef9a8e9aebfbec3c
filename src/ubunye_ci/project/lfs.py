"""Git LFS pointers where data should be. A reader would take one for two rows of text."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.git import Git
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Task

_START, _MOST_BYTES = b"version https://git-lfs.github.com/spec/", 512
#: Past this many files, a folder is a lake, and only what git tracks in it can be a pointer.
MOST_FILES = 1000


def of_task(project: Project, task: Task) -> Iterator[Finding]:
    for name, dataset in ((name, one) for name, read in task.reads.items() for one in read):
        if not project.graph.written_by_others(task, dataset):
            yield from problems(project, task, name, dataset)


def problems(
    project: Project, task: Task, name: str, dataset: Dataset, most: int | None = MOST_FILES
) -> Iterator[Finding]:
    """The first pointer among the files that the input `name` reads."""
    top = str(dataset.path) if dataset.kind == "local" else os.devnull
    files = list(islice(glob.iglob(f"{glob.escape(top)}/**", recursive=True), most))
    if len(files) == most and project.in_git:
        with suppress(Failure):
            files += (f"{project.root}/{n}" for n in Git(project.root).paths("ls-files", "--", top))
    for file in map(Path, filter(_is_pointer, [top, *files])):
        if len(file.parts) >= len(dataset.parts) and dataset.overlaps(Dataset("local", file.parts)):
            message = (
                f"'{name}' would read {project.relative(file)}, which is a Git LFS pointer "
                "and not the data. Run `git lfs pull`, or set `lfs: true` on the CI's checkout."
            )
            yield task.finding("lfs-pointer", message, "CONFIG", "inputs", name)
            return


def _is_pointer(path: str) -> bool:
    with suppress(OSError, ValueError):
        if len(_START) < os.stat(path).st_size < _MOST_BYTES:
            with open(path, "rb", buffering=0) as file:
                return _START in file.read(len(_START) + 3)  # after a BOM too
    return False
