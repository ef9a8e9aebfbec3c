"""`trace`: from a table, path or attempt to the runs behind it."""

from __future__ import annotations

import gc
import json
from contextlib import ExitStack
from pathlib import Path

from ubunye_ci.commands.record_stores import StoreOpener
from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import Failure, UsageError, did_you_mean
from ubunye_ci.evidence import trace_answer as answer
from ubunye_ci.evidence.history import History
from ubunye_ci.evidence.tracing import Trace, identifier_in
from ubunye_ci.report import text

_SHOWN = 20
_CORRELATE = (
    "Set UBUNYE_RUN_KEY to a new name and UBUNYE_ATTEMPT to 1 first, or start the jobs from their "
    "orchestrator. A run by hand has no correlation, so `evidence` would block on it."
)


def show_trace(
    session: Session,
    *,
    subject: str | None,
    run_records: tuple[str, ...],
    upstream: bool,
    downstream: bool,
    limit: int | None,
    deploy_target: str | None,
    requirements: tuple[str, ...],
    as_json: bool,
) -> None:
    if not subject:
        raise UsageError("Name a table, a path or a correlation id.")
    session.redactor.register_secrets(subject)
    with ExitStack() as stack:
        # Collecting would walk every run that is kept, again and again, and free nothing.
        gc.disable()
        stack.callback(gc.enable)
        opener = StoreOpener(session, deploy_target, requirements)
        searches = [
            stack.enter_context(opener.searching(where, identifier_in(subject)))
            for where in run_records or opener.usual()
        ]
        history = History(*searches)
        trace = Trace(history, subject, Path.cwd())
        own = answer.of_runs(trace.attempts) or answer.of_writes(trace.writes)
        lists = {"write": ("Attempts" if trace.attempts else "Writes", own)}
        if upstream:
            lists["upstream"] = "Upstream writes", answer.of_writes(trace.upstream())
        readers = trace.downstream() if downstream else []
        if downstream:
            lists["downstream"] = "Downstream writes", answer.of_runs(readers)
        commands = answer.rebuilds(readers, next(iter(run_records), None))
        rebuild = {run.summary.record: line for line, runs in commands.items() for run in runs}
        entries, lines = [], list[str]()
        for relation, (title, listed) in lists.items():
            shown = answer.entries(trace, relation, listed, limit or (None if as_json else _SHOWN))
            for entry in shown if relation == "downstream" else ():
                entry["rebuild"] = rebuild[entry["record"]]
            # Masked before it is shortened or escaped, or a secret would no longer be known.
            entries += (shown := session.redactor.data(shown))
            lines += [] if as_json else answer.lines(title, shown, len(listed))
    if commands:
        lines += ["Once the data is mended, rebuild what read it:"]
        lines += [f"  {text.line(session.redactor.text(line), 10**6)}" for line in commands]
        if any(run.summary.correlation_id for run in readers):
            lines += [_CORRELATE]
    if as_json:
        # `##` would start a command in a CI's log.
        listing = ",\n".join(map(json.dumps, entries)).replace("##", "#\\u0023")
        print(f"[{listing}]")
    elif own or readers:
        session.say("\n".join(lines).rstrip())
    _conclude(session, history, trace, subject, downstream)


def _conclude(
    session: Session, history: History, trace: Trace, subject: str, downstream: bool
) -> None:
    if damaged := sorted(history.damaged):
        passed = f"{text.count(len(damaged), 'file')} that could not be read as a record"
        message = f"The trace passed over {passed}, such as {text.line(damaged[0])}."
        session.note("record-damaged", message, "warning")
    if trace.source_readers and not downstream:
        raise Failure(
            f"No record in the store wrote '{subject}'. Pass --downstream for the runs that read it."
        )
    if not (trace.writes or trace.attempts or trace.source_readers):
        names = {access.dataset.name for run in history.runs.values() for access in run.writes}
        ending = sorted(name for name in names if name.endswith(f"/{subject}"))
        hint = f" Did you mean '{ending[0]}'?" if ending else did_you_mean(subject, names)
        raise Failure(
            f"No record in the store wrote or is named '{subject}'.{text.line(hint)} "
            "Give a path as the config spells it, from the folder that the tasks run in."
        )
