"""`list`: the selected tasks, and why."""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout

from ubunye_ci.commands import selection
from ubunye_ci.commands.options import Options
from ubunye_ci.commands.session import Session


def list_tasks(session: Session, options: Options, *, as_json: bool) -> None:
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # Azure prints its outputs
        chosen = selection.choose(session, options, backfill=True)
    for item in chosen.selected:
        session.report.tasks.append(item.result(chosen.project, "unchecked"))
        for finding in item.task.problems:
            session.report.findings.append(finding.model_copy(update={"severity": "warning"}))
    results = session.masked_report().tasks
    if as_json:
        rows = [result.model_dump(include={"id", "path", "why", "detail"}) for result in results]
        print(json.dumps(rows, indent=2))
        return
    lines = []
    for item, result in zip(chosen.selected, results, strict=True):
        lines.append(f"{result.id}  ({': '.join(filter(None, [result.why, result.detail]))})")
        for output in result.outputs:
            unset = ", ".join(item.task.defaulted(output.name))
            default = f"  (a default: {unset} is unset)" if unset else ""
            lines.append(f"    {output.name} -> {output.location}{default}")
    session.say("\n".join(lines) or "No task is selected.")
