"""`evidence`: joining a store's records to a release, and judging them."""

from __future__ import annotations

from datetime import datetime, timezone
from pathlib import Path

from ubunye_ci.commands.record_stores import StoreOpener
from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import UsageError
from ubunye_ci.evidence import projections
from ubunye_ci.evidence.model import Evidence, JudgedAttempt, Policy
from ubunye_ci.evidence.release import Release, read
from ubunye_ci.evidence.verify import Verifier
from ubunye_ci.report.model import TaskResult
from ubunye_ci.report.text import count

_COLLECTOR_SECONDS = 30


def judge(
    session: Session,
    *,
    records: str | None,
    release: str | None,
    policy: Policy,
    expect_release: str | None,
    since: str | None,
    deploy_target: str | None,
    requirements: tuple[str, ...],
) -> None:
    session.identify(None)
    if not records:
        raise UsageError("RECORDS_DIR is empty. Name the folder, URL or table of run records.")
    if not (release and Path(release).exists()):
        raise UsageError(
            f"There is no file '{release or ''}'. --release takes the exports/release.json "
            "that `ubunye-ci export` wrote."
        )
    folder, released = session.out / "evidence", read(Path(release))
    verifier = Verifier(released, policy, _moment(since) if since else None)
    with StoreOpener(session, deploy_target, requirements).open(records) as store:
        for stored in store.read():
            verifier.add(stored)
    evidence = verifier.evidence(session.redactor, expect_release)
    _report(session, evidence, released)
    projections.write(evidence, folder, session.redactor)
    session.report.findings += projections.send(evidence, session.redactor, _COLLECTOR_SECONDS)


def _moment(typed: str) -> datetime:
    try:
        moment = datetime.fromisoformat(typed.upper().replace("Z", "+00:00"))
    except ValueError:
        raise UsageError(
            f"--since is '{typed}'. Write it like 2027-01-04 or 2027-01-04T09:30:00Z."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def _report(session: Session, evidence: Evidence, release: Release) -> None:
    report = session.report
    report.release_id = evidence.release_id
    report.findings += evidence.findings
    blockers = {f.task: f.message for f in reversed(evidence.findings) if f.severity == "error"}
    by_task: dict[str, list[JudgedAttempt]] = {task: [] for task in release.packs}
    for attempt in evidence.attempts:
        by_task.setdefault(attempt.task, []).append(attempt)
    for task, attempts in sorted(by_task.items()):
        path = release.packs[task].path if task in release.packs else ""
        result = TaskResult(id=task, path=path, status="unchecked", reason="It has no attempt.")
        if attempts:
            result.status = "failed" if task in blockers else "passed"
            result.reason, result.correlation_id = blockers.get(task), attempts[-1].correlation_id
            result.detail = f"{count(len(attempts), 'attempt')}, the last: {attempts[-1].status}"
        report.tasks.append(result)
    tied = sum(attempt.verdict == "correlated" for attempt in evidence.attempts)
    session.say(
        f"{tied:,} of {count(len(evidence.attempts), 'attempt')} tied to release "
        f"{evidence.release_id} with nothing missing (policy: {evidence.policy})."
    )
    if idle := evidence.unattempted:
        more = f", and {len(idle) - 20:,} more" if len(idle) > 20 else ""
        session.say(f"Released with no attempt: {', '.join(idle[:20])}{more}.")
