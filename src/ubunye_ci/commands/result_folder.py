"""The result folder, which every call starts afresh."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path

from ubunye_ci.core.errors import UsageError
from ubunye_ci.project.discovery import RESULT_MARK


def prepare(folder: Path, inputs: Iterable[Path]) -> Path:
    """Empty or make the folder. Only one that we made is emptied, and never with inputs in it."""
    folder = folder.resolve()
    require_apart(folder, inputs)
    try:
        entries = list(folder.iterdir()) if folder.exists() else []
        if entries and not (folder / RESULT_MARK).exists():
            raise UsageError(
                f"{folder} holds files that ubunye-ci did not make. "
                "Name a new or empty folder with --out."
            )
        for entry in entries:
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != RESULT_MARK:
                entry.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / RESULT_MARK).touch()
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise UsageError(
            f"The result folder {folder} cannot be written: {error.strerror}. Name another with --out."
        ) from error
    return folder


def require_apart(folder: Path, inputs: Iterable[Path]) -> None:
    for path in inputs:
        if path.resolve().is_relative_to(folder):
            raise UsageError(
                f"The result folder {folder} is emptied by every call, but it holds {path}, "
                "which this call uses. Name another folder with --out."
            )
