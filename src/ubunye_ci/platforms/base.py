"""What the rest of the command knows of the place it runs in. This class is a plain terminal."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ubunye_ci.platforms.text import plain

if TYPE_CHECKING:
    from ubunye_ci.core.findings import Finding
    from ubunye_ci.report.model import Report


@dataclass(frozen=True)
class Base:
    """What an event offers to compare with; `project.changes` takes the merge base with it."""

    commit: str | None = None
    branch: str | None = None
    #: The event's commit is a trial merge, so its first parent is the exact base.
    merged: bool = False
    #: `commit` is where a push started, and everything since counts as changed.
    pushed: bool = False


@dataclass(frozen=True)
class RunIdentity:
    platform: str | None = None
    workspace: str | None = None
    job_id: str | None = None
    job_run_id: str | None = None
    task_key: str | None = None
    run_by: str | None = None
    git_commit: str | None = None
    git_branch: str | None = None
    deploy_target: str | None = None
    #: A pull request's own last commit, where `git_commit` is its trial merge.
    head_commit: str | None = None

    def as_dict(self) -> dict[str, str]:
        return {name: value for name in FIELDS if (value := getattr(self, name)) is not None}


FIELDS = tuple(field.name for field in fields(RunIdentity))


@dataclass(frozen=True)
class CiFacts(RunIdentity):
    """A CI's variables, read once. `platform` is None outside CI."""

    #: From 1; None where the CI does not say.
    attempt: int | None = None
    #: Differs between attempts even where their number is unknown.
    attempt_key: str | None = None
    leg: str | None = None
    #: Tells apart two uses within one job, and is the same on a re-run.
    use: str | None = None
    run_url: str | None = None
    workspace_folder: Path | None = None
    event: str | None = None
    base: Base = field(default_factory=Base)
    default_branch: str | None = None
    pull_request: int | None = None
    #: A fork's change, in an event that holds the repository's secrets.
    privileged_fork: bool = False
    #: (I, N) from 1, where the CI multiplies the job by itself.
    shard: tuple[int, int] | None = None


class Platform:
    """Callers redact all text first; the platform keeps it from acting as a command."""

    def __init__(self, facts: CiFacts | None = None) -> None:
        self.facts = facts or CiFacts()
        #: The API tokens that this platform holds, for the redactor.
        self.secrets: list[str] = []
        #: The CI inputs that have a value, by name, as they were typed.
        self.inputs: dict[str, str] = {}

    def line(self, text: str) -> None:
        self.write(self.inert(plain(text)))

    def inert(self, text: str) -> str:
        """The text in a form that the runner shows and does not obey."""
        return text

    def write(self, text: str, stream: TextIO | None = None) -> None:
        """Print a line as it is, commands included."""
        stream = stream or sys.stdout
        encoding = stream.encoding or "utf-8"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()

    def group(self, title: str, text: str) -> None:
        """Print a task's log as one block, folded where the platform can."""
        self.line(f"--- {title}\n{text.rstrip()}".rstrip())

    def annotate(self, finding: Finding, root: Path) -> None:
        """Show a finding at its file, which is relative to the repository at `root`."""
        place = ":".join(str(part) for part in (finding.file, finding.line) if part)
        lead = " ".join(filter(None, [f"{finding.severity}:", place and f"{place}:"]))
        self.line("\n".join(filter(None, [f"{lead} {finding.message}", finding.snippet])))

    def git_environment(self) -> dict[str, str]:
        """Variables that let our own git calls fetch from the repository's remote."""
        return {}

    def run_created_at(self) -> str | None:
        """When the run's first attempt was created (ISO 8601), or None if that is unknown."""
        return None

    def look_up_attempt(self) -> int | None:
        """This attempt's number, where only the CI's API knows it."""
        return None

    def default_out(self) -> Path:
        """The result folder when none is named. Each use in CI has its own."""
        return Path("ubunye-out")

    def begin(self, command: str) -> None:
        """Tell a wrapper what to upload, before any work that a cancel could cut short."""

    def look_up_base(self) -> None:
        """Fill in `facts.base` where only the CI's API knows it."""

    def provide_java(self) -> None:
        """Install Java if it is missing from a container that our own template chose."""

    def publish(self, report: Report, out: Path | None, *, comment: bool) -> None:
        """Set outputs, show the summary and, if asked, comment. Never changes the verdict."""

    def offer_tasks(self, tasks: list[str], shards: int) -> None:
        """Set the `tasks` and `matrix` outputs; the selection splits into `shards` at most."""
