"""The sentence by which an exported file is known again."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

_MARK = re.compile(rb"Written by ubunye-ci export ([a-z-]+)(?: from ([\w./%~-]+))?; do not edit")
# The engine's DAGs and pipelines say so; its Databricks jobs all name this launcher.
_ENGINE = re.compile(rb'Written by `ubunye export |"dbfs:/libs/run_ubunye\.py"')


def sentence(target: str, source: str | None = None) -> str:
    """Safe in any comment or string, whatever the source folder is called."""
    origin = f" from {quote(os.fsencode(source))}" if source else ""
    return f"Written by ubunye-ci export {target}{origin}; do not edit."


def read(path: Path) -> tuple[str, str | None] | None:
    """The target and source folder of an exported file; None for any other file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        found = _MARK.search(file.read(8192))
    if not found:
        return None
    return found[1].decode(), os.fsdecode(unquote_to_bytes(found[2])) if found[2] else None


def is_generated(path: Path) -> bool:
    """Whether this command or the engine's own exporter wrote the file."""
    content = path.read_bytes() if path.is_file() else b""
    return bool(_MARK.search(content) or _ENGINE.search(content))
