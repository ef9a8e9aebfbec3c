"""What the attempts of one `run` share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ubunye_ci.core.findings import Finding, Severity
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.engine import records
from ubunye_ci.identity import attempt_key
from ubunye_ci.report.model import Report
from ubunye_ci.run.recorder import Recorder
from ubunye_ci.workers.progress import Progress
from ubunye_ci.workers.steps import Runner


@dataclass
class Run:
    report: Report
    redactor: Redactor
    runner: Runner
    recorder: Recorder
    #: None when nothing is shown.
    progress: Progress | None
    say: Callable[[str], None]
    rerun: bool
    resume: bool
    #: When the call began, or the call that it resumes; and a digest of its tasks and dates.
    call: str = field(default_factory=records.now)
    plan: str = ""

    def __post_init__(self) -> None:
        self.run_key, self.attempt = attempt_key.current()

    def note(self, rule: str, message: str, severity: Severity = "note") -> None:
        finding = Finding(rule=rule, severity=severity, message=message)
        if finding not in self.report.findings:
            self.report.findings.append(finding)
