"""evidence.json: the one source of every projection."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from ubunye_ci.core.documents import Document
from ubunye_ci.core.findings import Finding
from ubunye_ci.records.record import Correlation, RecordedColumn

Policy = Literal["advisory", "release"]


class LineageRun(Document):
    run_id: str = Field(description="A UUID.")
    namespace: str
    job: str


class AttemptDataset(Document):
    """A path or table that an attempt read or wrote."""

    block: str = Field(description="The input's or output's name in config.yaml.")
    namespace: str
    name: str
    rows: int | None = Field(default=None, description="Null where a query joins several tables.")
    columns: list[RecordedColumn] = Field(default=[])
    schema_hash: str | None = None
    data_hash: str | None = None


class JudgedAttempt(Document):
    """One record. A pod that is replaced within an attempt leaves two, with one correlation id."""

    task: str
    correlation_id: str | None = None
    verdict: Literal["correlated", "incomplete", "mismatched"]
    problems: list[str] = Field(default=[], description="The rules of its findings.")
    correlation: Correlation | None = None
    run_id: str | None = Field(default=None, description="The engine's.")
    record: str = Field(description="The record's name in its store.")
    record_digest: str | None = Field(default=None, description="As taken when it was finished.")
    observed_pack_id: str | None = None
    pod_uid: str | None = None
    status: str = Field(description="The record's: success, error, interrupted or skipped.")
    error: str | None = None
    started_at: str
    ended_at: str | None = None
    seconds: float | None = None
    dt: str | None = None
    identity: dict[str, str] = Field(default={})
    run_url: str | None = None
    lineage: LineageRun
    lineage_parent: LineageRun | None = None
    inputs: list[AttemptDataset] = Field(default=[])
    outputs: list[AttemptDataset] = Field(default=[])


class Evidence(Document):
    """Run records joined to a release, and judged by a policy."""

    format: Literal["ubunye.evidence.v1"] = Field(default="ubunye.evidence.v1", alias="schema")
    status: Literal["passed", "failed"]
    policy: Policy
    fully_correlated: bool = Field(
        description="There are attempts, and nothing is mismatched or missing."
    )
    release_id: str | None = None
    deployment_id: str | None = None
    git_commit: str | None = None
    attempts: list[JudgedAttempt] = Field(description="Oldest first.")
    unattempted: list[str] = Field(default=[], description="Released tasks with no record.")
    findings: list[Finding]
