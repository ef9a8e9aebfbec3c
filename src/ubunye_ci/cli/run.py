"""`ubunye-ci run`"""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.commands.options import Options


@click.command("run")
@flags.selection
@flags.jobs
@flags.run_records
@flags.run_records_fallback
@click.option("--rerun", is_flag=True, help="Replace a batch that was already appended.")
@click.option("--resume", is_flag=True, help="Run only what failed or was blocked last time.")
@flags.text("--release", metavar="FILE", help="The release.json that this job was deployed with.")
@flags.out
@click.option(
    "--temporary-out", is_flag=True, help="Keep no result folder, only the stored records."
)
@click.option(
    "--in-process", is_flag=True, help="Run in this process and its active Spark session."
)
def command(options: Options, out: str | None, temporary_out: bool, **given: Any) -> int:
    """Run tasks in dependency order and record each attempt. This writes real outputs."""
    from ubunye_ci.workers.spawn import head_start

    if not given["in_process"]:
        early = head_start(options.backend, options.dirs, options.requirements)
        click.get_current_context().with_resource(early)

    from ubunye_ci.commands.run import RunFlags, run
    from ubunye_ci.commands.session import run_command
    from ubunye_ci.core import temporary

    wanted = RunFlags(out_lasts=bool(out or not temporary_out), **given)
    read = [wanted.run_records, wanted.run_records_fallback, wanted.release]
    with nullcontext(out) if wanted.out_lasts else temporary.folder() as folder:
        return run_command("run", lambda s: run(s, options, wanted), out=folder, inputs=read)
