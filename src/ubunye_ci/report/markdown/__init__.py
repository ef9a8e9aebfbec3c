"""The Report as Markdown, for the job summary and for comments."""

from __future__ import annotations

from collections import Counter

from ubunye_ci.report import text, wording
from ubunye_ci.report.markdown import sections
from ubunye_ci.report.markdown.escape import code, link_to
from ubunye_ci.report.markdown.sections import ICONS, RowGroup
from ubunye_ci.report.model import Report

# Room for the sentence that says what was left out.
_NOTICE_BYTES = 200


def is_quiet(report: Report) -> bool:
    """Whether there is nothing worth a comment: no task is affected and nothing is wrong."""
    affected = any(task.why != "upstream" or task.status == "failed" for task in report.tasks)
    return not affected and all(finding.severity == "note" for finding in report.findings)


def markdown(report: Report, *, limit: int, link: str | None = None) -> str:
    """At most `limit` bytes of UTF-8. `link` is where the full report is."""
    heading = f"### {ICONS[report.status]} {wording.verdict(report)}: {wording.tally(report)}\n\n"
    full = link_to("Full report", link)
    about = [f"{label} {code(value, 80)}" for label, value in wording.facts(report)]
    about = list(filter(None, [*about, link_to("run log", report.run_url), full]))
    top = heading + (" · ".join(about) + "\n\n" if about else "")

    grids = sections.grids(report)
    first, rest = sections.task_tables(report)
    found, graph = sections.findings(report), sections.mermaid(report)
    details = sections.task_details(report)
    in_order = [*grids, first, rest, found, graph, details]
    whole = top + "".join(_joined(section, section.rows) for section in in_order)
    if _size(whole) <= limit:
        return whole

    room = limit - _size(top) - _NOTICE_BYTES
    if room < 0:
        shortest = heading + full if _size(heading + full) <= limit else heading
        return shortest.encode()[:limit].decode(errors="ignore")
    kept = _fitted([found, first, *grids, graph, rest, details], room)
    dropped: Counter[str] = Counter()
    for section in in_order:
        dropped[section.noun] += len(section.rows) - len(kept[id(section)])
    missing = ", ".join(text.count(number, noun) for noun, number in dropped.items() if number)
    body = "".join(_joined(section, kept[id(section)]) for section in in_order)
    return f"{top}{body}*Shortened to fit, by {missing}. See report.html in the full report.*\n"


def _size(markup: str) -> int:
    return len(markup.encode())


def _joined(section: RowGroup, rows: list[str]) -> str:
    return section.opening + "".join(rows) + section.closing if rows else ""


def _fitted(by_need: list[RowGroup], room: int) -> dict[int, list[str]]:
    """The rows that fit. No section gets over half of the room until each has had its turn."""
    taken: dict[int, set[int]] = {id(section): set() for section in by_need}
    for share in (2, 1):
        for section in by_need:
            chosen, allowed = taken[id(section)], room // share
            for at, row in enumerate(section.rows):
                cost = _size(row if chosen else _joined(section, [row]))
                if at not in chosen and cost <= allowed:
                    chosen.add(at)
                    allowed -= cost
                    room -= cost
    return {id(s): [s.rows[at] for at in sorted(taken[id(s)])] for s in by_need}
