"""What `run_records` names, and reading the records in a folder or under a URL."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.records.storage import Bucket, StoreError, request_timeout

MAX_RECORD_BYTES = 16 * 2**20
TOO_LARGE = f"it is over {MAX_RECORD_BYTES >> 20} MiB"
RUN_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_DIGEST_NAME = re.compile(rf"(?:^|/){RUN_ID}\.sha256$")
_NAME = r"(?:\w+|`[^`./\\\x00-\x1f]+`)"
_TABLE = re.compile(rf"{_NAME}(?:\.{_NAME}){{1,2}}")
_DOTTED = re.compile(r"[^./\\:~]+(?:\.[^./\\:]+)+")


@dataclass
class Stored:
    #: Its path within the store.
    name: str
    content: bytes
    #: Empty for a damaged file.
    record: dict[str, Any]
    #: `sha256:HEX` of the content as it was finished; None if that was never taken.
    digest: str | None
    #: What is wrong with a damaged file.
    problem: str | None = None


def is_url(where: str) -> bool:
    return "://" in where and not where.lower().startswith("file:")


def is_table(where: str, start: Path | None = None) -> bool:
    """Two or three names joined by dots are a table. What might be either is refused."""
    named = bool(_TABLE.fullmatch(where))
    if (named and ((start or Path()) / where).exists()) or (not named and _DOTTED.fullmatch(where)):
        raise UsageError(
            f"The record store '{where}' could be a table or a folder. Write ./{where} for a "
            "folder. For a table, write SCHEMA.TABLE or CATALOG.SCHEMA.TABLE with each name "
            "between backticks."
        )
    return named


def resolve(where: str, start: Path) -> str:
    """A table or URL as it is, or a folder's absolute path."""
    if is_url(where) or is_table(where, start):
        return where
    if where.lower().startswith("file:"):
        where = unquote(re.sub(r"(?i)^file:(//(localhost)?)?", "", where))
    elif re.match(r"[A-Za-z][\w+.-]+:/", where):
        raise UsageError(
            f"The record store '{where}' is neither a folder nor a URL. "
            "Write it like /mnt/records or s3://bucket/records."
        )
    return os.path.abspath(start / os.path.expanduser(where))


def files_of(record: dict[str, Any], *, finished: bool) -> dict[str, str]:
    """The record's file and, once it is finished, its digest's, in `sha256sum` form."""
    name = f"{record['run_id']}.json"
    if not finished:  # seldom read, and indenting takes several times as long
        return {name: json.dumps(record)}
    text = json.dumps(record, indent=2)
    line = f"{hashlib.sha256(text.encode()).hexdigest()}  {name}\n"
    return {name: text, f"{record['run_id']}.sha256": line}


def read(where: str, mentioning: Sequence[str] = ()) -> Iterator[Stored]:
    """Every record in a folder or under a URL; with `mentioning`, those holding one of the texts."""
    wanted = matcher(mentioning)
    if is_url(where):
        try:
            yield from read_bucket(Bucket(where), "", wanted)
        except StoreError as error:
            raise Failure(f"The record store {where} cannot be read: {error}.") from error
    elif os.path.isdir(folder := resolve(where, Path.cwd())):
        yield from read_folder(folder, "", wanted)
    else:
        raise UsageError(f"There is no folder of records at {where}.")


def matcher(mentioning: Sequence[str]) -> Callable[[bytes], bool]:
    texts = [text.encode() for text in spellings(mentioning)]
    return lambda content: not texts or any(text in content for text in texts)


def spellings(texts: Sequence[str]) -> list[str]:
    """As JSON spells them: we escape what is not ASCII, and the engine does not."""
    forms = (json.dumps(text, ensure_ascii=plain) for text in texts for plain in (True, False))
    return list(dict.fromkeys(form[1:-1].encode(errors="replace").decode() for form in forms))


def read_folder(root: str, under: str, wanted: Callable[[bytes], bool]) -> Iterator[Stored]:
    refused: list[OSError] = []
    for folder, inner, names in os.walk(os.path.join(root, under), onerror=refused.append):
        inner[:] = sorted(name for name in inner if name != ".batches")
        prefix = Path(folder).relative_to(root).as_posix()
        present = set(names)
        if wanted(b""):
            yield from deleted({f"{prefix}/{name}".removeprefix("./") for name in names})
        for name in sorted(name for name in names if name.endswith(".json")):
            inside, beside = f"{prefix}/{name}".removeprefix("./"), _digest_name(name)
            try:
                if wanted(content := read_file(f"{folder}/{name}")):
                    line = read_file(f"{folder}/{beside}") if beside in present else None
                    yield parse(inside, content, line)
            except OSError as error:
                yield Stored(inside, b"", {}, None, f"it cannot be read: {error.strerror}")
    for refusal in refused:
        if not isinstance(refusal, FileNotFoundError):
            name = os.path.relpath(refusal.filename, root)
            yield Stored(name, b"", {}, None, f"it cannot be read: {refusal.strerror}")


def read_bucket(bucket: Bucket, under: str, wanted: Callable[[bytes], bool]) -> Iterator[Stored]:
    # A listing is one request per thousand files.
    listed = bucket.sizes(under, 20 * request_timeout())
    if not (listed or under):
        bucket.require()
    sizes = {f"{under}/{name}".lstrip("/"): size for name, size in listed.items()}
    present = {name for name, size in sizes.items() if size <= MAX_RECORD_BYTES}
    if wanted(b""):
        yield from deleted(sizes)
    for name in sorted(name for name in sizes.keys() - present if name.endswith(".json")):
        yield Stored(name, b"", {}, None, TOO_LARGE)
    names = sorted(name for name in present if name.endswith(".json"))
    for start in range(0, len(names), 1000):
        some = names[start : start + 1000]
        kept = {n: text for n, text in zip(some, bucket.fetch(some), strict=True) if wanted(text)}
        beside = [name for name in map(_digest_name, kept) if name in present]
        lines = dict(zip(beside, bucket.fetch(beside), strict=True))
        yield from (parse(n, text, lines.get(_digest_name(n))) for n, text in kept.items())


def deleted(names: Collection[str]) -> Iterator[Stored]:
    """The records of which only the digest is among these files."""
    for name in sorted(n for n in names if n.endswith(".sha256") and _DIGEST_NAME.search(n)):
        if (record := f"{name.removesuffix('.sha256')}.json") not in names:
            yield Stored(record, b"", {}, None, "it was deleted, and only its digest is left")


def parse(name: str, content: bytes, digest_line: bytes | None) -> Stored:
    taken = None if digest_line is None else b"".join(digest_line.split()[:1])
    digest = None if taken is None else f"sha256:{taken.decode(errors='replace').lower()}"
    if len(content) > MAX_RECORD_BYTES:
        return Stored(name, content, {}, digest, TOO_LARGE)
    try:
        record = json.loads(content)
    except (ValueError, RecursionError):
        return Stored(name, content, {}, digest, "it is not valid JSON")
    if not (isinstance(record, dict) and record.keys() >= {"run_id", "task_path"}):
        return Stored(name, content, {}, digest, "it is not a run record")
    return Stored(name, content, record, digest)


def _digest_name(name: str) -> str:
    return f"{name.removesuffix('.json')}.sha256"


def read_file(path: str) -> bytes:
    """A huge file is read just far enough to show that it is over the limit."""
    with open(path, "rb", buffering=0) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_RECORD_BYTES + 1))
