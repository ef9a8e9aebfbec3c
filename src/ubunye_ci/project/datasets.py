"""The paths and tables that inputs and outputs name, and when two of them are the same data."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from ubunye_ci.core.secrets import without_credentials
from ubunye_ci.project.templates import UNKNOWN

T = TypeVar("T")
ANY = "*"
_URL = re.compile(r"([A-Za-z][\w+.-]+):/+(.*)", re.DOTALL)
_SAME_STORE = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasbs": "wasb", "gcs": "gs"}
_FILE_TABLES = {"parquet", "delta", "csv", "json", "orc", "avro", "text", "binaryfile"}
_GLOB = re.compile(r"[*?\[]|\{[^{}]*,[^{}]*\}")


@dataclass(frozen=True)
class Dataset:
    kind: Literal["local", "url", "table", "jdbc", "service"]
    #: From the outside in. A dataset holds every dataset whose parts start with its own.
    parts: tuple[str, ...]
    #: As the config spells it.
    text: str = field(compare=False, default="")

    @property
    def path(self) -> Path:
        """A local dataset's path, up to its first glob."""
        fixed = next((n for n, part in enumerate(self.parts) if _GLOB.search(part)), None)
        return Path(*self.parts[:fixed])

    def name(self, root: Path) -> str:
        """As records keep it: with no credential, and a path as it is from `root` if within it."""
        first, *rest = self.parts
        if self.kind == "local":
            path = Path(*self.parts)
            return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
        if self.kind == "table":
            return _quoted(self.parts)
        if self.kind == "jdbc":
            return f"{without_credentials(first)}/{_quoted(rest)}"
        return without_credentials(f"{first}://{'/'.join(rest)}" if self.kind == "url" else first)

    def location(self, workdir: Path) -> str:
        """As reports show it: a local path by its name, and the rest as the config spells it."""
        if self.kind == "jdbc":
            return f"{without_credentials(self.parts[0])}/{self.text}"
        is_path = self.kind == "local" and not self.text.startswith("{{")
        return self.name(workdir) if is_path else self.text

    def overlaps(self, other: Dataset) -> bool:
        return self.kind == other.kind and all(map(_same_part, self.parts, other.parts))

    def might_be(self, other: Dataset) -> bool:
        """Whether it could overlap the other, whatever its unfilled `{{ ... }}` stand for."""
        if not UNKNOWN.search(self.text):
            return self.overlaps(other)
        if (self.kind in ("table", "jdbc")) != (other.kind in ("table", "jdbc")):
            return False
        if self.kind == "local" and not self.text.startswith("{{"):
            first = next(n for n, part in enumerate((*self.parts, "{{")) if "{{" in part)
            return Dataset("local", self.parts[:first]).overlaps(other)
        fixed = [word for word in re.split(r"[/.`]", UNKNOWN.sub("/", self.text).lower()) if word]
        theirs = "/".join(other.parts).lower()
        return not fixed or any(word in theirs for word in fixed)


def _quoted(parts: Iterable[str]) -> str:
    return ".".join(f"`{part}`" if "." in part else part for part in parts)


def _same_part(one: str, other: str) -> bool:
    return one == other or _fits(one, other) or _fits(other, one)


def _fits(pattern: str, name: str) -> bool:
    if not _GLOB.search(pattern):
        return False
    if choice := re.search(r"(?<!\{)\{([^{}]*,[^{}]*)\}", pattern):
        head, tail = pattern[: choice.start()], pattern[choice.end() :]
        return any(_same_part(head + option + tail, name) for option in choice[1].split(","))
    return fnmatchcase(name, pattern)


class Index(Generic[T]):
    """Values by dataset, found without comparing every pair."""

    def __init__(self) -> None:
        self._values: list[T] = []
        self._plain: dict[str, Index[T]] = {}
        self._globs: dict[str, Index[T]] = {}

    def add(self, dataset: Dataset, value: T) -> None:
        node = self
        for part in (dataset.kind, *dataset.parts):
            children = node._globs if _GLOB.search(part) else node._plain
            node = children.get(part) or children.setdefault(part, Index())
        node._values.append(value)

    def overlapping(self, dataset: Dataset) -> Iterator[T]:
        return self._find((dataset.kind, *dataset.parts))

    def _find(self, parts: tuple[str, ...]) -> Iterator[T]:
        yield from self._values
        if not parts or _GLOB.search(parts[0]):
            children = {**self._plain, **self._globs}
        else:
            exact = self._plain.get(parts[0])
            children = {**self._globs, **({parts[0]: exact} if exact else {})}
        for name, child in children.items():
            if not parts or _same_part(name, parts[0]):
                yield from child._find(parts[1:])


@dataclass(frozen=True)
class Context:
    """What a relative path or a short table name is relative to."""

    workdir: Path
    catalog: str | None = None
    schema: str | None = None


def of_block(block: Mapping[str, Any], context: Context) -> list[Dataset]:
    """The datasets that one input or output block names."""
    get = {key: str(value) for key, value in block.items() if value not in (None, "")}.get
    connector, path, query = get("format"), get("path"), get("sql")
    # The append ledger keys on these parts, so a new spelling would append batches again.
    if connector == "jdbc":
        server = re.sub(r"//[^/@]*@|[?;].*", "", get("url", ""))
        name = get("table") or get("dbtable") or ""
        if query or name.lstrip().startswith("("):
            names = [".".join(parts) for parts in tables_in(query or f"SELECT 1 FROM {name}")]
        else:
            names = [name]
        return [Dataset("jdbc", (server, *_dotted(name, 2, ANY)), name) for name in names]
    if connector == "rest_api":
        address = re.sub(r"(?<=//)[^/@]*@|\?.*", "", get("url", ""))
        return [Dataset("service", (address,), address)]
    if connector in ("s3", "binary"):
        return [of_path(path, context.workdir)] if path else []
    if query:
        return [_of_query_table(parts, context) for parts in tables_in(query)]
    spelled = [get("catalog"), get("db_name") or get("schema"), get("tbl_name")]
    table = get("table") or (spelled[2] and ".".join(filter(None, spelled)))
    if table:
        return [of_table(table, context)]
    return [of_path(path, context.workdir)] if path else []


def of_path(text: str, workdir: Path) -> Dataset:
    url = _URL.fullmatch(text)
    if url and url[1].lower() != "file":
        scheme = _SAME_STORE.get(url[1].lower(), url[1].lower())
        return Dataset("url", (scheme, *filter(None, url[2].split("/"))), text)
    local = os.path.join(workdir, "/" + url[2] if url else text)
    return Dataset("local", Path(real_path(local.rstrip("/") or "/")).parts, text)


def real_path(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.realpath(path) if not name else _real_child(real_path(folder), name)


@functools.lru_cache(maxsize=100_000)
def _real_child(folder: str, name: str) -> str:
    path = os.path.join(folder, name)
    return os.path.realpath(path) if os.path.islink(path) else os.path.normpath(path)


def of_table(name: str, context: Context) -> Dataset:
    catalog, schema, table = _dotted(name, 3, "")
    # An unnamed catalog is whichever is current on the cluster, so it may be any.
    catalog = catalog or (context.catalog or ANY).lower().strip("`")
    schema = schema or (context.schema or "default").lower().strip("`")
    return Dataset("table", (catalog, schema, table), name)


def _dotted(name: str, count: int, absent: str) -> tuple[str, ...]:
    parts = re.findall(r'`[^`]*`|"[^"]*"|(?:\{\{.*?\}\}|[^.`"])+', name.strip().lower())
    return (*[absent] * count, *(part.strip('`"[] ') for part in parts))[-count:]


def _of_query_table(parts: tuple[str, ...], context: Context) -> Dataset:
    if len(parts) == 2 and parts[0].lower() in _FILE_TABLES and "/" in parts[1]:
        return of_path(parts[1], context.workdir)
    dataset = of_table(".".join(f"`{part}`" for part in parts), context)
    return Dataset("table", dataset.parts, ".".join(parts))


@functools.lru_cache(maxsize=4096)
def tables_in(query: str) -> list[tuple[str, ...]]:
    """The tables a query reads, each as its name's parts."""
    import logging

    import sqlglot
    from sqlglot.optimizer.scope import traverse_scope

    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
    blanks = list(dict.fromkeys(UNKNOWN.findall(query)))
    text = UNKNOWN.sub(lambda found: f"blank{blanks.index(found[0])}_", query)
    try:
        scopes = traverse_scope(sqlglot.parse_one(text, dialect="databricks"))
    except (sqlglot.errors.SqlglotError, RecursionError):
        scopes = []
    if scopes:
        found = [
            tuple(part.name for part in table.parts)
            for scope in scopes
            for table in scope.tables
            if table.name
            and (table.db or table.name.lower() not in map(str.lower, scope.cte_sources))
        ]
    else:
        # Spark knows syntax that sqlglot does not, and a missed edge would mean stale data.
        plain = re.sub(r"(?is)'[^']*'|--[^\n]*|/\*.*?\*/|\bextract\s*\([^()]*\)", " ", text)
        names = re.findall(r"(?i)\b(?:from|join|table)\s+((?:`[^`]*`|[\w.])+)(?![\w.(])", plain)
        found = [tuple(p.strip("`") for p in re.findall(r"`[^`]*`|\w+", name)) for name in names]

    def filled(part: str) -> str:
        return re.sub(r"blank(\d+)_", lambda n: blanks[int(n[1])] if blanks else n[0], part)

    return list(dict.fromkeys(tuple(map(filled, parts)) for parts in found))
