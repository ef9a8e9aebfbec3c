"""`ubunye-ci trace`"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from ubunye_ci.cli import options as flags


@click.command("trace")
@click.argument("subject", metavar="TABLE_OR_PATH", callback=flags.trimmed)
@flags.texts("--run-records", metavar="WHERE", help="A folder, URL or table of run records.")
@click.option(
    "--upstream", is_flag=True, help="Follow its inputs back to the runs that wrote them."
)
@click.option("--downstream", is_flag=True, help="List the runs that read it, and how to rebuild.")
@click.option(
    "--version",
    type=click.IntRange(0),
    metavar="N",
    help="Only the run that made this Delta version.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="The newest N of each list. Default: 20, or all with --json.",
)
@flags.text("--deploy-target", metavar="NAME", help="Reach the store with this target's settings.")
@flags.texts("--requirements", metavar="FILE", help="What the store's URL needs, such as gcsfs.")
@click.option("--json", "as_json", is_flag=True, help="Print one array.")
def command(**options: Any) -> int:
    """List the runs that wrote a table or path, newest first. A correlation id works too."""
    from ubunye_ci.commands.session import run_command
    from ubunye_ci.commands.trace import show_trace

    work = partial(show_trace, **options)
    return run_command("trace", work, writes_result=False, quiet=options["as_json"])
