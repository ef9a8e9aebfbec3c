"""A run record: its fields, its files, and reading them back."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from ubunye_ci.core.documents import Document, first_fault
from ubunye_ci.core.files import digest, digest_of
from ubunye_ci.project import dataset_names
from ubunye_ci.project.dataset_names import DatasetName

MAX_RECORD_BYTES = 16 * 2**20
TOO_LARGE = f"it is over {MAX_RECORD_BYTES >> 20} MiB"
RECORD_NAME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.json$")


def _in_utc(moment: datetime) -> datetime:
    if not 1970 < moment.year < 2500:  # OTLP counts nanoseconds from 1970 in 64 bits
        raise ValueError("the year is out of range")
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


Moment = Annotated[datetime, AfterValidator(_in_utc)]
Version = Annotated[int, Field(ge=0, lt=2**62)]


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


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


class RecordedColumn(_Part):
    name: str
    type: str


class DeltaWrite(_Part):
    """The commits that one write made to a Delta table."""

    table_id: str
    #: The commit that holds the rows.
    version: Version
    #: None if the write created the table.
    previous_version: Version | None
    #: Higher than `version` if the write then set properties or ran OPTIMIZE.
    last_version: Version

    @property
    def versions(self) -> range:
        return range(0 if self.previous_version is None else self.version, self.last_version + 1)

    @model_validator(mode="after")
    def _in_order(self) -> DeltaWrite:
        if not (self.previous_version or 0) <= self.version <= self.last_version:
            raise ValueError("its versions are out of order")
        return self


class StepRecord(_Part):
    name: str
    format: str = ""
    location: str = ""
    row_count: int | None = Field(default=None, ge=0, lt=2**63)
    data_hash: str | None = None
    schema_hash: str | None = None
    columns: list[RecordedColumn] = Field(default_factory=list)
    delta: DeltaWrite | None = None


class RecordedDatasets(_Part):
    root: str = ""
    inputs: dict[str, list[DatasetName]]
    outputs: dict[str, list[DatasetName]]


def _by_output(overwrites: object) -> object:
    """The first records hold one digest for all outputs, which says nothing of any."""
    return {} if isinstance(overwrites, str) else overwrites


class RecordedBatch(_Part):
    id: str = ""
    #: When the call began, or the first call if it was itself resumed.
    call: str = ""
    #: A digest of the tasks and dates that the call was asked for.
    plan: str = ""
    rerun: bool = False
    #: A digest of the task's code and config.
    definition: str = ""
    #: The destination of each output that replaces its rows.
    overwrites: Annotated[dict[str, str], BeforeValidator(_by_output)] = Field(default_factory=dict)
    #: By output: `written`, `not written` or `unknown`.
    outputs: dict[str, str] = Field(default_factory=dict)


class RecordedEnvironment(_Part):
    identity: dict[str, str | None] = Field(default_factory=dict)
    correlation: Correlation | None = None
    observed: Observed = Field(default_factory=Observed)
    places: RecordedDatasets | None = None
    run_url: str | None = None
    batch: RecordedBatch | None = None


class RunRecord(_Part):
    run_id: str | None = None
    task_path: str
    status: str
    started_at: Moment
    ended_at: Moment | None = None
    duration_sec: float | None = None
    error: str | None = None
    profile: str | None = None
    backend: str | None = None
    variables: dict[str, Any] = Field(default_factory=dict)
    inputs: list[StepRecord] = Field(default_factory=list)
    outputs: list[StepRecord] = Field(default_factory=list)
    environment: RecordedEnvironment = Field(default_factory=RecordedEnvironment)

    @property
    def dt(self) -> str | None:
        return str(dt) if (dt := self.variables.get("dt")) else None

    @property
    def root(self) -> str:
        return self.environment.places.root if self.environment.places else ""

    def wrote(self, output: str) -> bool | None:
        """A failed attempt may have written one output and not the next. None if unknown."""
        batch = self.environment.batch
        if batch and output in batch.outputs:
            return {"written": True, "not written": False}.get(batch.outputs[output])
        return self.status == "success" or None

    def datasets(self, side: str) -> Iterator[tuple[StepRecord, DatasetName]]:
        """Each path or table of the `inputs` or `outputs`. A query may name several."""
        places = self.environment.places
        for step in getattr(self, side):
            if places:
                yield from ((step, found) for found in getattr(places, side).get(step.name, []))
            elif step.location:
                yield step, dataset_names.of_location(step.format, step.location)


@dataclass
class StoredRecord:
    """A record as a store holds it. It has either a `record` or a `problem`."""

    #: Its path within the store.
    name: str
    content: bytes = b""
    #: `sha256:HEX` of the content as it was finished; None if that was never taken.
    digest: str | None = None
    record: RunRecord | None = None
    problem: str | None = None


def files_of(record: Mapping[str, Any], *, finished: bool) -> dict[str, str]:
    """The record's file and, once it is finished, its digest's, in `sha256sum` form."""
    name = f"{record['run_id']}.json"
    if not finished:  # seldom read, and indenting takes several times as long
        return {name: json.dumps(record)}
    text = json.dumps(record, indent=2)
    line = f"{digest(text.encode()).removeprefix('sha256:')}  {name}\n"
    return {name: text, f"{record['run_id']}.sha256": line}


def parse(name: str, content: bytes, digest_line: bytes | None) -> StoredRecord | None:
    """None for other JSON, such as the reports that lie beside a result folder's records."""
    stored = StoredRecord(name, content)
    if digest_line is not None:
        taken = b"".join(digest_line.split()[:1]).decode(errors="replace")
        stored.digest = f"sha256:{taken.lower().removeprefix('sha256:')}"
    if len(content) > MAX_RECORD_BYTES:
        stored.problem = TOO_LARGE
        return stored
    try:
        document = json.loads(content)
        has_keys = isinstance(document, dict) and document.keys() >= {"run_id", "task_path"}
        if not (has_keys or stored.digest or RECORD_NAME.search(name)):
            return None
        stored.record = RunRecord.model_validate(document)
    except ValidationError as error:
        stored.problem = first_fault(error)
    except (ValueError, RecursionError):
        stored.problem = "it is not valid JSON" if content else "it is empty, or cannot be opened"
    return stored
