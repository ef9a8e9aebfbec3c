"""Telling the user's own code from Python's and from installed packages'."""

from __future__ import annotations

import functools
import os
import site
import sysconfig


@functools.cache
def _library_folders() -> tuple[str, ...]:
    ours = os.path.dirname(os.path.dirname(__file__))
    standard = [sysconfig.get_path("stdlib"), os.path.dirname(os.__file__)]
    folders = [ours, *standard, *site.getsitepackages(), site.getusersitepackages()]
    folders += filter(None, [os.environ.get("SPARK_HOME")])
    return tuple({form(folder) + os.sep for folder in folders for form in (str, os.path.realpath)})


def is_users(file: str) -> bool:
    """Whether a file is the user's own code, rather than Python's or an installed package's."""
    installed = file.startswith(_library_folders()) or f"{os.sep}site-packages{os.sep}" in file
    return not installed and not file.startswith("<") and f".jar{os.sep}" not in file
