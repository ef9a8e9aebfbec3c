"""`ubunye-ci check`"""

from __future__ import annotations

from typing import Any

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.commands.options import Options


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
def command(options: Options, out: str | None, **given: Any) -> int:
    """Run what a change reaches on its base and its head, in a sandbox, and compare the data.

    No real output is written.
    """
    from ubunye_ci.commands.check import check
    from ubunye_ci.commands.session import run_command

    return run_command("check", lambda session: check(session, options, **given), out=out)
