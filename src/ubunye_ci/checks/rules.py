"""The rules of `check`, and their severities. docs/rules.md explains each."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.core.findings import Finding, Severity
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Task

RULES: dict[str, Severity] = {
    "plan-fails": "error",
    "backend-cannot-run": "warning",
    "same-destination": "error",
    "reads-removed-output": "error",
    "plain-credential": "error",
    "now-overwrites": "error",
    "destination-changed": "warning",
    "write-mode-changed": "warning",
    "merge-keys-changed": "warning",
    "partitioning-changed": "warning",
    "input-not-compared": "warning",
    "output-removed": "warning",
    "task-removed": "note",
    "unchecked": "error",
    "waived": "note",
    "expectation-warned": "warning",
    "empty-output": "warning",
    "merge-keys": "error",
    "partition-columns": "error",
    "duplicate-key": "warning",
    "data-changed-without-version": "error",
    "data-changed": "note",
    "newly-unstable": "error",
    "unstable-columns": "note",
    "not-comparable": "warning",
    "base-fails": "note",
    "unused-setting": "warning",
    "no-base": "warning",
    "settings-changed": "warning",
}


def finding(
    rule: str, task: Task, message: str, *keys: object, snippet: str | None = None
) -> Finding:
    found = task.finding(rule, message, *keys, severity=RULES[rule])
    found.snippet = snippet
    return found


def require_known(project: Project, others: Collection[str]) -> None:
    for file in project.settings_files:
        for name in file.values.rules.keys() - {*RULES, *others}:
            hint = did_you_mean(name, [*RULES, *others]) or " docs/rules.md lists them."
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
