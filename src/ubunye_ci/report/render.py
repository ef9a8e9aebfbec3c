"""Writing a Report's files into the result folder."""

from __future__ import annotations

from pathlib import Path

from ubunye_ci.files import write_whole
from ubunye_ci.report.model import Report


def write_report(report: Report, folder: Path) -> None:
    write_whole(folder / "report.json", report.model_dump_json(indent=2) + "\n")
