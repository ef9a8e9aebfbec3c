"""`ubunye-ci check`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.core.errors import Failure

if TYPE_CHECKING:
    from ubunye_ci.commands.session import Session


@click.command("check")
@flags.selection
@flags.jobs
@click.option(
    "--live-inputs", is_flag=True, help="Read inputs that have no fixture from their source."
)
@flags.texts(
    "--secret", "secrets", metavar="NAME", help="Let this environment variable into the sandbox."
)
@click.option(
    "--samples", is_flag=True, help="Show sample rows of data from outside the repository."
)
@flags.out
def command(
    options: flags.Options,
    jobs: int | None,
    live_inputs: bool,
    secrets: tuple[str, ...],
    samples: bool,
    out: str | None,
) -> int:
    """Run what a change reaches on its base and its head, in a sandbox, and compare the data.

    No real output is written.
    """
    from ubunye_ci.checks.check import Check
    from ubunye_ci.checks.sandbox import Access
    from ubunye_ci.commands import selection, session

    def work(call: Session) -> None:
        if call.platform.facts.privileged_fork:
            raise Failure(
                f"check runs the change's code, and this {call.platform.facts.event} event would give "
                "a fork's code the repository's secrets. Use pull_request; docs/github.md shows how "
                "to comment on forks."
            )
        choice = selection.choose(call, options)
        call.redactor.add(filter(None, map(choice.project.request.environment.get, secrets)))
        call.mark_unfinished()
        Check(
            choice.project,
            choice.selected,
            choice.removed,
            choice.impact,
            Access(live_inputs, frozenset(secrets), samples),
            call.report,
            call.redactor,
            call.platform,
            call.out,
            jobs,
        ).run()

    return session.run_command("check", work, out=out)
