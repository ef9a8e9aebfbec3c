"""Putting back what a task changed in this process, so that the next one starts clean."""

from __future__ import annotations

import decimal
import importlib
import linecache
import logging
import os
import random
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from typing import Any

from ubunye_ci.engine.faults import is_users


def keep_bytecode_out_of_the_checkout() -> None:
    """Libraries are still compiled once, which halves a worker's start."""
    write = SourceFileLoader.set_data

    def set_data(self: SourceFileLoader, path: str, data: Any, **more: Any) -> None:
        if not is_users(path):
            write(self, path, data, **more)

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign]


@contextmanager
def imports_from(folders: Sequence[str]) -> Iterator[None]:
    """Put the folders on the import path, and forget the user's modules afterwards."""
    path, loaded, finders = sys.path[:], set(sys.modules), set(sys.path_importer_cache)
    sys.path[:0] = folders
    try:
        yield
    finally:
        for name in [n for n in sys.modules.keys() - loaded if _is_users_module(sys.modules[n])]:
            del sys.modules[name]
        sys.path[:] = path
        for folder in sys.path_importer_cache.keys() - finders:
            if is_users(os.path.join(os.path.abspath(folder), "")):
                del sys.path_importer_cache[folder]
        linecache.clearcache()


def _is_users_module(module: object) -> bool:
    attributes = getattr(module, "__dict__", {})
    if file := attributes.get("__file__"):
        return is_users(str(file))
    # A folder with no __init__.py has only a search path.
    return any(
        is_users(os.path.join(p, "")) for p in getattr(attributes.get("__path__"), "_path", ())
    )


@contextmanager
def variables(added: Mapping[str, str]) -> Iterator[None]:
    """Set these environment variables, and put all of them back afterwards."""
    before = dict(os.environ)
    os.environ.update(added)
    try:
        yield
    finally:
        if os.environ != before:
            os.environ.clear()
            os.environ.update(before)
            if hasattr(time, "tzset"):
                time.tzset()


@contextmanager
def clean_slate() -> Iterator[None]:
    folder, mask = os.getcwd(), os.umask(0o022)
    os.umask(mask)
    system = {name: getattr(sys, name) for name in ("stdin", "stdout", "stderr", "excepthook")}
    argv, finders, depth = sys.argv[:], sys.meta_path[:], sys.getrecursionlimit()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    log_handlers, log_level, temporary = (
        logging.root.handlers[:],
        logging.root.level,
        tempfile.tempdir,
    )
    try:
        with variables({}), warnings.catch_warnings(), decimal.localcontext(), _library_state():
            yield
    finally:
        os.chdir(folder)
        os.umask(mask)
        vars(sys).update(system, argv=argv)
        # Finders that libraries add must stay, since those libraries stay imported.
        sys.meta_path[:] = [f for f in sys.meta_path if f in finders or _is_library(f)]
        sys.setrecursionlimit(depth)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        logging.root.handlers[:], tempfile.tempdir = log_handlers, temporary
        logging.root.setLevel(log_level)
        logging.disable(logging.NOTSET)
        random.seed()
        importlib.invalidate_caches()


def _is_library(finder: object) -> bool:
    module = sys.modules.get(getattr(finder, "__module__", ""))
    return module is not None and not _is_users_module(module)


@contextmanager
def _library_state() -> Iterator[None]:
    try:
        yield
    finally:
        if numpy := sys.modules.get("numpy"):
            numpy.seterr(divide="warn", over="warn", under="ignore", invalid="warn")
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        if config := sys.modules.get("pandas._config.config"):
            for key in config._registered_options.keys() - config._deprecated_options.keys():
                section, name = config._get_root(key)
                if section[name] is not (default := config._registered_options[key].defval):
                    config.set_option(key, default)
