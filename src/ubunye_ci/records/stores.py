"""Which record store a setting names: a folder, a bucket or a table."""

from __future__ import annotations

import os
import re
import site
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ubunye_ci.core.errors import UsageError
from ubunye_ci.installer import environments
from ubunye_ci.records.file_stores import S3, BucketStore, FolderStore
from ubunye_ci.records.store import RecordStore
from ubunye_ci.records.table import SparkAccess, TableStore
from ubunye_ci.workers import isolation

if TYPE_CHECKING:
    from ubunye_ci.project.tasks import Task

#: In the pipelines folder, where the engine keeps its own records.
DEFAULT = ".ubunye/lineage"
_NAME = r"(?:\w+|`[^`./\\\x00-\x1f]+`)"
_TABLE = re.compile(rf"{_NAME}(?:\.{_NAME}){{1,2}}")
_DOTTED = re.compile(r"[^./\\:~]+(?:\.[^./\\:]+)+")


def kind_of(where: str) -> type[RecordStore]:
    """Two or three names joined by dots are a table."""
    if "://" in where and not where.lower().startswith("file:"):
        return BucketStore
    return TableStore if _TABLE.fullmatch(where) else FolderStore


def resolve(where: str, start: Path) -> str:
    """A table or URL as it is, or a folder's absolute path. What might be either is refused."""
    kind = kind_of(where)
    if (start / where).exists() if kind is TableStore else _DOTTED.fullmatch(where):
        raise UsageError(
            f"The record store '{where}' could be a table or a folder. Write ./{where} for a "
            "folder. For a table, write SCHEMA.TABLE or CATALOG.SCHEMA.TABLE with each name "
            "between backticks."
        )
    if kind is not FolderStore:
        return where
    if where.lower().startswith("file:"):
        where = unquote(re.sub(r"(?i)^file:(//(localhost)?)?", "", where))
    elif re.match(r"[A-Za-z][\w+.-]+:/", where):
        raise UsageError(
            f"The record store '{where}' is neither a folder nor a URL. "
            "Write it like /mnt/records or s3://bucket/records."
        )
    return os.path.abspath(start / os.path.expanduser(where))


def configured(task: Task, key: str, given: str | None = None) -> str | None:
    """`run_records` or its fallback, resolved. A flag, job parameter or variable is `given`."""
    if given:
        return resolve(given, task.request.workdir)
    file = task.settings_file
    values = [getattr(layer, key) for layer in file.layers(task.deploy_target)]
    if not (typed := next(filter(None, reversed(values)), None)):
        return None
    rendered = task.render(typed)
    for why in (*rendered.missing.values(), *rendered.broken.values()):
        raise UsageError(f"{key} in ubunye-ci.yaml {why}.")
    where = str(rendered.value).strip()
    return resolve(where, file.folder) if where else None


def open_store(
    where: str, spark: SparkAccess, task: Callable[[], Task] | None = None
) -> RecordStore:
    """`where` is resolved. A bucket gets the packages and variables of the `task`, if there is one."""
    kind = kind_of(where)
    if kind is FolderStore:
        return FolderStore(where)
    if kind is TableStore:
        return TableStore(where, spark)
    own = task() if task else None
    if own and own.requirements and not S3.match(where):  # its filesystem may be among them
        base = environments.lock_file("base")
        folder = environments.ensure([base], own.requirements, own.request.workdir)
        site.addsitedir(str(next(folder.glob("[Ll]ib/**/site-packages"))))
    with isolation.variables(own.environment if own else {}):
        return BucketStore(where)
