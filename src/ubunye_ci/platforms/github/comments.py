"""A GitHub pull request's comments."""

from __future__ import annotations

from collections.abc import Iterator

from ubunye_ci.platforms.api import Api, ApiError
from ubunye_ci.platforms.comments import Comment


def connect(url: str, token: str, remedy: str) -> Api:
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    return Api(url, headers, remedy)


class Comments:
    limit = 65_536

    def __init__(self, api: Api, repository: str, number: int) -> None:
        self._api, self._issues = api, f"repos/{repository}/issues"
        self._list = f"{self._issues}/{number}/comments"

    def read(self) -> Iterator[Comment]:
        for item in self._api.pages(self._list):
            path = f"{self._issues}/comments/{item['id']}"
            yield Comment(path, item.get("body") or "", item.get("user") or {})

    def is_ours(self, comment: Comment) -> bool:
        login = comment.author.get("login")
        if not login or login.endswith("[bot]") or comment.author.get("type") == "Bot":
            return True
        try:
            return bool(self._api.call("GET", "user")["login"] == login)
        except ApiError as error:
            if error.wait is not None:
                raise
            return error.status != 403  # 403: an app's token, whose comments are a bot's

    def write(self, earlier: Comment | None, body: str, passed: bool) -> None:
        method, path = ("PATCH", earlier.path) if earlier else ("POST", self._list)
        self._api.call(method, path, {"body": body})
