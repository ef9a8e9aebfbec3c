"""`check`: what a change does to the data and the exports."""

from __future__ import annotations

from collections.abc import Sequence

from ubunye_ci.checks.check import Check
from ubunye_ci.checks.sandbox import Permissions
from ubunye_ci.commands import selection
from ubunye_ci.commands.options import Options
from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import Failure


def check(
    session: Session,
    options: Options,
    *,
    jobs: int | None,
    live_inputs: bool,
    secrets: Sequence[str],
    samples: bool,
) -> None:
    if session.platform.facts.privileged_fork:
        raise Failure(
            f"check runs the change's code, and this {session.platform.facts.event} event would give "
            "a fork's code the repository's secrets. Use pull_request; docs/github.md shows how "
            "to comment on forks."
        )
    chosen = selection.choose(session, options)
    session.mark_unfinished()
    Check(
        chosen.project,
        chosen.selected,
        chosen.removed,
        chosen.impact,
        Permissions(live_inputs, frozenset(secrets), samples),
        session.report,
        session.redactor,
        session.platform,
        session.out,
        jobs,
    ).run()
