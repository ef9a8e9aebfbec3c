"""Writing a task's outputs so that each holds its batch once. This runs in the task's worker."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from ubunye_ci.batches import refusals
from ubunye_ci.batches.claim import Claim
from ubunye_ci.batches.decision import Decision, already_appended
from ubunye_ci.batches.delta_ledger import Inexact
from ubunye_ci.batches.ledger import NOT_WRITTEN, WRITTEN, short
from ubunye_ci.batches.lookup import Lookup
from ubunye_ci.batches.request import ClaimRequest
from ubunye_ci.engine.outputs import Outputs
from ubunye_ci.records.store import StoreError

_TRIES = 8
# Delta's words for a commit that lost to another, also where both were making the table.
_LOST_RACE = re.compile(
    r"Concurrent\w+Exception|(Protocol|Metadata)ChangedException|ALREADY_EXISTS|NON_EMPTY_LOCATION"
    r"|DELTA_(CONCURRENT|PROTOCOL_CHANGED|METADATA_CHANGED)"
)


@dataclass
class AppendGuard:
    request: ClaimRequest

    @contextmanager
    def __call__(self, outputs: Outputs) -> Iterator[Callable[[], None]]:
        self._outputs, self._lease = outputs, ExitStack()
        with self._lease:
            with self._store_needed():
                claim = self._claim = Claim(outputs, self.request)
                self._lookup = Lookup(outputs, self.request, claim)
                outputs.outcome.claimed = claim.guarded
                outputs.outcome.ledger = (self.request.store, claim.key)
                if claim.guarded and not claim.is_noted:
                    outputs.warn(
                        "no-lasting-store", "The checkout is read-only, so this batch is not noted."
                    )
                self._lease.enter_context(outputs.lease(claim.key, claim.takeover))
                self._decide(is_first=True)
            try:
                yield self._write
            except BaseException:
                if claim.is_open:
                    claim.take_back()
                    self._afterwards(claim.close)
                raise
        if claim.guarded:
            self._afterwards(claim.add, inputs=outputs.input_hashes())

    def _decide(self, *, is_first: bool = False) -> None:
        self._decision = Decision(self._outputs, self.request, self._lookup, is_first=is_first)
        self._claim.due = [name for name in self._decision.due if name in self._claim.guarded]

    def _write(self) -> None:
        outputs, claim = self._outputs, self._claim
        if outputs.job.before:  # its scripts may have deleted rows
            with self._store_needed():
                for table in self._lookup.tables.values():
                    table.refresh()
                self._decide()
        # Each of these may refuse, which must be before any output is written.
        merges = {name: self._replacement(name) for name in self._lookup.tables}
        for name in outputs.blocks:
            with self._store_needed():
                if name in claim.due and not claim.is_open:
                    self._open_claim(name)
                elif claim.is_open:
                    claim.add(outputs=claim.states(begun=name))
            if name in merges and name in self._decision.due:
                self._append_to_table(name, merges[name])
            elif name in claim.due or name not in self.request.appends:
                outputs.write(name)
        if (
            WRITTEN not in outputs.outcome.outputs.values()
            and outputs.outcome.outputs.keys() & merges
        ):
            raise already_appended("another run, as the table's own log says.")
        states, claim.is_open = claim.states(), False
        self._lease.close()  # the files are for good now, whatever happens while they are hashed
        if claim.guarded:
            about, origin = outputs.job.about, asdict(self.request.appender.origin)
            finished = sorted(self.request.destinations.values())
            self._afterwards(
                claim.close, about=about, origin=origin, outputs=states, finished=finished
            )

    def _open_claim(self, name: str) -> None:
        claim = self._claim
        claim.announce()
        for _ in range(_TRIES):
            claim.open(name)
            found, held = self._lookup.states(), self._decision.held
            if all(
                not found[n].doubt
                and [e.run_id for e in found[n].writers] == [e.run_id for e in held.get(n, ())]
                for n in claim.guarded
            ):
                return
            claim.close()
            time.sleep(random.uniform(0.1, 1))  # the other run may have stepped back as well
            due = claim.due
            self._decide()
            if claim.due != due:
                break
        raise refusals.busy()

    def _replacement(self, name: str) -> Callable[[], None] | None:
        if not (self._outputs.job.rerun and name in self._decision.held):
            return None
        try:
            commits = self._lookup.in_table(name)
            return self._lookup.tables[name].replacement(commits, self._outputs.frame(name))
        except Inexact as why:
            raise refusals.kept_in_delta(name, why) from None

    def _append_to_table(self, name: str, merge: Callable[[], None] | None) -> None:
        outputs, table = self._outputs, self._lookup.tables[name]
        origin = self.request.appender.origin
        key = self._lookup.table_key(name)
        declared = {n: value for n, value in origin.environment.items() if n in origin.declared}
        batch: dict[str, Any] = {
            "key": key,
            "family": self.request.keys.family(origin.name),
            "application": f"ubunye-{short([key, declared])}",
            "replaces": bool(merge),
            "origin": asdict(origin),
            "inputs": outputs.input_hashes(),
        }
        for _ in range(_TRIES):
            number = batch["number"] = table.number(batch["application"])
            if not (self._lookup.in_table(name) or table.reaches_back(batch["application"])):
                raise refusals.maybe_removed(name, "the table's log no longer reaches back to it")
            lost = None
            try:
                if outputs.write_delta(name, batch, merge):
                    return None
            except Exception as error:
                if not _LOST_RACE.search(str(error)):
                    raise
                lost = error
                outputs.mark(name, NOT_WRITTEN)
                time.sleep(random.uniform(0.5, 2))
            table.refresh()
            with self._store_needed():
                landed = self._lookup.states()[name].writers
            if merge or (landed and outputs.job.rerun):
                raise refusals.busy()
            if landed or not (lost or table.number(batch["application"]) != number):
                return self._found_in_table(name, seen=bool(landed))
        raise lost or refusals.busy()

    def _found_in_table(self, name: str, *, seen: bool) -> None:
        """Delta passed over the append. Unless it is `seen`, its log has dropped the earlier commit."""
        expired = "the table's log no longer reaches back to it"
        if not seen:
            if self._outputs.job.rerun:
                raise refusals.kept_in_delta(name, expired)
            if commit := self._lookup.tables[name].lost_rows():
                raise refusals.maybe_removed(
                    name, f"{expired}, and version {commit.version} removed rows"
                )
            if names := refusals.quoted(self.request.appender.origin.unsure):
                raise refusals.maybe_removed(
                    name, f"{expired}, so {names} may have had another value"
                )
        self._outputs.outcome.earlier[name] = WRITTEN
        self._outputs.warn(
            "batch-partly-done", f"'{name}' holds this batch already, and was left as it is."
        )

    def _afterwards(self, tell: Callable[..., None], **changes: Any) -> None:
        """Tell the ledger what is already so; it is too late to refuse."""
        try:
            tell(**changes)
        except StoreError as error:
            message = (
                f"The record store {self.request.store} was not told how this batch ended: "
                f"{error}. Another run of the batch may ask for it to be settled."
            )
            self._outputs.warn("batch-not-noted", message)

    @contextmanager
    def _store_needed(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            raise refusals.unusable(self.request.store, error) from None
