"""The task graph as SVG."""

from __future__ import annotations

from ubunye_ci.report import text, wording
from ubunye_ci.report.graph import Diagram
from ubunye_ci.report.html.tags import Html, tag

_WIDTH, _HEIGHT, _ACROSS, _DOWN = 196, 50, 246, 66


def picture(graph: Diagram, anchors: dict[int, str]) -> Html:
    """`anchors` gives each task's place on the page, by the task's `id()`."""
    layers = graph.layers()
    tallest = max(map(len, layers))
    corners = {
        node: (2 + column * _ACROSS, 2 + (2 * row + tallest - len(layer)) * _DOWN // 2)
        for column, layer in enumerate(layers)
        for row, node in enumerate(layer)
    }
    shapes = []
    for source, target in graph.edges:
        x, y = corners[source][0] + _WIDTH, corners[source][1] + _HEIGHT // 2
        to_x, to_y = corners[target][0] - 2, corners[target][1] + _HEIGHT // 2
        # An edge that skips a column bows, or it would seem to pass through the tasks there.
        bow = _DOWN * 3 // 4 if to_x - x > _ACROSS and abs(to_y - y) < _DOWN else 0
        curve = f"M{x} {y}C{x + 30} {y + bow} {to_x - 34} {to_y + bow} {to_x - 5} {to_y}H{to_x}"
        shapes.append(tag("path.edge", d=f"{curve}m-5 -4l5 4l-5 4"))
    for node, (x, y) in corners.items():
        task = graph.tasks[node]
        folder, _, name = task.id.rpartition("/")
        tone = wording.tone(task)
        shapes.append(
            tag(
                f"a.node.{tone}.why-{task.why}",
                tag("title", f"{task.id}: {wording.outcome(task) or task.status}"),
                tag("rect", x=x, y=y, width=_WIDTH, height=_HEIGHT, rx=9),
                tag("circle", cx=x + 17, cy=y + 18, r=4.5),
                tag("text.name", text.line(name, 20), x=x + 30, y=y + 22),
                tag("text.under", f"{text.line(folder, 16)} · {tone}", x=x + 30, y=y + 38),
                href=f"#{anchors[id(task)]}",
            )
        )
    width, height = (len(layers) - 1) * _ACROSS + _WIDTH + 4, tallest * _DOWN + 2
    return tag("svg", shapes, width=width, height=height, aria_label="Task graph")
