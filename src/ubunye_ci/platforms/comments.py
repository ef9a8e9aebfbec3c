"""One comment for each use on a pull request, found again by a hidden marker and edited."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from ubunye_ci.core.files import digest_of
from ubunye_ci.platforms.api import with_retries
from ubunye_ci.report.markdown import is_quiet, markdown
from ubunye_ci.report.model import Report

_MARKER = re.compile(r"<!-- ubunye-ci (\w+) run (\d{1,20}) attempt (\d{1,20}) -->")
#: Bytes kept free for the marker and for what a thread does to the text.
_SPARE = 1000


@dataclass(frozen=True)
class Comment:
    path: str
    body: str
    author: Any


class Thread(Protocol):
    """A pull request's comments on one service."""

    limit: int

    def read(self) -> Iterable[Comment]: ...

    def is_ours(self, comment: Comment) -> bool:
        """Anyone can type a marker, so the author must be the token's own user."""

    def write(self, earlier: Comment | None, body: str, passed: bool) -> None: ...


def key(*parts: str | None) -> str:
    return digest_of(parts)[-16:]


def order(run: object, attempt: int | None) -> tuple[int, int]:
    """Run ids rise with time on all three CIs, and a re-run keeps its id."""
    return int(str(run)) if str(run).isdecimal() else 0, attempt or 1


def post(thread: Thread, report: Report, key: str, order: tuple[int, int], link: str | None) -> str:
    """Create or edit the comment, and say what was done."""
    marker = f"<!-- ubunye-ci {key} run {order[0]} attempt {order[1]} -->"
    body = f"{marker}\n{markdown(report, limit=thread.limit - _SPARE, link=link)}"

    def job() -> str:
        for comment in thread.read():
            found = _MARKER.match(comment.body)
            if found and found[1] == key and thread.is_ours(comment):
                if (int(found[2]), int(found[3])) > order:
                    return "Left the comment as it is: a newer run wrote it."
                thread.write(comment, body, report.status == "passed")
                return "Updated the comment."
        if is_quiet(report):
            return "No task is affected, so there is no comment."
        thread.write(None, body, report.status == "passed")
        return "Posted the comment."

    return with_retries(job)
