"""Scratch copies of the repository, so that nothing a task does reaches the checkout."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ubunye_ci.core.git import Git

_LINK, _SUBMODULE = "120000", "160000"


def of_files(root: Path, names: Iterable[str], copy: Path) -> None:
    """The working tree's files, uncommitted edits included."""
    made = set()
    for name in names:
        source, target = os.path.join(root, name), os.path.join(copy, name)
        if os.path.isfile(source):
            if (folder := os.path.dirname(target)) not in made:
                os.makedirs(folder, exist_ok=True)
                made.add(folder)
            shutil.copy(source, target)
        elif os.path.islink(source):
            os.makedirs(target, exist_ok=True)


def of_commit(git: Git, commit: str, copy: Path) -> None:
    """A commit's files, through an index of their own: the repository's is not touched."""
    copy.mkdir(parents=True, exist_ok=True)
    own = {"GIT_INDEX_FILE": f"{copy}.index", "GIT_WORK_TREE": str(copy)}
    git.run("-c", "core.sparseCheckout=false", "read-tree", commit, variables=own)
    git.run("checkout-index", "--all", "--force", f"--prefix={copy.as_posix()}/", variables=own)
    os.remove(f"{copy}.index")
    for entry in git.paths("ls-tree", "-r", commit):
        about, _, name = entry.partition("\t")
        mode, _, pinned = about.split()
        if mode == _LINK and not (copy / name).resolve().is_relative_to(copy):
            _contain(copy / name, (git.root / name).parent, git.root, copy)
        elif mode == _SUBMODULE:
            inner = Git(git.root / name)
            if (inner.root / ".git").exists() and inner.commit(pinned):
                of_commit(inner, pinned, copy / name)


def _contain(link: Path, real_folder: Path, root: Path, copy: Path) -> None:
    """Replace a link that leaves the copy, so that nothing is written through it."""
    target = (real_folder / os.readlink(link)).resolve()
    link.unlink()
    if target.is_relative_to(root):
        link.symlink_to(copy / target.relative_to(root))
    elif target.is_file():
        shutil.copy(target, link)
    else:
        link.mkdir()
