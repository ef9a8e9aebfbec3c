"""The names that records give to paths and tables, the same on every runner."""

from __future__ import annotations

import functools
import posixpath
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from ubunye_ci.project import datasets, writes
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.tasks import Task

#: Ends a path, so that a search of the records' bytes can tell a folder from all that is in it.
END = "|"
_NOWHERE = datasets.Context(Path("/"))


class DatasetName(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: str
    #: One text, not parts, so that the redactor still knows a secret that holds a slash.
    name: str
    #: An output that leaves nothing of the earlier data.
    replaces: bool = False


def of_task(task: Task, root: Path) -> dict[str, Any]:
    """A record's `environment.datasets`."""
    root = root.resolve()

    def entry(dataset: Dataset, replaces: bool) -> dict[str, Any]:
        found = of_place(dataset, root).model_copy(update={"replaces": replaces})
        mark = (
            {"search": fixed_folder(found.name) + END} if dataset.kind in ("local", "url") else {}
        )
        return {**found.model_dump(exclude_defaults=True), **mark}

    return {
        "root": posixpath.join(root.as_posix(), ""),
        "inputs": {name: [entry(p, False) for p in read] for name, read in task.reads.items()},
        "outputs": {
            name: [entry(dataset, _replaces(writes.of_output(task, name))) for dataset in written]
            for name, written in task.writes.items()
        },
    }


def _replaces(write: writes.Write) -> bool:
    """The cluster's own settings, which are not known here, may spare other partitions."""
    return write.effect is writes.Effect.REPLACES_ALL and not write.partition_by


def of_place(dataset: Dataset, root: Path) -> DatasetName:
    return DatasetName(kind=dataset.kind, name=dataset.name(root))


def fixed_folder(name: str) -> str:
    """A path without its first glob and what follows."""
    fixed = fixed_start(name)
    return name if fixed == name else fixed.rpartition("/")[0] or "."


def fixed_start(name: str) -> str:
    """The text before the first glob."""
    return re.split(r"[*?\[{]", name, maxsplit=1)[0]


@functools.lru_cache(maxsize=10_000)
def of_location(connector: str, location: str) -> DatasetName:
    """What can be told from a record that the engine wrote by itself."""
    if connector == "jdbc":
        server, _, table = location.rpartition("/")
        block = {"url": server, "table": table}
    elif connector == "rest_api":
        block = {"url": location}
    elif connector in ("hive", "unity") or (connector == "delta" and "/" not in location):
        block = {"table": location}
    elif ":/" in location:
        block = {"path": location}
    else:
        return DatasetName(kind="local", name=posixpath.normpath(location))
    found = datasets.of_block({"format": connector, **block}, _NOWHERE)[0]
    return of_place(found, Path("\0"))


@functools.lru_cache(maxsize=100_000)
def spellings(kind: str, name: str, root: str) -> tuple[Dataset, ...]:
    """The datasets that a name stands for. A path in a repository has two: within it, and whole."""
    if kind == "local":
        paths = dict.fromkeys([name, posixpath.join(root, name)])
        return tuple(
            Dataset("local", ("/" if path.startswith("/") else ".", *_parts(path)))
            for path in paths
        )
    if kind == "url":
        return (Dataset("url", tuple(_parts(name.replace(":/", "/", 1)))),)
    if kind == "table":
        return (datasets.of_table(name, _NOWHERE),)
    if kind == "jdbc":
        server, _, table = name.rpartition("/")
        return (Dataset("jdbc", (server, *datasets.of_table(table, _NOWHERE).parts[1:])),)
    return (Dataset("service", (name,)),)


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".")]
