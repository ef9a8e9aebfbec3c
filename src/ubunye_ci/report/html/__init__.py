"""report.html: one file that needs no network."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path

from ubunye_ci.core.findings import Finding
from ubunye_ci.report import text, wording
from ubunye_ci.report.graph import diagram_of
from ubunye_ci.report.html.picture import picture
from ubunye_ci.report.html.tags import Content, Html, pre, table, tag
from ubunye_ci.report.html.task import task_body
from ubunye_ci.report.model import Report

#: Once the tasks' details have used this many characters, further tasks get a row alone.
DETAIL_CHARACTERS = 16_000_000
_FINDINGS = 500
_NODES = 60
_UNFOLDED = 5


def page(report: Report, folder: Path) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    script = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    anchors = {id(task): f"task-{at}" for at, task in enumerate(report.tasks)}
    main = tag(
        "main",
        _header(report),
        _findings(report),
        _grid(report, anchors),
        _graph(report, anchors),
        _tasks(report, folder, anchors),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
        f"style-src 'unsafe-inline'; script-src 'sha256-{digest}'\">"
        f"{tag('title', wording.verdict(report))}<style>{style}</style></head>\n"
        f"<body>{main}<script>{script}</script></body></html>\n"
    )


def _header(report: Report) -> Html:
    facts = [tag("span", f"{label} ", tag("b", value)) for label, value in wording.facts(report)]
    if text.is_web_address(report.run_url):
        facts.append(tag("a", "run log", href=report.run_url))
    tally = wording.tally(report)
    return tag(
        f"header.{report.status}",
        tag("div.mark", "✓" if report.status == "passed" else "✕", aria_hidden="true"),
        tag("div", tag("h1", wording.verdict(report)), tag("p", tally[0].upper() + tally[1:])),
        tag("div.facts", facts) if facts else None,
    )


def _finding(finding: Finding) -> Html:
    message = finding.message.strip()
    short = "\n" not in message and len(message) <= 1000
    where = " · ".join(filter(None, [finding.task, wording.place(finding)]))
    return tag(
        f"div.finding.{finding.severity}",
        tag("span.pill", finding.severity),
        tag(
            "div",
            tag("p", message) if short else pre(message, 4000),
            tag("small", tag("b", finding.rule), where and f" · {where}"),
            pre(finding.snippet, 8000) if finding.snippet else None,
        ),
    )


def _findings(report: Report) -> Content:
    if not report.findings:
        return None
    beyond = len(report.findings) - _FINDINGS
    return [
        tag("h2", "Findings"),
        tag("div.panel", map(_finding, wording.gravest_first(report)[:_FINDINGS])),
        tag("p.quiet", f"report.json has {beyond:,} more.") if beyond > 0 else None,
    ]


def _grid(report: Report, anchors: dict[int, str]) -> Content:
    if not (dates := wording.dates(report)):
        return None
    rows = []
    for name, runs in wording.grid(report).items():
        cells = []
        for task in map(runs.get, dates):
            if task is None:
                cells.append(tag("td.quiet", "not run"))
                continue
            label = (task.status == "passed" and wording.rows(task)) or task.status
            link = tag(f"a.pill.{task.status}", label, href=f"#{anchors[id(task)]}")
            cells.append(tag("td", link))
        rows.append(tag("tr", tag("th", name), cells))
    title = tag("h2", "Backfill", tag("small", "rows written on each date"))
    return [title, tag("div.panel.grid", table(["Task", *dates], rows))]


def _graph(report: Report, anchors: dict[int, str]) -> Content:
    graph = diagram_of(report, _NODES)
    if not graph.edges:
        return None
    note = f"without {text.count(graph.hidden, 'task')}" if graph.hidden else ""
    title = tag("h2", "Graph", tag("small", note))
    return [title, tag("div.panel.graph", picture(graph, anchors))]


def _tasks(report: Report, folder: Path, anchors: dict[int, str]) -> Content:
    if not report.tasks:
        return None
    dated, room, rows = bool(wording.dates(report)), DETAIL_CHARACTERS, []
    for at, task in enumerate(wording.worst_first(report)):
        tone = wording.tone(task)
        body = tag("div.body", task_body(task, folder)) if room > 0 else ""
        room -= len(body)
        if room <= 0:
            body = tag("div.body", "This page is full. See report.json and the logs folder.")
        written = wording.rows(task)
        summary = tag(
            "summary",
            tag(f"span.pill.{tone}", tone),
            tag("b", task.id, f" · {task.dt}" if dated else None),
            tag("span.outcome", wording.outcome(task) or wording.why(task)),
            tag("span.figure", written and f"{written} row{'' if written == '1' else 's'}"),
            tag("span.figure", text.duration(task.seconds)),
        )
        unfolded = "" if at < _UNFOLDED and tone in ("failed", "changed") else None
        rows.append(tag("details.task", summary, body, id=anchors[id(task)], open=unfolded))
    search = Html('<input type="search" placeholder="Filter tasks" aria-label="Filter tasks">')
    return [tag("h2", "Tasks", search), tag("div.panel", rows)]
