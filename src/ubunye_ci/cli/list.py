"""`ubunye-ci list`"""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags

if TYPE_CHECKING:
    from ubunye_ci.commands.session import Session


@click.command("list")
@flags.selection
@click.option("--json", "as_json", is_flag=True, help="Print an array of id, path, why and detail.")
def command(options: flags.Options, as_json: bool) -> int:
    """Print the selected tasks in the order they would run, with where their outputs land."""
    from ubunye_ci.commands import selection, session

    def work(call: Session) -> None:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):  # Azure prints its outputs
            choice = selection.choose(call, options, backfill=True)
        for item in choice.selected:
            call.report.tasks.append(item.result(choice.project, "unchecked"))
            for finding in item.task.problems:
                call.report.findings.append(finding.model_copy(update={"severity": "warning"}))
        results = call.masked_report().tasks
        if as_json:
            print(
                json.dumps(
                    [r.model_dump(include={"id", "path", "why", "detail"}) for r in results],
                    indent=2,
                )
            )
            return
        lines = []
        for item, result in zip(choice.selected, results, strict=True):
            lines.append(f"{result.id}  ({': '.join(filter(None, [result.why, result.detail]))})")
            for output in result.outputs:
                unset = ", ".join(item.task.defaulted(output.name))
                default = f"  (a default: {unset} is unset)" if unset else ""
                lines.append(f"    {output.name} -> {output.location}{default}")
        call.say("\n".join(lines) or "No task is selected.")

    return session.run_command("list", work, writes_result=False, quiet=as_json)
