"""Reading a CI's variables, which are often empty, unexpanded or all zeros."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

# Azure leaves a macro as it is when its variable is not defined.
_UNEXPANDED = re.compile(r"\$\([\w.-]+\)")


def is_unset(value: str) -> bool:
    return not value.strip() or bool(_UNEXPANDED.fullmatch(value.strip()))


class Variables:
    """Each method takes several names and reads the first that has a value."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = dict(values)

    def text(self, *names: str) -> str | None:
        values = (self._values.get(name, "") for name in names)
        return next((value.strip() for value in values if not is_unset(value)), None)

    def flag(self, *names: str) -> bool:
        return (self.text(*names) or "").lower() in ("true", "1", "yes")

    def number(self, *names: str) -> int | None:
        value = self.text(*names) or ""
        return int(value) if re.fullmatch(r"[0-9]{1,18}", value) else None

    def commit(self, *names: str) -> str | None:
        return next(filter(None, (commit(self.text(name)) for name in names)), None)

    def path(self, *names: str) -> Path | None:
        value = self.text(*names)
        return Path(value) if value else None

    def shard(self, index: str, total: str) -> tuple[int, int] | None:
        position, count = self.number(index), self.number(total)
        if position is None or count is None or count < 2:
            return None
        return position, count


def commit(value: object) -> str | None:
    """A commit's name, or None for the zeros that stand for no commit."""
    return value if isinstance(value, str) and value.strip("0") else None


def branch(ref: str | None) -> str | None:
    """The whole name of a branch given by name or by ref; None for a tag or a trial merge."""
    name = (ref or "").removeprefix("refs/heads/")
    return name if name and not name.startswith("refs/") else None
