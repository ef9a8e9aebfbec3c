"""`ubunye-ci evidence`"""

from __future__ import annotations

from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.core.errors import UsageError

if TYPE_CHECKING:
    from ubunye_ci.commands.session import Session
    from ubunye_ci.evidence.model import Attempt, Evidence, Policy
    from ubunye_ci.evidence.release import Release

_COLLECTOR_SECONDS = 30


@click.command("evidence")
@click.argument("records", metavar="RECORDS_DIR", callback=flags.trimmed)
@flags.text("--release", metavar="FILE", required=True, help="The release.json that was deployed.")
@click.option(
    "--policy",
    type=click.Choice(["advisory", "release"], case_sensitive=False),
    default="release",
    show_default=True,
    help="Whether a missing observation warns or blocks.",
)
@flags.text("--expect-release", metavar="ID", help="Fail unless the release has this id.")
@flags.text("--since", metavar="TIME", help="Only attempts that began at or after this time.")
@flags.text("--deploy-target", metavar="NAME", help="Reach the store with this target's settings.")
@flags.texts("--requirements", metavar="FILE", help="What the store's URL needs, such as gcsfs.")
@flags.out
def command(
    records: str | None,
    release: str | None,
    policy: Policy,
    expect_release: str | None,
    since: str | None,
    deploy_target: str | None,
    requirements: tuple[str, ...],
    out: str | None,
) -> int:
    """Join the run records in a folder, URL or table to a release, and judge them."""
    from ubunye_ci.commands import searching, session
    from ubunye_ci.evidence import projections
    from ubunye_ci.evidence.release import read
    from ubunye_ci.evidence.verify import Join

    def work(call: Session) -> None:
        call.identify(None)
        if not records:
            raise UsageError("RECORDS_DIR is empty. Name the folder, URL or table of run records.")
        if not (release and Path(release).exists()):
            raise UsageError(
                f"There is no file '{release or ''}'. --release takes the exports/release.json "
                "that `ubunye-ci export` wrote."
            )
        folder, released = call.out / "evidence", read(Path(release))
        join = Join(released, policy, _moment(since) if since else None)
        with ExitStack() as stack:
            for stored in searching.Opener(call, stack, deploy_target, requirements).open(records)(
                ()
            ):
                join.add(stored)
        evidence = join.evidence(call.redactor, expect_release)
        _report(call, evidence, released)
        projections.write(evidence, folder, call.redactor)
        call.report.findings += projections.send(evidence, call.redactor, _COLLECTOR_SECONDS)

    return session.run_command("evidence", work, out=out, inputs=[records, release])


def _moment(typed: str) -> datetime:
    try:
        moment = datetime.fromisoformat(typed.upper().replace("Z", "+00:00"))
    except ValueError:
        raise UsageError(
            f"--since is '{typed}'. Write it like 2027-01-04 or 2027-01-04T09:30:00Z."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def _report(call: Session, evidence: Evidence, release: Release) -> None:
    from ubunye_ci.report.model import TaskResult
    from ubunye_ci.report.text import count

    report = call.report
    report.release_id = evidence.release_id
    report.findings += evidence.findings
    blockers = {f.task: f.message for f in reversed(evidence.findings) if f.severity == "error"}
    by_task: dict[str, list[Attempt]] = {task: [] for task in release.packs}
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
    call.say(
        f"{tied:,} of {count(len(evidence.attempts), 'attempt')} tied to release "
        f"{evidence.release_id} with nothing missing (policy: {evidence.policy})."
    )
    if idle := evidence.unattempted:
        more = f", and {len(idle) - 20:,} more" if len(idle) > 20 else ""
        call.say(f"Released with no attempt: {', '.join(idle[:20])}{more}.")
