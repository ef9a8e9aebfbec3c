"""The closing table in a terminal."""

from __future__ import annotations

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ubunye_ci.report import text, wording
from ubunye_ci.report.model import Report

_COLOURS = {
    "failed": "bold red",
    "blocked": "red",
    "unchecked": "magenta",
    "changed": "yellow",
    "removed": "dim",
    "passed": "green",
    "skipped": "dim",
}
_ROWS = 100


def print_table(report: Report) -> None:
    """Print the tasks, those that need attention first, and then the verdict."""
    console = Console()
    tasks = wording.worst_first(report)
    shown = tasks[:_ROWS]
    columns = wording.columns(report, shown)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in ("Task", "Status", *columns):
        table.add_column(
            title,
            justify="right" if title in ("Rows", "Time") else "left",
            no_wrap=title not in ("Task", "Why", "Result"),
            overflow="fold",
        )
    for at, task in enumerate(shown):
        status = Text(task.status, _COLOURS[wording.tone(task)])
        table.add_row(_plain(task.id), status, *(_plain(cells[at]) for cells in columns.values()))
    if shown:
        console.print(table)
    if len(tasks) > _ROWS:
        console.print(Text(f"report.html lists {len(tasks) - _ROWS:,} more.", "dim"))
    verdict = Text(wording.verdict(report), _COLOURS[report.status])
    console.print(Text.assemble(verdict, f": {wording.tally(report)}"), soft_wrap=True)


def _plain(value: str) -> Text:
    # The table may land in a CI's log, where `##` and `::` start commands.
    return Text(re.sub(r"([#:])(?=\1)", r"\1 ", text.line(value)))
