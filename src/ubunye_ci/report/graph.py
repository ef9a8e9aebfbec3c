"""Which tasks a picture of the run shows, and where."""

from __future__ import annotations

from dataclasses import dataclass

from ubunye_ci.report.model import Report, TaskResult
from ubunye_ci.report.wording import worst_first


@dataclass(frozen=True)
class Diagram:
    tasks: list[TaskResult]
    #: Positions in `tasks`, upstream first.
    edges: list[tuple[int, int]]
    #: Tasks of the report that are not drawn.
    hidden: int

    def layers(self) -> list[list[int]]:
        """The tasks in columns, each to the right of what feeds it and level with it."""
        feeds: dict[int, list[int]] = {node: [] for node in range(len(self.tasks))}
        for source, target in self.edges:
            feeds[target].append(source)
        height: dict[int, float] = {}
        layers = []
        while waiting := [node for node in feeds if node not in height]:
            # A report may describe a cycle, whose tasks then share a column.
            ready = [node for node in waiting if all(up in height for up in feeds[node])] or waiting
            ready.sort(
                key=lambda n: sum(height.get(up, 0) for up in feeds[n]) / len(feeds[n] or [n])
            )
            height.update({node: row - len(ready) / 2 for row, node in enumerate(ready)})
            layers.append(ready)
        return layers


def diagram_of(report: Report, limit: int) -> Diagram:
    """Up to `limit` tasks, those that need attention first. A backfill shows each one's worst."""
    worst: dict[str, TaskResult] = {}
    for task in worst_first(report):
        worst.setdefault(task.id, task)
    tasks = sorted(list(worst.values())[:limit], key=lambda task: task.id)
    position = {task.id: at for at, task in enumerate(tasks)}
    edges = [
        (position[source], at)
        for at, task in enumerate(tasks)
        for source in dict.fromkeys(task.upstream)
        if source in position and source != task.id
    ]
    return Diagram(tasks, edges, len(worst) - len(tasks))
