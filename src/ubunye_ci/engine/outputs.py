"""A running task's outputs: writing each, its state, and taking back the files that it added."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from ubunye.core import runs

from ubunye_ci.engine import compat, delta, hashing
from ubunye_ci.engine.faults import Refusal
from ubunye_ci.engine.job import Fault, Job, Outcome, WriteState

#: Given a dead run's id, its batch, and the outputs whose files can be taken back, this wraps
#: the taking back. It gives the outputs to leave alone.
Takeover = Callable[[str, str, list[str]], AbstractContextManager[list[str]]]
_NO_MERGE = (
    "--rerun cannot replace the batch in '{}' here, since this Spark refuses the settings that mark "
    "a MERGE. Use a cluster, or delete the batch's rows and run again."
)


class Outputs:
    def __init__(
        self,
        job: Job,
        outcome: Outcome,
        engine: Any,
        config: dict[str, Any],
        tell: Callable[[Outcome], None],
    ) -> None:
        self.job, self.outcome, self._tell = job, outcome, tell
        self._engine, self._config = engine, config
        self.blocks: dict[str, dict[str, Any]] = dict(sorted(config["CONFIG"]["outputs"].items()))
        self.spark: Any = getattr(engine.backend, "spark", None)
        self.order_free: Callable[[], AbstractContextManager[Any]] = nullcontext
        self._held: Any = None
        self._tables: dict[str, delta.DeltaTable] = {}
        #: Hashes the inputs that the task was given, once it has read them.
        self.measure_inputs: Callable[[], None] | None = None

    def write_with(self, writer: Callable[[], None]) -> None:
        """Have the engine call `writer` when the outputs are ready to be written."""

        def ready(frames: dict[str, Any], write: compat.Write) -> None:
            self._frames, self._write = frames, write
            writer()

        compat.write_with(self._engine, ready)

    def write_all(self) -> None:
        for name in self.blocks:
            self.write(name)

    def write(self, name: str) -> None:
        ignores = str(self.blocks[name].get("mode")).strip().lower() == "ignore"
        if name in self.job.delta and self.spark:
            # Also for a merge: the engine overwrites a table that it fails to look up.
            if self.delta_table(name).detail() and ignores:
                self.mark(name, "not written")
            else:
                self.write_delta(name)
            return
        left_alone = ignores and self.exists(name)
        self.mark(name, "unknown")
        self._write(name, self.blocks[name])
        self.mark(name, "not written" if left_alone else "written")

    def write_delta(
        self,
        name: str,
        batch: dict[str, Any] | None = None,
        instead: Callable[[], None] | None = None,
    ) -> bool:
        """With `batch`, Delta passes over a write whose number it has seen, and this gives False."""
        job, table, block = self.job, self.delta_table(name), self.blocks[name]
        options = dict(block.get("options") or {})
        spelt = [key for key in options if key.lower() == "usermetadata"]
        theirs = str(options.pop(spelt[0])) if spelt else None
        note = {**commit_note(job), "output": name, **({"batch": batch} if batch else {})}
        metadata = delta.user_metadata(note, theirs or delta.session_metadata(self.spark))
        # A MERGE reads only the session's settings, and serverless allows only a write's options.
        conf, options["userMetadata"] = {delta.USER_METADATA: metadata}, metadata
        once = {}
        if batch:
            once = {"txnAppId": batch["application"], "txnVersion": str(batch["number"])}
        if instead:
            conf |= {f"spark.databricks.delta.write.{key}": value for key, value in once.items()}
        elif not any(key.lower() == "txnappid" for key in options):
            options |= once
        with delta.settings(self.spark, conf) as allowed:
            if instead and not allowed:
                raise Refusal(Fault("batch-kept", _NO_MERGE.format(name)))
            self.mark(name, "unknown")
            if instead:
                with self.order_free():
                    instead()
            else:
                path = {"path": table.path} if table.path else {}
                self._write(name, {**block, "options": options, **path})
        if versions := table.versions(job.run_id, name):
            self.outcome.versions[name] = versions
        # Delta makes no commit for a write that changes nothing.
        passed_over = not versions and (batch or "txnappid" in map(str.lower, options))
        self.mark(name, "not written" if passed_over else "written")
        return not passed_over

    def delta_table(self, name: str) -> delta.DeltaTable:
        if name not in self._tables:
            self._tables[name] = delta.DeltaTable(self.spark, self._resolved(name), self.order_free)
        return self._tables[name]

    def exists(self, name: str) -> bool:
        """Whether the destination is there. No writer says so, even with `mode: ignore`."""
        block = self._resolved(name)
        if block["format"] in ("hive", "unity"):
            return bool(self.spark.catalog.tableExists(delta.table_of(block)))
        if block["format"] == "s3" and not self.spark:
            return os.path.exists(re.sub(r"^file:(//)?", "", block["path"]))
        if block["format"] == "s3":
            block = {"format": "s3", "path": block["path"], "file_format": "binaryFile"}
        with suppress(Exception):  # the writer meets the same trouble, if it is another
            if block["format"] in ("s3", "jdbc"):
                self._engine.registry.readers[block["format"]]().read(block, self._engine.backend)
                return True
        return False

    def frame(self, name: str) -> Any:
        return self._engine.backend.to_native(self._frames[name])

    def warn(self, rule: str, message: str) -> None:
        if all(rule != warning.rule for warning in self.outcome.warnings):
            self.outcome.warnings.append(Fault(rule, message))

    def mark(self, name: str, state: WriteState) -> None:
        self.outcome.outputs[name] = state
        self._tell(self.outcome)

    def input_hashes(self) -> dict[str, str | None]:
        """Of the frames that the task was given or, before it has started, of the inputs as they are."""
        record = self.outcome.record
        assert record
        if self.measure_inputs:
            self.measure_inputs()
        else:
            read, backend = self._engine.read_inputs(self._config), self._engine.backend
            frames = {name: backend.to_port(frame) for name, frame in read.items()}
            record["inputs"] = hashing.measure("inputs", self._config, {"inputs": frames})
        return {step["name"]: step["data_hash"] for step in record["inputs"]}

    @contextmanager
    def unguarded(self) -> Iterator[Callable[[], None]]:
        """For a task that appends nothing. The lease keeps two runs of it from mixing."""
        if self.job.lease is None:
            yield self.write_all
            return
        with self._lease():
            yield self.write_all

    @contextmanager
    def lease(self, batch: str, takeover: Takeover) -> Iterator[None]:
        """The checkout's lease, under which the engine lists the files that it appends."""
        held = self._lease()
        if held.lease:
            held.lease.named = False  # the ledger, not the engine's note, says what is finished
            compat.Lease(held.lease).on_takeover(
                lambda dead: takeover(
                    str(dead.get("run_id")),
                    dead.get("batch", batch),
                    self._exact(dead.get("outputs") or {}),
                )
            )
        with _without_advice(), held as self._held:
            self._note(batch=batch)
            yield

    @property
    def has_lease(self) -> bool:
        return self._held is not None

    def files(self) -> dict[str, list[str]]:
        """All that this run has added to each output whose files can be taken back."""
        lease = compat.Lease(self._held)
        return (
            {name: lease.files(name) for name in self._exact(lease.outputs)} if self._held else {}
        )

    def replace(self, files: Mapping[str, list[str]]) -> None:
        """Have these files removed once this run has written everything."""
        lease = compat.Lease(self._held)
        self._note(replaces={name: lease.portable(some) for name, some in files.items()})

    def take_back(self) -> list[str]:
        """Remove this run's files. Gives the outputs that now hold none of them."""
        exact = self.files()
        if self._held:
            self._held.rollback()
        return [name for name in exact if name not in self._held.left]

    def leave_files(self) -> None:
        self._note(outputs={})

    def _resolved(self, name: str) -> dict[str, Any]:
        return dict(compat.secret_resolver(self._engine).resolve(self.blocks[name]))

    def _lease(self) -> Any:
        job = self.job
        return runs.held(Path(job.folder).parents[2], job.task_id, job.lease, job.run_id)

    def _note(self, **fields: Any) -> None:
        if self._held:
            compat.Lease(self._held).note(**fields)

    def _exact(self, outputs: Mapping[str, Any]) -> list[str]:
        return [
            name
            for name, note in outputs.items()
            if note.get("appends")
            and note.get("exact")
            # A plugin's writer may append without listing its files.
            and (note.get("claimed") or self.blocks.get(name, {}).get("format") == "s3")
        ]


def commit_note(job: Job) -> dict[str, Any]:
    """What leads from a Delta commit to the run and the deploy that made it."""
    known = {key: job.about.get(key) for key in ("dt", "git_commit", "url")}
    return {"run_id": job.run_id, "task": job.task_id, **known}


@contextmanager
def _without_advice() -> Iterator[None]:
    """The engine warns that a rerun appends the batch again, which the guard prevents."""

    def is_true(line: logging.LogRecord) -> bool:
        return "cannot be taken back here" not in line.getMessage()

    runs.logger.addFilter(is_true)
    try:
        yield
    finally:
        runs.logger.removeFilter(is_true)
