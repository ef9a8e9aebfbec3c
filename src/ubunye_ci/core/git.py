"""Calling git in one repository."""

from __future__ import annotations

import io
import os
import re
import signal
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.secrets import mask_logins, secrets_in, shortened

_LOOK_SECONDS = 3


def find_root(start: Path) -> Path | None:
    return next((path for path in (start, *start.parents) if os.path.exists(path / ".git")), None)


def credentials(root: Path) -> list[str]:
    """The tokens that a CI's checkout leaves in the repository's config, where tasks can read."""
    try:
        text = (root / ".git/config").read_text(errors="replace")
    except OSError:
        return []
    addresses = re.findall(r"(?i)https?://\S+", text)
    return secrets_in(addresses) + re.findall(r'(?i)authorization: *\w+ +([^\s"]+)', text)


def head(root: Path | None) -> dict[str, str]:
    """git_commit, and git_branch unless HEAD is detached; nothing off a checkout."""
    if not (words := _look(root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()):
        return {}
    branch = {} if words[-1] == "HEAD" else {"git_branch": words[-1].removeprefix("refs/heads/")}
    return {"git_commit": words[0], **branch}


def uncommitted(root: Path) -> set[str]:
    """The files of a checkout that are not as HEAD has them, but for those that git ignores."""
    listed = _look(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return {entry[3:] for entry in listed.split("\0") if entry}


def _look(root: Path | None, *arguments: str) -> str:
    """For a record, which a run must neither wait for nor fail on. Empty if git does not say."""
    with suppress(Failure, OSError):
        if root and os.path.exists(root / ".git"):
            return Git(root).run(*arguments, timeout=_LOOK_SECONDS).decode(errors="replace")
    return ""


class Git:
    def __init__(self, root: Path, variables: Mapping[str, str] | None = None) -> None:
        self.root = root
        #: A call ran out of time, so the remote is not worth waiting for again.
        self.stalled = False
        self._variables = {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_OPTIONAL_LOCKS": "0",
            **(variables or {}),
        }

    def run(
        self,
        *arguments: str,
        feed: bytes = b"",
        timeout: float | None = None,
        allow: tuple[int, ...] = (0,),
        variables: Mapping[str, str] | None = None,
    ) -> bytes:
        # A container job's checkout belongs to another user. Git 2.39 and older honour
        # safe.directory only in a config file, but check no owner when told the folders outright.
        folders = {"GIT_DIR": str(self.root / ".git"), "GIT_WORK_TREE": str(self.root)}
        try:
            process = subprocess.Popen(
                ["git", *arguments],
                cwd=self.root,
                env={**os.environ, **folders, **self._variables, **(variables or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # so that its helpers can be stopped with it
            )
        except FileNotFoundError as error:
            raise Failure("git is not installed, or not on PATH.") from error
        with process:
            try:
                printed, said = process.communicate(feed, timeout)
            except subprocess.TimeoutExpired as error:
                self.stalled = True
                raise Failure(f"git {arguments[0]} did not answer in {timeout:g} s.") from error
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGTERM) if os.name == "posix" else process.kill()
        if process.returncode not in allow:
            text = mask_logins(said.decode(errors="replace").strip())
            raise Failure(f"git {arguments[0]} failed: {shortened(text, -500)}")
        return printed

    def answer(self, *arguments: str) -> str | None:
        """What git prints, or None when it says no."""
        try:
            return os.fsdecode(self.run(*arguments)).strip() or None
        except Failure:
            return None

    def paths(self, *arguments: str, feed: bytes = b"", allow: tuple[int, ...] = (0,)) -> list[str]:
        listing = self.run(arguments[0], "-z", *arguments[1:], feed=feed, allow=allow)
        return [os.fsdecode(name) for name in listing.split(b"\0") if name]

    def contents(self, commit: str, names: Collection[str]) -> dict[str, bytes | None]:
        """These files as a commit has them, with None for those that it does not."""
        found: dict[str, bytes | None] = dict.fromkeys(names)
        blobs = {}
        for entry in self.paths("ls-tree", "-r", commit):
            about, _, name = entry.partition("\t")
            if name in found and about.split()[1] == "blob":
                blobs[name] = about.split()[2]
        stream = io.BytesIO(
            self.run("cat-file", "--batch", feed="\n".join(blobs.values()).encode())
        )
        for name in blobs:
            found[name] = stream.read(int(stream.readline().split()[2]) + 1)[:-1]
        return found

    def commit(self, name: str) -> str | None:
        return self.answer(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        )
