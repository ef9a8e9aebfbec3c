"""One module per target, each with a `TARGET`."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ubunye_ci.exports.spec import Files, JobSpec


@dataclass(frozen=True)
class Target:
    name: str
    #: The fields of the ORCHESTRATION section that it can use.
    fields: Collection[str]
    #: A job's files. The first is the one that `-o FILE` asks for.
    render: Callable[[JobSpec], Files]
    #: Globs that find job files in an export folder.
    patterns: tuple[str, ...]
    #: Files that belong to no one job. They are the same for any selection.
    shared: Callable[[JobSpec], Files] = lambda job: {}
    #: It holds the rendered config and the code, and does not start `ubunye-ci run`.
    renders_config: bool = False
    #: A job can start when other jobs' tasks finish.
    follows_upstream: bool = False
    #: Its own graph has the edges between jobs, though schedules do not wait for them.
    links_jobs: bool = False


def named(name: str) -> Target:
    target: Target = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").TARGET
    return target
