"""Turning an exception from a task into a short message at the user's own file and line."""

from __future__ import annotations

import os
import re
import sys
import traceback
from dataclasses import replace
from typing import Any

from ubunye.core.errors import ExpectationError, UbunyeError
from ubunye.core.runs import BatchFinished, RunLeaseHeld

from ubunye_ci.core.secrets import shortened
from ubunye_ci.core.user_code import is_users
from ubunye_ci.engine.configs import InvalidConfig
from ubunye_ci.engine.job import Fault

MAX_MESSAGE = 64_000
_FRAME_IN_TEXT = re.compile(r'File "([^"\n]+)", line (\d+)')
_JAVA_STACK = re.compile(r"\n\s*(at [\w$./<>]+\(.*|\.\.\. \d+ more|JVM stacktrace:)")


class TaskFault(Exception):
    """A fault that is in its final words already."""

    def __init__(self, fault: Fault) -> None:
        super().__init__("\n".join(filter(None, [fault.message, fault.snippet])))
        self.fault = fault


class Refusal(TaskFault, RunLeaseHeld):  # type: ignore[misc]
    """A batch must not be written. Callers of the API catch it as the engine's own exception."""


class AlreadyAppended(Refusal, BatchFinished):  # type: ignore[misc]
    pass


def explain(error: BaseException, keys: list[Any]) -> list[Fault]:
    """`keys` is the part of the config that the engine was working on."""
    if isinstance(error, InvalidConfig):
        return [Fault("invalid-config", p.message, keys=list(p.keys)) for p in error.problems]
    text = _JAVA_STACK.sub("", shortened(str(error), MAX_MESSAGE)).strip()
    # pyspark leaves out Java's causes, and the last is often the only one that names the trouble.
    causes = re.findall(r"(?m)^Caused by: (.*)", str(getattr(error, "_stackTrace", "")))
    if causes and causes[-1].partition(": ")[2] not in text:
        text += f"\nCaused by: {causes[-1]}"
    if isinstance(error, ExpectationError):
        broken = [
            r.get("output") for r in error.results if isinstance(r, dict) and not r.get("passed")
        ]
        return [Fault("expectation-failed", text, keys=["CONFIG", "expectations", *broken[:1]])]
    if isinstance(error, RunLeaseHeld) and not isinstance(error, TaskFault):
        return [Fault("batch-finished" if isinstance(error, BatchFinished) else "batch-busy", text)]
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    frames += [(file, int(line)) for file, line in _FRAME_IN_TEXT.findall(text)]  # from a UDF
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    own = [(file, line) for file, line in frames if is_users(file) and os.path.isfile(file)]
    file, line = own[-1] if own else (None, None)
    if isinstance(error, TaskFault):
        return [error.fault if error.fault.file else replace(error.fault, file=file, line=line)]
    if isinstance(error, SystemExit):
        text = f"The task called sys.exit({error.code!r}) before it finished. Return its outputs, or raise."
    elif isinstance(error, KeyboardInterrupt):
        text = "The task was interrupted before it finished."
    elif not isinstance(error, UbunyeError):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    if isinstance(error, ModuleNotFoundError):
        text += ". Name its package in `requirements`, or its folder in `import_paths` in ubunye-ci.yaml."
    return [Fault("task-failed", text, file, line, keys)]


def cuts_short(error: BaseException | None) -> bool:
    """Whether the process was told to stop or ran out of memory, however that was wrapped."""
    seen = set()
    while error and id(error) not in seen:
        if isinstance(error, KeyboardInterrupt | MemoryError):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def print_trace(error: BaseException) -> None:
    """Print the traceback from the user's first frame on; the engine's frames are no help."""
    trace = error.__traceback__
    while trace and not is_users(trace.tb_frame.f_code.co_filename):
        trace = trace.tb_next
    if trace or not isinstance(error, UbunyeError | TaskFault | InvalidConfig | KeyboardInterrupt):
        traceback.print_exception(
            type(error), error, trace or error.__traceback__, limit=40, file=sys.__stderr__
        )
