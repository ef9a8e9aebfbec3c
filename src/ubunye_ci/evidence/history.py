"""The runs in a record store, loaded only as far as a question needs them."""

from __future__ import annotations

import functools
import posixpath
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from ubunye_ci.core.files import digest
from ubunye_ci.project import dataset_names
from ubunye_ci.project.dataset_names import DatasetName
from ubunye_ci.project.datasets import Dataset, Index
from ubunye_ci.records.record import DeltaWrite, RunRecord, StoredRecord
from ubunye_ci.records.store import Search

Spellings = tuple[Dataset, ...]


class RunSummary(NamedTuple):
    """What is shown of a run. A tuple, since there may be a hundred thousand."""

    task: str
    status: str
    dt: str | None
    mode: str | None
    platform: str | None
    job_id: str | None
    job_run_id: str | None
    task_key: str | None
    coordinates: dict[str, str] | None
    run_by: str | None
    run_url: str | None
    git_commit: str | None
    git_branch: str | None
    deploy_target: str | None
    release_id: str | None
    deployment_id: str | None
    deployed_by: str | None
    deploy_url: str | None
    correlation_id: str | None
    run_id: str | None
    record: str
    uncommitted: bool
    code_differs: bool
    record_altered: bool


@dataclass(slots=True, eq=False)
class TracedRun:
    summary: RunSummary
    started: datetime
    #: An unfinished run counts as ending when it began.
    ended: datetime
    backend: str | None
    variables: dict[str, Any]
    reads: list[Access]
    writes: list[Access]
    release_file: str | None


@dataclass(slots=True, eq=False)
class Access:
    """One run's reading or writing of one dataset."""

    run: TracedRun
    dataset: DatasetName
    spellings: Spellings
    rows: int | None
    data_hash: str | None
    #: None where a write may have been cut short.
    written: bool | None
    delta: DeltaWrite | None
    #: A URL as the config spells it, or a whole local path.
    location: str


class History:
    def __init__(self, *searches: Search) -> None:
        self._searches = searches
        self._asked: set[str] = set()
        self.runs: dict[str, TracedRun] = {}
        self.damaged: set[str] = set()
        self._indexes: dict[str, tuple[Index[Spellings], dict[Spellings, list[Access]]]] = {}

    def load(self, texts: Iterable[str]) -> None:
        """One pass over the store, unless every text was asked for before."""
        if not (new := sorted(set(texts) - self._asked)):
            return
        self._asked.update(new)
        self._indexes.clear()
        for stored in (stored for search in self._searches for stored in search(new)):
            if not stored.record:
                self.damaged.add(stored.name)
                continue
            # A store that failed during a run keeps the first, unfinished copy of its record.
            known = self.runs.get(key := stored.record.run_id or stored.name)
            if not known or known.ended <= known.started:
                self.runs[key] = _run(stored.record, stored)

    def overlapping(self, side: str, places: Spellings) -> list[Access]:
        """The loaded `reads` or `writes` that overlap one of the places, oldest first."""
        if side not in self._indexes:
            self._indexes[side] = self._index(side)
        index, accesses = self._indexes[side]
        keys = {key: None for place in places for key in index.overlapping(place)}
        found = [access for key in keys for access in accesses[key]]
        return sorted(found, key=lambda access: access.run.started)

    def _index(self, side: str) -> tuple[Index[Spellings], dict[Spellings, list[Access]]]:
        accesses: dict[Spellings, list[Access]] = {}
        for run in self.runs.values():
            if run.summary.status != "skipped":
                for access in getattr(run, side):
                    accesses.setdefault(access.spellings, []).append(access)
        index: Index[Spellings] = Index()
        for key in accesses:
            for place in key:
                index.add(place, key)
        return index, accesses


@functools.lru_cache(maxsize=100_000)
def mentions(place: Dataset) -> tuple[str, ...]:
    """Texts of which every record that overlaps the place holds at least one."""
    if place.kind in ("table", "jdbc"):
        name = dataset_names.fixed_start(place.parts[-1])
        return name, name.upper()
    if place.kind == "service":
        return place.parts
    *above, last = dataset_names.fixed_folder("/".join(place.parts[1:])).split("/")
    if last in ("", "."):
        return ("/", dataset_names.END)
    # The engine's own records have no END, and a lone name has no slash either.
    own = (last,) if place.parts == (".", last) else (f"/{last}", f"{last}/")
    return *own, *(name + dataset_names.END for name in (".", *above, last))


def _run(record: RunRecord, stored: StoredRecord) -> TracedRun:
    environment = record.environment
    who, correlation, seen = environment.identity.get, environment.correlation, environment.observed
    claim, deploy = correlation or seen.deploy, seen.deploy
    found = digest(stored.content)
    summary = RunSummary(
        task=record.task_path,
        status=record.status,
        dt=record.dt,
        mode=record.profile,
        platform=who("platform"),
        job_id=who("job_id"),
        job_run_id=who("job_run_id"),
        task_key=who("task_key"),
        coordinates=correlation.coordinates if correlation else None,
        run_by=who("run_by"),
        run_url=environment.run_url,
        git_commit=who("git_commit"),
        git_branch=who("git_branch"),
        deploy_target=who("deploy_target"),
        release_id=claim.release_id if claim else None,
        deployment_id=claim.deployment_id if claim else None,
        deployed_by=deploy.run_by if deploy else None,
        deploy_url=deploy.run_url if deploy else None,
        correlation_id=correlation.correlation_id if correlation else None,
        run_id=record.run_id,
        record=stored.name,
        uncommitted=seen.uncommitted,
        code_differs=bool(seen.differing),
        record_altered=stored.digest not in (None, found),
    )
    ended = record.ended_at or record.started_at
    run = TracedRun(
        summary,
        record.started_at,
        ended,
        record.backend,
        record.variables,
        [],
        [],
        seen.release_file,
    )
    for accesses, side in ((run.reads, "inputs"), (run.writes, "outputs")):
        for step, dataset in record.datasets(side):
            places = dataset_names.spellings(dataset.kind, dataset.name, record.root)
            written = side == "outputs" and record.wrote(step.name)
            local = posixpath.join(record.root, dataset.name)
            location = sys.intern(
                local if dataset.kind == "local" else step.location or dataset.name
            )
            measured = step.row_count, step.data_hash
            accesses.append(Access(run, dataset, places, *measured, written, step.delta, location))
    return run
