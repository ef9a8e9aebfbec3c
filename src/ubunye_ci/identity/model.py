"""A run's identity, and what a provider of one looks like."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class RunIdentity:
    platform: str | None = None
    workspace: str | None = None
    job_id: str | None = None
    job_run_id: str | None = None
    task_key: str | None = None
    run_by: str | None = None
    git_commit: str | None = None
    git_branch: str | None = None
    deploy_target: str | None = None

    def as_dict(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value is not None}


FIELDS = tuple(field.name for field in fields(RunIdentity))


class Provider(Protocol):
    """Both methods return {} off the provider's platform. The lowest priority is asked first."""

    name: str
    priority: int

    def parameters(self) -> Mapping[str, object]: ...

    def identity(
        self, parameters: Mapping[str, str], task_dir: Path | None
    ) -> Mapping[str, object]: ...


def scalars(values: Mapping[str, object]) -> dict[str, str]:
    """The texts and numbers among the values, as text, without the empty ones."""
    texts = {str(k): str(v).strip() for k, v in values.items() if isinstance(v, str | int | float)}
    return {name: text for name, text in texts.items() if text}
