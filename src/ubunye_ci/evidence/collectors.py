"""Posting to a collector, which may refuse, throttle, fail or stall."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import MaxRetryError

from ubunye_ci import __version__

_SENDERS, _ANSWER_BYTES = 4, 65_536
_LONGEST_PAUSE = 10


class _Retry(Retry):
    def increment(self, *arguments: Any, **named: Any) -> Any:
        """A collector that asks for a long pause is given up on, so that it holds up no job."""
        response = named.get("response")
        if response is not None and (self.get_retry_after(response) or 0) > _LONGEST_PAUSE:
            raise MaxRetryError(named["_pool"], "")
        return super().increment(*arguments, **named)


# Only an answer is retried: a request that got none may have been carried out.
_RETRY = _Retry(
    total=2,
    connect=False,
    read=False,
    status_forcelist=(429, 502, 503, 504),
    allowed_methods=None,
    backoff_factor=0.2,
    raise_on_status=False,
)


class _Refused(Exception):
    pass


class Delivery:
    """Starts at once. The bodies of one batch go in order; the first refusal stops them all."""

    def __init__(
        self, url: str, headers: Mapping[str, str], batches: Sequence[Sequence[Any]], seconds: float
    ) -> None:
        self._url, self._headers, self._seconds = url, headers, seconds
        self._end = time.monotonic() + seconds
        self._waiting, self._total = list(reversed(batches)), sum(map(len, batches))
        self._taken: list[None] = []
        self._problem: str | None = None
        # Daemons, since a server that trickles its answer never trips a socket's timeout.
        self._threads = [
            threading.Thread(target=self._work, daemon=True) for _ in batches[:_SENDERS]
        ]
        for thread in self._threads:
            thread.start()

    def problem(self) -> str | None:
        """Wait for the end or the deadline, and say what went wrong."""
        for thread in self._threads:
            thread.join(max(0.0, self._end - time.monotonic()))
        if len(self._taken) == self._total:
            return None
        self._problem = self._problem or self._late
        return f"{self._problem}, and took {len(self._taken):,} of {self._total:,} requests"

    @property
    def _late(self) -> str:
        return f"did not finish in {self._seconds:g} s"

    def _work(self) -> None:
        with requests.Session() as session, suppress(IndexError):
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
            session.headers["User-Agent"] = f"ubunye-ci/{__version__}"
            if any(name.lower() == "authorization" for name in self._headers):
                session.auth = lambda request: request  # or a .netrc would replace the header
            try:
                while not self._problem:
                    for body in self._waiting.pop():
                        self._post(session, body)
                        self._taken.append(None)
            except _Refused as why:
                self._problem = self._problem or str(why)

    def _post(self, session: requests.Session, body: Any) -> None:
        if (left := self._end - time.monotonic()) <= 0:
            raise _Refused(self._late)
        try:
            with session.post(
                self._url,
                json=body,
                headers=self._headers,
                timeout=left,
                stream=True,
                allow_redirects=False,  # another server must not get the headers
            ) as response:
                answer = response.raw.read(_ANSWER_BYTES, decode_content=True)
        except requests.Timeout:
            raise _Refused(self._late) from None
        except Exception as error:
            # The error's own text may quote the address or a header, and so a secret.
            raise _Refused(f"could not be reached ({type(error).__name__})") from None
        if response.status_code >= 300:
            raise _Refused(f"answered HTTP {response.status_code}")
        if _rejected(answer):
            raise _Refused("rejected some of the data")


def _rejected(answer: bytes) -> bool:
    """OTLP answers 200 even when it drops points."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return int(json.loads(answer)["partialSuccess"]["rejectedDataPoints"]) > 0
    return False
