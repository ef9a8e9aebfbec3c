"""What the commands that select tasks are told."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    dirs: tuple[str, ...] = ()
    usecases: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    configs: tuple[str, ...] = ()
    changed: bool = False
    everything: bool = False
    base: str | None = None
    shard: tuple[int, int] | None = None
    mode: str | None = None
    dt: str | None = None
    dtf: str | None = None
    variables: tuple[str, ...] = ()
    backend: str | None = None
    deploy_target: str | None = None
    requirements: tuple[str, ...] = ()

    @property
    def scope(self) -> str:
        """What tells this call from another on the same pull request."""
        folders = [Path(folder).as_posix() for folder in self.dirs]
        named = [*folders, *self.usecases, *self.packages, *self.tasks, *self.configs]
        return " ".join(filter(None, [*named, self.mode, self.deploy_target]))
