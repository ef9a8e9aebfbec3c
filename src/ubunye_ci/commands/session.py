"""One call from start to finish: its log, its result folder, and a report however it ends."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from ubunye_ci import identity, platforms
from ubunye_ci.core import temporary
from ubunye_ci.core.errors import CANCELLED, Failure, UsageError
from ubunye_ci.core.files import RESULT_MARK, try_lock
from ubunye_ci.core.findings import Finding, Severity
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.platforms.base import Platform
from ubunye_ci.report.model import UNFINISHED, Report
from ubunye_ci.report.render import write_json, write_report
from ubunye_ci.report.wording import tally

# Other files and programs depend on these, and users' secrets are never put in them.
_UNMASKED = frozenset(
    {"schema", "command", "status", "release_id", "shard", "call.split", "call.dates"}
    | {f"findings.{key}" for key in ("rule", "severity", "task", "file")}
    | {f"tasks.{key}" for key in ("id", "path", "status", "why", "upstream", "correlation_id")}
    | {f"tasks.{key}" for key in ("record", "log", "exports", "outputs.state", "outputs.data_hash")}
)
_REPORT_IT = "Please report this at https://github.com/ubunye/action/issues."


@dataclass
class Session:
    platform: Platform
    report: Report
    redactor: Redactor = field(default_factory=Redactor)
    #: The repository, which findings' files are relative to.
    root: Path = field(default_factory=Path.cwd)
    #: Files and folders that the call reads, which the result folder must not hold.
    inputs: list[Path] = field(default_factory=lambda: [Path.cwd()])
    wanted_out: Path | None = None
    comment: bool = False
    _out: Path | None = None
    _held: ExitStack = field(default_factory=ExitStack)

    @property
    def out(self) -> Path:
        """The result folder, locked and emptied on first use."""
        if self._out is None:
            assert self.wanted_out
            # A refusal is final, or our report would replace another call's once it has ended.
            wanted, self.wanted_out = self.wanted_out, None
            self._out = self.wanted_out = _emptied(wanted, self.inputs, self._held)
        return self._out

    def mark_unfinished(self) -> None:
        """Leave what `merge` is to report if the call is killed from here on."""
        message = "The call was killed before it finished, or is still running. Run it again."
        report = self.masked_report()
        report.findings.append(Finding.of("cancelled", message))
        write_json(report, self.out / UNFINISHED)

    def say(self, text: str) -> None:
        self.platform.line(self.redactor.text(text))

    def note(self, rule: str, message: str, severity: Severity | None = None) -> None:
        self.report.findings.append(Finding.of(rule, message, severity))

    def identify(self, folder: Path | None, deploy_target: str | None = None) -> None:
        found = identity.collect_identity(task_dir=folder).as_dict()
        self.report.head_commit = found.get("head_commit")
        self.report.identity = found | ({"deploy_target": deploy_target} if deploy_target else {})

    def masked_report(self) -> Report:
        return Report.model_validate(self.redactor.data(self.report.model_dump(), _UNMASKED))


def run_command(
    command: str,
    work: Callable[[Session], None],
    *,
    out: str | Path | None = None,
    inputs: Iterable[str | Path | None] = (),
    writes_result: bool = True,
    quiet: bool = False,
) -> int:
    """Do a command's work, then write, show and publish its report. Gives the exit code.

    With `quiet`, standard output belongs to the work, and findings go to standard error.
    """
    started, platform = time.monotonic(), platforms.enter()
    facts, now = platform.facts, datetime.now(timezone.utc).isoformat()
    report = Report(command=command, run_url=facts.run_url, attempt=facts.attempt, started_at=now)
    session = Session(platform, report, comment=command == "check")
    session.wanted_out = (Path(out) if out else platform.default_out()) if writes_result else None
    session.inputs += [Path(path) for path in inputs if path]
    session.redactor.add(platform.secrets)
    session.redactor.register_secrets(dict(os.environ))
    temporary.clear_abandoned()
    code = _attempt(session, work)
    session.report.seconds = session.report.seconds or round(time.monotonic() - started, 3)
    code = _write_despite_faults(session) or code
    if failed := _attempt(session, partial(_publish, quiet=quiet)):
        code = _write_despite_faults(session) or failed
        print(session.redactor.text(session.report.findings[-1].message), file=sys.stderr)
    session._held.close()
    return code or int(session.report.status == "failed")


def _attempt(session: Session, work: Callable[[Session], None]) -> int:
    """Turn whatever stops the work into a finding. Gives 2 if the call was wrong."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    trace = None
    try:
        work(session)
        return 0
    except KeyboardInterrupt:
        failure, rule = Failure(CANCELLED), "cancelled"
    except Failure as error:
        failure, rule = error, "wrong-call" if error.exit_code == 2 else "not-done"
    except OSError as error:
        failure, rule = Failure(f"The system refused: {error}."), "not-done"
    except Exception as error:
        failure, rule = Failure(f"ubunye-ci crashed: {error!r}. {_REPORT_IT}"), "internal-error"
        trace = traceback.format_exc()
    finally:
        signal.signal(signal.SIGTERM, previous)
    finding = Finding.of(rule, str(failure), file=failure.file, line=failure.line, snippet=trace)
    if finding not in session.report.findings:
        session.report.findings.append(finding)
    return failure.exit_code


def _write_despite_faults(session: Session) -> int:
    if failed := _attempt(session, _write):
        _attempt(session, _write)  # or the files before the fault would say that the call passed
    return failed


def _write(session: Session) -> None:
    session.report.decide()
    if session.wanted_out:
        write_report(session.masked_report(), session.out)


def _publish(session: Session, quiet: bool) -> None:
    final = session.masked_report()
    _show(session, final, quiet)
    with redirect_stdout(sys.stderr if quiet else sys.stdout):
        session.platform.publish(final, session._out, comment=session.comment)


def _show(session: Session, report: Report, quiet: bool) -> None:
    platform, out = session.platform, session._out
    on_terminal = sys.stdout.isatty() and not platform.facts.platform
    if report.tasks and out and on_terminal:
        from ubunye_ci.report.terminal import print_table

        print_table(report)
    for finding in report.findings:
        if quiet or (finding.rule == "wrong-call" and not platform.facts.platform):
            print(f"{finding.severity}: {finding.message}", file=sys.stderr)
        else:
            platform.annotate(finding, session.root)
    if out and not quiet and not any(f.rule == "wrong-call" for f in report.findings):
        where = os.path.relpath(out) if out.is_relative_to(Path.cwd()) else out
        platform.line(
            f"{report.command} {report.status}: {tally(report)} ({report.seconds:.1f} s). Results: {where}"
        )


def _emptied(folder: Path, inputs: Iterable[Path], held: ExitStack) -> Path:
    """Empty or make the folder. Only one that we made is emptied, and never with inputs in it."""
    folder = folder.resolve()
    require_apart(folder, inputs)
    try:
        entries = list(folder.iterdir()) if folder.exists() else []
        if entries and not (folder / RESULT_MARK).exists():
            raise UsageError(
                f"{folder} holds files that ubunye-ci did not make. "
                "Name a new or empty folder with --out."
            )
        folder.mkdir(parents=True, exist_ok=True)
        mark = held.enter_context((folder / RESULT_MARK).open("ab"))
        with suppress(OSError):  # some network disks have no locks
            if not try_lock(mark.fileno()):
                remedy = "Wait for it, or name another folder with --out."
                raise UsageError(f"Another call is writing its results to {folder}. {remedy}")
        for entry in list(folder.iterdir()):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != RESULT_MARK:
                entry.unlink()
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise UsageError(
            f"The result folder {folder} cannot be written: {error.strerror}. Name another with --out."
        ) from error
    return folder


def require_apart(folder: Path, inputs: Iterable[Path]) -> None:
    for path in inputs:
        if path.resolve().is_relative_to(folder):
            raise UsageError(
                f"The result folder {folder} is emptied by every call, but it holds {path}, "
                "which this call uses. Name another folder with --out."
            )
