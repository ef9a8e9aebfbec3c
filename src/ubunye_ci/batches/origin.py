"""Who appended a batch and under which environment, and whether that was the task now running."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any


@dataclass
class Origin:
    """It is stored with each append, in the ledger or in the Delta commit."""

    task: str = ""
    #: What its batches are keyed by: the id that it had first, or `batch.name`.
    name: str = ""
    #: Its folder in the repository, and the CI's name for that repository.
    path: str = ""
    repository: str | None = None
    #: Digests of its code with its config's inputs and parameters, and of the inputs alone.
    code: str = ""
    inputs: str = ""
    #: A digest that also covers shared modules and scripts.
    all_code: str = ""
    deploy_target: str | None = None
    #: For each environment variable that it uses, a digest of the value; empty if it is unset.
    environment: dict[str, str] = field(default_factory=dict)
    #: Those that came from the job's own environment, or that its code may or may not read.
    unsure: list[str] = field(default_factory=list)

    @property
    def declared(self) -> list[str]:
        return [n for n, value in self.environment.items() if value and n not in self.unsure]

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Origin:
        return cls(**{one.name: stored[one.name] for one in fields(cls) if one.name in stored})


@dataclass
class Appender:
    """The running task, with what it takes to know its earlier appends."""

    origin: Origin
    #: Whether the user gave `origin.name`.
    is_named: bool
    #: The variables of `batch.by`.
    by: list[str]
    #: The deploy targets that give those variables other values than they have now.
    other_targets: list[str]
    #: The `code` of the project's other tasks that write where it does, by id.
    co_writers: dict[str, str]
    #: All the tasks that were loaded, the repository's root, and whether that is a git checkout.
    loaded: frozenset[str]
    root: str
    in_git: bool

    def find_names(self, earlier: Sequence[Origin]) -> tuple[list[str], list[str]]:
        """Take up the name that it had, given all who appended to its destinations, oldest first.

        Gives all its names, and those of tasks that are gone and that it may or may not have been.
        """
        mine = self.origin
        holders = {one.name: one for one in earlier}
        gone = [one for one in holders.values() if one.task != mine.task and not self._exists(one)]
        own = [one for one in holders.values() if one.task == mine.task]
        twins = {one.task for one in gone if one.code == mine.code}
        if len(twins) == 1 and mine.code not in self.co_writers.values():
            own = [one for one in gone if one.task in twins] + own
        if not self.is_named:
            mine.name = own[0].name if own else mine.name
            while (holder := holders.get(mine.name)) and holder not in (*own, *gone):
                mine.name += "+"  # a task that was renamed took this id with it
        names = list(dict.fromkeys([mine.name, *(one.name for one in own)]))
        doubtful = [one.name for one in gone if one.name not in names and self._may_have_been(one)]
        return names, [] if self.is_named else doubtful

    def tells_apart(self, other: Origin) -> bool | str:
        """Whether the environment makes that append another batch, or a variable that leaves it open."""
        mine = self.origin
        if not other.task:  # noted by a version that kept only the deploy target
            return (other.deploy_target or "").lower() in map(str.lower, self.other_targets)
        shared = sorted(mine.environment.keys() & other.environment.keys())
        differing = [name for name in shared if mine.environment[name] != other.environment[name]]
        for name in differing:
            declared = name not in (*mine.unsure, *other.unsure)
            # A value that is newly declared may be the one that the config had as its default.
            both_set = mine.environment[name] and other.environment[name]
            if name in self.by or (
                declared and (both_set or mine.deploy_target != other.deploy_target)
            ):
                return True
        return next(iter(differing), False)

    def _exists(self, other: Origin) -> bool:
        if other.task in self.loaded:
            return other.task in self.co_writers
        return Path(self.root, other.path, "config.yaml").is_file()

    def _may_have_been(self, other: Origin) -> bool:
        """A task that a deployed copy of the code lacks may simply not have been deployed with it."""
        mine = self.origin
        is_near = other.repository == mine.repository or other.inputs == mine.inputs
        return other.code == mine.code or (self.in_git and is_near)
