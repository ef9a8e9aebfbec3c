"""Private Python environments. Standard library only: this runs before anything is installed."""

import os
import sys
from pathlib import Path


def lock_file(name: str) -> Path:
    return Path(__file__).parent / "locks" / f"{name}.txt"


def base_python() -> str:
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))
