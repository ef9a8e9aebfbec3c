"""The findings for code review tools: SARIF 2.1.0, and GitLab's code quality report."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ubunye_ci import __version__
from ubunye_ci.core.findings import Finding
from ubunye_ci.report import text, wording
from ubunye_ci.report.model import Report

# GitHub keeps no more results than this from one run.
_RESULTS = 5000
_GITLAB_SEVERITIES = {"error": "critical", "warning": "minor", "note": "info"}


def _located(report: Report) -> Iterator[tuple[Finding, str, str]]:
    """Each finding with a file, which both readers insist on, and a fingerprint."""
    configs = {task.id: f"{task.path}/config.yaml" for task in report.tasks}
    seen: Counter[str] = Counter()
    for finding in wording.gravest_first(report)[:_RESULTS]:
        file = finding.file or configs.get(finding.task or "", "ubunye-ci.yaml")
        # Lines and messages move with the code and the data, so they are no part of it.
        identity = ascii((finding.rule, finding.task, file))
        seen[identity] += 1
        fingerprint = hashlib.sha256(f"{identity}{seen[identity]}".encode()).hexdigest()
        yield finding, file.removeprefix("./"), fingerprint


def _sarif_text(message: str) -> str:
    """Brackets would make a link, and braces a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return text.lines(message).translate(str.maketrans(escapes))


def sarif(report: Report) -> dict[str, Any]:
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.severity,
            "message": {"text": _sarif_text(finding.message) or finding.rule},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(file, errors="replace")},
                        "region": {"startLine": max(finding.line or 1, 1)},
                    }
                }
            ],
            "partialFingerprints": {"ubunyeFinding/v1": fingerprint},
        }
        for finding, file, fingerprint in _located(report)
    ]
    driver = {
        "name": "ubunye-ci",
        "version": __version__,
        "informationUri": "https://github.com/ubunye/action",
        "rules": [{"id": rule} for rule in sorted({item.rule for item in report.findings})],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }


def code_quality(report: Report) -> list[dict[str, Any]]:
    return [
        {
            "description": text.lines(finding.message),
            "check_name": finding.rule,
            "fingerprint": fingerprint,
            "severity": _GITLAB_SEVERITIES[finding.severity],
            "location": {"path": file, "lines": {"begin": max(finding.line or 1, 1)}},
        }
        for finding, file, fingerprint in _located(report)
    ]
