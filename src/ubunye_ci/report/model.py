"""What a command found. report.json is this model; every other report is rendered from it."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ubunye_ci.core.findings import Finding

TaskStatus = Literal["passed", "failed", "blocked", "skipped", "unchecked", "removed"]
Why = Literal["requested", "changed", "downstream", "upstream"]
#: Begins the name of a condition whose value is only a digest.
VARIABLE = "the variable"
#: Lies in a result folder, in place of report.json, until the call ends.
UNFINISHED = "unfinished.json"


class Statistics(BaseModel):
    """One column on one side. `min`, `max` and `mean` are set only where samples are allowed."""

    nulls: int
    distinct: int
    estimated: bool = Field(default=False, description="Whether `distinct` is an estimate.")
    min: str | None = None
    max: str | None = None
    mean: str | None = None
    histogram: list[int] = Field(
        default=[], description="Rows in equal bins that both sides share."
    )


class Profile(BaseModel):
    column: str
    type: str
    base: Statistics | None = None
    head: Statistics | None = None
    mean_shift: float | None = Field(default=None, description="In percent of the base's mean.")


class SampleRow(BaseModel):
    """A row's cells, in the order of `sample_columns`. An added row has no `base`."""

    base: list[str | None] | None = None
    head: list[str | None] | None = None
    changed: list[int] = Field(default=[], description="The positions of the cells that changed.")

    @property
    def kind(self) -> Literal["added", "removed", "changed"]:
        return "added" if self.base is None else "removed" if self.head is None else "changed"


class DataDiff(BaseModel):
    output: str
    key: list[str] = []
    rejected_keys: list[list[str]] = Field(
        default=[], description="Candidates that were not unique."
    )
    base_rows: int | None = Field(default=None, description="Null for a new output.")
    head_rows: int | None = Field(default=None, description="Null for a removed output.")
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: dict[str, int] = Field(
        default={}, description="Changed cells, for columns that have any."
    )
    schema_changes: list[str] = []
    unstable: list[str] = Field(
        default=[], description="Columns that differ between identical runs."
    )
    incomparable: str | None = Field(default=None, description="Why the counts mean nothing.")
    profiles: list[Profile] = []
    sample_columns: list[str] = []
    samples: list[SampleRow] = []

    @property
    def differs(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.schema_changes)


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

    @property
    def label(self) -> str:
        return f"{self.id} [{self.dt}]" if self.dt else self.id


class Invocation(BaseModel):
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
    call: Invocation | None = Field(default=None, description="Not set in a merged report.")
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
