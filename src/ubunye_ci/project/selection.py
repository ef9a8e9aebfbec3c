"""Which tasks a call is about, and why."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ubunye_ci.core.errors import UsageError, did_you_mean
from ubunye_ci.project.loading import Project
from ubunye_ci.project.settings import matches
from ubunye_ci.project.tasks import Task
from ubunye_ci.report.model import Output, TaskResult, TaskStatus, Why


@dataclass(frozen=True)
class Selector:
    usecases: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    configs: tuple[Path, ...] = ()

    def names(self, project: Project, also: Collection[str] = ()) -> list[str]:
        """The ids it matches, among the project's tasks and `also`."""
        names = list(dict.fromkeys([*project.tasks, *also]))
        names = _narrow(names, self.usecases, "use case", lambda name: name.split("/")[0])
        names = _narrow(names, self.packages, "package", lambda name: name.split("/")[1])
        chosen: set[str] = set()
        for config in self.configs:
            folder = config if config.is_dir() else config.parent
            chosen.update(
                n for n, t in project.tasks.items() if t.folder.resolve() == folder.resolve()
            )
        for pattern in self.tasks:
            folder = Path(os.path.abspath(project.request.workdir / pattern))
            found = [n for n in names if matches(pattern, n)]
            found = found or [n for n, task in project.tasks.items() if task.folder == folder]
            spellings = names if "/" in pattern else [name.split("/")[2] for name in names]
            chosen.update(found or _refuse("task", pattern, spellings))
        return [name for name in names if name in chosen or not (self.tasks or self.configs)]


def _narrow(
    names: list[str], patterns: tuple[str, ...], noun: str, part: Callable[[str], str]
) -> list[str]:
    kept: set[str] = set()
    for pattern in patterns:
        found = [n for n in names if part(n) == pattern or fnmatchcase(part(n), pattern)]
        kept.update(found or _refuse(noun, pattern, map(part, names)))
    return [name for name in names if name in kept or not patterns]


def _refuse(noun: str, pattern: str, known: Iterable[str]) -> list[str]:
    hint = did_you_mean(pattern, known) or " `ubunye-ci list` shows them all."
    raise UsageError(f"No {noun} matches '{pattern}'.{hint}")


@dataclass(frozen=True)
class Selected:
    task: Task
    why: Why = "requested"
    detail: str = ""

    def result(self, project: Project, status: TaskStatus) -> TaskResult:
        task = self.task
        return TaskResult(
            id=task.id,
            path=task.path,
            status=status,
            why=self.why,
            detail=self.detail,
            upstream=list(project.graph.upstream.get(task.id, ())),
            outputs=[Output(name=name, location=task.location(name)) for name in task.writes],
        )


def groups(project: Project, names: Collection[str], *, blocking: bool = False) -> list[list[str]]:
    """The tasks in sets that share no data: each can run on a machine of its own.

    With `blocking`, a task that cannot run stays with the possible readers that it must block.
    """
    leader = {name: name for name in names}

    def find(name: str) -> str:
        while leader[name] != name:
            leader[name] = leader[leader[name]]
            name = leader[name]
        return name

    for name, upstream_ids in project.graph.among(names).items():
        task = project.tasks[name]
        held = (
            project.graph.might_read(task) if blocking and (task.problems or task.missing) else []
        )
        for other in (*upstream_ids, *project.graph.co_writers(name), *held):
            if other in leader:
                leader[find(other)] = find(name)
    found: dict[str, list[str]] = {}
    for name in sorted(names):
        found.setdefault(find(name), []).append(name)
    return list(found.values())


def shards(sets: list[list[str]], count: int) -> list[set[str]]:
    """Those of `count` parts that get work: the largest sets first, each to the lightest part."""
    parts: list[set[str]] = [set() for _ in range(min(count, len(sets)))]
    for members in sorted(sets, key=len, reverse=True):
        min(parts, key=len).update(members)
    return parts
