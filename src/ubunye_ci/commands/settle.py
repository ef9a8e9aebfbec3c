"""`settle`: noting in the ledger whether an interrupted append was written."""

from __future__ import annotations

import re
from datetime import datetime, timezone

from ubunye_ci.batches.ledger import NOT_WRITTEN, UNKNOWN, WRITTEN, Entry, Ledger
from ubunye_ci.commands.record_stores import StoreOpener
from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import UsageError, did_you_mean
from ubunye_ci.identity import job_settings


def settle(
    session: Session,
    *,
    reference: str,
    written: tuple[str, ...],
    not_written: tuple[str, ...],
    reason: str | None,
    run_records: str | None,
    deploy_target: str | None,
    requirements: tuple[str, ...],
) -> None:
    parts = re.fullmatch(r"([0-9a-f]{24})\.([0-9a-f-]{8,36})", reference.strip().lower())
    opener = StoreOpener(session, deploy_target, requirements)
    where = job_settings({"run_records": run_records}).run_records
    if parts and not where:
        where = opener.configured()
    if not (parts and where):
        raise UsageError(
            "settle takes a reference and --run-records, or a --deploy-target that has a "
            "store. Copy the command that the failed run printed."
        )
    for name in sorted({*written} & {*not_written}):
        raise UsageError(f"'{name}' is given as both written and not written. Pass one.")
    verdicts = {**dict.fromkeys(written, WRITTEN), **dict.fromkeys(not_written, NOT_WRITTEN)}
    session.identify(None, deploy_target)
    with opener.open(where) as store:
        ledger = Ledger(store, parts[1])
        entry = next((e for e in ledger.read() if e.run_id.startswith(parts[2])), None)
        if not entry:
            raise UsageError(
                f"{where} has no note of {reference}. Either this is another store, or "
                "the run never began to append and there is nothing to settle."
            )
        now = datetime.now(timezone.utc).isoformat()
        settled = session.redactor.data({**session.report.identity, "at": now, "reason": reason})
        outputs = _settled(entry, verdicts)
        ledger.add(entry.run_id, open=False, outputs=outputs, settled=settled)
    said = ", ".join(f"'{name}' is {state}" for name, state in verdicts.items())
    session.say(f"Recorded for {entry.about.get('task')}, {entry.describe()}: {said}.")


def _settled(entry: Entry, verdicts: dict[str, str]) -> dict[str, dict[str, str]]:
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
