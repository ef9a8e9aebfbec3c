"""The command's side of the append guard: its terms, and what it found."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ubunye_ci.batches import claim, state
from ubunye_ci.batches.key import Batch
from ubunye_ci.batches.ledger import UNKNOWN
from ubunye_ci.core.findings import Finding
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.identity import attempt_key
from ubunye_ci.records.file_stores import BucketStore, FolderStore
from ubunye_ci.records.stores import DEFAULT
from ubunye_ci.records.writer import Outbox


class AppendPolicy:
    def __init__(self, batch: Batch, key: str, outbox: Outbox) -> None:
        self._outbox, store = outbox, outbox.store
        self._batch, self._key, self._store, self._task = batch, key, store, batch.task
        in_folder = isinstance(store, FolderStore)
        self._lasting = outbox.named and not (
            in_folder and Path(os.path.realpath(store.where)).is_relative_to(batch.workspace)
        )

    def refusal(self) -> Finding | None:
        """Set if the store is known to be of no use before any worker starts."""
        if not self._store.fault:
            return None
        return self._finding("store-unusable", claim.unusable(self._store.where, self._store.fault))

    def arm(self, job: Job, about: dict[str, Any], attempt: int | None, *, in_worker: bool) -> None:
        batch, store = self._batch, self._store
        folders = {name: batch.folder(name) for name in batch.appends}
        outside = [name for name in batch.appends if not batch.in_workspace(name)]
        if outside and not (attempt or self._lasting):
            attempt = attempt_key.asked_number()
        terms = claim.ClaimRequest(
            batch=self._key,
            family=batch.family,
            dated=bool(batch.day),
            named=batch.named,
            store=store.where,
            deploy_target=self._task.deploy_target,
            local=str(self._task.pipelines / DEFAULT),
            relay=self._outbox.relay if isinstance(store, BucketStore) and in_worker else None,
            lasting=self._lasting,
            attempt=attempt or (0 if batch.run_key else None),
            about=about,
            destinations=batch.destinations,
            appends={name: str(folder) if folder else None for name, folder in folders.items()},
            outside_workspace=outside,
            replaceable=batch.replaceable,
            own_inputs=batch.own_inputs,
        )
        job.guard, job.lease = (f"{claim.__name__}:guard", asdict(terms)), batch.lease

    def findings(self, run_id: str, outcome: Outcome, faults: list[Finding]) -> list[Finding]:
        """The task's faults, with the guard's refusal in its own words, and its other findings."""
        told = outcome.value or {}
        if "rule" in told and faults and faults[0].rule.startswith("batch-"):
            faults = [self._finding(told["rule"], told["message"], told.get("snippet"))]
        unknown = [name for name in self._batch.appends if outcome.outputs.get(name) == UNKNOWN]
        if faults and unknown:
            message = (
                f"It is unknown whether this attempt's rows are in {', '.join(map(repr, unknown))}. "
                "Look in the destination, and record what you find with one of these commands."
            )
            where = told.get("store", self._store.where)
            commands = state.settle_commands(
                self._key, run_id, where, self._task.deploy_target, unknown
            )
            faults = [*faults, self._finding("batch-unknown", message, "\n".join(commands))]
        warnings = [self._finding(rule, message) for rule, message in told.get("warnings", ())]
        return faults + [finding.model_copy(update={"severity": "warning"}) for finding in warnings]

    def _finding(self, rule: str, message: str, snippet: str | None = None) -> Finding:
        finding = self._task.finding(rule, message, "CONFIG", "outputs", self._batch.appends[0])
        return finding.model_copy(update={"snippet": snippet})
