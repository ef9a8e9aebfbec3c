"""Record stores made of files: a local folder, or a bucket. No request waits for ever."""

from __future__ import annotations

import os
import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import write_whole
from ubunye_ci.installer import environments
from ubunye_ci.records.record import MAX_RECORD_BYTES, RECORD_NAME, TOO_LARGE, StoredRecord, parse
from ubunye_ci.records.store import (
    TIMEOUT,
    RecordStore,
    Search,
    StoreError,
    request_timeout,
    spellings,
)

T = TypeVar("T")
S3 = re.compile(r"(?i)s3a?://")
_AT_ONCE = 32
_LOCATION = re.compile(rb'"location":\s*"(?:[^"\\]|\\.)*')
_TABLE_ID = re.compile(rb'"table_id":\s*"[^"]*')
#: Files by their paths within the store. One that is not to be fetched has the reason.
_Listing = dict[str, str | None]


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


class _FileStore(RecordStore):
    @abstractmethod
    def _list(self, under: str) -> _Listing: ...

    @abstractmethod
    def _fetch(self, names: Iterable[str]) -> Iterator[bytes]: ...

    def save(self, files: Mapping[str, str]) -> None:
        # A digest must never lie beside the unfinished form of its record.
        for ending in (".json", ".sha256"):
            self.put({name: text for name, text in files.items() if name.endswith(ending)})

    def read(self, tasks: Sequence[str] | None = None) -> Iterator[StoredRecord]:
        for under in [""] if tasks is None else tasks:
            listing = self._list(under)
            yield from _lost(listing)
            yield from self._parse(_records(listing), listing)

    def search(self, identifier: str | None = None) -> Search:
        """Reads the store once, and keeps of each record only the part that names its data."""
        listing, by_datasets = self._list(""), dict[bytes, list[str]]()
        names, lost = _records(listing), list(_lost(listing))
        due = []
        for name, content in zip(names, self._fetch(names), strict=True):
            if not content or (identifier and identifier.encode() in content):
                due.append(name)
            else:
                by_datasets.setdefault(_datasets(content), []).append(name)

        def find(texts: Sequence[str]) -> Iterator[StoredRecord]:
            wanted = [text.encode() for text in spellings(texts)]
            for part in [part for part in by_datasets if any(text in part for text in wanted)]:
                due.extend(by_datasets.pop(part))
            yield from lost
            yield from self._parse(due, listing)
            lost.clear()
            due.clear()

        return find

    def _parse(self, names: Sequence[str], listing: _Listing) -> Iterator[StoredRecord]:
        digests = {n: d for n in names if listing.get(d := f"{n[:-5]}.sha256", "absent") is None}
        lines = self._fetch(digests.values())
        for name, content in zip(names, self._fetch(names), strict=True):
            if stored := parse(name, content, next(lines) if name in digests else None):
                yield stored


def _records(listing: _Listing) -> list[str]:
    return sorted(name for name, why in listing.items() if name.endswith(".json") and not why)


def _lost(listing: _Listing) -> Iterator[StoredRecord]:
    """What cannot be read, and the records of which only the digest is left."""
    for name, why in listing.items():
        if why:
            yield StoredRecord(name, problem=why)
        elif name.endswith(".sha256") and (record := f"{name[:-7]}.json") not in listing:  # noqa: SIM102
            if RECORD_NAME.fullmatch(record.rpartition("/")[2]):
                yield StoredRecord(record, problem="it was deleted, and only its digest is left")


def _datasets(content: bytes) -> bytes:
    """`environment.places` and Delta's ids, or else the locations; all of a file with neither."""
    start = content.find(b'"places":')
    if start < 0:
        return b"".join(_LOCATION.findall(content)) or content
    return content[start : content.find(b"\n    }", start)] + b"".join(_TABLE_ID.findall(content))


class FolderStore(_FileStore):
    def __init__(self, where: str) -> None:
        self.where = where

    def put(self, files: Mapping[str, str]) -> None:
        list(_with_timeout(partial(write_whole, Path(self.where, n), t) for n, t in files.items()))

    def contents(self, folder: str) -> list[str]:
        def read() -> list[str]:
            try:
                names = os.listdir(Path(self.where, folder))
            except FileNotFoundError:
                return []
            whole = (Path(self.where, folder, name) for name in names if not name.startswith("."))
            return [path.read_text(encoding="utf-8") for path in whole]

        return _once(read)

    def _list(self, under: str) -> _Listing:
        listing: _Listing = {}
        top, refused = os.path.join(self.where, ""), list[OSError]()
        for folder, inner, names in os.walk(top + under, onerror=refused.append):
            inner[:] = (name for name in inner if name != ".batches")
            inside = os.path.join(folder, "")[len(top) :].replace(os.sep, "/")
            listing.update(dict.fromkeys(inside + name for name in names))
        for error in refused:
            if not isinstance(error, FileNotFoundError):
                listing[error.filename[len(top) :] or "."] = f"it cannot be read: {error.strerror}"
        return listing

    def _fetch(self, names: Iterable[str]) -> Iterator[bytes]:
        for name in names:
            content = b""  # which is reported as damaged
            with suppress(OSError), open(f"{self.where}/{name}", "rb", buffering=0) as file:
                # A huge file is read just far enough to show that it is over the limit.
                content = file.read(min(os.fstat(file.fileno()).st_size, MAX_RECORD_BYTES + 1))
            yield content


class BucketStore(_FileStore):
    """Any fsspec URL. Its endpoint and credentials are those of the environment when it is made."""

    def __init__(self, where: str) -> None:
        self.where = where
        try:
            if S3.match(where):
                environments.activate("s3")
            self._connected, self._root = _once(self._connect, max(request_timeout(), 30))
        except Failure as failure:
            self.fault, self._root = str(failure).rstrip("."), ""

    def _connect(self) -> tuple[Any, str]:
        import fsspec

        scheme, _, rest = self.where.partition("://")
        try:
            system, root = fsspec.url_to_fs(f"{scheme.lower()}://{rest}", skip_instance_cache=True)
        except ImportError as error:
            raise ImportError(f"{error}. Name that package in `requirements`") from error
        if S3.match(self.where):
            system.connect()
        return system, root.rstrip("/")

    @property
    def _system(self) -> Any:
        if self.fault:
            raise StoreError(self.fault)
        return self._connected

    def put(self, files: Mapping[str, str]) -> None:
        def write(path: str, text: str) -> None:
            if not self._system.async_impl:  # on an object store this would make a bucket
                self._system.makedirs(path.rpartition("/")[0], exist_ok=True)
            self._system.pipe_file(path, text.encode())

        list(_with_timeout(partial(write, f"{self._root}/{n}", text) for n, text in files.items()))

    def contents(self, folder: str) -> list[str]:
        return [content.decode(errors="replace") for content in self._fetch(self._sizes(folder))]

    def _list(self, under: str) -> _Listing:
        # A listing is one request per thousand files.
        sizes = self._sizes(under, 20 * request_timeout())
        if not (sizes or under):
            _once(self._require)
        return {
            name: TOO_LARGE if size > MAX_RECORD_BYTES else None
            for name, size in sizes.items()
            if name.endswith((".json", ".sha256"))
        }

    def _sizes(self, folder: str, seconds: float | None = None) -> dict[str, int]:
        """Of every file in the folder, at any depth, by its path within the store."""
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
            name: about.get("size") or 0
            for path, about in _once(find, seconds).items()
            if (name := path.lstrip("/")[len(self._root.lstrip("/")) :].lstrip("/")).rstrip("/")
            != folder
        }

    def _require(self) -> None:
        """An object store has no empty folders, so there only the bucket has to exist."""
        top = (self._system.async_impl and self._root.partition("/")[0]) or self._root
        try:
            with suppress(PermissionError):  # a role may see only its own prefix
                self._system.ls(top, detail=False)
        except FileNotFoundError:
            raise OSError(f"'{top}' does not exist. Check its name and the account") from None

    def _fetch(self, names: Iterable[str]) -> Iterator[bytes]:
        return _with_timeout(partial(self._system.cat_file, f"{self._root}/{n}") for n in names)
