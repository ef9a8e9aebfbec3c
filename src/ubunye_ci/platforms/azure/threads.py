"""An Azure Repos pull request's threads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ubunye_ci.platforms.api import Api, ApiError
from ubunye_ci.platforms.comments import Comment

_ACTIVE, _FIXED = 1, 2


class Threads:
    limit = 150_000

    def __init__(self, api: Api, repository: str, number: int) -> None:
        self._api = api
        self._list = f"_apis/git/repositories/{repository}/pullRequests/{number}/threads"

    def _call(self, method: str, path: str, body: object = None) -> Any:
        return self._api.call(method, path, body, **{"api-version": "7.0"})

    def read(self) -> Iterator[Comment]:
        for thread in self._call("GET", self._list)["value"]:
            first = (thread.get("comments") or [{}])[0]
            if first.get("content") and not (thread.get("isDeleted") or first.get("isDeleted")):
                path = f"{self._list}/{thread['id']}/comments/{first['id']}"
                yield Comment(path, first["content"], (first.get("author") or {}).get("id"))

    def is_ours(self, comment: Comment) -> bool:
        if comment.author is None:
            return True
        try:
            user = self._api.call("GET", "../_apis/connectionData")["authenticatedUser"]["id"]
        except ApiError as error:
            if error.wait is not None:
                raise
            return True
        return bool(user == comment.author)

    def write(self, earlier: Comment | None, body: str, passed: bool) -> None:
        # A policy may block merging while a thread is active.
        status = _FIXED if passed else _ACTIVE
        if earlier:
            self._call("PATCH", earlier.path, {"content": body})
            self._call("PATCH", earlier.path.rpartition("/comments/")[0], {"status": status})
        else:
            comment = {"parentCommentId": 0, "content": body, "commentType": 1}
            self._call("POST", self._list, {"comments": [comment], "status": status})
