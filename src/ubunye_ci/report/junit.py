"""junit.xml: a test case for each task, and one for each error that belongs to no task."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from ubunye_ci.core.findings import Finding
from ubunye_ci.report import text, wording
from ubunye_ci.report.logs import log_tail
from ubunye_ci.report.model import Report

_LOG_BYTES = 8 * 1024
_LOGS = 200


def junit(report: Report, folder: Path) -> str:
    name = f"ubunye {report.command}"
    suite = Element("testsuite", name=name)
    errors: dict[str | None, list[Finding]] = {}
    for finding in report.findings:
        if finding.severity == "error":
            errors.setdefault(finding.task, []).append(finding)
    dated = bool(wording.dates(report))
    failing = {task.id for task in report.tasks if task.status == "failed"}
    failures = skips = 0

    for task in report.tasks:
        # GitLab shows cases of one name only once.
        title = text.line(f"{task.id} [{task.dt}]" if dated else task.id, 1000)
        case = SubElement(suite, "testcase", classname=name, name=title)
        case.set("time", f"{task.seconds or 0:.3f}")
        # A finding has no date, so in a backfill it goes with the dates that failed, if any did.
        blamed = task.status == "failed" or task.id not in failing
        own = errors.get(task.id, []) if blamed else []
        if task.status in ("failed", "blocked") or own:
            failures += 1
            cause = [task.reason or task.status] if task.status != "passed" else []
            _fail(case, own[0].rule if own else task.status, [*cause, *map(_described, own)])
            if failures <= _LOGS and (log := log_tail(task, folder, _LOG_BYTES)):
                SubElement(case, "system-out").text = log
        elif task.status != "passed":
            skips += 1
            reason = f"{task.status}: {task.reason}" if task.reason else task.status
            SubElement(case, "skipped").text = text.lines(reason)

    listed = {task.id for task in report.tasks}
    loose = [finding for task, own in errors.items() if task not in listed for finding in own]
    for number, finding in enumerate(loose, 1):
        title = text.line(f"{finding.rule} ({number})")
        case = SubElement(suite, "testcase", classname=name, name=title, time="0")
        _fail(case, finding.rule, [_described(finding)])

    totals = {
        "tests": str(len(suite)),
        "failures": str(failures + len(loose)),
        "errors": "0",
        "time": f"{report.seconds or 0:.3f}",
    }
    suite.attrib.update(totals, skipped=str(skips))
    root = Element("testsuites", totals, name=name)
    root.append(suite)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _described(finding: Finding) -> str:
    return "\n".join(filter(None, [finding.message, wording.place(finding), finding.snippet]))


def _fail(case: Element, kind: str, causes: list[str]) -> None:
    failure = SubElement(case, "failure", type=text.line(kind), message=text.first_line(causes[0]))
    failure.text = text.lines("\n\n".join(dict.fromkeys(causes)))
