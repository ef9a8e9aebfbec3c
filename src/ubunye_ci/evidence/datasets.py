"""The names that records give to paths and tables, the same on every runner."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ubunye_ci.project.places import Place
from ubunye_ci.project.tasks import Task

# abfs names a container before the @, with no colon.
_CREDENTIALS = re.compile(r"(?<=//)[^/@]*:[^/]*@|(?<=:)[^:/@]+/[^/@][^@]*(?=@)|\?[^/]*=.*")


def of_task(task: Task, root: Path) -> dict[str, Any]:
    """A record's `environment.places`."""
    sides = {"inputs": task.reads, "outputs": task.writes}
    root = root.resolve()
    return {
        "root": root.as_posix(),
        **{
            side: {
                block: [{"kind": place.kind, "name": name(place, root)} for place in places]
                for block, places in blocks.items()
            }
            for side, blocks in sides.items()
        },
    }


def name(place: Place, root: Path) -> str:
    """One text, not parts, so that the redactor still knows a secret that holds a slash."""
    first, *rest = place.parts
    if place.kind == "local":
        path = Path(*place.parts)
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    if place.kind == "table":
        return _dotted(first, *rest)
    if place.kind == "jdbc":
        return f"{_CREDENTIALS.sub('', first)}/{_dotted(*rest)}"
    return _CREDENTIALS.sub("", f"{first}://{'/'.join(rest)}" if place.kind == "url" else first)


def _dotted(*parts: str) -> str:
    return ".".join(f"`{part}`" if "." in part else part for part in parts)
