"""A CI's REST API, which may refuse, throttle, fail or stall."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests

from ubunye_ci import __version__
from ubunye_ci.core.errors import Failure

#: Seconds for one answer, for a whole job with its retries, and before the first retry.
TIMEOUT, DEADLINE, PAUSE = 10.0, 45.0, 0.5
TRIES, MAX_PAGES = 3, 100
T = TypeVar("T")


class ApiError(Failure):
    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        #: Seconds to wait before another try; None when another try would not help.
        self.wait = wait


class Api:
    def __init__(
        self, url: str, headers: Mapping[str, str], remedy: str, ca_file: str | None = None
    ) -> None:
        """`remedy` names the token and scope that are needed when the server refuses."""
        self._url, self._headers, self._remedy = url.rstrip("/") + "/", headers, remedy
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"ubunye-ci/{__version__}"
        self._session.auth = lambda request: request  # or a .netrc would replace our header
        self._verify: str | bool = ca_file or True

    def call(self, method: str, path: str, body: object = None, **query: str | int) -> Any:
        return self._json(self._send(method, urljoin(self._url, path), body, query))

    def pages(self, path: str, **query: str | int) -> Iterator[Any]:
        """Each item of a list. A short page is not the last: only the headers say which is."""
        url, query = urljoin(self._url, path), {"per_page": 100, **query}
        for _ in range(MAX_PAGES):
            response = self._send("GET", url, None, query)
            yield from self._json(response)
            if page := response.headers.get("x-next-page"):
                query["page"] = page
            elif link := response.links.get("next"):
                url, query = urljoin(url, link["url"]), {}
            else:
                return
        raise ApiError(f"the list has more than {MAX_PAGES} pages.")

    def _send(
        self, method: str, url: str, body: object, query: Mapping[str, str | int]
    ) -> requests.Response:
        if urlsplit(url)[:2] != urlsplit(self._url)[:2]:
            raise ApiError("the API pointed to another server, which must not get the token.")
        try:
            response = self._session.request(
                method,
                url,
                params=query,
                json=body,
                headers=self._headers,
                timeout=TIMEOUT,
                verify=self._verify,
                allow_redirects=False,
            )
        except (requests.RequestException, UnicodeError) as error:
            # The error's own text may quote a header, and so the token.
            raise ApiError(f"the API did not answer ({type(error).__name__}).", wait=0) from None
        status = response.status_code
        if (delay := _throttled(response)) is not None:
            raise ApiError(f"the API is limiting requests (HTTP {status}).", status, delay)
        # Azure answers a bad token with its sign-in page.
        if status in (203, 302, 401, 403, 404):
            raise ApiError(f"the API refused (HTTP {status}). {self._remedy}", status)
        if status >= 300:
            raise ApiError(f"the API answered HTTP {status}.", status, 0 if status >= 500 else None)
        return response

    def _json(self, response: requests.Response) -> Any:
        return response.json() if response.content else None


def _throttled(response: requests.Response) -> float | None:
    """The seconds that the server wants us to wait, if it is throttling us."""
    headers = response.headers
    if response.status_code not in (403, 429, 503):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return float(after)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, float(reset) - time.time())
    if response.status_code == 429 or re.search("rate limit", response.text[:1000], re.I):
        return 60.0
    return None


def with_retries(job: Callable[[], T]) -> T:
    """Do a job of several requests, within the deadline.

    The whole job is tried again, not its last request: a POST that seemed to fail may have been
    carried out, and only reading again shows it.
    """
    end = time.monotonic() + DEADLINE
    result: Future[T] = Future()

    def work() -> None:
        for number in range(1, TRIES + 1):
            try:
                return result.set_result(job())
            except ApiError as error:
                delay = max(error.wait or 0, PAUSE * number)
                if error.wait is None or number == TRIES or time.monotonic() + delay > end:
                    return result.set_exception(error)
                time.sleep(delay)
            except Exception as error:
                odd = f"the API's answer was not as documented ({type(error).__name__})."
                return result.set_exception(ApiError(odd))
        return None

    # A server that trickles its answer never trips a socket's timeout.
    threading.Thread(target=work, daemon=True).start()
    if not wait([result], DEADLINE).done:
        raise ApiError(f"the API did not finish answering in {DEADLINE:.0f} s.")
    return result.result()
