"""Deciding, from what the outputs hold of a batch, which to append to, or that the task must stop."""

from __future__ import annotations

import os
from contextlib import nullcontext, suppress

from ubunye_ci.batches import refusals, state
from ubunye_ci.batches.ledger import NOT_WRITTEN, UNKNOWN, WRITTEN, Entry
from ubunye_ci.batches.lookup import Lookup
from ubunye_ci.batches.origin import Origin
from ubunye_ci.batches.refusals import quoted
from ubunye_ci.batches.request import ClaimRequest
from ubunye_ci.engine.faults import AlreadyAppended
from ubunye_ci.engine.job import Fault, WriteState
from ubunye_ci.engine.outputs import Outputs

_NEEDS_STORE = "Set run-records to a folder outside the workspace, a URL or a table."


class Decision:
    """Making one raises if the task must not run."""

    def __init__(
        self, outputs: Outputs, request: ClaimRequest, lookup: Lookup, *, is_first: bool
    ) -> None:
        self._outputs, self._request, self._lookup = outputs, request, lookup
        self._rerun, self._target = outputs.job.rerun, request.appender.origin.deploy_target
        found = lookup.states()
        outputs.outcome.earlier = {name: self._earlier(name, now) for name, now in found.items()}
        self._require_no_doubt(found)
        #: The runs whose rows each output holds.
        self.held = {name: now.writers for name, now in found.items() if now.writers}
        self.due = [name for name in found if self._rerun or name not in self.held]
        if self._rerun:
            self._replace_files()
        elif self.held:
            self._go_on()
        new = [name for name in self.due if name not in self.held]
        self._require_a_store([name for name in new if name not in lookup.tables])
        if is_first and new and (request.keys.day or self._rerun):
            self._mind_other_batches(new)
        outputs.outcome.earlier = {name: WRITTEN for name in found if name not in self.due}

    def _earlier(self, name: str, now: state.OutputState) -> WriteState:
        if now.writers or now.vanished:
            return WRITTEN if now.writers else UNKNOWN
        return now.doubt.state(self._request.destinations[name]) if now.doubt else NOT_WRITTEN

    def _require_no_doubt(self, found: dict[str, state.OutputState]) -> None:
        if entry := next((now.doubt for now in found.values() if now.doubt), None):
            names = [name for name, now in found.items() if now.doubt is entry]
            states = {name: self._outputs.outcome.earlier[name] for name in names}
            vanished = any(found[name].vanished for name in names)
            raise refusals.in_doubt(
                entry, states, self._request.store, self._target, vanished=vanished
            )

    def _replace_files(self) -> None:
        request, old = self._request, dict[str, list[str]]()
        for name, writers in self.held.items():
            for entry in (entry for entry in writers if entry.version is None):
                files = state.files_of(entry, request.destinations[name], request.appends[name])
                if files is None or not (
                    self._outputs.has_lease and all(map(os.path.exists, files))
                ):
                    raise refusals.kept(name, entry, request.store, self._target)
                old.setdefault(name, []).extend(files)
        self._outputs.replace(old)

    def _go_on(self) -> None:
        request = self._request
        for name, writers in self.held.items():
            if len(writers) > 1:
                message = (
                    f"'{name}' holds this batch twice, from {writers[0].describe()} and "
                    f"{writers[1].describe()}. Pass --rerun to replace both."
                )
                raise refusals.of("batch-doubled", message)
        entries = [writers[0] for writers in self.held.values()]
        last = max(entries, key=lambda entry: entry.since)
        more = self._require_same_inputs(entries)
        then, now = Origin.read(last.origin), request.appender.origin
        if then.code and (then.code, then.all_code) != (now.code, now.all_code):
            message = (
                f"The task's code has changed since {last.describe()} appended this batch, whose "
                "rows are still those of the old code. Pass --rerun to replace them."
            )
            self._outputs.warn("batch-old-code", message)
        done = {destination for entry in entries for destination in entry.finished}
        others = request.destinations.keys() - request.appends.keys()
        finished = all(request.destinations[name] in done for name in others)
        if finished and not (self.due or request.replaceable):
            more += " Its `before` scripts were not run." * bool(self._outputs.job.before)
            raise already_appended(f"{last.describe()}.{more}")
        message = (
            f"{quoted(self.held)} holds this batch from {last.describe()}, and was left as it is."
        )
        if again := quoted(request.replaceable):
            message += f" {again} is written again, since another batch may have overwritten it."
        self._outputs.warn("batch-partly-done", message + more)

    def _require_same_inputs(self, entries: list[Entry]) -> str:
        """Gives a sentence, led by a space, if they could not be compared."""
        hashed, now = [entry for entry in entries if entry.inputs is not None], None
        if not hashed:
            return " That run did not get to hash its inputs, so they were not compared."
        with suppress(Exception) if self._outputs.job.before else nullcontext():
            now = self._outputs.input_hashes()
        if now is None:
            return " Its inputs cannot be read without its `before` scripts, so they were not compared."
        for entry in hashed:
            changed = [
                name
                for name, then in (entry.inputs or {}).items()
                if then
                and now.get(name) not in (then, None)
                and name not in self._request.own_inputs
            ]
            if changed:
                message = (
                    f"This batch was already appended by {entry.describe()}, and is stale: the "
                    f"input {quoted(changed)} now holds different data. Pass --rerun to replace "
                    "the batch or, if this is new data, give it its own dt or variable."
                )
                raise refusals.of("batch-stale", message)
        return ""

    def _require_a_store(self, new: list[str]) -> None:
        request = self._request
        names = quoted(name for name in new if name in request.outside_workspace)
        if request.lasting or not names:
            return
        if self._rerun:
            message = (
                "--rerun found no record of this batch here, so nothing is replaced. If another "
                f"runner appended it, {names} now holds it twice. {_NEEDS_STORE}"
            )
            self._outputs.warn("no-lasting-store", message)
        elif (request.attempt or 0) > 1:
            message = (
                f"This is attempt {request.attempt}, and with no lasting record store there is no "
                f"telling whether an earlier one appended to {names}. If the destination lacks "
                "this batch, start a new run or pass --rerun. So that retries need no such "
                f"check: {_NEEDS_STORE}"
            )
            raise refusals.of("batch-unguarded", message)
        elif request.attempt is not None:
            message = f"Nothing tells another runner that this batch is in {names}. {_NEEDS_STORE}"
            self._outputs.warn("no-lasting-store", message)

    def _mind_other_batches(self, new: list[str]) -> None:
        """These outputs lack this batch, but may hold the same rows under another name."""
        request = self._request
        for name in new:
            if not (entry := self._lookup.in_other_batch(name)):
                continue
            why = (
                f"{'for this dt' if request.keys.day else 'with no dt'}, under other variables or "
                "another mode"
                if request.named
                else "and with no dt or variable each run is a batch of its own"
            )
            said = f"'{name}' holds rows that {entry.describe()} appended, {why}."
            # With no lasting store, --rerun is how a retry is told to go ahead.
            sure = request.lasting or name in self._lookup.tables or (request.attempt or 0) <= 1
            if self._rerun and sure:
                how = (
                    "pass that run's variables and mode"
                    if request.named
                    else "delete them yourself"
                )
                message = (
                    f"--rerun found no batch to replace, and could double rows: {said} To replace "
                    f"those rows, {how}. To append beside them, leave out --rerun."
                )
                raise refusals.of("batch-unmatched", message)
            self._outputs.warn("batch-alike", f"{said} This is a new batch, so those rows stay.")
        if self._rerun and all(
            w.rule != "no-lasting-store" for w in self._outputs.outcome.warnings
        ):
            message = (
                f"--rerun found no record of this batch in {quoted(new)}, so nothing is "
                "replaced there and the rows are appended."
            )
            self._outputs.warn("batch-not-replaced", message)


def already_appended(by: str) -> AlreadyAppended:
    message = f"This batch was already appended by {by} Pass --rerun to replace it."
    return AlreadyAppended(Fault("batch-finished", message))
