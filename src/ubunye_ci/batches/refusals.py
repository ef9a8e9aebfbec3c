"""Why a batch is not appended, each with what a person can do about it."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence

from ubunye_ci.batches.ledger import UNKNOWN, WRITTEN, Entry
from ubunye_ci.engine.faults import Refusal
from ubunye_ci.engine.job import Fault

_OWN_VARIABLE = "give the call a variable of its own, such as --var redo=1"


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def of(rule: str, message: str, snippet: Sequence[str] = ()) -> Refusal:
    return Refusal(Fault(rule, message, snippet="\n".join(snippet) or None))


def settle_commands(
    key: str, run_id: str, store: str, deploy_target: str | None, names: Sequence[str]
) -> list[str]:
    """The two commands of which a person runs one, once they have looked at the destination."""
    start = ["ubunye-ci", "settle", f"{key}.{run_id[:8]}", "--run-records", store]
    start += ["--deploy-target", deploy_target] if deploy_target else []
    return [
        shlex.join([*start, *(word for name in names for word in (flag, name))])
        for flag in ("--written", "--not-written")
    ]


def in_doubt(
    entry: Entry,
    states: Mapping[str, str],
    store: str,
    deploy_target: str | None,
    *,
    vanished: bool,
) -> Refusal:
    if vanished:
        what = f"The files that {entry.describe()} appended have been moved or deleted."
    elif entry.open:
        what = f"This batch was begun by {entry.describe()}, which is still at it or was killed."
    else:
        what = f"This batch was begun by {entry.describe()}, which stopped as it wrote."
    listed = ", ".join(f"'{name}' is {state}" for name, state in states.items())
    message = (
        f"{what} {listed}. Once that run is over, look for its rows in the destination, "
        "record what you find with one of these commands, and run again."
    )
    unknown, written = ([n for n in states if states[n] == one] for one in (UNKNOWN, WRITTEN))
    names = unknown or written or [*states]
    return of(
        "batch-unknown",
        message,
        settle_commands(entry.key, entry.run_id, store, deploy_target, names),
    )


def kept(output: str, entry: Entry, store: str, deploy_target: str | None) -> Refusal:
    message = (
        f"--rerun would double the rows of '{output}', since those that {entry.describe()} "
        "appended cannot be taken back. Delete them yourself, record that with this command, and "
        "run again."
    )
    return of(
        "batch-kept",
        message,
        settle_commands(entry.key, entry.run_id, store, deploy_target, [output])[1:],
    )


def kept_in_delta(output: str, why: object) -> Refusal:
    return of(
        "batch-kept",
        f"--rerun cannot replace exactly the rows of this batch in '{output}': {why}. Delete them "
        f"yourself, leave out --rerun, and {_OWN_VARIABLE}.",
    )


def maybe_removed(output: str, why: object) -> Refusal:
    return of(
        "batch-unclear",
        f"This batch was appended to '{output}', and there is no telling whether its rows are still "
        f"there: {why}. If the table lacks them, {_OWN_VARIABLE}.",
    )


def other_value(variable: str, earlier: str) -> Refusal:
    return of(
        "batch-unclear",
        f"The variable {variable} {earlier}, so this may be the same batch or another. "
        "Say which in ubunye-ci.yaml, with one of these lines.",
        [
            f"batch: {{by: [{variable}]}}      # each value is a batch of its own, as with a region",
            f"batch: {{not_by: [{variable}]}}  # it has no bearing on the batch, as with a build number",
        ],
    )


def other_task(task: str, own_name: str, name: str, entry: Entry) -> Refusal:
    return of(
        "batch-unclear",
        f"This batch was appended by {entry.about.get('task', name)} in {entry.describe()}. That task "
        "is gone, and this one may be it under a new name. Say which in ubunye-ci.yaml.",
        [
            "tasks:",
            f"  {json.dumps(task)}:",
            f"    batch: {{name: {json.dumps(name)}}}  # or {json.dumps(own_name)}, if it is another task",
        ],
    )


def unusable(store: str, cause: object) -> Refusal:
    return of(
        "store-unusable",
        f"The append was refused, since the record store {store} cannot be used to guard it: "
        f"{cause}. Mend the store and run again.",
    )


def busy() -> Refusal:
    return of("batch-busy", "Another run is at work on this batch. Run again later.")
