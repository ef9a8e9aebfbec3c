"""`ubunye-ci list`"""

from __future__ import annotations

from functools import partial

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.commands.options import Options


@click.command("list")
@flags.selection
@click.option("--json", "as_json", is_flag=True, help="Print an array of id, path, why and detail.")
def command(options: Options, as_json: bool) -> int:
    """Print the selected tasks in the order they would run, with where their outputs land."""
    from ubunye_ci.commands.list import list_tasks
    from ubunye_ci.commands.session import run_command

    work = partial(list_tasks, options=options, as_json=as_json)
    return run_command("list", work, writes_result=False, quiet=as_json)
