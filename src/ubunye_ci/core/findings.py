"""What a command has to tell the user, under a rule's id."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

Severity = Literal["error", "warning", "note"]


class Finding(BaseModel):
    rule: str
    severity: Severity
    message: str
    task: str | None = None
    file: str | None = Field(default=None, description="Relative to the repository.")
    line: int | None = None
    snippet: str | None = Field(default=None, description="Lines to add, a command or a text diff.")
