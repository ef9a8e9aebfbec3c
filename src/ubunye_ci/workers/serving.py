"""Doing a worker's work: a task to run, or a function of ours to call."""

from __future__ import annotations

import importlib
import itertools
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ubunye_ci import identity
from ubunye_ci.engine import backends, execution, faults, hashing, records, transforms
from ubunye_ci.engine.execution import Execution
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.workers import frame_code, isolation
from ubunye_ci.workers.protocol import FunctionCall, Reply, Setup, Work
from ubunye_ci.workers.spark import local_catalog

if TYPE_CHECKING:
    from ubunye_ci.workers.spark.host import Host

_MODULES = {
    "pandas": ("pandas", "pyarrow.parquet", "pyarrow.csv", "narwhals", "ubunye.core.expectations"),
    "spark": ("pyspark.sql",),
}
# pyspark imports pandas for its first call into Java.
_WHILE_JAVA_STARTS = ("pandas", "narwhals._spark_like.namespace", "ubunye.core.expectations")
# These import parts of themselves on first use, which every copy would do again.
_LAZY = (
    "ubunye.",
    "ubunye_ci.",
    "narwhals.",
    "pyarrow.",
    "pandas.core.",
    "pandas.io.",
    "pyspark.sql.",
)


@dataclass
class _FromCopy:
    """A copy's reply, and what it learnt that later tasks can use."""

    reply: Reply
    hashes: dict[str, dict[str, Any]]
    modules: list[str]


class Server:
    def __init__(self, backend: str, reply: Callable[[Reply], None]) -> None:
        """Does what needs no settings, since the command may still be loading the project."""
        self._backend, self._reply = backend, reply
        self._host: Host | None = None
        self._spoilt = False
        self._imported: set[str] = set()
        self._wanted: list[str] = []
        isolation.keep_bytecode_out_of_the_checkout()
        if backend:  # a worker without one only imports transforms
            backends.warm(backend)
        execution.plugins()
        records.environment()
        # A provider that came with the requirements is here, but not in the command's environment.
        self._identifies = identity.has_plugins()
        _preload(_MODULES.get(backend, ()))

    def start(self, setup: Setup) -> None:
        self._spec = setup.spec
        sys.path += setup.spec.python_jars
        if self._backend == "spark":
            from ubunye_ci.workers.spark import host

            meanwhile = partial(_preload, _WHILE_JAVA_STARTS)
            self._host = host.start(setup.spec, Path(setup.scratch), meanwhile)

    def answer(self, work: Work) -> Reply:
        """No task's code runs in this process, unless it can change nothing or is the last."""
        if isinstance(work, FunctionCall):
            return self._answer(work)
        if _only_builds_frames(work):
            with isolation.variables({}):
                reply = self._answer(work)
            # Its import path may have led to a module that was not looked at.
            reply.reusable &= set(map(os.path.realpath, self._imported)) <= set(
                map(os.path.realpath, _code(work))
            )
            return reply
        if not isolation.CAN_COPY:
            self._spoilt = True
            return self._answer(work)
        _preload(self._wanted)
        told = isolation.in_copy(partial(self._answer_in_copy, work))
        hashing.cached.update(told.hashes)
        self._wanted = told.modules
        return told.reply

    def stop(self) -> None:
        if self._host:
            self._host.stop()

    def _answer_in_copy(self, job: Job) -> _FromCopy:
        hashes, modules = len(hashing.cached), set(sys.modules)
        with self._host.from_copy() if self._host else nullcontext():
            reply = self._answer(job)
        new = [name for name in sys.modules if name not in modules and name.startswith(_LAZY)]
        return _FromCopy(reply, dict(itertools.islice(hashing.cached.items(), hashes, None)), new)

    def _answer(self, work: Work) -> Reply:
        outcome = None
        try:
            with ExitStack() as stack:
                session = stack.enter_context(self._host.fresh_session()) if self._host else None
                stack.enter_context(local_catalog.serving(session, self._spec, work))
                if isinstance(work, FunctionCall):
                    outcome = call(work, session)
                else:
                    self._imported = stack.enter_context(isolation.imports_from(work.import_paths))
                    outcome = self._run(work, session)
        except (Exception, KeyboardInterrupt) as error:  # in getting a session, or in cleaning up
            self._spoilt = True
            outcome = outcome or Outcome(faults=faults.explain(error, ["ENGINE"]))
        return Reply("done", outcome, not self._spoilt and (not self._host or self._host.reusable))

    def _run(self, job: Job, session: Any) -> Outcome:
        attempt = Execution(job, lambda outcome: self._reply(Reply("progress", outcome)))
        if host := self._host:
            attempt.after_import, attempt.order_free = lambda: host.ship(job), host.order_free
        outcome = attempt.run(lambda: backends.create(job, session))
        if self._identifies and outcome.record:
            found = identity.collect_identity(task_dir=job.folder)
            outcome.record["environment"]["identity"] = found.as_dict()
        for fault in outcome.faults:
            fault.message = local_catalog.explained(fault.message, self._spec, job)
        self._spoilt |= isinstance(attempt.error, MemoryError)  # libraries do not recover from it
        if attempt.error:
            faults.print_trace(attempt.error)
        return outcome


def call(work: FunctionCall[Any], spark: Any) -> Outcome:
    """`spark` is None on another backend."""
    try:
        return Outcome(value=work.function(spark, work.argument))
    except Exception as error:
        return Outcome(faults=faults.explain(error, []))


def _code(job: Job) -> list[str]:
    return job.code or [os.path.join(job.folder, transforms.FILE)]


def _only_builds_frames(job: Job) -> bool:
    has_python_script = any(script.statements is None for script in (*job.before, *job.after))
    return not has_python_script and frame_code.only_builds_frames(_code(job))


def _preload(modules: Iterable[str]) -> None:
    for module in modules:
        with suppress(Exception):  # a task that needs it will meet the error itself
            importlib.import_module(module)
