"""What a provider says of the place where a job runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Position:
    platform: str
    #: The same over all retries.
    run: dict[str, str]
    #: Differs between retries.
    retry: dict[str, str]
    number: int | None
    url: str | None = None
    is_ci: bool = False

    @classmethod
    def counted(
        cls, platform: str, run: Mapping[str, object], name: str, count: str | None, url: str | None
    ) -> Position:
        """For an orchestrator, whose retries differ only in their count."""
        number = int(count) if count and count.isdecimal() else None
        return cls(platform, scalars(run), scalars({name: count}), number, url)


class Provider(Protocol):
    """Both methods return {} off the provider's platform. The lowest priority is asked first."""

    name: str
    priority: int

    def parameters(self) -> Mapping[str, object]:
        return {}

    def identity(
        self, parameters: Mapping[str, str], task_dir: Path | None
    ) -> Mapping[str, object]: ...


def scalars(values: Mapping[str, object]) -> dict[str, str]:
    """The texts and numbers among the values, as text, without the empty ones."""
    texts = {str(k): str(v).strip() for k, v in values.items() if isinstance(v, str | int | float)}
    return {name: text for name, text in texts.items() if text}
