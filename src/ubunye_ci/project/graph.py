"""Which task must run before which, from the datasets they write and read."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from ubunye_ci.core.errors import Failure, did_you_mean
from ubunye_ci.project.datasets import Dataset, Index
from ubunye_ci.project.settings import matches
from ubunye_ci.project.tasks import Task

#: The link of an edge that an `upstream` setting declares, rather than a dataset.
DECLARED = "ubunye-ci.yaml"


class Graph:
    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self._tasks = tasks
        #: (task, output) by the dataset it writes.
        self.writers: Index[tuple[str, str]] = Index()
        for task in tasks.values():
            for output, written in task.writes.items():
                for dataset in written:
                    self.writers.add(dataset, (task.id, output))
        #: Each task's direct upstream tasks, with the dataset that links them.
        self.upstream = {name: self._upstream_of(task) for name, task in tasks.items()}
        self.downstream: dict[str, list[str]] = {name: [] for name in tasks}
        for name, upstream_ids in self.upstream.items():
            for parent in upstream_ids:
                self.downstream[parent].append(name)

    def _upstream_of(self, task: Task) -> dict[str, str]:
        found: dict[str, str] = {}
        for dataset in task.sources:
            updates_it = _touches(task.destinations, dataset)
            for writer, _ in self.writers.overlapping(dataset):
                # Tasks that each update one table take turns; neither feeds the other.
                if writer != task.id and not (
                    updates_it and _touches(self._tasks[writer].sources, dataset)
                ):
                    found.setdefault(writer, dataset.text)
        for pattern in task.settings.upstream:
            named = [name for name in self._tasks if matches(pattern, name)]
            if not named:
                hint = did_you_mean(pattern, self._tasks)
                message = f"the upstream '{pattern}' of {task.id} matches no task.{hint}"
                raise task.settings_file.error(message, "tasks")
            found.update({name: DECLARED for name in named if name != task.id})
        return dict(sorted(found.items()))

    def written_by_others(self, task: Task, dataset: Dataset) -> bool:
        return any(writer != task.id for writer, _ in self.writers.overlapping(dataset))

    def co_writers(self, name: str) -> set[str]:
        """The other tasks that write where this one does."""
        written = self._tasks[name].destinations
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
        written = broken.destinations

        def at_risk(reader: Task, dataset: Dataset) -> bool:
            if dataset.kind == "local" and dataset.path.is_relative_to(reader.folder.resolve()):
                return _touches(written, dataset)
            if written:
                return any(own.might_be(dataset) for own in written)
            plain_file = dataset.kind == "local" and dataset.path.is_file()
            return not plain_file and not any(self.writers.overlapping(dataset))

        upstream_ids = self.ancestors([broken.id])
        return [
            reader.id
            for reader in self._tasks.values()
            if reader is not broken
            and reader.id not in upstream_ids
            and any(at_risk(reader, dataset) for dataset in reader.sources)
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


def _touches(datasets: list[Dataset], other: Dataset) -> bool:
    return any(own.overlaps(other) for own in datasets)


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
