"""How one output differs between the base and the head."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field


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


class Sample(BaseModel):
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
    samples: list[Sample] = []

    @property
    def differs(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.schema_changes)
