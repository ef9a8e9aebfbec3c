"""The closing table in a terminal."""

from __future__ import annotations

from ubunye_ci.report.model import Report


def print_table(report: Report) -> None:
    print(f"{report.command} {report.status}")
