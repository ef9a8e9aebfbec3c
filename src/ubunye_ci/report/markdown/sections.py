"""The sections that follow the verdict. Each is made of rows that are kept or dropped whole."""

from __future__ import annotations

from dataclasses import dataclass

from ubunye_ci.core.findings import Finding
from ubunye_ci.report import text, wording
from ubunye_ci.report.graph import diagram_of
from ubunye_ci.report.markdown.details import details
from ubunye_ci.report.markdown.escape import block, code, header, mermaid_label, prose, row
from ubunye_ci.report.model import Report

ICONS = {
    "failed": "❌",
    "blocked": "⛔",
    "unchecked": "❔",
    "changed": "🔶",
    "removed": "🗑️",
    "passed": "✅",
    "skipped": "⏭️",
    "error": "❌",
    "warning": "⚠️",
    "note": "💬",
}
_STROKES = {
    "failed": "#d1242f",
    "blocked": "#d1242f",
    "unchecked": "#8250df",
    "changed": "#d97706",
    "passed": "#1a7f37",
}
_UNFOLDED_TASKS = 25
_DATES_ACROSS = 14
# More than this is unreadable, and Mermaid refuses to draw over 500 edges.
_NODES, _EDGES = 30, 200


@dataclass
class RowGroup:
    noun: str
    rows: list[str]
    opening: str = ""
    closing: str = ""


def task_tables(report: Report) -> list[RowGroup]:
    tasks = wording.worst_first(report)
    if wording.dates(report):
        # The grid shows the rest.
        tasks = [task for task in tasks if task.status not in ("passed", "skipped")]
    columns = wording.columns(report, tasks)
    top = header(["Task", "Status", *columns], ("Rows", "Time"))
    rows = [
        row(
            [
                code(task.id),
                f"{ICONS[wording.tone(task)]}&nbsp;{task.status}",
                *(prose(cells[at], 300) for cells in columns.values()),
            ]
        )
        for at, task in enumerate(tasks)
    ]
    fold = f"<details><summary>More tasks</summary>\n\n{top}"
    return [
        RowGroup("task", rows[:_UNFOLDED_TASKS], top, "\n"),
        RowGroup("task", rows[_UNFOLDED_TASKS:], fold, "\n</details>\n\n"),
    ]


def grids(report: Report) -> list[RowGroup]:
    dates, sections = wording.dates(report), []
    grid = wording.grid(report)
    for start in range(0, len(dates), _DATES_ACROSS):
        across = dates[start : start + _DATES_ACROSS]
        rows = []
        for name, runs in grid.items():
            cells = [
                f"{ICONS[runs[dt].status]} {wording.rows(runs[dt])}".rstrip() if dt in runs else "·"
                for dt in across
            ]
            rows.append(row([code(name), *cells]))
        sections.append(RowGroup("grid row", rows, header(["Task", *map(code, across)]), "\n"))
    return sections


def findings(report: Report) -> RowGroup:
    return RowGroup("finding", [_finding(finding) for finding in wording.gravest_first(report)])


def _finding(finding: Finding) -> str:
    where = [code(name) for name in (finding.task, wording.place(finding)) if name]
    lead = " · ".join([f"**{finding.severity.title()}** {code(finding.rule)}", *where])
    message = finding.message.strip()
    sentence = text.first_line(message, 1000)
    parts = [f"{ICONS[finding.severity]} {lead}<br>{prose(sentence, 1000)}"]
    if sentence != text.line(message, 1001):
        parts.append(block(message))
    if finding.snippet:
        parts.append(block(finding.snippet, "diff" if finding.snippet[:4] == "--- " else "text"))
    return "\n\n".join(parts) + "\n\n"


def mermaid(report: Report) -> RowGroup:
    graph = diagram_of(report, _NODES)
    if not 0 < len(graph.edges) <= _EDGES:
        return RowGroup("graph", [])
    lines = ["```mermaid", "graph LR"]
    for at, task in enumerate(graph.tasks):
        tone = wording.tone(task)
        lines.append(f'  n{at}["{ICONS[tone]} {mermaid_label(task.id)}"]')
        if tone in _STROKES and (task.why != "upstream" or tone != "passed"):
            lines.append(f"  style n{at} stroke:{_STROKES[tone]},stroke-width:2px")
    lines += [f"  n{source} --> n{target}" for source, target in graph.edges]
    note = f"The graph leaves out {text.count(graph.hidden, 'task')}.\n\n" if graph.hidden else ""
    return RowGroup("graph", ["\n".join(lines) + "\n```\n\n" + note])


def task_details(report: Report) -> RowGroup:
    dated = bool(wording.dates(report))
    folded = (details(task, dated=dated) for task in wording.worst_first(report))
    return RowGroup("detail section", [section for section in folded if section])
