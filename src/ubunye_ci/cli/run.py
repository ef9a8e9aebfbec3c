"""`ubunye-ci run`"""

from __future__ import annotations

import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags

if TYPE_CHECKING:
    from ubunye_ci.commands.session import Session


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
def command(
    options: flags.Options,
    jobs: int | None,
    run_records: str | None,
    run_records_fallback: str | None,
    rerun: bool,
    resume: bool,
    release: str | None,
    out: str | None,
    temporary_out: bool,
    in_process: bool,
) -> int:
    """Run tasks in dependency order and record each attempt. This writes real outputs."""
    from ubunye_ci.workers.spawn import head_start

    if not in_process:
        early = head_start(options.backend, options.dirs, options.requirements)
        click.get_current_context().with_resource(early)

    from ubunye_ci.commands import selection, session
    from ubunye_ci.identity import job_settings
    from ubunye_ci.run.attempt import Run
    from ubunye_ci.run.dates import run_dates
    from ubunye_ci.workers.pool import Pool
    from ubunye_ci.workers.progress import Progress

    def work(call: Session) -> None:
        choice = selection.choose(call, options, backfill=True)
        call.mark_unfinished()
        given = job_settings(
            {"run_records": run_records, "run_records_fallback": run_records_fallback}
        )
        progress = Progress(call.platform, len(choice.selected) * max(1, len(choice.dates)))
        run = Run(
            call.report,
            call.redactor,
            call.out,
            progress,
            given.run_records,
            given.run_records_fallback,
            rerun,
            resume,
            Path(release) if release else None,
            say=call.say,
            out_lasts=bool(out or not temporary_out),
        )
        if in_process:
            from ubunye_ci.workers.inline import Inline
        with progress, Inline() if in_process else Pool(jobs, progress.tick) as runner:
            run_dates(run, runner, choice.project, choice.selected, choice.dates)

    with tempfile.TemporaryDirectory() if temporary_out and not out else nullcontext(out) as folder:
        return session.run_command(
            "run", work, out=folder, inputs=[run_records, run_records_fallback, release]
        )
