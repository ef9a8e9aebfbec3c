"""Keeping a batch from being appended twice. This runs beside the task, in its worker.

A run claims the batch just before its first append: it adds an event, then looks for a rival's.
Of two runs, at least one sees the other. An output is `unknown` in the ledger from before its
write until after it, so however the run dies, the ledger says nothing false.
"""

from __future__ import annotations

import errno
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from ubunye_ci.batches import state
from ubunye_ci.batches.ledger import NOT_WRITTEN, UNKNOWN, WRITTEN, Entry, Ledger
from ubunye_ci.engine.appends import Appends
from ubunye_ci.records import stores
from ubunye_ci.records.file_stores import FolderStore
from ubunye_ci.records.store import LedgerStorage, StoreError

_CLAIMS = 8
# How many of a family's latest batches are searched for rows that still stand.
_RELATIVES = 50


@dataclass
class ClaimRequest:
    batch: str
    #: The ledger that lists the task's batches of this dt.
    family: str
    #: Whether the call gave a dt; and whether it gave a dt or a variable.
    dated: bool
    named: bool
    store: str
    deploy_target: str | None
    #: The checkout's own store, for when that one is a table that does not last.
    local: str
    relay: str | None
    #: Whether another runner would find the store as this one leaves it.
    lasting: bool
    #: From 1 on a CI or an orchestrator, 0 if that does not count them, and None elsewhere.
    attempt: int | None
    about: dict[str, Any]
    #: Of every output.
    destinations: dict[str, str]
    #: The outputs that append, each with its folder if it is a local one.
    appends: dict[str, str | None]
    outside_workspace: list[str]
    #: The outputs that a later batch may have overwritten.
    replaceable: list[str]
    own_inputs: list[str]


class _Nowhere:
    """For a checkout that cannot be written, where the engine too goes on unguarded."""

    def put(self, files: object) -> None:
        pass

    def contents(self, folder: str) -> list[str]:
        return []


@contextmanager
def guard(engine: Appends, terms: dict[str, Any]) -> Iterator[None]:
    """Wraps the transform and the writes. Its findings go into the outcome's `value`."""
    with _Guard(engine, ClaimRequest(**terms)).held():
        yield


class _Guard:
    def __init__(self, engine: Appends, terms: ClaimRequest) -> None:
        self._engine, self._terms, self._run_id = engine, terms, engine.job.run_id
        #: `rule` and `snippet` explain a refusal; `earlier` holds the states left by other runs.
        self._told: dict[str, Any] = {"warnings": [], "earlier": {}, "store": terms.store}
        engine.outcome.value = self._told
        self._lease = ExitStack()
        self._claimed = False
        self._due: list[str] = []
        self._holders: dict[str, list[str]] = {}

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lease:
            with self._store_needed():
                self._shelf = self._open()
                self._ledger = Ledger(self._shelf, self._terms.batch)
                self._lease.enter_context(self._engine.lease(self._terms.batch, self._takeover))
                self._decide()
            self._engine.write_with(self._write)
            try:
                yield
            except BaseException:
                if self._claimed:
                    self._give_up()
                raise
        self._afterwards(inputs=self._engine.input_hashes(again=False))

    def _open(self) -> LedgerStorage:
        terms = self._terms
        if terms.relay:
            from ubunye_ci.records.relay import Borrowed

            return Borrowed(terms.relay)
        store = stores.open_store(terms.store, lambda request: request.run(self._engine.spark))
        if not store.lasts():
            terms.store = self._told["store"] = terms.local
            store, terms.lasting = FolderStore(terms.local), False
        if terms.store == terms.local and _is_read_only(terms.store):
            self._warn("no-lasting-store", "The checkout is read-only, so this batch is not noted.")
            return _Nowhere()
        return store

    def _decide(self) -> None:
        """Raise if the task must not run; else set the outputs to append."""
        found = self._standings()
        self._told["earlier"] = {
            name: WRITTEN if now.writers else UNKNOWN if now.vanished else self._state(now, name)
            for name, now in found.items()
        }
        for now in found.values():
            if now.doubt:
                raise self._in_doubt(now.doubt, found)
        self._holders = {name: [e.run_id for e in now.writers] for name, now in found.items()}
        held = {name: now.writers for name, now in found.items() if now.writers}
        self._due = [name for name in found if self._engine.job.rerun or name not in held]
        if self._engine.job.rerun:
            self._replace(held)
        elif held:
            self._go_on_from(held)
        unrecorded = [name for name in self._due if name not in held]
        self._require_a_store(unrecorded)
        if unrecorded and (self._terms.dated or self._engine.job.rerun):
            self._mind_other_batches(unrecorded)
        self._told["earlier"] = {name: WRITTEN for name in found if name not in self._due}

    def _standings(self) -> dict[str, state.OutputState]:
        entries = [entry for entry in self._ledger.read() if entry.run_id != self._run_id]
        return {
            name: state.of_output(entries, self._terms.destinations[name], folder, self._shelf)
            for name, folder in sorted(self._terms.appends.items())
        }

    def _state(self, now: state.OutputState, name: str) -> str:
        return now.doubt.state(self._terms.destinations[name]) if now.doubt else NOT_WRITTEN

    def _in_doubt(self, entry: Entry, found: dict[str, state.OutputState]) -> Exception:
        states = {name: self._told["earlier"][name] for name in found if found[name].doubt is entry}
        unknown = [name for name, state in states.items() if state == UNKNOWN]
        if any(found[name].vanished for name in states):
            what = f"The files that {entry.describe()} appended have been moved or deleted."
        elif entry.open:
            what = (
                f"This batch was begun by {entry.describe()}, which is still at it or was killed."
            )
        else:
            what = f"This batch was begun by {entry.describe()}, which stopped as it wrote."
        listed = ", ".join(f"'{name}' is {state}" for name, state in states.items())
        message = (
            f"{what} {listed}. Once that run is over, look for its rows in the destination, "
            "record what you find with one of these commands, and run again."
        )
        written = [name for name, state in states.items() if state == WRITTEN]
        return self._refusal("batch-unknown", message, entry, unknown or written or [*states])

    def _replace(self, held: dict[str, list[Entry]]) -> None:
        old: dict[str, list[str]] = {}
        for name, writers in held.items():
            for entry in writers:
                destination, folder = self._terms.destinations[name], self._terms.appends[name]
                files = state.files_of(entry, destination, folder)
                if files is None or not (
                    self._engine.has_lease and all(map(os.path.exists, files))
                ):
                    message = (
                        f"--rerun would double the rows of '{name}', since those that "
                        f"{entry.describe()} appended cannot be taken back. Delete them yourself, "
                        "record that with this command, and run again."
                    )
                    raise self._refusal("batch-kept", message, entry, [name], gone=True)
                old.setdefault(name, []).extend(files)
        if old:
            self._engine.replace(old)

    def _go_on_from(self, held: dict[str, list[Entry]]) -> None:
        for name, writers in held.items():
            if len(writers) > 1:
                message = (
                    f"'{name}' holds this batch twice, from {writers[0].describe()} and "
                    f"{writers[1].describe()}. Pass --rerun to replace both."
                )
                raise self._refusal("batch-doubled", message)
        entries = [writers[0] for writers in held.values()]
        last = max(entries, key=lambda entry: entry.since)
        compared = self._require_same_inputs(entries)
        done = {destination for entry in entries for destination in entry.finished}
        others = self._terms.destinations.keys() - self._terms.appends.keys()
        finished = all(self._terms.destinations[name] in done for name in others)
        if finished and not (self._due or self._terms.replaceable):
            message = f"This batch was already appended by {last.describe()}.{compared}"
            raise self._refusal("batch-finished", f"{message} Pass --rerun to replace it.")
        message = f"{_quoted(held)} holds this batch from {last.describe()}, and was left as it is."
        if again := _quoted(self._terms.replaceable):
            message += f" {again} is written again, since another batch may have overwritten it."
        self._warn("batch-partly-done", message + compared)

    def _require_same_inputs(self, entries: list[Entry]) -> str:
        """Gives a sentence, led by a space, if they could not be compared."""
        hashed = [entry for entry in entries if entry.inputs is not None]
        if not hashed:
            return " That run did not get to hash its inputs, so they were not compared."
        now = self._engine.input_hashes(again=True)
        for entry in hashed:
            changed = [
                name
                for name, then in (entry.inputs or {}).items()
                if then and now.get(name) not in (then, None) and name not in self._terms.own_inputs
            ]
            if changed:
                message = (
                    f"This batch was already appended by {entry.describe()}, and is stale: the "
                    f"input {_quoted(changed)} now holds different data. Pass --rerun to replace "
                    "the batch or, if this is new data, give it its own dt or variable."
                )
                raise self._refusal("batch-stale", message)
        return ""

    def _require_a_store(self, unrecorded: list[str]) -> None:
        terms, rerun = self._terms, self._engine.job.rerun
        names = _quoted(name for name in unrecorded if name in terms.outside_workspace)
        if terms.lasting or not names:
            return
        remedy = "Set run-records to a folder outside the workspace, a URL or a table."
        if rerun:
            message = (
                "--rerun found no record of this batch here, so nothing is replaced. If another "
                f"runner appended it, {names} now holds it twice. {remedy}"
            )
            self._warn("no-lasting-store", message)
        elif (terms.attempt or 0) > 1:
            message = (
                f"This is attempt {terms.attempt}, and with no lasting record store there is no "
                f"telling whether an earlier one appended to {names}. If the destination lacks "
                "this batch, start a new run or pass --rerun. So that retries need no such "
                f"check: {remedy}"
            )
            raise self._refusal("batch-unguarded", message)
        elif terms.attempt is not None:
            message = f"Nothing tells another runner that this batch is in {names}. {remedy}"
            self._warn("no-lasting-store", message)

    def _mind_other_batches(self, unrecorded: list[str]) -> None:
        """These outputs lack this batch, but may hold the same rows under another name."""
        terms, rerun = self._terms, self._engine.job.rerun
        family = [entry.run_id for entry in Ledger(self._shelf, terms.family).read()]
        others = [batch for batch in reversed(family) if batch != terms.batch][:_RELATIVES]
        for name in unrecorded:
            destination, folder = terms.destinations[name], terms.appends[name]
            if not (entry := state.in_other_batch(others, destination, folder, self._shelf)):
                continue
            why = (
                f"{'for this dt' if terms.dated else 'with no dt'}, under other variables or "
                "another mode"
                if terms.named
                else "and with no dt or variable each run is a batch of its own"
            )
            said = f"'{name}' holds rows that {entry.describe()} appended, {why}."
            # With no lasting store, --rerun is how a retry is told to go ahead.
            if rerun and (terms.lasting or (terms.attempt or 0) <= 1):
                how = (
                    "pass that run's variables and mode" if terms.named else "delete them yourself"
                )
                message = (
                    f"--rerun found no batch to replace, and could double rows: {said} To replace "
                    f"those rows, {how}. To append beside them, leave out --rerun."
                )
                raise self._refusal("batch-unmatched", message)
            self._warn("batch-alike", f"{said} This is a new batch, so those rows stay.")
        if rerun and all(rule != "no-lasting-store" for rule, _ in self._told["warnings"]):
            message = (
                f"--rerun found no record of this batch in {_quoted(unrecorded)}, so nothing is "
                "replaced there and the rows are appended."
            )
            self._warn("batch-not-replaced", message)

    def _write(self, outputs: dict[str, Callable[[], None]]) -> None:
        for name, write in outputs.items():
            with self._store_needed():
                if name in self._due and not self._claimed:
                    self._claim(name)
                elif self._claimed:
                    self._ledger.add(self._run_id, outputs=self._states(begun=name))
            if name in self._due or name not in self._terms.appends:
                write()
        states, self._claimed = self._states(), False
        self._lease.close()  # the files are for good now, whatever happens while they are hashed
        finished = sorted(self._terms.destinations.values())
        self._afterwards(about=self._terms.about, open=False, outputs=states, finished=finished)

    def _claim(self, name: str) -> None:
        Ledger(self._shelf, self._terms.family).add(self._terms.batch)
        for _ in range(_CLAIMS):
            self._claimed = True
            states = self._states(begun=name)
            self._ledger.add(self._run_id, about=self._terms.about, open=True, outputs=states)
            found = self._standings()
            holders = {n: [entry.run_id for entry in now.writers] for n, now in found.items()}
            if holders == self._holders and not any(now.doubt for now in found.values()):
                return
            self._ledger.add(self._run_id, open=False, outputs=self._states())
            self._claimed = False
            time.sleep(random.uniform(0.1, 1))  # the rival may have stepped back as well
            due = self._due
            self._decide()
            if self._due != due:
                break
        raise self._refusal("batch-busy", "Another run is at work on this batch. Run again later.")

    def _states(self, begun: str | None = None) -> dict[str, dict[str, Any]]:
        files, states = self._engine.files(), {}
        for name in self._due:
            state = (
                UNKNOWN if name == begun else self._engine.outcome.outputs.get(name, NOT_WRITTEN)
            )
            said: dict[str, Any] = {"name": name, "state": state}
            states[self._terms.destinations[name]] = said
            if state == WRITTEN and name in files and (folder := self._terms.appends[name]):
                said["files"] = [os.path.relpath(path, folder) for path in files[name]]
        return states

    def _give_up(self) -> None:
        """The run failed. Files are taken back only once the ledger no longer counts on them."""
        files, outputs = self._engine.files(), self._engine.outcome.outputs
        counted = {
            self._terms.destinations[name]: {"name": name, "state": UNKNOWN}
            for name in files
            if outputs.get(name) == WRITTEN
        }
        try:
            if counted:
                self._ledger.add(self._run_id, outputs=counted)
        except StoreError:
            self._engine.leave_files()
        taken = self._engine.take_back()
        for name in self._engine.files().keys() | taken:
            self._engine.mark(name, NOT_WRITTEN if name in taken else UNKNOWN)
        self._afterwards(open=False, outputs=self._states())

    @contextmanager
    def _takeover(self, run_id: str, batch: str, names: list[str]) -> Iterator[list[str]]:
        """The engine is about to remove the files of a run that died in this checkout."""
        ledger = self._ledger if batch == self._terms.batch else Ledger(self._shelf, batch)
        entry = next((entry for entry in ledger.read() if entry.run_id == run_id), None)
        if not entry:
            yield []
            return
        own = {said["name"]: destination for destination, said in entry.outputs.items()}
        kept = [name for name in own if entry.settled and entry.state(own[name]) == WRITTEN]
        taken = [name for name in names if name in own and name not in kept]
        ledger.add(run_id, outputs={own[n]: {"name": n, "state": UNKNOWN} for n in taken})
        yield kept
        outputs = {own[name]: {"name": name, "state": NOT_WRITTEN} for name in taken}
        ledger.add(run_id, open=False, outputs=outputs)

    def _afterwards(self, **changes: Any) -> None:
        """Tell the ledger what is already so; it is too late to refuse."""
        try:
            self._ledger.add(self._run_id, **changes)
        except StoreError as error:
            message = (
                f"The record store {self._told['store']} was not told how this batch ended: "
                f"{error}. Another run of the batch may ask for it to be settled."
            )
            self._warn("batch-not-noted", message)

    @contextmanager
    def _store_needed(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            raise self._refusal("store-unusable", unusable(self._told["store"], error)) from None

    def _warn(self, rule: str, message: str) -> None:
        if all(rule != known for known, _ in self._told["warnings"]):
            self._told["warnings"].append([rule, message])

    def _refusal(
        self,
        rule: str,
        message: str,
        entry: Entry | None = None,
        names: list[str] | None = None,
        *,
        gone: bool = False,
    ) -> Exception:
        self._told.update(rule=rule, message=message)
        if entry and names:
            batch, store = self._terms.batch, self._told["store"]
            commands = state.settle_commands(
                batch, entry.run_id, store, self._terms.deploy_target, names
            )
            self._told["snippet"] = "\n".join(commands[gone:])
        text = "\n".join(filter(None, [message, self._told.get("snippet")]))
        return self._engine.refusal(text, done=rule == "batch-finished")


def unusable(store: str, cause: object) -> str:
    return (
        f"The append was refused, since the record store {store} cannot be used to guard it: "
        f"{cause}. Mend the store and run again."
    )


def _is_read_only(folder: str) -> bool:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        return error.errno not in (errno.ENOSPC, errno.EDQUOT)
    return not os.access(folder, os.W_OK)


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
