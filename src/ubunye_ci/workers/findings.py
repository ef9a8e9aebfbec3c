"""From a worker's outcome to the report's findings."""

from __future__ import annotations

import os
from typing import Any

from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.engine.job import Fault
from ubunye_ci.project.discovery import TRANSFORM
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Task

MAX_MESSAGE = 4_000


def of_fault(fault: Fault, task: Task, project: Project, redactor: Redactor) -> Finding:
    # Masked before it is cut, so that no cut leaves half of a secret.
    message = redactor.text(fault.message)
    message = message if len(message) <= MAX_MESSAGE else message[:MAX_MESSAGE] + " [shortened]"
    finding = task.finding(fault.rule, message, *fault.keys)
    finding.snippet = fault.snippet
    if fault.file and not (file := project.relative(os.path.realpath(fault.file))).startswith(
        "../"
    ):
        return finding.model_copy(update={"file": file, "line": fault.line})
    if fault.keys or fault.rule.startswith(("invalid-config", "batch")):
        return finding
    return finding.model_copy(
        update={"file": f"{task.path}/{TRANSFORM}".removeprefix("./"), "line": 1}
    )


def of_success(record: dict[str, Any], task: Task) -> list[Finding]:
    """What a person should know of a task that passed."""
    found = []
    for result in record["expectations"]:
        if not result["passed"]:
            what = (
                result.get("detail") or f"{result['failed']:,} of {result['total']:,} rows break it"
            )
            done = ", and were quarantined" if result["severity"] == "quarantine" else ""
            message = f"{result['output']}: expectation {result['rule']}: {what}{done}."
            keys = ("CONFIG", "expectations", result["output"])
            found.append(
                task.finding(
                    "expectation-warned", message, *keys, severity="note" if done else "warning"
                )
            )
    quarantines = [block.get("quarantine") for block in task.blocks("expectations").values()]
    for output in record["outputs"]:
        name = output["name"]
        if output["row_count"] == 0 and name not in quarantines:
            message = f"The output '{name}' has no rows."
            found.append(
                task.finding("empty-output", message, "CONFIG", "outputs", name, severity="warning")
            )
    return found
