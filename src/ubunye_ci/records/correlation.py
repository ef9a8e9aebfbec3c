"""What a record's `environment` says of its attempt: the correlation, and what was observed."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from ubunye_ci.core.documents import Document
from ubunye_ci.core.files import digest_of


class Correlation(Document):
    """One attempt of one task. All of it is known before the task starts."""

    format: Literal["ubunye.correlation.v1"] = Field(
        default="ubunye.correlation.v1", alias="schema"
    )
    correlation_id: str = Field(description="The digest of the other fields.")
    task: str
    platform: str
    coordinates: dict[str, str] = Field(description="The attempt's place on its platform.")
    pack_id: str | None = None
    release_id: str | None = None
    deployment_id: str | None = None

    def recomputed(self) -> str:
        ids = [self.pack_id, self.release_id, self.deployment_id]
        return digest_of([self.format, self.task, self.platform, self.coordinates, *ids])


class Deploy(Document):
    """The export that made the release file which the job was given."""

    release_id: str
    deployment_id: str | None = None
    git_commit: str | None = None
    run_by: str | None = None
    run_url: str | None = None


class Observed(Document):
    """What the worker found. None of it is in the correlation id."""

    pack_id: str | None = Field(default=None, description="The digest of the files it found.")
    differing: list[str] = Field(default=[], description="The first that differ from the pack.")
    uncommitted: bool = Field(default=False, description="Its code is not as its commit has it.")
    release_file: str | None = Field(default=None, description="The path given to --release.")
    kubernetes: bool = False
    pod_uid: str | None = None
    deploy: Deploy | None = None
    release_problem: str | None = Field(default=None, description="Why it had no release.")
    lineage_parent: str | None = Field(default=None, description="OPENLINEAGE_PARENT_ID.")
