"""Every private name of the engine that we use, and every patch that we make to it.

`require` looks for them all, so an engine that has moved one is refused before a task starts.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import operator
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import ubunye

from ubunye_ci.core.errors import Failure

#: From the first, and below the second. pyproject.toml has the same bounds.
VERSIONS = ((0, 8), (0, 9))
#: By module, each name with the parameters that we pass to it.
PRIVATE: dict[str, dict[str, int]] = {
    "ubunye.config.loader": {"_walk_model": 2},
    "ubunye.core.planning": {"_writer_modes": 1},
    "ubunye.core.runtime": {"Engine._write_outputs": 5, "Engine._check_expectations": 4},
    "ubunye.core.runs": {
        "_host": 0,
        "RunLease._dead": 2,
        "RunLease._done_mark": 2,
        "RunLease._lost": 1,
        "RunLease._portable": 2,
        "RunLease._recover": 2,
        "RunLease._resolve": 2,
        "RunLease._save": 1,
    },
    "ubunye.lineage.recorder": {"_check_source": 3},
}

#: Writes one output as this block says.
Write = Callable[[str, dict[str, Any]], None]


@functools.cache
def require() -> None:
    first, beyond = (".".join(map(str, version)) for version in VERSIONS)
    release = tuple(int(part) for part in ubunye.__version__.split(".")[:2])
    why = ""
    if not VERSIONS[0] <= release < VERSIONS[1]:
        why = f"it works with {first} and later, below {beyond}"
    elif lacking := _lacking():
        why = f"it lacks {', '.join(lacking)}"
    if why:
        raise Failure(
            f"ubunye-ci cannot use ubunye-engine {ubunye.__version__}: {why}. "
            f"Pin ubunye-engine=={first}.0 in the requirements, or remove its pin."
        )


def _lacking() -> list[str]:
    lacking = []
    for module, names in PRIVATE.items():
        for name, count in names.items():
            try:
                found = operator.attrgetter(name)(importlib.import_module(module))
                inspect.signature(found).bind(*[None] * count)
            except (ImportError, AttributeError, TypeError):
                lacking.append(f"{module}.{name}")
    if lacking:
        return lacking
    from ubunye.core import runs, runtime

    lease, engine = runs.RunLease(Path(), "", None, ""), runtime.Engine(registry=runtime.Registry())
    held = ((lease, "_doc"), (lease, "_lock"), (engine, "_secrets"))
    return [f"{type(one).__name__}.{name}" for one, name in held if not hasattr(one, name)]


def model_at(root: Any, keys: tuple[Any, ...]) -> Any:
    """The model of the config's section at these keys."""
    from ubunye.config import loader

    return loader._walk_model(root, keys)


def writer_modes(writer: Any) -> Any:
    """The modes that a writer supports, and its default."""
    from ubunye.core import planning

    return planning._writer_modes(writer)


def secret_resolver(engine: Any) -> Any:
    """Its own, since a second one would fetch each secret again and might get another value."""
    return engine._secrets


def check_source(step: Any, frame: Any, block: Mapping[str, Any]) -> None:
    """Note in the step whether the input changed between its read and its hash."""
    from ubunye.lineage import recorder

    recorder._check_source(step, frame, block)


def around_expectations(engine: Any, context: Callable[[], AbstractContextManager[Any]]) -> None:
    original = engine._check_expectations

    def check(*arguments: Any, **named: Any) -> Any:
        with context():
            return original(*arguments, **named)

    engine._check_expectations = check


def write_with(engine: Any, writer: Callable[[dict[str, Any], Write], None]) -> None:
    """Have `writer` write the outputs. It is given their frames, and the engine's way to write."""
    original = engine._write_outputs

    def write_all(context: Any, hooks: Any, blocks: dict[str, Any], frames: dict[str, Any]) -> None:
        def write(name: str, block: dict[str, Any]) -> None:
            original(context, hooks, {name: block}, frames)

        for name in sorted(blocks.keys() - frames.keys()):
            write(name, blocks[name])  # raises now, before any other output is written
        writer(frames, write)

    engine._write_outputs = write_all


def sum_digests_with(shortcut: Callable[[Any, Any], Any]) -> None:
    """Try `shortcut` before Spark adds up a frame's row digests. Only speed depends on it."""
    from ubunye.adapters.spark import content_hash

    if in_spark := getattr(content_hash, "_half_lane_sums", None):
        content_hash._half_lane_sums = lambda *given: shortcut(*given) or in_spark(*given)


class Lease:
    """The inside of the engine's lease, which lists the files that a run appends."""

    def __init__(self, lease: Any) -> None:
        self._lease = lease

    @property
    def outputs(self) -> dict[str, Any]:
        return dict(self._lease._doc["outputs"])

    def files(self, output: str) -> list[str]:
        return list(map(self._lease._resolve, self.outputs[output]["claimed"]))

    def portable(self, files: list[str]) -> list[str]:
        return list(map(self._lease._portable, files))

    def note(self, **fields: Any) -> None:
        with self._lease._lock:
            self._lease._doc.update(fields)
            if not self._lease._save():
                raise self._lease._lost()

    def on_takeover(
        self, around: Callable[[dict[str, Any]], AbstractContextManager[list[str]]]
    ) -> None:
        """`around` wraps taking back a dead run's files, and gives the outputs to leave alone."""
        lease = self._lease
        recover, is_dead = lease._recover, lease._dead

        def take_over(dead: dict[str, Any]) -> Any:
            if dead.get("committed") or lease._done_mark(str(dead.get("run_id"))).exists():
                return recover(dead)
            with around(dead) as kept:
                outputs = (dead.get("outputs") or {}).items()
                return recover({**dead, "outputs": {n: o for n, o in outputs if n not in kept}})

        lease._recover, lease._dead = (
            take_over,
            lambda holder: is_dead(holder) or _is_zombie(holder),
        )


def _is_zombie(holder: Mapping[str, Any]) -> bool:
    """A killed worker that nothing has reaped, as in a container, looks alive to the engine."""
    from ubunye.core import runs

    try:
        state = Path(f"/proc/{int(holder['pid'])}/stat").read_bytes().rpartition(b")")[2].split()[0]
        return bool(holder["host"] == runs._host() and state == b"Z")
    except (OSError, KeyError):
        return False
