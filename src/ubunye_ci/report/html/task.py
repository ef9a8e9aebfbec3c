"""What a task's row unfolds to: its failure, outputs, diffs and log."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from ubunye_ci.report import text, wording
from ubunye_ci.report.html.data import data_diff
from ubunye_ci.report.html.tags import Html, pre, table, tag
from ubunye_ci.report.logs import log_tail
from ubunye_ci.report.model import ExportChange, TaskResult

_FAILED_LOG_BYTES, _LOG_BYTES = 64 * 1024, 8 * 1024
_DIFF_CHARACTERS = 100_000
_STATES = {"written": "passed", "not written": "skipped", "unknown": "failed"}
_LINES = {"+": "span.added", "-": "span.gone", "@": "span.hunk"}


def task_body(task: TaskResult, folder: Path) -> Iterator[Html]:
    if task.reason:
        yield pre(task.reason)
    yield from map(data_diff, task.diffs)
    yield from map(_export_change, task.export_changes)
    if task.outputs and not task.diffs:
        yield _outputs(task)
    failed = task.status == "failed"
    if log := log_tail(task, folder, _FAILED_LOG_BYTES if failed else _LOG_BYTES):
        yield tag("details", tag("summary", "Log"), pre(log, len(log)), open="" if failed else None)
    files = [("log file", task.log), ("run record", task.record)]
    files += [(export, export) for export in task.exports]
    links = (
        tag("a", label, href="./" + quote(path, errors="replace")) for label, path in files if path
    )
    yield tag("p.files", tag("code", task.path), tag("span", wording.why(task)), links)


def _outputs(task: TaskResult) -> Html:
    rows = (
        tag(
            "tr",
            tag("td", output.name),
            tag("td", tag("code", output.location)),
            tag("td", "" if output.rows is None else f"{output.rows:,}"),
            tag("td", output.state and tag(f"span.pill.{_STATES[output.state]}", output.state)),
        )
        for output in task.outputs
    )
    return table(["Output", "Location", "Rows", "State"], rows)


def _export_change(change: ExportChange) -> Html:
    lines = text.lines(change.diff, _DIFF_CHARACTERS).expandtabs(4).split("\n")
    marked = tag("pre.diff", (tag(_LINES.get(line[:1], "span"), line or " ") for line in lines))
    return tag(
        "section",
        tag("h3", "Export ", tag("code", change.target)),
        tag("ul.notes", (tag("li.schema", words) for words in change.changes)),
        tag("details", tag("summary", "Text diff"), marked) if change.diff else None,
    )
