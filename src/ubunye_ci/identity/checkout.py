"""The commit and branch that a folder has checked out."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

TIMEOUT = 3


def root_of(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((p for p in (folder, *folder.parents) if os.path.exists(p / ".git")), None)


def head(folder: Path) -> dict[str, str]:
    """git_commit, and git_branch unless HEAD is detached; nothing off a checkout."""
    root = root_of(folder)
    if root is None:
        return {}
    # A container job's checkout belongs to another user; git asks no owner of a named folder.
    named = ["--git-dir", str(root / ".git")]
    try:
        commit, ref = subprocess.run(
            ["git", *named, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT,
            check=True,
        ).stdout.split()
    except (OSError, ValueError, subprocess.SubprocessError):
        return {}
    branch = {} if ref == "HEAD" else {"git_branch": ref.removeprefix("refs/heads/")}
    return {"git_commit": commit, **branch}
