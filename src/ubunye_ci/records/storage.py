"""Named files in a local folder or under an fsspec URL. No request waits for ever."""

from __future__ import annotations

import math
import os
import re
import site
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.core.files import write_whole
from ubunye_ci.installer import environments

T = TypeVar("T")
TIMEOUT = "UBUNYE_RUN_RECORDS_TIMEOUT"
_AT_ONCE = 32
_S3 = re.compile(r"(?i)s3a?://")


class StoreError(Failure):
    """A store could not be read or written. The message is the bare cause."""


class Storage(Protocol):
    """What a ledger needs of a store. Both methods raise StoreError."""

    def put(self, files: Mapping[str, str]) -> None: ...

    def contents(self, folder: str) -> list[str]:
        """The text of each file in the folder, with all that was put before this call."""


def request_timeout() -> float:
    """The seconds that one request may take, with its library's own retries."""
    typed = os.environ.get(TIMEOUT, "").strip() or "30"
    try:
        seconds = float(typed.lower().removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 86_400:
        raise UsageError(f"{TIMEOUT} is '{typed}'. Set it to a number of seconds, such as 30.")
    return seconds


def _with_timeout(requests: Iterable[Callable[[], T]], seconds: float | None = None) -> Iterator[T]:
    # Daemon threads, since an executor's would keep the process alive for a stalled store.
    def serve(request: Callable[[], T], future: Future[T]) -> None:
        try:
            future.set_result(request())
        except Exception as error:  # each filesystem has exceptions of its own
            cause = str(error).strip().rstrip(".") or type(error).__name__
            future.set_exception(StoreError(cause))

    seconds, waiting = seconds or request_timeout(), iter(requests)
    while some := list(islice(waiting, _AT_ONCE)):
        futures: list[Future[T]] = [Future() for _ in some]
        for pair in zip(some, futures, strict=True):
            threading.Thread(target=serve, args=pair, daemon=True).start()
        if wait(futures, seconds).not_done:
            raise StoreError(f"it gave no answer in {seconds:g} s ({TIMEOUT} sets this limit)")
        yield from (future.result() for future in futures)


def _once(request: Callable[[], T], seconds: float | None = None) -> T:
    return next(_with_timeout([request], seconds))


def use_requirements(url: str, requirements: Sequence[str], workdir: Path) -> None:
    """Make the project's packages importable here, if the URL's filesystem may be among them."""
    if requirements and not _S3.match(url):
        folder = environments.ensure([environments.lock_file("base")], requirements, workdir)
        site.addsitedir(str(next(folder.glob("[Ll]ib/**/site-packages"))))


class Folder:
    def __init__(self, root: str) -> None:
        self._root = Path(root)

    def put(self, files: Mapping[str, str]) -> None:
        list(_with_timeout(partial(write_whole, self._root / n, text) for n, text in files.items()))

    def contents(self, folder: str) -> list[str]:
        def read() -> list[str]:
            try:
                names = os.listdir(self._root / folder)
            except FileNotFoundError:
                return []
            whole = (self._root / folder / name for name in names if not name.startswith("."))
            return [path.read_text(encoding="utf-8") for path in whole]

        return _once(read)


class Bucket:
    """It takes its endpoint and credentials from the environment as it is when this is made."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        self._url, self._is_s3 = f"{scheme.lower()}://{rest}", bool(_S3.match(url))
        if self._is_s3:
            try:
                environments.activate("s3")
            except Failure as failure:
                raise StoreError(str(failure).rstrip(".")) from failure
        self._system, self._root = _once(self._connect, max(request_timeout(), 30))

    def _connect(self) -> tuple[Any, str]:
        import fsspec

        try:
            system, root = fsspec.url_to_fs(self._url, skip_instance_cache=True)
        except ImportError as error:
            raise ImportError(f"{error}. Name that package in `requirements`") from error
        if self._is_s3:
            system.connect()
        return system, root.rstrip("/")

    def put(self, files: Mapping[str, str]) -> None:
        def write(path: str, text: str) -> None:
            if not self._system.async_impl:  # on an object store this would make a bucket
                self._system.makedirs(path.rpartition("/")[0], exist_ok=True)
            self._system.pipe_file(path, text.encode())

        list(_with_timeout(partial(write, f"{self._root}/{n}", text) for n, text in files.items()))

    def contents(self, folder: str) -> list[str]:
        names = (f"{folder}/{name}" for name in self.sizes(folder))
        return [content.decode(errors="replace") for content in self.fetch(names)]

    def sizes(self, folder: str = "", seconds: float | None = None) -> dict[str, int]:
        """Of every file at any depth, by its name relative to the folder."""
        top = f"{self._root}/{folder}".rstrip("/")

        def find() -> dict[str, Any]:
            self._system.invalidate_cache()
            try:
                # `find` alone may take a listing that failed for an empty one.
                self._system.ls(top, detail=False)
            except FileNotFoundError:
                return {}
            self._system.invalidate_cache()
            return dict(self._system.find(top, detail=True))

        return {
            name.lstrip("/"): about.get("size") or 0
            for path, about in _once(find, seconds).items()
            if (name := path.lstrip("/")[len(top.lstrip("/")) :]).strip("/")
        }

    def require(self) -> None:
        """An object store has no empty folders, so there only the bucket has to exist."""
        top = (self._system.async_impl and self._root.partition("/")[0]) or self._root

        def look() -> None:
            try:
                with suppress(PermissionError):  # a role may see only its own prefix
                    self._system.ls(top, detail=False)
            except FileNotFoundError:
                raise OSError(f"'{top}' does not exist. Check its name and the account") from None

        _once(look)

    def fetch(self, names: Iterable[str]) -> Iterator[bytes]:
        return _with_timeout(partial(self._system.cat_file, f"{self._root}/{n}") for n in names)
