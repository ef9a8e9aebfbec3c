"""A record's inputs and outputs, with every row hashed by the engine's method.

What one task writes, the next reads, so half of the hashes in a chain are known already.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ubunye.lineage import content_hash, recorder

from ubunye_ci.engine import compat, hash_cache, records

_HASH_FIELDS = ("schema_hash", "data_hash", "row_count", "hash_method")
#: By the keys that `hash_cache` gives.
cached: dict[str, dict[str, Any]] = {}
#: Up to this many, sending Spark's row digests to Python is quicker than having Spark add them.
_FEW_ROWS = 20_000


def measure(
    side: str,
    config: Mapping[str, Any],
    state: Mapping[str, Any],
    files: Mapping[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """One side of the record. `files` has the version of each frame that is exactly those files."""
    frames, steps = state.get(side) or {}, []
    twins: dict[int, Any] = {}
    for name, block in records.blocks(config, side).items():
        step = records.step(side, name, block)
        rows = frame = frames.get(name)
        if frame is not None:
            known = (state.get("hash_basis") or {}).get(name) if side == "outputs" else None
            step.hash_basis = known or (
                recorder.MATERIALISED if _in_memory(frame) else recorder.RECOMPUTED
            )
            # A frame that is computed again for its hash may not give the rows that it wrote.
            exact = side == "inputs" or step.hash_basis == recorder.MATERIALISED
            rows, key = _named(frame, block, (files or {}).get(name) if exact else None)
            twin = twins.setdefault(id(frame), step)
            _fill(step, rows, cached.get(key or "") or _hash_of(twin))
            if side == "inputs":
                step.source_version = (state.get("source_versions") or {}).get(name)
                compat.check_source(step, frame, block)
                if step.source_changed and key in cached:
                    _fill(step, rows, None)  # the record says that its hash is of the later state
            if key and (side == "outputs" or rows is not frame) and (found := _hash_of(step)):
                cached[key] = found
        steps.append({**vars(step), "columns": _columns(rows)})
    return steps


def _named(frame: Any, block: Mapping[str, Any], version: Any) -> tuple[Any, str | None]:
    """What to hash, and its name. Whatever goes wrong here, the engine's hashing will report."""
    with suppress(Exception):
        if type(frame).__module__.startswith("pyspark"):
            return frame, hash_cache.of_files(frame, block, version)
        from ubunye.adapters import pandas_io

        if isinstance(frame, pandas_io.PandasDataFrameAdapter):
            table = pandas_io.to_arrow(frame, frame.timezone or "UTC")
            return table, hash_cache.of_table(table)
    return frame, None


def _in_memory(frame: Any) -> bool:
    return type(frame).__module__.startswith(("pandas", "pyarrow", "ubunye.adapters.pandas"))


def _fill(step: Any, rows: Any, known: Mapping[str, Any] | None) -> None:
    if known:
        vars(step).update(known, hash_seconds=0.0)
        return
    started, found = time.perf_counter(), content_hash.fingerprint(rows)
    step.schema_hash, step.data_hash = found.schema_hash, found.data_hash
    step.row_count, step.hash_method, step.hash_error = found.row_count, found.method, found.error
    step.hash_seconds = round(time.perf_counter() - started, 6)


def _hash_of(step: Any) -> dict[str, Any] | None:
    return {name: getattr(step, name) for name in _HASH_FIELDS} if step.data_hash else None


def _columns(frame: Any) -> list[dict[str, str]]:
    """For lineage catalogues: the engine keeps only the schema's hash, and skips this key."""
    with suppress(Exception):  # the data is written by now, so nothing here may fail the task
        kinds = content_hash.frame_kinds(frame)
        return [{"name": name, "type": kind} for name, kind in kinds.items()]
    return []


def add_few_rows_here() -> None:
    """For a Spark that has only small inputs, where planning a sum costs more than the rows do."""

    def sums(frame: Any, digest: Any) -> Any:
        found = [row[0] for row in frame.select(digest).coalesce(1).take(_FEW_ROWS + 1)]
        if len(found) > _FEW_ROWS:
            return None
        return len(found), tuple(sum(int(d[at : at + 16], 16) for d in found) for at in (0, 16))

    compat.sum_digests_with(sums)
