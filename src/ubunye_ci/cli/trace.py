"""`ubunye-ci trace`"""

from __future__ import annotations

import gc
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.core.errors import Failure, UsageError, did_you_mean

if TYPE_CHECKING:
    from ubunye_ci.commands.session import Session
    from ubunye_ci.evidence.history import History, Search
    from ubunye_ci.evidence.tracing import Trace
    from ubunye_ci.records.stores import Stored

_SHOWN = 20
_CORRELATE = (
    "Set UBUNYE_RUN_KEY to a new name and UBUNYE_ATTEMPT to 1 first, or start the jobs from their "
    "orchestrator. A run by hand has no correlation, so `evidence` would block on it."
)


@click.command("trace")
@click.argument("subject", metavar="TABLE_OR_PATH", callback=flags.trimmed)
@flags.texts("--run-records", metavar="WHERE", help="A folder, URL or table of run records.")
@click.option(
    "--upstream", is_flag=True, help="Follow its inputs back to the runs that wrote them."
)
@click.option("--downstream", is_flag=True, help="List the runs that read it, and how to rebuild.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help=f"The newest N of each list. Default: {_SHOWN}, or all with --json.",
)
@flags.text("--deploy-target", metavar="NAME", help="Reach the store with this target's settings.")
@flags.texts("--requirements", metavar="FILE", help="What the store's URL needs, such as gcsfs.")
@click.option("--json", "as_json", is_flag=True, help="Print one array.")
def command(
    subject: str | None,
    run_records: tuple[str, ...],
    upstream: bool,
    downstream: bool,
    limit: int | None,
    deploy_target: str | None,
    requirements: tuple[str, ...],
    as_json: bool,
) -> int:
    """List the runs that wrote a table or path, newest first. A correlation id works too."""
    from ubunye_ci.commands import searching, session
    from ubunye_ci.evidence import trace_answer as answer
    from ubunye_ci.evidence.history import History
    from ubunye_ci.evidence.tracing import Trace, identifier_in
    from ubunye_ci.report import text

    def work(call: Session) -> None:
        if not subject:
            raise UsageError("Name a table, a path or a correlation id.")
        call.redactor.register_secrets(subject)
        with ExitStack() as stack:
            # Collecting would walk every run that is kept, again and again, and free nothing.
            gc.disable()
            stack.callback(gc.enable)
            opener = searching.Opener(call, stack, deploy_target, requirements)
            searches = [
                opener.open(w, identifier_in(subject)) for w in run_records or opener.usual()
            ]
            history = History(partial(_all, searches))
            trace = Trace(history, subject, Path.cwd())
            own = answer.of_runs(trace.attempts) or answer.of_writes(trace.writes)
            lists = {"write": ("Attempts" if trace.attempts else "Writes", own)}
            if upstream:
                lists["upstream"] = "Upstream writes", answer.of_writes(trace.upstream())
            readers = trace.downstream() if downstream else []
            if downstream:
                lists["downstream"] = "Downstream writes", answer.of_runs(readers)
            commands = answer.rebuilds(readers, next(iter(run_records), None))
            rebuild = {run.facts.record: line for line, runs in commands.items() for run in runs}
            entries, lines = [], list[str]()
            for relation, (title, listed) in lists.items():
                shown = answer.entries(
                    trace, relation, listed, limit or (None if as_json else _SHOWN)
                )
                for entry in shown if relation == "downstream" else ():
                    entry["rebuild"] = rebuild[entry["record"]]
                # Masked before it is shortened or escaped, or a secret would no longer be known.
                entries += (shown := call.redactor.data(shown))
                lines += [] if as_json else answer.lines(title, shown, len(listed))
        if commands:
            lines += ["Once the data is mended, rebuild what read it:"]
            lines += [f"  {text.line(call.redactor.text(line), 10**6)}" for line in commands]
            if any(run.facts.correlation_id for run in readers):
                lines += [_CORRELATE]
        if as_json:
            # `##` would start a command in a CI's log.
            listing = ",\n".join(map(json.dumps, entries)).replace("##", "#\\u0023")
            print(f"[{listing}]")
        elif own or readers:
            call.say("\n".join(lines).rstrip())
        _conclude(call, history, trace, subject, downstream)

    return session.run_command("trace", work, writes_result=False, quiet=as_json)


def _conclude(
    call: Session, history: History, trace: Trace, subject: str, downstream: bool
) -> None:
    from ubunye_ci.report import text

    if damaged := sorted(history.damaged):
        passed = f"{text.count(len(damaged), 'file')} that could not be read as a record"
        message = f"The trace passed over {passed}, such as {text.line(damaged[0])}."
        call.note("record-damaged", message, "warning")
    if trace.source_readers and not downstream:
        raise Failure(
            f"No record in the store wrote '{subject}'. Pass --downstream for the runs that read it."
        )
    if not (trace.writes or trace.attempts or trace.source_readers):
        names = {touch.dataset.name for run in history.runs.values() for touch in run.writes}
        ending = sorted(name for name in names if name.endswith(f"/{subject}"))
        hint = f" Did you mean '{ending[0]}'?" if ending else did_you_mean(subject, names)
        raise Failure(
            f"No record in the store wrote or is named '{subject}'.{text.line(hint)} "
            "Give a path as the config spells it, from the folder that the tasks run in."
        )


def _all(searches: Sequence[Search], texts: Sequence[str]) -> Iterator[Stored]:
    for search in searches:
        yield from search(texts)
