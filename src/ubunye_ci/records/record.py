"""A stored run record, read for what evidence and tracing need of it."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from ubunye_ci.core.documents import first_fault
from ubunye_ci.project import dataset_names
from ubunye_ci.project.dataset_names import DatasetName
from ubunye_ci.records.correlation import Correlation, Observed


def _in_utc(moment: datetime) -> datetime:
    if not 1970 < moment.year < 2500:  # OTLP counts nanoseconds from 1970 in 64 bits
        raise ValueError("the year is out of range")
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


Moment = Annotated[datetime, AfterValidator(_in_utc)]


class Damaged(Exception):
    """The content is not a run record. The message says why."""


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


class Column(_Part):
    name: str
    type: str


class Step(_Part):
    name: str
    format: str = ""
    location: str = ""
    row_count: int | None = Field(default=None, ge=0, lt=2**63)
    data_hash: str | None = None
    schema_hash: str | None = None
    columns: list[Column] = Field(default_factory=list)


class Places(_Part):
    root: str = ""
    inputs: dict[str, list[DatasetName]]
    outputs: dict[str, list[DatasetName]]


class Batch(_Part):
    #: By output: `written`, `not written` or `unknown`.
    outputs: dict[str, str] = Field(default_factory=dict)


class Environment(_Part):
    identity: dict[str, str | None] = Field(default_factory=dict)
    correlation: Correlation | None = None
    observed: Observed = Field(default_factory=Observed)
    places: Places | None = None
    run_url: str | None = None
    batch: Batch | None = None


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
    inputs: list[Step] = Field(default_factory=list)
    outputs: list[Step] = Field(default_factory=list)
    environment: Environment = Field(default_factory=Environment)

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

    def datasets(self, side: str) -> Iterator[tuple[Step, DatasetName]]:
        """Each path or table of the `inputs` or `outputs`. A query may name several."""
        places = self.environment.places
        for step in getattr(self, side):
            if places:
                yield from ((step, found) for found in getattr(places, side).get(step.name, []))
            elif step.location:
                yield step, dataset_names.of_location(step.format, step.location)


def parse(document: object) -> RunRecord:
    try:
        return RunRecord.model_validate(document)
    except ValidationError as error:
        raise Damaged(first_fault(error)) from None
