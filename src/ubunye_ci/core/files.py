"""Writing files whole, locking them, and naming content by digest."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

#: Marks a result folder as ours.
RESULT_MARK = ".ubunye-ci-result"
# Artifact stores and Windows refuse these; a leading dot hides a file from uploads.
_UNPORTABLE = re.compile(r'["%:<>|*?\\\x00-\x1f\x7f]|(?:^|(?<=/))\.|[. ](?=/|\Z)')


def write_whole(path: Path, content: str | bytes) -> None:
    """Write the file so that a reader, or a kill, never meets half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        partial.write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def try_lock(descriptor: int) -> bool:
    """Take a lock that lasts until the file is closed, or this process is killed."""
    with suppress(BlockingIOError, PermissionError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def portable(path: str) -> str:
    """The relative path with unportable characters percent-encoded; distinct paths stay so."""
    return _UNPORTABLE.sub(lambda found: f"%{ord(found[0]):02X}", path)


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def digest_of(value: object) -> str:
    """The digest of a JSON value, whatever the order of its keys."""
    return digest(json.dumps(value, sort_keys=True, separators=(",", ":"), default=str).encode())
