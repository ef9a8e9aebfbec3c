"""Searching a folder of records several times for the price of reading it once."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ubunye_ci.records import stores

_LOCATION = re.compile(rb'"location":\s*"(?:[^"\\]|\\.)*')


class FolderSearch:
    """Keeps the part of each record that names its data. Gives out a record once."""

    def __init__(self, root: str, identifier: str | None) -> None:
        """Records that hold the `identifier` anywhere come with the first search."""
        self._root, self._files = root, dict[bytes, list[str]]()
        self._first: list[str] = []
        self._deleted: list[stores.Stored] = []
        wanted = identifier and identifier.encode()
        for folder, inner, names in os.walk(root, onerror=lambda e: self._first.append(e.filename)):
            inner[:] = sorted(name for name in inner if name != ".batches")
            inside = f"{folder}/"[len(root) + 1 :]
            self._deleted += stores.deleted({inside + name for name in names})
            for path in (f"{folder}/{name}" for name in sorted(names) if name.endswith(".json")):
                content = _read(path)
                if not content or (wanted and wanted in content):
                    self._first.append(path)
                else:
                    self._files.setdefault(_gist(content), []).append(path)

    def __call__(self, texts: Sequence[str]) -> Iterator[stores.Stored]:
        paths, self._first = self._first, []
        deleted, self._deleted = self._deleted, []
        yield from deleted
        for gist in list(filter(stores.matcher(texts), self._files)):
            paths += self._files.pop(gist)
        for path in paths:
            name = path[len(self._root) + 1 :]
            if (content := _read(path)) is None:
                yield stores.Stored(name, b"", {}, None, "it cannot be opened")
            else:
                yield stores.parse(name, content, _read(f"{path[:-5]}.sha256"))


def _read(path: str) -> bytes | None:
    with suppress(OSError):
        return stores.read_file(path)
    return None


def _gist(content: bytes) -> bytes:
    """`environment.places`, or else the locations; all of a file that has neither."""
    start = content.find(b'"places":')
    if start < 0:
        return b"".join(_LOCATION.findall(content)) or content
    return content[start : content.find(b"\n    }", start)]
