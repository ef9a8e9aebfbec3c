"""Which task must run before which, from the places they write and read."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise

from ubunye_ci.core.errors import Failure, did_you_mean
from ubunye_ci.project.datasets import Dataset, Index
from ubunye_ci.project.settings import matches
from ubunye_ci.project.tasks import Task

#: The link of an edge that an `upstream` setting declares, rather than a place.
DECLARED = "ubunye-ci.yaml"


class Graph:
    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self._tasks = tasks
        #: (task, output) by the place it writes.
        self.writers: Index[tuple[str, str]] = Index()
        for task in tasks.values():
            for output, written in task.writes.items():
                for place in written:
                    self.writers.add(place, (task.id, output))
        #: Each task's direct upstream tasks, with the place that links them.
        self.upstream = {name: self._feeders(task) for name, task in tasks.items()}
        self.downstream: dict[str, list[str]] = {name: [] for name in tasks}
        for name, feeders in self.upstream.items():
            for feeder in feeders:
                self.downstream[feeder].append(name)

    def _feeders(self, task: Task) -> dict[str, str]:
        found: dict[str, str] = {}
        for place in chain(*task.reads.values()):
            updates_it = _touches(task.writes, place)
            for writer, _ in self.writers.overlapping(place):
                # Tasks that each update one table take turns; neither feeds the other.
                if writer != task.id and not (
                    updates_it and _touches(self._tasks[writer].reads, place)
                ):
                    found.setdefault(writer, place.text)
        for pattern in task.settings.upstream:
            named = [name for name in self._tasks if matches(pattern, name)]
            if not named:
                hint = did_you_mean(pattern, self._tasks)
                message = f"the upstream '{pattern}' of {task.id} matches no task.{hint}"
                raise task.settings_file.error(message, "tasks")
            found.update({name: DECLARED for name in named if name != task.id})
        return dict(sorted(found.items()))

    def co_writers(self, name: str) -> set[str]:
        """The other tasks that write where this one does."""
        written = chain(*self._tasks[name].writes.values())
        return {other for p in written for other, _ in self.writers.overlapping(p)} - {name}

    def descendants(self, names: Iterable[str]) -> dict[str, str]:
        """Everything downstream of these tasks, each with the neighbour that leads to it."""
        return _reach(names, self.downstream)

    def ancestors(self, names: Iterable[str]) -> dict[str, str]:
        return _reach(names, self.upstream)

    def among(self, names: Collection[str]) -> dict[str, list[str]]:
        """Each task's nearest upstream tasks among these, also through tasks that are left out."""
        chosen = set(names)
        edges = {}
        for name in names:
            seen, waiting = {name}, [name]
            while waiting:
                new = self.upstream[waiting.pop()].keys() - seen
                seen |= new
                waiting += new - chosen
            edges[name] = sorted((seen & chosen) - {name})
        return edges

    def order(self, names: Collection[str]) -> list[str]:
        """These tasks with each after its upstream ones, and otherwise by id."""
        sorter = TopologicalSorter(self.among(sorted(names)))
        try:
            sorter.prepare()
        except CycleError as error:
            raise self._cycle(error.args[1]) from None
        ordered: list[str] = []
        ready: list[str] = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, name)
            ordered.append(heapq.heappop(ready))
            sorter.done(ordered[-1])
        return ordered

    def might_read(self, broken: Task) -> list[str]:
        """Tasks that may read what a task writes, when its config does not say exactly what."""
        written = list(chain(*broken.writes.values()))

        def at_risk(reader: Task, place: Dataset) -> bool:
            if place.kind == "local" and place.path.is_relative_to(reader.folder.resolve()):
                return any(own.overlaps(place) for own in written)
            if written:
                return any(own.might_be(place) for own in written)
            plain_file = place.kind == "local" and place.path.is_file()
            return not plain_file and not any(self.writers.overlapping(place))

        feeders = self.ancestors([broken.id])
        return [
            reader.id
            for reader in self._tasks.values()
            if reader is not broken
            and reader.id not in feeders
            and any(at_risk(reader, place) for place in chain(*reader.reads.values()))
        ]

    def _cycle(self, names: list[str]) -> Failure:
        links = [self.upstream[b].get(a) for a, b in pairwise(names)]
        at = self._tasks[names[0]].finding("not-done", "", "CONFIG", "inputs")
        return Failure(
            f"These tasks feed each other in a cycle: {' -> '.join(names)} "
            f"(through {', '.join(filter(None, links))}). Change an input or output to break it.",
            file=at.file,
            line=at.line,
        )


def _touches(blocks: Mapping[str, list[Dataset]], place: Dataset) -> bool:
    return any(own.overlaps(place) for own in chain(*blocks.values()))


def _reach(names: Iterable[str], edges: Mapping[str, Collection[str]]) -> dict[str, str]:
    waiting = list(names)
    start = set(waiting)
    reached: dict[str, str] = {}
    for name in waiting:
        for neighbour in edges.get(name, ()):
            if neighbour not in start and neighbour not in reached:
                reached[neighbour] = name
                waiting.append(neighbour)
    return reached
