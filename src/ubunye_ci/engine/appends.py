"""What guarding a batch needs of the engine: its lease, its writes and its input hashes."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from ubunye.core import runs

from ubunye_ci.engine import hashing
from ubunye_ci.engine.job import Job, Outcome

#: Given a dead run's id, its batch, and the outputs whose files can be taken back, this wraps
#: the taking back. It gives the outputs to leave alone.
Takeover = Callable[[str, str, list[str]], AbstractContextManager[list[str]]]


class Appends:
    def __init__(
        self,
        job: Job,
        outcome: Outcome,
        engine: Any,
        config: dict[str, Any],
        mark: Callable[[str, str], None],
    ) -> None:
        self.job, self.outcome, self.mark = job, outcome, mark
        self._engine, self._config = engine, config
        self._lease: Any = None
        self.spark = getattr(engine.backend, "spark", None)

    def refusal(self, message: str, *, done: bool) -> Exception:
        """The exception that the engine itself would raise, which callers of the API catch."""
        error: Exception = (runs.BatchFinished if done else runs.RunLeaseHeld)(message)
        return error

    def input_hashes(self, *, again: bool) -> dict[str, str | None]:
        """As the run recorded them or, with `again`, by reading the inputs now."""
        record = self.outcome.record
        assert record
        if again:
            frames = self._engine._to_ports(self._engine.read_inputs(self._config))
            record["inputs"] = hashing.measure("inputs", self._config, {"inputs": frames})
        return {step["name"]: step["data_hash"] for step in record["inputs"]}

    def write_with(self, writer: Callable[[dict[str, Callable[[], None]]], None]) -> None:
        """Have `writer` write the outputs: it is given a function for each, in the engine's order."""
        original = self._engine._write_outputs

        def write(context: Any, hooks: Any, blocks: dict[str, Any], frames: dict[str, Any]) -> None:
            def one(name: str) -> Callable[[], None]:
                return lambda: original(context, hooks, {name: blocks[name]}, frames)

            for name in sorted(blocks.keys() - frames.keys()):
                one(name)()  # raises now, rather than once the batch is claimed
            writer({name: one(name) for name in sorted(blocks)})

        self._engine._write_outputs = write

    @contextmanager
    def lease(self, batch: str, takeover: Takeover) -> Iterator[None]:
        """The checkout's lease, under which the engine lists the files that it appends."""
        job = self.job
        held = runs.held(Path(job.folder).parents[2], job.task_id, job.lease, job.run_id)
        if lease := held.lease:
            recover, is_dead = lease._recover, lease._dead
            lease._dead = lambda holder: is_dead(holder) or _is_zombie(holder)
            lease.named = False  # the ledger, not the engine's note, says what is finished

            def take_over(dead: dict[str, Any]) -> Any:
                run_id, outputs = str(dead.get("run_id")), dead.get("outputs") or {}
                if dead.get("committed") or lease._done_mark(run_id).exists():
                    return recover(dead)
                with takeover(run_id, dead.get("batch", batch), self._exact(outputs)) as kept:
                    rest = {name: note for name, note in outputs.items() if name not in kept}
                    return recover({**dead, "outputs": rest})

            lease._recover = take_over
        with _without_advice(), held as self._lease:
            self._note(batch=batch)
            yield

    @property
    def has_lease(self) -> bool:
        return self._lease is not None

    def files(self) -> dict[str, list[str]]:
        """All that this run has added to each output whose files can be taken back."""
        outputs = self._lease._doc["outputs"] if self._lease else {}
        return {
            name: [self._lease._resolve(claim) for claim in outputs[name]["claimed"]]
            for name in self._exact(outputs)
        }

    def replace(self, files: Mapping[str, list[str]]) -> None:
        """Have these files removed once this run has written everything."""
        portable = {name: list(map(self._lease._portable, some)) for name, some in files.items()}
        self._note(replaces=portable)

    def take_back(self) -> list[str]:
        """Remove this run's files. Gives the outputs that now hold none of them."""
        if not self._lease:
            return []
        exact = self.files()
        self._lease.rollback()
        return [name for name in exact if name not in self._lease.left]

    def leave_files(self) -> None:
        self._note(outputs={})

    def _note(self, **fields: Any) -> None:
        if self._lease:
            with self._lease._lock:
                self._lease._doc.update(fields)
                if not self._lease._save():
                    raise self._lease._lost()

    def _exact(self, outputs: Mapping[str, Any]) -> list[str]:
        blocks = self._config["CONFIG"]["outputs"]
        return [
            name
            for name, note in outputs.items()
            if note.get("appends")
            and note.get("exact")
            # A plugin's writer may append without listing its files.
            and (note.get("claimed") or blocks.get(name, {}).get("format") == "s3")
        ]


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


def _is_zombie(holder: Mapping[str, Any]) -> bool:
    """A killed worker that nothing has reaped, as in a container, looks alive to the engine."""
    try:
        status = Path(f"/proc/{int(holder['pid'])}/stat").read_bytes()
        return bool(
            holder["host"] == runs._host() and status.rpartition(b")")[2].split()[0] == b"Z"
        )
    except (OSError, KeyError):
        return False
