"""Calling git in one repository."""

from __future__ import annotations

import io
import os
import re
import signal
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import unquote

from ubunye_ci.core.errors import Failure


def find_root(start: Path) -> Path | None:
    return next((path for path in (start, *start.parents) if (path / ".git").exists()), None)


def credentials(root: Path) -> list[str]:
    """The tokens that a CI's checkout leaves in the repository's config, where tasks can read."""
    try:
        text = (root / ".git/config").read_text(errors="replace")
    except OSError:
        return []
    found = re.findall(
        r"(?i)https?://(?:[^/\s:@]*:([^/\s]+)|([^/\s:@]{20,}))@|authorization: *\w+ +([^\s\"]+)",
        text,
    )
    return [
        form for groups in found for value in groups if value for form in (value, unquote(value))
    ]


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
            text = re.sub(r"//[^/\s]+@", "//", said.decode(errors="replace").strip())
            raise Failure(f"git {arguments[0]} failed: {text[-500:]}")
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
