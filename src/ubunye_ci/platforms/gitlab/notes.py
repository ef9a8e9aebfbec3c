"""A GitLab merge request's notes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ubunye_ci.platforms.api import Api, ApiError
from ubunye_ci.platforms.comments import Comment


def without_quick_actions(body: str) -> str:
    """GitLab obeys a line such as /approve with the token's rights, after deleting every CR."""
    return re.sub(r"(?m)^([^\S\n]*)/", "\\1\u200b/", body.replace("\r", ""))


class Notes:
    limit = 700_000  # of 1,000,000 characters; the rest is room for the marks added above

    def __init__(self, api: Api, project: str, number: int) -> None:
        self._api, self._list = api, f"projects/{project}/merge_requests/{number}/notes"

    def read(self) -> Iterator[Comment]:
        for note in self._api.pages(self._list):
            author = (note.get("author") or {}).get("id")
            yield Comment(f"{self._list}/{note['id']}", note.get("body") or "", author)

    def is_ours(self, comment: Comment) -> bool:
        try:
            return comment.author is None or self._api.call("GET", "user")["id"] == comment.author
        except ApiError as error:
            if error.wait is not None:
                raise
            return True

    def write(self, earlier: Comment | None, body: str, passed: bool) -> None:
        method, path = ("PUT", earlier.path) if earlier else ("POST", self._list)
        self._api.call(method, path, {"body": without_quick_actions(body)})
