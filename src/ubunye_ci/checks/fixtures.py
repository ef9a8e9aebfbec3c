"""Files that stand in for inputs from outside the repository."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ubunye_ci.core.errors import Failure, did_you_mean
from ubunye_ci.core.files import portable
from ubunye_ci.project.packs import FIXTURES
from ubunye_ci.project.settings import Fixture
from ubunye_ci.project.tasks import Task

_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
}
_CSV = {"header": "true", "inferSchema": "true", "escape": '"', "multiLine": "true"}


def file_stem(name: str) -> str:
    """What the fixture of an input or table is called in a task's fixtures folder."""
    return portable(name.replace("`", "").replace("/", "_"))


def find(task: Task, names: Iterable[str], original: Mapping[str, Any]) -> dict[str, Any] | None:
    """The input block that reads the first fixture with one of these names, if there is one."""
    named = {key.lower(): (key, value) for key, value in task.settings.fixtures.items()}
    folder = task.folder / FIXTURES
    beside = sorted(folder.iterdir()) if folder.is_dir() else []
    for name in names:
        if entry := named.get(name.lower().replace("`", "")):
            return _block(_existing(task, entry[1]), entry[1], original)
        for path in beside:
            stem = path.stem if path.suffix.lower() in _FORMATS else path.name
            if stem.lower() == file_stem(name).lower():
                return _block(path, Fixture(path=path.name), original)
    return None


def _existing(task: Task, fixture: Fixture) -> Path:
    file = task.settings_file
    path = (file.folder / fixture.path).resolve()
    if not path.exists():
        beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        raise file.error(
            f"the fixture {fixture.path} of {task.id} is not there, "
            f"or git ignores it.{did_you_mean(path.name, beside)}",
            "tasks",
        )
    return path


def _block(path: Path, fixture: Fixture, original: Mapping[str, Any]) -> dict[str, Any]:
    if original.get("format") == "binary":
        return {**original, "path": str(path)}
    first = next((p for p in sorted(path.rglob("[!._]*")) if p.is_file()), path)
    file_format = fixture.file_format or _FORMATS.get(first.suffix.lower(), "parquet")
    block: dict[str, Any] = {"format": "s3", "path": str(path), "file_format": file_format}
    options: dict[str, Any] = dict(_CSV) if file_format == "csv" else {}
    if original.get("format") == "s3" and original.get("file_format") == file_format:
        # A sample of the real file is read as the real file is.
        options, block["schema"] = dict(original.get("options") or {}), original.get("schema")
    if first.is_file() and file_format in ("csv", "json"):
        with first.open("rb") as file:
            start = file.read(65536).decode("utf-8-sig", errors="replace").lstrip()
        if file_format == "csv":
            options = _with_separator(options, start.partition("\n")[0])
            if not (fixture.options or fixture.ddl) and (fault := _misreading(start, options)):
                raise Failure(
                    f"The fixture {first.name} {fault}. Save it as plain UTF-8 CSV, or give its "
                    "`options` under `fixtures` in ubunye-ci.yaml."
                )
        elif re.match(r"\[|\{\s*\n", start):
            options["multiLine"] = "true"
    given = {key.lower().replace("delimiter", "sep") for key in fixture.options}
    options = {
        k: v for k, v in options.items() if k.lower().replace("delimiter", "sep") not in given
    }
    return {
        **block,
        "options": {**options, **fixture.options},
        "schema": fixture.ddl or block.get("schema"),
    }


def _with_separator(options: dict[str, Any], header: str) -> dict[str, Any]:
    """A spreadsheet saves with semicolons in much of the world; that is not one wide column."""
    names = [key for key in options if key.lower() in ("sep", "delimiter")]
    bare = re.sub(r'"[^"]*"', "", header)
    if names and options[names[0]] in bare:
        return options
    separator = max(",;\t|", key=bare.count)
    return {**{k: v for k, v in options.items() if k not in names}, "sep": separator}


def _misreading(start: str, options: dict[str, Any]) -> str | None:
    """Why a CSV that starts like this would not be read as its author saw it."""
    given = {key.lower(): str(value) for key, value in options.items()}
    if "encoding" not in given and re.search("[\0\ufffd]", start[:-4]):
        return "is not UTF-8"
    if start.lower().lstrip('"').startswith("sep="):
        return "starts with Excel's `sep=` line"
    separator = given.get("sep") or given.get("delimiter") or ","
    header, *lines = [*re.sub(r'"[^"]*"', "x", start).splitlines()[:50], ""]
    names = header.split(separator)
    if given.get("header", "").lower() == "true" and names[0] and not any(names[1:]):
        widths = {line.count(mark) for mark in (separator, ";") for line in lines[:1]}
        if max(widths) > 0 and (len(names) == 1 or len(names) > 2):
            return "has a title line above its header"
    cells = (cell for line in lines for cell in line.split(separator))
    if separator == ";" and any(re.fullmatch(r"-?[\d. ]+,\d+", cell) for cell in cells):
        return "writes numbers with a decimal comma, so they would be read as text"
    return None
