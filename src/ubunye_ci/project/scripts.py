"""The .sql and .py files that run before and after a task."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ubunye_ci.core.findings import Finding
from ubunye_ci.engine.job import Script
from ubunye_ci.project.tasks import Task

MAX_BYTES = 5_000_000
# Databricks puts the first between the cells of a notebook that it exports.
_TOKEN = re.compile(
    r"""(?P<end>^-- COMMAND -{5,}|;)|(?P<comment>--[^\n]*|/\*.*?\*/)"""
    r"""|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|\$\$.*?\$\$|END\s+(?:IF|WHILE|LOOP|FOR|REPEAT|CASE)\b|\w+|\S""",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)


def paths(task: Task, when: str | None = None) -> list[Path]:
    """`when` is `before` or `after`; without it, both."""
    names = [
        n for key in ([when] if when else ["before", "after"]) for n in getattr(task.settings, key)
    ]
    return [(task.settings_file.folder / name).resolve() for name in names]


@dataclass
class Scripts:
    before: list[Script] = field(default_factory=list)
    after: list[Script] = field(default_factory=list)
    #: Why one cannot run. All are known before the task starts.
    problems: list[Finding] = field(default_factory=list)
    #: The variables and environment variables that they use.
    variables: set[str] = field(default_factory=set)
    environment: set[str] = field(default_factory=set)


def of_task(task: Task) -> Scripts:
    found = Scripts()
    for when in ("before", "after"):
        for name, path in zip(getattr(task.settings, when), paths(task, when), strict=True):
            try:
                getattr(found, when).append(_read(task, path, found))
            except (OSError, ValueError) as error:
                cause = f"cannot be read: {error.strerror}" if isinstance(error, OSError) else error
                document = task.settings_file.document
                found.problems.append(
                    Finding(
                        rule="invalid-script",
                        severity="error",
                        message=f"The `{when}` script {name} {cause}.",
                        task=task.id,
                        file=document.name if document else None,
                        line=document.line(when) if document else None,
                    )
                )
    return found


def as_deployed(task: Task) -> tuple[list[Finding], set[str]]:
    """The problems that no date or environment would mend, and the unset variables it needs."""

    def given(names: set[str]) -> Scripts:
        environment = {**task.request.environment, **dict.fromkeys(names, "1")}
        request = replace(task.request, dt=task.request.dt or "2000-01-01", environment=environment)
        return of_task(replace(task, request=request))

    unset = {name for name in given(set()).environment if not task.environment.get(name)}
    problems = given(unset).problems
    return problems, {name for name in unset if given(unset - {name}).problems != problems}


def _read(task: Task, path: Path, found: Scripts) -> Script:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"is over {MAX_BYTES // 1_000_000} MB. Load data through an input")
    content = path.read_bytes()
    # To Python and to SQL these are comments, so the cell would pass without having run.
    if cell := re.search(rb"(?m)^(?:#|--) MAGIC +(%(?!md)\w+)", content):
        raise ValueError(
            f"has a notebook's {cell[1].decode()} cell. Move it to a script of its own"
        )
    if path.suffix.lower() == ".py":
        quoted = re.findall(r"""["'](\w+)["']""", content.decode(errors="replace"))
        found.variables |= task.variables.keys() & quoted
        return Script(str(path), None)
    if task.backend == "pandas":
        raise ValueError("is SQL, which needs Spark. Name it under the Spark tasks alone")
    try:
        rendered = task.render(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text. Save it as UTF-8") from None
    found.variables |= set(rendered.variables)
    found.environment |= set(rendered.environment)
    for why in (*rendered.missing.values(), *rendered.broken.values()):
        raise ValueError(why)
    return Script(str(path), list(statements(rendered.value)))


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Each with the line that it starts on. A BEGIN ... END block is one statement."""
    start, end, depth, line, counted = None, 0, 0, 1, 0
    for token in _TOKEN.finditer(f"{text}\n-- COMMAND -----"):
        words = token[0].upper().split()
        if token["end"] and (not depth or token[0] != ";"):
            if start is not None:
                line, counted = line + text.count("\n", counted, start), start
                yield line, text[start:end]
            start, depth = None, 0
        elif not token["comment"]:
            if (start is None or depth) and words in (["BEGIN"], ["CASE"]):
                depth += 1
            depth -= bool(depth) and words in (["END"], ["END", "CASE"])
            start, end = token.start() if start is None else start, token.end()
