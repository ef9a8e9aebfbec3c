"""The Report as Markdown, for the job summary and for comments."""

from __future__ import annotations

from ubunye_ci.report.model import Report


def is_quiet(report: Report) -> bool:
    """Whether there is nothing worth a comment: no task is affected and nothing is wrong."""
    affected = any(task.why != "upstream" for task in report.tasks)
    return not affected and all(finding.severity == "note" for finding in report.findings)


def markdown(report: Report, *, limit: int, link: str | None = None) -> str:
    return f"### Ubunye {report.command} {report.status}\n"[:limit]
