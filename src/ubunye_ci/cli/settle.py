"""`ubunye-ci settle`"""

from __future__ import annotations

import re
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.core.errors import Failure, UsageError, did_you_mean

if TYPE_CHECKING:
    from ubunye_ci.batches.ledger import Entry
    from ubunye_ci.commands.session import Session
    from ubunye_ci.records.storage import Storage


@click.command("settle")
@click.argument("reference")
@flags.texts("--written", metavar="OUTPUT", help="It holds all of that run's rows.")
@flags.texts("--not-written", metavar="OUTPUT", help="It holds none of that run's rows.")
@flags.text("--reason", metavar="TEXT", help="How you know; kept in the store.")
@flags.run_records
@flags.text("--deploy-target", metavar="NAME", help="Use this target's store and settings.")
@flags.texts("--requirements", metavar="FILE", help="What the store's URL needs, such as gcsfs.")
def command(
    reference: str,
    written: tuple[str, ...],
    not_written: tuple[str, ...],
    reason: str | None,
    run_records: str | None,
    deploy_target: str | None,
    requirements: tuple[str, ...],
) -> int:
    """Record whether an interrupted append was written. The failed run printed REFERENCE."""
    from ubunye_ci.batches.ledger import NOT_WRITTEN, WRITTEN, Ledger
    from ubunye_ci.commands import session
    from ubunye_ci.identity import job_settings
    from ubunye_ci.records.storage import StoreError

    def work(call: Session) -> None:
        parts = re.fullmatch(r"([0-9a-f]{24})\.([0-9a-f-]{8,36})", reference.strip().lower())
        where = job_settings({"run_records": run_records}).run_records
        if parts and not where:
            where = _store_in_settings(call, deploy_target, requirements)
        if not (parts and where):
            raise UsageError(
                "settle takes a reference and --run-records, or a --deploy-target that has a "
                "store. Copy the command that the failed run printed."
            )
        for name in sorted({*written} & {*not_written}):
            raise UsageError(f"'{name}' is given as both written and not written. Pass one.")
        verdicts = {**dict.fromkeys(written, WRITTEN), **dict.fromkeys(not_written, NOT_WRITTEN)}
        call.redactor.register_secrets([where])
        call.identify(None, deploy_target)
        try:
            with ExitStack() as stack:
                ledger = Ledger(_open(where, deploy_target, requirements, stack), parts[1])
                entry = next((e for e in ledger.read() if e.run_id.startswith(parts[2])), None)
                if not entry:
                    raise UsageError(
                        f"{where} has no note of {reference}. Either this is another store, or "
                        "the run never began to append and there is nothing to settle."
                    )
                now = datetime.now(timezone.utc).isoformat()
                settled = call.redactor.data({**call.report.identity, "at": now, "reason": reason})
                outputs = _settled(entry, verdicts)
                ledger.add(entry.run_id, open=False, outputs=outputs, settled=settled)
        except StoreError as error:
            raise Failure(f"The record store {where} cannot be used: {error}.") from error
        said = ", ".join(f"'{name}' is {state}" for name, state in verdicts.items())
        call.say(f"Recorded for {entry.about.get('task')}, {entry.describe()}: {said}.")

    return session.run_command("settle", work, writes_result=False)


def _store_in_settings(
    call: Session, deploy_target: str | None, requirements: tuple[str, ...]
) -> str | None:
    from ubunye_ci.installer.requirements import parse
    from ubunye_ci.records import table_store, writer

    task = table_store.any_task(deploy_target, parse(requirements, Path.cwd()))
    if not task.document:  # there is no project here
        return None
    store = writer.RecordWriter(None, None, call.redactor).store_of(task)
    return store.where if store.named else None


def _open(
    where: str, deploy_target: str | None, requirements: tuple[str, ...], stack: ExitStack
) -> Storage:
    """As `run` opens it, with the endpoint, packages and Spark settings of ubunye-ci.yaml."""
    from ubunye_ci.installer.requirements import parse
    from ubunye_ci.records import storage, stores, table_store, writer

    if not (stores.is_table(where) or stores.is_url(where)):
        return storage.Folder(stores.resolve(where, Path.cwd()))
    task = table_store.any_task(deploy_target, parse(requirements, Path.cwd()))
    if stores.is_url(where):
        return writer.open_bucket(where, task)
    return stack.enter_context(table_store.reach(where, task))


def _settled(entry: Entry, verdicts: dict[str, str]) -> dict[str, dict[str, str]]:
    from ubunye_ci.batches.ledger import UNKNOWN

    known = {said["name"]: destination for destination, said in entry.outputs.items()}
    for name in sorted(verdicts.keys() - known.keys()):
        hint = did_you_mean(name, known) or f" It appends to: {', '.join(known)}."
        raise UsageError(f"That run has no append output '{name}'.{hint}")
    left = [name for name in known if entry.state(known[name]) == UNKNOWN and name not in verdicts]
    if left or not verdicts:
        raise UsageError(
            f"Say of {', '.join(left or known)} whether it holds the run's rows: "
            "pass --written NAME or --not-written NAME."
        )
    return {known[name]: {"name": name, "state": state} for name, state in verdicts.items()}
