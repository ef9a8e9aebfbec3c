"""Running a task's `before` and `after` scripts, in its process and session."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ubunye_ci.engine import faults
from ubunye_ci.engine.job import Fault, Script


def run(scripts: Iterable[Script], names: Mapping[str, Any], consequence: str) -> None:
    """A .py file starts with these `names`. `consequence` tells what became of the outputs."""
    for script in scripts:
        for line, statement in script.statements or ():
            with _failing_at(script, line, consequence):
                names["spark"].sql(statement).collect()  # a query runs only when it is read
        if script.statements is None:
            sys.path.insert(0, folder := os.path.dirname(script.file))
            try:
                with _failing_at(script, 1, consequence):
                    runpy.run_path(script.file, dict(names), "__main__")
            finally:
                sys.path.remove(folder)


@contextmanager
def _failing_at(script: Script, line: int, consequence: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not error.code:
            return
        if faults.cuts_short(error):
            raise
        fault = faults.explain(error, [])[0]
        cause = (
            f"It exited with {error.code!r}." if isinstance(error, SystemExit) else fault.message
        )
        own = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == script.file
        ]
        at = fault.line if fault.file == script.file else next(reversed(own), line)
        message = f"{os.path.basename(script.file)} failed, {consequence}. {cause}"
        rule = fault.rule if isinstance(error, faults.TaskFault) else "script-failed"
        raise faults.TaskFault(Fault(rule, message, script.file, at)) from error
