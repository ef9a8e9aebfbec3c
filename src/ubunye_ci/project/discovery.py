"""Finding task folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.core.files import RESULT_MARK
from ubunye_ci.core.git import Git

CONFIG, TRANSFORM = "config.yaml", "transformations.py"
MAX_TASKS = 20_000
_NOT_SOURCE_FOLDERS = {"node_modules", "site-packages", "__pycache__", "spark-warehouse"}
_NOT_SOURCE_MARKS = {"pyvenv.cfg", "conda-meta", "spark-pipeline.yml", "_SUCCESS", RESULT_MARK}


def task_id(folder: Path) -> str:
    return "/".join(folder.parts[-3:])


def find(folders: Iterable[Path]) -> list[Path]:
    """Every task folder at or below these."""
    found: dict[Path, None] = {}
    for folder in folders:
        for task in _walk(str(folder), ()):
            found[task] = None
            if len(found) > MAX_TASKS:
                raise UsageError(f"There are over {MAX_TASKS:,} tasks. Narrow the call with -d.")
    return sorted(found)


def without_ignored(tasks: list[Path], root: Path) -> list[Path]:
    """Leave out copies in folders that git ignores, such as build output."""
    names = {task: os.path.relpath(task / CONFIG, root).replace(os.sep, "/") for task in tasks}
    feed = b"\0".join(map(os.fsencode, names.values()))
    with suppress(Failure):  # no git, or a task behind a link or in a submodule
        ignored = set(Git(root).paths("check-ignore", "--stdin", feed=feed, allow=(0, 1)))
        return [task for task in tasks if names[task] not in ignored]
    return tasks


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[Path]:
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
    except OSError:
        return
    if _is_task(entries):
        if len(Path(folder).parts) > 3:
            yield Path(folder)
    elif not above or not _NOT_SOURCE_MARKS & entries.keys():
        for name, entry in entries.items():
            if name[0] == "." or name in _NOT_SOURCE_FOLDERS or not entry.is_dir():
                continue
            if entry.is_symlink() and _leads_back(entry.path, (*above, folder)):
                continue
            yield from _walk(entry.path, (*above, folder))


def _leads_back(link: str, above: tuple[str, ...]) -> bool:
    target = os.path.realpath(link)
    return any(Path(os.path.realpath(folder)).is_relative_to(target) for folder in above)


def _is_task(entries: dict[str, os.DirEntry[str]]) -> bool:
    """A task with a file missing or misnamed counts too, so that it fails instead of vanishing."""
    configs = [entry for name, entry in entries.items() if name.lower() in (CONFIG, "config.yml")]
    if configs and TRANSFORM in entries:
        return True
    for config in configs:
        with suppress(OSError), open(config, "rb") as file:
            if re.search(rb"(?m)^(\xef\xbb\xbf)?CONFIG *:", file.read(100_000)):
                return True
    return False
