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
    try:
        commit, ref = _git(root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
    except ValueError:
        return {}
    branch = {} if ref == "HEAD" else {"git_branch": ref.removeprefix("refs/heads/")}
    return {"git_commit": commit, **branch}


def uncommitted(root: Path) -> set[str]:
    """The files of a checkout that are not as HEAD has them, but for those that git ignores."""
    if not os.path.exists(root / ".git"):
        return set()
    listed = _git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return {entry[3:] for entry in listed.split("\0") if entry}


def _git(root: Path, *arguments: str) -> str:
    """Empty if git fails."""
    # A container job's checkout belongs to another user; git asks no owner of a named folder.
    named = ["--git-dir", str(root / ".git"), "--work-tree", str(root)]
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *named, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT,
            check=True,
        ).stdout
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""
