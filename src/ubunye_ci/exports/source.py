"""Writing Python and YAML in which users' text can only ever be text."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import yaml

from ubunye_ci.exports import marks
from ubunye_ci.exports.spec import JobSpec

_WIDTH = 96


class Code(str):
    """Python that we wrote, which goes into a file as it is."""


def literal(value: Any, indent: int = 0) -> str:
    """The value as Python, over several lines if it is long."""
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        plain = value.isascii() and value.isprintable() and ('"' not in value or "'" in value)
        return json.dumps(value) if plain else ascii(value)
    if isinstance(value, dict):
        items = [f"{literal(key)}: {literal(item, indent + 4)}" for key, item in value.items()]
        return _bracketed("{", items, "}", indent)
    if isinstance(value, list):
        return _bracketed("[", [literal(item, indent + 4) for item in value], "]", indent)
    return repr(value)


def keywords(arguments: dict[str, Any], indent: int) -> Code:
    """Keyword arguments, one to a line. Those that are None are left out."""
    lines = (f"{name}={literal(v, indent)}," for name, v in arguments.items() if v is not None)
    return Code(f"\n{' ' * indent}".join(lines))


def _bracketed(start: str, items: list[str], end: str, indent: int) -> str:
    line = ", ".join(items)
    if "\n" not in line and indent + len(line) <= _WIDTH - 24:
        return f"{start}{line}{end}"
    lines = "".join(f"{' ' * (indent + 4)}{item},\n" for item in items)
    return f"{start}\n{lines}{' ' * indent}{end}"


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        # Every value is written as a literal, so that none can be forgotten.
        finalize=lambda value: literal(value),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters["keywords"] = keywords
    return environment.get_template(f"{name}.py.jinja")


def python(template: str, mark: str, **values: Any) -> bytes:
    return f"# {mark}\n{_template(template).render(values)}".encode()


def job_python(job: JobSpec, **values: Any) -> bytes:
    """The target's template, with what all jobs that start `ubunye-ci run` have in common."""
    environment = sorted({name for step in job.steps for name in step.needed_environment})
    first = job.steps[0]
    return python(
        job.target,
        marks.sentence(job.target, job.source),
        job=job,
        environment=environment,
        landmark=first.relative(first.task.folder),
        **values,
    )


def yaml_document(mark: str, value: Any) -> bytes:
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=10_000)
    return f"# {mark}\n{text}".encode()


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # YAML readers differ on what `y`, `1e3` and `0o7` are, so only evident words go unquoted.
    word = len(text) > 1 and text[0].isalpha()
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if word else '"')


_Dumper.add_representer(str, _text)


def as_text(value: object) -> str:
    """A setting as Spark and Databricks spell it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def each_text(node: Any, change: Callable[[str], str]) -> Any:
    """A copy of nested values with every string changed."""
    if isinstance(node, dict):
        return {key: each_text(value, change) for key, value in node.items()}
    if isinstance(node, list):
        return [each_text(item, change) for item in node]
    return change(node) if isinstance(node, str) else node
