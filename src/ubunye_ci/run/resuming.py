"""`--resume`: which tasks the last call left to do, as the stored records tell it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from ubunye_ci.batches.key import Batch
from ubunye_ci.batches.ledger import NOT_WRITTEN, WRITTEN
from ubunye_ci.core.errors import Failure
from ubunye_ci.project.tasks import Task
from ubunye_ci.records.record import StoredRecord
from ubunye_ci.records.store import StoreError
from ubunye_ci.records.writer import Outbox
from ubunye_ci.run.call import Run
from ubunye_ci.run.schedule import Schedule


@dataclass(frozen=True)
class Past:
    """An earlier attempt. The fields from `id` on come from its record's `environment.batch`."""

    run_id: str
    started_at: datetime
    status: str
    dt: str | None
    id: str
    #: When the call began, or the first call if it was itself resumed.
    call: str
    #: A digest of the tasks and dates that the call was asked for.
    plan: str
    rerun: bool
    definition: str
    #: Of `Batch.overwrites`, those that it surely wrote, and those that it may have.
    wrote: frozenset[str]
    touched: frozenset[str]


def recall(outbox: Outbox, tasks: Sequence[str]) -> list[Past]:
    """Raises StoreError if the store cannot be read."""
    found = list(_attempts(outbox.store.read(tasks)))
    if outbox.fallback:
        with suppress(StoreError):
            found += _attempts(outbox.fallback.store.read(tasks))
    return found


def _attempts(found: Iterable[StoredRecord]) -> Iterator[Past]:
    for record in (stored.record for stored in found):
        # If it is damaged, or the engine's own, the task runs again.
        if record and record.run_id and (batch := record.environment.batch):
            unsaid = None if record.status == "interrupted" else NOT_WRITTEN
            states = {to: batch.outputs.get(name, unsaid) for name, to in batch.overwrites.items()}
            yield Past(
                run_id=record.run_id,
                started_at=record.started_at,
                status=record.status,
                dt=record.dt,
                id=batch.id,
                call=batch.call,
                plan=batch.plan,
                rerun=batch.rerun,
                definition=batch.definition,
                wrote=frozenset(to for to, state in states.items() if state == WRITTEN),
                touched=frozenset(to for to, state in states.items() if state != NOT_WRITTEN),
            )


class Resumption:
    def __init__(self, past: list[Past], ids: set[str], plan: str, *, rerun: bool) -> None:
        """`ids` are this call's batches."""
        # An attempt's unfinished record and its finished one may be in two stores.
        past = sorted(past, key=lambda one: (one.started_at, one.status == "success"))
        self._latest = {one.id: one for one in past}
        self._holder = {place: one.id for one in past for place in one.touched}
        ours = [one for one in past if one.id in ids]
        # The same call is preferred, so that a task mended by hand does not hide the backfill.
        same = [one for one in ours if one.plan == plan] or ours
        #: The call to go on with; what passed before it began does not count.
        self.call = max((one.call for one in same), default=None)
        #: Whether batches are replaced, as this call asks or as the one that it repeats did.
        self.rerun = rerun or any(o.rerun for o in same if (o.call, o.plan) == (self.call, plan))
        # A batch that was skipped as already appended has not been replaced.
        self._passes = ("success",) if self.rerun else ("success", "skipped")

    def done(self, schedule: Schedule) -> dict[str, Past]:
        """The tasks of one date that need not run."""
        batches = {task.id: schedule.batches[task.id] for task in schedule.tasks}
        parents = schedule.project.graph.among(batches)
        done: dict[str, Past] = {}
        for name, batch in batches.items():
            last = self._latest.get(batch.id)
            passed = last and last.status in self._passes and last.definition == batch.definition
            recent = last and self.call and last.call >= self.call
            if last and passed and recent and all(parent in done for parent in parents[name]):
                done[name] = last
        for name in reversed(list(batches)):
            for parent in parents[name] if name not in done else ():
                if parent in done and not self._intact(batches[parent]):
                    del done[parent]
        for name in batches.keys() - done.keys():
            self._holder.update(dict.fromkeys(batches[name].overwrites.values(), batches[name].id))
        return done

    def _intact(self, batch: Batch) -> bool:
        """Whether what the batch wrote is still there for the next task to read."""
        if any(self._holder.get(p, batch.id) != batch.id for p in batch.overwrites.values()):
            return False
        folders = (batch.folder(name) for name in batch.task.writes if batch.in_workspace(name))
        return all(folder and folder.exists() for folder in folders)


def resume(run: Run, tasks: Sequence[Task], schedules: Iterable[Schedule]) -> Resumption:
    """Have the run take the place of the call that it goes on with."""
    outbox_of, past = run.recorder.writer.outbox, list[Past]()
    for outbox in dict.fromkeys(map(outbox_of, tasks)):
        try:
            past += recall(outbox, [task.id for task in tasks if outbox_of(task) is outbox])
        except StoreError as error:
            raise Failure(
                f"--resume cannot tell what is left to do, since the record store {outbox.store.where} "
                f"cannot be read: {error}. Nothing was run."
            ) from error
    ids = {schedule.batches[task.id].id for schedule in schedules for task in tasks}
    resumed = Resumption(past, ids, run.plan, rerun=run.rerun)
    if resumed.rerun and not run.rerun:
        run.rerun = True
        message = "The call that --resume goes on with had --rerun, so this one replaces too."
        run.note("resumes-rerun", message)
    if resumed.call:
        run.call = resumed.call
    elif tasks:
        where = outbox_of(tasks[0]).store.where
        message = (
            f"--resume found no earlier attempt at these batches in {where}, so every task is run."
        )
        run.note("nothing-to-resume", message)
    return resumed


class History:
    """For tasks outside the call, whose records are read once and only if they are asked for."""

    def __init__(self, run: Run) -> None:
        self._run, self._known = run, dict[str, list[Past]]()

    def of(self, task: Task) -> list[Past]:
        if task.id not in self._known:
            outbox, self._known[task.id] = self._run.recorder.writer.outbox(task), []
            try:
                self._known[task.id] = recall(outbox, [task.id])
            except StoreError as error:
                message = (
                    f"There is no telling for which date {task.id} last wrote, since the record "
                    f"store {outbox.store.where} cannot be read: {error}."
                )
                self._run.note("input-unchecked", message, "warning")
        return self._known[task.id]
