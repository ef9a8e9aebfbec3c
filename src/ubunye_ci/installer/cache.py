"""Folders in the cache: built once under a lock, and built again when damaged."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import try_lock, write_whole

VARIABLE = "UBUNYE_CI_CACHE"
_MANIFEST = "manifest.json"
_NEVER_IMPORTED = {"__pycache__", "tests", "include", "examples"}


def root() -> Path:
    if chosen := os.environ.get(VARIABLE):
        return Path(chosen).absolute()
    if Path(sys.prefix, _MANIFEST).exists():
        return Path(sys.prefix).parents[1]  # a sandboxed worker has neither our home nor variables
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return (Path(base) if base else Path.home() / ".cache") / "ubunye-ci"


def found(name: str) -> Path | None:
    """The folder of this name, if it is there and whole."""
    folder = root() / "envs" / name
    return folder if _whole(folder) else None


def built(name: str, build: Callable[[Path], None]) -> Path:
    """The folder of this name, filled by `build` unless it is there and whole."""
    folder = root() / "envs" / name
    if _whole(folder):
        return folder
    import shutil

    try:
        with locked(name):
            if not _whole(folder):
                if (folder / _MANIFEST).exists():
                    # Installed files are hard links into uv's cache, so it shares the damage.
                    shutil.rmtree(root() / "uv", ignore_errors=True)
                shutil.rmtree(folder, ignore_errors=True)
                build(folder)
                write_whole(folder / _MANIFEST, json.dumps(dict(_sizes(folder))))
    except OSError as error:
        raise Failure(
            f"Could not set up {folder}: {error}. Set {VARIABLE} to a folder that can be written."
        ) from error
    return folder


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Hold a lock that the system lets go of if this process is killed."""
    path = root() / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as handle:
        while not try_lock(handle.fileno()):
            time.sleep(0.05)
        yield


def _sizes(folder: Path) -> Iterator[tuple[str, int]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NEVER_IMPORTED]
        for name in names:
            path = os.path.join(parent, name)
            yield path[len(str(folder)) :], os.stat(path).st_size


def _whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / _MANIFEST).read_bytes())
        prefix = str(folder)
        return all(os.stat(prefix + name).st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False
