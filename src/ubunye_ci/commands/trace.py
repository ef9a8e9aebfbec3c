"""`trace`: from a table, path or attempt to the runs behind it."""

from __future__ import annotations

import gc
import json
from contextlib import ExitStack
from pathlib import Path

from ubunye_ci.commands.record_stores import StoreOpener
from ubunye_ci.commands.session import Session
from ubunye_ci.core import git
from ubunye_ci.core.errors import Failure, UsageError, did_you_mean
from ubunye_ci.evidence import trace_answer as answer
from ubunye_ci.evidence.delta_versions import DeltaVersions, Unrecorded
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
    version: int | None,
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
        root = git.find_root(Path.cwd()) or Path.cwd()
        unrecorded = _narrow(trace, DeltaVersions(history, trace.writes, root), subject, version)
        own = answer.of_runs(trace.attempts) or answer.of_writes(trace.writes)
        lists = {"write": ("Attempts" if trace.attempts else "Writes", own)}
        if upstream:
            lists["upstream"] = "Upstream writes", answer.of_writes(trace.upstream())
        readers = trace.downstream() if downstream else []
        if downstream:
            lists["downstream"] = "Downstream writes", answer.of_runs(readers)
        commands = answer.rebuilds(readers, next(iter(run_records), None))
        rebuild = {run.summary.record: line for line, runs in commands.items() for run in runs}
        writes = [write for _, listed in lists.values() for _, write in listed if write]
        deltas, limit = DeltaVersions(history, writes, root), limit or (None if as_json else _SHOWN)
        sections = [
            (title, answer.entries(trace, deltas, relation, listed, limit), len(listed))
            for relation, (title, listed) in lists.items()
        ]
        if unrecorded:
            shown = answer.unrecorded_entries(unrecorded, limit)
            sections.insert(1, ("Made by no recorded run", shown, len(unrecorded)))
        entries, lines = [], list[str]()
        for title, shown, total in sections:
            for entry in (entry for entry in shown if entry["relation"] == "downstream"):
                entry["rebuild"] = rebuild[entry["record"]]
            # Masked before it is shortened or escaped, or a secret would no longer be known.
            entries += (shown := session.redactor.data(shown))
            lines += [] if as_json else answer.lines(title, shown, total)
    if commands:
        lines += ["Once the data is mended, rebuild what read it:"]
        lines += [f"  {text.line(session.redactor.text(line), 10**6)}" for line in commands]
        if any(run.summary.correlation_id for run in readers):
            lines += [_CORRELATE]
    if as_json:
        # `##` would start a command in a CI's log.
        listing = ",\n".join(map(json.dumps, entries)).replace("##", "#\\u0023")
        print(f"[{listing}]")
    elif own or readers or unrecorded:
        session.say("\n".join(lines).rstrip())
    if damaged := sorted(history.damaged):
        passed = f"{text.count(len(damaged), 'file')} that could not be read as a record"
        message = f"The trace passed over {passed}, such as {text.line(damaged[0])}."
        session.note("record-damaged", message, "warning")
    if not unrecorded:
        _require_an_answer(history, trace, subject, downstream)


def _narrow(
    trace: Trace, deltas: DeltaVersions, subject: str, version: int | None
) -> list[Unrecorded]:
    """Leave in the trace only the write of `version`. Gives what no recorded run made."""
    if trace.attempts and version is not None:
        raise UsageError("--version goes with a table or path, not with the id of a run.")
    tables = [] if trace.attempts else deltas.tables
    unrecorded = [one for table in tables for one in table.unrecorded]
    if version is None or not trace.writes:
        return unrecorded
    if not tables:
        raise Failure(f"No record of '{subject}' has a Delta version. Leave out --version.")
    asked = range(version, version + 1)
    trace.narrow([write for table in tables if (write := table.maker_of(version))])
    unrecorded = [one._replace(versions=asked) for one in unrecorded if version in one.versions]
    if not (trace.writes or unrecorded):
        raise Failure(
            f"No recorded run made version {version} of '{subject}'. The latest that is known "
            f"here is {tables[-1].latest}; DESCRIBE HISTORY shows any after it."
        )
    return unrecorded


def _require_an_answer(history: History, trace: Trace, subject: str, downstream: bool) -> None:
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
