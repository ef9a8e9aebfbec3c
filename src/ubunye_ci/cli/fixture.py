"""`ubunye-ci fixture`"""

from __future__ import annotations

from typing import Any

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.commands.options import Options


@click.command("fixture")
@click.argument("inputs", nargs=-1)
@flags.selection
@click.option(
    "--rows", type=click.IntRange(1), default=1000, show_default=True, help="Rows to keep."
)
@click.option("--replace", is_flag=True, help="Overwrite fixtures that are there already.")
def command(options: Options, **given: Any) -> int:
    """Save the first rows of a task's live INPUTS in its fixtures folder, for `check`.

    Without INPUTS, it takes each one that comes from outside the repository.
    """
    from ubunye_ci.commands.fixture import fixture
    from ubunye_ci.commands.session import run_command

    return run_command("fixture", lambda s: fixture(s, options, **given), writes_result=False)
