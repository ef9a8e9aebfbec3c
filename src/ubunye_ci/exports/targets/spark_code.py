"""The files that a Spark pipeline takes along: the task's pack, less what nothing names."""

from __future__ import annotations

import re
from pathlib import Path

from ubunye_ci.project.discovery import CONFIG, TRANSFORM
from ubunye_ci.project.tasks import Task

_ANY_MODULE = re.compile(r"import_module|__import__|pkgutil|spec_from_file_location")
_ANY_FILE = re.compile(r"iterdir|listdir|scandir|os\.walk")


def without_strays(task: Task, pack: list[Path]) -> list[Path]:
    """A file in the task's folder stays if the config, or code that stays, could be naming it."""
    own = [p for p in pack if p.is_relative_to(task.folder) and p != task.folder / CONFIG]
    inputs = [p.path for places in task.reads.values() for p in places if p.kind == "local"]
    kept = {path for path in pack if not path.is_relative_to(task.folder)}
    kept |= {path for path in own if any(map(path.resolve().is_relative_to, inputs))}
    # The config's globs are for its inputs, which are kept already.
    text, new = repr(task.config).replace("*", "_"), {task.folder / TRANSFORM}
    while new:
        kept |= new
        text += "".join(path.read_text("utf-8", "replace") for path in new if path.suffix == ".py")
        new = {p for p in own if p not in kept and _is_named(p.relative_to(task.folder), text)}
    return sorted(kept)


def _is_named(path: Path, text: str) -> bool:
    if path.suffix == ".py":
        module = path.parent.name if path.stem == "__init__" else path.stem
        return bool(re.search(rf"\b{re.escape(module)}\b", text) or _ANY_MODULE.search(text))
    # By its name, by its folder, or by a pattern such as "*.sql" or f"{name}.sql".
    ways = [re.escape(path.name), *(rf"""["'/]{re.escape(f)}/?["'{{*]""" for f in path.parts[:-1])]
    if path.suffix:
        ways.append(rf"""[*}}"']{re.escape(path.suffix)}["']""")
    return bool(re.search("|".join(ways), text) or _ANY_FILE.search(text))
