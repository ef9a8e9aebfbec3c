"""The severities that ubunye-ci.yaml gives to the rules of `check`."""

from __future__ import annotations

from collections.abc import Iterable

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.rules import ADJUSTABLE
from ubunye_ci.project.loading import Project


def require_known(project: Project) -> None:
    for file in project.settings_files:
        for name in file.values.rules.keys() - set(ADJUSTABLE):
            hint = did_you_mean(name, ADJUSTABLE) or " docs/rules.md lists them."
            raise file.error(
                f"'{name}' is not a rule whose severity can be set.{hint}", "rules", name
            )


def apply_severities(project: Project, findings: Iterable[Finding]) -> list[Finding]:
    """The findings with the severities that ubunye-ci.yaml gives, and without repeats."""
    kept: dict[str, Finding] = {}
    for found in findings:
        task = project.tasks.get(found.task or "")
        file = task.settings_file if task else project.settings_files[0]
        severity = file.values.rules.get(found.rule, found.severity)
        if found.rule == "settings-changed":  # or a change could hide that it edits the rules
            severity = "error" if severity == "error" else found.severity
        if severity != "off":
            kept[found.model_dump_json()] = found.model_copy(update={"severity": severity})
    return list(kept.values())
