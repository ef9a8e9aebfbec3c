"""Keeping what one task does to its process from the next task."""

from __future__ import annotations

import atexit
import gc
import io
import linecache
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from typing import Any, TypeVar

from ubunye_ci.core.user_code import is_users

T = TypeVar("T")
#: Elsewhere it is not safe to fork once the system's own libraries are loaded.
CAN_COPY = sys.platform == "linux"
# How long the threads that a task leaves running may go on.
_THREAD_SECONDS = 60


def in_copy(work: Callable[[], T]) -> T:
    """Call `work` in a copy of this process. If the copy dies, this process dies in the same way."""
    flush()
    gc.freeze()  # or the copy's collector would touch, and so copy, every page
    reading, writing = os.pipe()
    if not (copy := os.fork()):
        try:
            atexit._clear()
            if random := sys.modules.get("numpy.random"):
                random.seed()  # or every task would draw the same numbers
            result = work()
            _wind_up()
            with open(writing, "wb") as pipe:
                pickle.dump(result, pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    interrupted = threading.Event()

    def pass_on(*_: object) -> None:
        interrupted.set()
        with suppress(ProcessLookupError):
            os.kill(copy, signal.SIGINT)

    interrupt = signal.signal(signal.SIGINT, pass_on)
    # Read aside, since a process that the task started may keep the pipe open after a death.
    results: list[T] = []
    reader = threading.Thread(target=_read, args=(reading, results), daemon=True)
    reader.start()
    code = os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])
    signal.signal(signal.SIGINT, interrupt)
    reader.join(5 if code == 0 else 0)
    if results:
        return results[0]
    if (
        interrupted.is_set()
    ):  # the command may be gone, so this process must end all that it started
        raise KeyboardInterrupt
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _read(descriptor: int, results: list[Any]) -> None:
    with open(descriptor, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
        results.append(pickle.load(pipe))


def _wind_up() -> None:
    """What Python does as it exits, so that the task's files are whole before the next starts."""
    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(_THREAD_SECONDS)
        threading._shutdown()  # type: ignore[attr-defined]
    signal.alarm(0)
    with suppress(KeyboardInterrupt):
        atexit._run_exitfuncs()
        for left in gc.get_objects():
            if issubclass(type(left), io.IOBase):
                with suppress(Exception):
                    left.flush()
        gc.collect()
    flush()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def keep_bytecode_out_of_the_checkout() -> None:
    """Libraries are still compiled once, which halves a worker's start."""
    write = SourceFileLoader.set_data

    def set_data(self: SourceFileLoader, path: str, data: Any, **more: Any) -> None:
        if not is_users(path):
            write(self, path, data, **more)

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign]


@contextmanager
def imports_from(folders: Sequence[str]) -> Iterator[set[str]]:
    """Put the folders on the import path. Afterwards, forget the user's modules and give their files."""
    files: set[str] = set()
    path, loaded, finders = sys.path[:], set(sys.modules), set(sys.path_importer_cache)
    sys.path[:0] = folders
    try:
        yield files
    finally:
        for name in [n for n in sys.modules.keys() - loaded if _is_users_module(sys.modules[n])]:
            files.update(filter(None, [vars(sys.modules.pop(name)).get("__file__")]))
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
