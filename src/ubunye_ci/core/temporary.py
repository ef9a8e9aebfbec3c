"""Temporary folders that a later call clears if their owner was killed."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ubunye_ci.core.files import try_lock

_PREFIX, _LOCK = "ubunye-ci-", ".lock"


@contextmanager
def folder() -> Iterator[Path]:
    """Its owner holds a lock on a file beside it, from before it is made until it is gone."""
    descriptor, lock = tempfile.mkstemp(_LOCK, _PREFIX)
    try:
        with suppress(OSError):  # where files cannot be locked, nothing is cleared
            try_lock(descriptor)
        os.mkdir(made := lock.removesuffix(_LOCK), 0o700)
        yield Path(made).resolve()
    finally:
        os.close(descriptor)
        _remove(lock)


def clear_abandoned() -> None:
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*{_LOCK}"):
        # Without its folder, its owner may be just about to take the lock.
        with suppress(OSError), lock.open("r+b") as file:
            if lock.with_suffix("").is_dir() and try_lock(file.fileno()):
                _remove(str(lock))


def _remove(lock: str) -> None:
    shutil.rmtree(made := lock.removesuffix(_LOCK), ignore_errors=True)
    if not os.path.exists(made):  # else a later call tries again
        Path(lock).unlink(missing_ok=True)
