"""What each of a task's append outputs holds of its batch, by the ledger that knows."""

from __future__ import annotations

from datetime import timezone

from ubunye_ci.batches import refusals
from ubunye_ci.batches.claim import Claim
from ubunye_ci.batches.delta_ledger import DeltaLedger, Inexact
from ubunye_ci.batches.ledger import NOT_WRITTEN, Entry, short
from ubunye_ci.batches.origin import Origin
from ubunye_ci.batches.request import ClaimRequest
from ubunye_ci.batches.state import OutputState
from ubunye_ci.engine.outputs import Outputs


class Lookup:
    """Raises a Refusal where it cannot tell, and StoreError."""

    def __init__(self, outputs: Outputs, request: ClaimRequest, claim: Claim) -> None:
        self._request, self._claim, self._appender = request, claim, request.appender
        self.tables = {
            name: DeltaLedger(outputs.delta_table(name), request.destinations[name])
            for name in request.appends
            if name not in claim.guarded
        }
        earlier = claim.appenders() + [
            one for table in self.tables.values() for one in table.appenders()
        ]
        earlier.sort(key=lambda one: one[0])
        self._names, self._doubtful = self._appender.find_names([origin for _, origin in earlier])

    def states(self) -> dict[str, OutputState]:
        origin, outputs = self._appender.origin, sorted(self._request.appends)
        noted = self._claim.entries(self._names)
        found = {output: self._state(output, self._names, noted) for output in outputs}
        lacking = [
            output for output in outputs if not (found[output].writers or found[output].doubt)
        ]
        for name in self._doubtful if lacking else ():
            noted = self._claim.entries([name])
            for then in (self._state(output, [name], noted) for output in lacking):
                if entry := then.doubt or next(iter(then.writers), None):
                    raise refusals.other_task(origin.task, origin.name, name, entry)
        return found

    def table_key(self, output: str, name: str | None = None) -> str:
        """A table may be reached by several names, so only a task's second output to it differs."""
        key = self._request.keys.ledgers(name or self._appender.origin.name)[0]
        return short([key, self._request.destinations[output].partition("-")[2]])

    def in_table(self, output: str, names: list[str] | None = None) -> list[Entry]:
        """The batch's commits."""
        keys = [self.table_key(output, name) for name in names or self._names]
        return self._of_this_environment(self.tables[output].entries(keys), output)

    def in_other_batch(self, output: str) -> Entry | None:
        if table := self.tables.get(output):
            family = table.entries(list(map(self._request.keys.family, self._names)), "family")
            others = [e for e in family if e.about["batch"]["key"] != self.table_key(output)]
            if standing := table.standing(others):
                return standing[-1]
        return self._claim.in_other_batch(output)

    def _state(self, output: str, names: list[str], noted: list[Entry]) -> OutputState:
        if table := self.tables.get(output):
            if commits := self.in_table(output, names):
                try:
                    return table.state(commits)
                except Inexact as why:
                    raise refusals.maybe_removed(output, why) from None
            # Earlier versions noted Delta appends in the store, but not that a table was made anew.
            made = table.detail and table.detail["createdAt"].astimezone(timezone.utc).isoformat()
            noted = [entry for entry in noted if made and (entry.open or entry.until >= made)]
        return self._claim.state(output, self._of_this_environment(noted, output))

    def _of_this_environment(self, entries: list[Entry], output: str) -> list[Entry]:
        same, unsure = [], []
        for entry in entries:
            stored = entry.origin or {"deploy_target": entry.about.get("deploy_target")}
            verdict = self._appender.tells_apart(Origin.read(stored))
            if verdict is False:
                same.append(entry)
            elif verdict is not True and self._may_stand(entry, output):
                unsure.append((verdict, entry))
        # An append with these very values is this batch, whatever the others are.
        if unsure and not any(self._may_stand(entry, output) for entry in same):
            variable, entry = unsure[-1]
            raise refusals.other_value(variable, f"had another value in {entry.describe()}")
        return same

    def _may_stand(self, entry: Entry, output: str) -> bool:
        if entry.version is not None:
            return bool(self.tables[output].standing([entry]))
        if entry.state(self._request.destinations[output]) == NOT_WRITTEN and not entry.open:
            return False
        found = self._claim.state(output, [entry])
        return bool(found.doubt or found.writers)
