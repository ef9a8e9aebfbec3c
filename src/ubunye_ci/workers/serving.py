"""Answering a worker's requests: a task to run, or a function of ours to call."""

from __future__ import annotations

import importlib
import pkgutil
import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ubunye_ci import identity
from ubunye_ci.engine import backends, execution, faults
from ubunye_ci.engine.execution import Execution, Tell
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.workers import isolation

_MODULES = {
    "pandas": ("pandas", "pyarrow.parquet", "pyarrow.csv", "narwhals", "ubunye.core.expectations"),
    "spark": ("pyspark.sql",),
}
# pyspark imports pandas for its first call into Java.
_WHILE_JAVA_STARTS = (
    "pandas",
    "narwhals._spark_like.namespace",
    "ubunye.core.expectations",
)


class Server:
    def __init__(self, backend: str, tell: Tell) -> None:
        """Does what needs no settings, since the command may still be loading the project."""
        self._backend, self._tell = backend, tell
        self._host: Any = None
        self._spoilt = False
        isolation.keep_bytecode_out_of_the_checkout()
        if backend:  # a worker without one only imports transforms
            backends.warm(backend)
        execution.warm()
        # A provider that came with the requirements is here, but not in the command's environment.
        self._identifies = identity.has_plugins()
        _preload(_MODULES.get(backend, ()))

    def start(self, spec: dict[str, Any]) -> None:
        if self._backend == "spark":
            from ubunye_ci.workers.spark import host

            meanwhile = partial(_preload, _WHILE_JAVA_STARTS)
            self._host = host.start(
                dict(spec["conf"]), Path(spec["scratch"]), spec["small"], meanwhile
            )

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        threads, done = set(threading.enumerate()), list[Outcome]()
        try:
            self._serve(request, done)
        except (Exception, KeyboardInterrupt) as error:  # in getting a session, or in cleaning up
            self._spoilt = True
            done.append(Outcome(faults=faults.explain(error, ["ENGINE"])))
        outcome = done[0]
        # A thread that the task left behind would go on working inside the next one.
        left = [
            t for t in set(threading.enumerate()) - threads if not t.daemon or _runs_user_code(t)
        ]
        reusable = not (left or self._spoilt) and (not self._host or self._host.reusable)
        return {
            "outcome": {**vars(outcome), "faults": list(map(vars, outcome.faults))},
            "reusable": reusable,
        }

    def stop(self) -> None:
        if self._host:
            self._host.stop()

    def _serve(self, request: dict[str, Any], done: list[Outcome]) -> None:
        """The outcome is handed over before the cleaning up, which cannot undo a task's work."""
        with ExitStack() as stack:
            stack.enter_context(isolation.clean_slate())
            session = stack.enter_context(self._host.fresh_session()) if self._host else None
            if "call" in request:
                done.append(call(spark=session, **request["call"]))
            else:
                job = Job(**request["job"])
                stack.enter_context(isolation.imports_from(job.import_paths))
                done.append(self._run(job, session))

    def _run(self, job: Job, session: Any) -> Outcome:
        attempt = Execution(job, self._tell)
        if host := self._host:
            attempt.after_import, attempt.order_free = lambda: host.ship(job), host.order_free
        outcome = attempt.run(lambda: backends.create(job, session))
        if self._identifies and outcome.record:
            outcome.record["environment"]["identity"] = identity.collect_identity(
                task_dir=job.folder
            ).as_dict()
        self._spoilt |= isinstance(attempt.error, MemoryError)  # libraries do not recover from it
        if attempt.error:
            faults.print_trace(attempt.error)
        return outcome


def call(name: str, argument: Any, spark: Any) -> Outcome:
    """Call `module:function(spark, argument)`. `spark` is None on another backend."""
    try:
        return Outcome(value=pkgutil.resolve_name(name)(spark, argument))
    except Exception as error:
        return Outcome(faults=faults.explain(error, []))


def _preload(modules: Iterable[str]) -> None:
    for module in modules:
        with suppress(Exception):  # a task that needs it will meet the error itself
            importlib.import_module(module)


def _runs_user_code(thread: threading.Thread) -> bool:
    code = getattr(getattr(thread, "_target", None) or thread.run, "__code__", None)
    return code is not None and faults.is_users(code.co_filename)
