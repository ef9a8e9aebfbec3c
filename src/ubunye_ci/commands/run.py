"""`run`: the tasks of a command line, or of a Python call, with their real outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ubunye_ci.commands import selection
from ubunye_ci.commands.options import Options
from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import Failure
from ubunye_ci.evidence.observer import Observer
from ubunye_ci.identity import job_settings
from ubunye_ci.platforms.base import Platform
from ubunye_ci.project import discovery, loading
from ubunye_ci.project.selection import Selected
from ubunye_ci.project.tasks import Request
from ubunye_ci.records.writer import RecordWriter
from ubunye_ci.report.model import Report
from ubunye_ci.run.call import Run
from ubunye_ci.run.dates import run_dates, run_task
from ubunye_ci.run.recorder import Recorder
from ubunye_ci.workers.pool import Pool
from ubunye_ci.workers.progress import Progress
from ubunye_ci.workers.steps import Runner


@dataclass
class RunFlags:
    run_records: str | None = None
    run_records_fallback: str | None = None
    rerun: bool = False
    resume: bool = False
    release: str | None = None
    jobs: int | None = None
    in_process: bool = False
    #: False for a result folder that is thrown away.
    out_lasts: bool = True


def run(session: Session, options: Options, flags: RunFlags) -> None:
    chosen = selection.choose(session, options, backfill=True)
    session.mark_unfinished()
    progress = Progress(session.platform, len(chosen.selected) * max(1, len(chosen.dates)))
    if flags.in_process:
        from ubunye_ci.workers.inline import Inline
    with progress, Inline() if flags.in_process else Pool(flags.jobs, progress.tick) as runner:
        run_dates(
            _start(session, flags, runner, progress), chosen.project, chosen.selected, chosen.dates
        )


def run_in_order(
    request: Request, folders: Sequence[Path], flags: RunFlags, **inline: Any
) -> dict[str, dict[str, Any]]:
    """Run the tasks in these folders in this process, and give their outputs by task name.

    The first failure raises. `inline` are the caller's backend, Spark session and hooks.
    """
    from ubunye_ci.workers.inline import Inline

    session, project = Session(Platform(), Report(command="run")), loading.load(request)
    session.redactor.register_secrets(request.environment)
    selection.register_project(session, project)
    session.identify(request.folders[0])
    with Inline(**inline) as runner:
        shared, results = _start(session, flags, runner, None), {}
        for folder in folders:
            task = project.tasks[discovery.task_id(folder)]
            attempt = run_task(shared, project, Selected(task))
            execution = runner.executions.get(task.id)
            if attempt.result.status == "passed" and execution:
                results[folder.name] = execution.frames
            elif not (flags.resume and attempt.result.status == "skipped"):
                reason = session.redactor.text(attempt.result.reason or "")
                raise (execution and execution.error) or Failure(reason)
    return results


def _start(session: Session, flags: RunFlags, runner: Runner, progress: Progress | None) -> Run:
    """Without `progress`, nothing is shown and no result folder is kept."""
    stores = job_settings(
        {"run_records": flags.run_records, "run_records_fallback": flags.run_records_fallback}
    )
    report, redactor = session.report, session.redactor
    recorder = Recorder(
        report,
        redactor,
        RecordWriter(stores.run_records, stores.run_records_fallback, redactor),
        Observer(Path(flags.release) if flags.release else None),
        session.out if progress else None,
        out_lasts=flags.out_lasts,
    )
    say = session.say if progress else lambda _: None
    return Run(report, redactor, runner, recorder, progress, say, flags.rerun, flags.resume)
