"""The command's side of the append guard: what it tells the worker, and what came of it."""

from __future__ import annotations

import os
from pathlib import Path

from ubunye_ci.batches import refusals
from ubunye_ci.batches.guard import AppendGuard
from ubunye_ci.batches.key import Batch
from ubunye_ci.batches.ledger import UNKNOWN, short
from ubunye_ci.batches.origin import Appender, Origin
from ubunye_ci.batches.request import ClaimRequest
from ubunye_ci.core.findings import Finding
from ubunye_ci.engine.job import Fault, Job, Outcome
from ubunye_ci.identity import attempt_key
from ubunye_ci.project import catalogs
from ubunye_ci.records.file_stores import BucketStore, FolderStore
from ubunye_ci.records.stores import DEFAULT
from ubunye_ci.records.table import TableStore
from ubunye_ci.records.writer import Outbox


class AppendPolicy:
    def __init__(self, batch: Batch, call: str, outbox: Outbox) -> None:
        self._batch, self._call, self._task = batch, call, batch.task
        self._outbox, self._store = outbox, outbox.store

    def refusals(self) -> list[Finding]:
        """Set if the store is known to be of no use before any worker starts."""
        store = self._store
        return (
            [self._finding(refusals.unusable(store.where, store.fault).fault)]
            if store.fault
            else []
        )

    def arm(self, job: Job, attempt: int | None, *, in_worker: bool) -> None:
        batch, store, lasting = self._batch, self._store, self._store_lasts()
        folders = {name: batch.folder(name) for name in batch.appends}
        outside = [n for n in batch.appends if not (batch.in_workspace(n) or n in job.delta)]
        if outside and not (attempt or lasting):
            attempt = attempt_key.asked_number()
        request = ClaimRequest(
            keys=batch.keys(self._call),
            appender=self._appender(job),
            named=batch.named,
            store=store.where,
            local=str(self._task.pipelines / DEFAULT),
            relay=self._outbox.relay if isinstance(store, BucketStore) and in_worker else None,
            lasting=lasting,
            attempt=attempt or (0 if batch.among.run_key else None),
            destinations=batch.destinations,
            appends={name: str(folder) if folder else None for name, folder in folders.items()},
            outside_workspace=outside,
            replaceable=[name for name, write in batch.writes.items() if write.changes_rows],
            own_inputs=batch.own_inputs,
        )
        job.guard, job.lease = AppendGuard(request), batch.lease

    def findings(self, run_id: str, outcome: Outcome, faults: list[Finding]) -> list[Finding]:
        """The task's faults, with the guard's own at the output, and its other findings."""
        if faults and faults[0].rule.startswith(("batch-", "store-")):
            faults = [
                self._finding(Fault(faults[0].rule, faults[0].message, snippet=faults[0].snippet))
            ]
        if faults and (
            unknown := [n for n in outcome.claimed if outcome.outputs.get(n) == UNKNOWN]
        ):
            message = (
                f"It is unknown whether this attempt's rows are in {refusals.quoted(unknown)}. "
                "Look in the destination, and record what you find with one of these commands."
            )
            store, key = outcome.ledger
            commands = refusals.settle_commands(
                key, run_id, store, self._task.deploy_target, unknown
            )
            faults = [
                *faults,
                self._finding(Fault("batch-unknown", message, snippet="\n".join(commands))),
            ]
        skipped = faults and faults[0].rule == "batch-finished"
        told = (w for w in outcome.warnings if not skipped or w.rule == "batch-old-code")
        warnings = map(self._finding, told)
        return faults + [finding.model_copy(update={"severity": "warning"}) for finding in warnings]

    def _store_lasts(self) -> bool:
        store, workspace = self._store, self._batch.among.workspace
        if isinstance(store, FolderStore):
            return self._outbox.named and not Path(os.path.realpath(store.where)).is_relative_to(
                workspace
            )
        return not (isinstance(store, TableStore) and catalogs.is_local(self._task))

    def _appender(self, job: Job) -> Appender:
        batch, task, project = self._batch, self._task, self._batch.among.project
        settings, file = task.settings.batch, task.settings_file
        origin = Origin(
            task=task.id,
            name=settings.name or task.id,
            path=task.path,
            repository=job.about.get("workspace"),
            code=_code(batch),
            inputs=short(_as_written(batch, "inputs")),
            deploy_target=task.deploy_target,
            environment=batch.environment.digests,
            unsure=batch.environment.unsure,
            all_code=short(sorted(filter(None, map(batch.among.file_digest, batch.code)))),
        )

        def differs(target: str) -> bool:
            declared = file.for_task(task.id, target).environment
            shared = declared.keys() & batch.environment.digests.keys()
            return any(declared[name] != task.environment.get(name) for name in shared)

        others = [t for t in file.values.deploy_targets if t != task.deploy_target and differs(t)]
        return Appender(
            origin,
            is_named=bool(settings.name),
            by=settings.by,
            other_targets=others,
            co_writers={
                name: _code(batch.among[name]) for name in project.graph.co_writers(task.id)
            },
            loaded=frozenset(project.tasks),
            root=str(project.root),
            in_git=project.in_git,
        )

    def _finding(self, fault: Fault) -> Finding:
        finding = self._task.finding(
            fault.rule, fault.message, "CONFIG", "outputs", self._batch.appends[0]
        )
        return finding.model_copy(update={"snippet": fault.snippet})


def _code(batch: Batch) -> str:
    """What a task that is renamed or moved takes with it."""
    return short([batch.own_code, _as_written(batch, "inputs"), _as_written(batch, "transform")])


def _as_written(batch: Batch, section: str) -> str:
    document = batch.task.document
    config = document.data.get("CONFIG") if document else None
    return repr(config.get(section) if isinstance(config, dict) else None)
