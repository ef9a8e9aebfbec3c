"""What a command has to tell the user, under a rule's id."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, Field

from ubunye_ci.core.rules import RULES
from ubunye_ci.core.rules import Severity as Severity


class Finding(BaseModel):
    rule: str
    severity: Severity
    message: str
    task: str | None = None
    file: str | None = Field(default=None, description="Relative to the repository.")
    line: int | None = None
    snippet: str | None = Field(default=None, description="Lines to add, a command or a text diff.")

    @classmethod
    def of(cls, rule: str, message: str, severity: Severity | None = None, **place: Any) -> Finding:
        """With the rule's own severity, unless another is given."""
        return cls(rule=rule, severity=severity or RULES[rule].severity, message=message, **place)
