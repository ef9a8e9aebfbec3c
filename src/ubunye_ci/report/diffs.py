"""How one output differs between the base and the head."""

from __future__ import annotations

from pydantic import BaseModel


class DataDiff(BaseModel):
    output: str
    key: list[str] = []
    base_rows: int | None = None
    head_rows: int | None = None
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: dict[str, int] = {}
    schema_changes: list[str] = []
    unstable: list[str] = []
    incomparable: str | None = None
