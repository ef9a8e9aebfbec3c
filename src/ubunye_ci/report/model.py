"""What a command found. report.json is this model; every other report is rendered from it."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ubunye_ci.core.findings import Finding
from ubunye_ci.report.diffs import DataDiff

TaskStatus = Literal["passed", "failed", "blocked", "skipped", "unchecked", "removed"]
Why = Literal["requested", "changed", "downstream", "upstream"]
#: Begins the name of a condition whose value is only a digest.
VARIABLE = "the variable"
#: Lies in a result folder, in place of report.json, until the call ends.
UNFINISHED = "unfinished.json"


class Output(BaseModel):
    name: str
    location: str
    rows: int | None = None
    data_hash: str | None = None
    state: Literal["written", "not written", "unknown"] | None = Field(
        default=None, description="Set by `run` alone."
    )


class ExportChange(BaseModel):
    target: str
    changes: list[str] = Field(description="In words, such as 'retries 2 -> 0'.")
    diff: str = Field(default="", description="A unified diff of the exported files.")


class TaskResult(BaseModel):
    id: str
    path: str = Field(description="The task's folder, relative to the repository.")
    status: TaskStatus
    why: Why = "requested"
    detail: str = Field(default="", description="Why the task was selected.")
    reason: str | None = Field(default=None, description="Why its status is not `passed`.")
    dt: str | None = Field(default=None, description="A backfill lists each task once per date.")
    upstream: list[str] = []
    seconds: float | None = None
    record: str | None = None
    log: str | None = None
    correlation_id: str | None = None
    outputs: list[Output] = []
    exports: list[str] = []
    export_changes: list[ExportChange] = []
    diffs: list[DataDiff] = []


class Call(BaseModel):
    """What `merge` needs to tell shards and attempts of one call from those of another."""

    conditions: dict[str, str] = Field(
        default={},
        description="The mode, deploy target and backend given, and a digest of each variable.",
    )
    dates: list[str] = []
    leg: str | None = Field(default=None, description="Its place in the CI's matrix.")
    split: str | None = Field(
        default=None, description="A digest of the base commit and of every shard's tasks."
    )


class Report(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    format: Literal["ubunye.ci-report.v1"] = Field(default="ubunye.ci-report.v1", alias="schema")
    command: str
    status: Literal["passed", "failed"] = "failed"
    scope: str = Field(
        default="", description="What tells this use from others on one pull request."
    )
    identity: dict[str, Any] = {}
    run_url: str | None = None
    attempt: int | None = None
    started_at: str | None = None
    seconds: float | None = None
    shard: str | None = Field(
        default=None, description="I/N, when only a part of the selection was taken."
    )
    call: Call | None = Field(default=None, description="Not set in a merged report.")
    base_commit: str | None = None
    head_commit: str | None = Field(default=None, description="The pull request's own last commit.")
    release_id: str | None = None
    tasks: list[TaskResult] = []
    findings: list[Finding] = []

    def decide(self) -> None:
        """Set the status: an error finding, or a task that failed or was blocked, fails it."""
        failed = any(task.status in ("failed", "blocked") for task in self.tasks)
        broken = any(finding.severity == "error" for finding in self.findings)
        self.status = "failed" if failed or broken else "passed"
