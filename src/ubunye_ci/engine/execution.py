"""Running one task through the engine, in this process."""

from __future__ import annotations

import copy
import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from ubunye.core import secrets
from ubunye.core.runtime import Engine, EngineContext, Registry
from ubunye.core.task_runner import ignored_transform_message

from ubunye_ci.engine import (
    backends,
    compat,
    configs,
    delta,
    faults,
    hash_cache,
    hashing,
    records,
    scripts,
    transforms,
)
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.engine.outputs import Outputs, commit_note
from ubunye_ci.engine.partitions import partition_reader

#: Given the outcome so far, whenever it holds something that a death must not lose.
Tell = Callable[[Outcome], None]
# As the engine's own records name the step.
_TRANSFORM = "_ubunye_user_task"

plugins = functools.cache(Registry.from_entrypoints)


class Execution:
    """One attempt. It is also the engine's hook, which is how it sees the frames and steps."""

    reads_inputs = reads_outputs = True

    def __init__(self, job: Job, tell: Tell = lambda _: None, hooks: Any = None) -> None:
        self.job, self._tell, self._hooks = job, tell, hooks
        self.outcome = Outcome()
        self.record = self.outcome.record = records.begin(job, in_worker=True)
        self.frames: dict[str, Any] = {}
        self.error: BaseException | None = None
        self.after_import: Callable[[], None] = lambda: None
        #: Wraps counting and hashing, whose results do not depend on the order of rows.
        self.order_free: Callable[[], AbstractContextManager[Any]] = nullcontext
        #: The version of each output's files, as Spark left them.
        self._written: dict[str, Any] = {}
        self._keys: list[Any] = []

    def run(self, backend: Callable[[], Any]) -> Outcome:
        """Never raises: whatever ends the task is in the outcome and its record."""
        started, known = time.perf_counter(), set(secrets.known_secrets())
        try:
            self._run(backend)
            self.record["status"] = "success"
        except BaseException as error:
            self.error = error
            self.outcome.interrupted = isinstance(error, KeyboardInterrupt)
            self.outcome.faults = faults.explain(error, self._keys)
            self.record["status"] = "error"
        self.record.update(ended_at=records.now(), duration_sec=time.perf_counter() - started)
        self.outcome.secrets += set(secrets.known_secrets()) - known  # fetched by the task's code
        return self.outcome

    def _run(self, make_backend: Callable[[], Any]) -> None:
        job = self.job
        config = configs.validate(job.config, job.orchestration).model_dump(mode="json")
        self.record["config_hash"] = records.hash_config(config)
        if ignored := ignored_transform_message(config["CONFIG"].get("transform")):
            print(ignored, file=sys.stderr)
        if job.import_only:
            transforms.load_class(Path(job.folder))
            return
        backend = make_backend()
        self._keys = ["ENGINE"]
        backends.start(backend, job)
        self._keys = []
        self.record.update(backend=backend.name, time_zone=getattr(backend, "timezone", None))
        engine = self._engine(backend, config)
        for name, block in job.views.items():
            reader = engine.registry.readers[block["format"]]()
            reader.read(block, backend).createOrReplaceTempView(f"`{name}`")
        outputs = self._outputs = Outputs(job, self.outcome, engine, config, self._tell)
        outputs.order_free = self.order_free
        names = {"spark": outputs.spark, "config": config, "variables": job.variables}
        self._keys = ["CONFIG", "outputs"]
        with self._signing(outputs.spark):
            try:
                with job.guard(outputs) if job.guard else outputs.unguarded() as write:
                    self._keys = []
                    outputs.write_with(write)
                    scripts.run(job.before, names, "so the task was not run")
                    self._transform(engine, config)
            except faults.AlreadyAppended:
                # They may be what failed last time, and a retry must not pass over that.
                scripts.run(job.after, names, "and the outputs were written by an earlier run")
                raise
            scripts.run(job.after, names, "after the outputs were written")

    def _transform(self, engine: Any, config: dict[str, Any]) -> None:
        if self.job.sample_rows:
            task = transforms.Sample(self.job.sample_rows)
        else:
            task = transforms.load_class(Path(self.job.folder))(config=config)
        task.setup()
        self.after_import()
        engine.registry.register_transform(_TRANSFORM, transforms.as_plugin(task))
        section = {**config["CONFIG"], "transform": {"type": _TRANSFORM}}
        self.frames = engine.run({**config, "CONFIG": section}) or {}

    def _signing(self, spark: Any) -> AbstractContextManager[Any]:
        """So that the Delta commits of the task's own code and scripts name the run too."""
        if spark is None or not self.job.about:
            return nullcontext()
        metadata = delta.user_metadata(commit_note(self.job), delta.session_metadata(spark))
        return delta.settings(spark, {delta.USER_METADATA: metadata})

    def _engine(self, backend: Any, config: dict[str, Any]) -> Any:
        job, registry = self.job, copy.copy(plugins())
        registry.transforms = dict(registry.transforms)
        if job.partitions:
            registry.readers = {**registry.readers, "s3": partition_reader(job.partitions)}
        context = EngineContext(
            run_id=job.run_id,
            profile=job.mode,
            task_name=job.task_id,
            variables=job.variables,
            config_hash=self.record["config_hash"],
            task_dir=job.folder,
            rerun=job.rerun,
        )
        hooks = None if self._hooks is None else [*self._hooks, self]
        engine = Engine(backend, registry, context, hooks, extra_hooks=[self], manage_backend=False)
        compat.around_expectations(engine, self.order_free)
        # Fetched now, so that the redactor knows them before anything can print one.
        for where, reference in secrets.references(config["CONFIG"]):
            if where.startswith(("inputs.", "outputs.")):
                self._keys = ["CONFIG", *where.split(".")]
                self.outcome.secrets.append(compat.secret_resolver(engine).get(reference))
                self._tell(self.outcome)
        self._keys = []
        return engine

    @contextmanager
    def task(self, _context: Any, config: dict[str, Any], state: dict[str, Any]) -> Iterator[None]:
        @functools.cache
        def measure_inputs() -> None:
            # A partition's reader gives only some of the rows in its files.
            files = None if self.job.partitions else state.get("source_versions")
            with self.order_free():
                self.record["inputs"] = hashing.measure("inputs", config, state, files)

        self._outputs.measure_inputs = measure_inputs
        try:
            yield
        except Exception as error:
            if not faults.cuts_short(error):
                with suppress(Exception):  # report the task's own error
                    measure_inputs()
            raise
        else:
            measure_inputs()
            with self.order_free():
                self.record["outputs"] = hashing.measure("outputs", config, state, self._written)
        finally:
            for key in ("timings", "expectations", "llm_calls", "llm_budget"):
                self.record[key] = state.get(key) or self.record[key]

    @contextmanager
    def step(self, _context: Any, label: str, about: dict[str, Any] | None) -> Iterator[None]:
        kind, name = label.partition(":")[0], next(iter((about or {}).values()), None)
        side = {"Reader": "inputs", "Writer": "outputs"}.get(kind)
        self._keys = ["CONFIG", side, name] if side else []
        started = time.time()
        yield
        if side == "outputs" and self.job.backend == "spark":
            block = records.blocks(self.job.config, side)[str(name)]
            self._written[str(name)] = hash_cache.files_written(block, started)
        self._keys = []
