"""Writing a Report's files into the result folder."""

from __future__ import annotations

import json
from pathlib import Path

from ubunye_ci.core.files import write_whole
from ubunye_ci.report.findings import code_quality, sarif
from ubunye_ci.report.html import page
from ubunye_ci.report.junit import junit
from ubunye_ci.report.markdown import markdown
from ubunye_ci.report.model import UNFINISHED, Report

#: GitHub drops a larger job summary whole.
SUMMARY_BYTES = 1024 * 1024


def write_report(report: Report, folder: Path) -> None:
    folder = folder.resolve()
    write_json(report, folder / "report.json")
    (folder / UNFINISHED).unlink(missing_ok=True)
    # A little is left for the lines that a platform adds to the summary.
    write_whole(folder / "summary.md", markdown(report, limit=SUMMARY_BYTES - 4096))
    write_whole(folder / "report.html", page(report, folder))
    write_whole(folder / "junit.xml", junit(report, folder))
    write_whole(folder / "findings.sarif", _json(sarif(report)))
    write_whole(folder / "code-quality.json", _json(code_quality(report)))


def write_json(report: Report, path: Path) -> None:
    write_whole(path, _json(report.model_dump()))


def _json(value: object) -> bytes:
    # A file name may hold bytes that are not UTF-8, and strict readers refuse their escapes.
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="replace")
