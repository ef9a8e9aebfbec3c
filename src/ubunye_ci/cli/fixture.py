"""`ubunye-ci fixture`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.core.errors import Failure, UsageError

if TYPE_CHECKING:
    from ubunye_ci.commands.session import Session


@click.command("fixture")
@click.argument("inputs", nargs=-1)
@flags.selection
@click.option(
    "--rows", type=click.IntRange(1), default=1000, show_default=True, help="Rows to keep."
)
@click.option("--replace", is_flag=True, help="Overwrite fixtures that are there already.")
def command(options: flags.Options, inputs: tuple[str, ...], rows: int, replace: bool) -> int:
    """Save the first rows of a task's live INPUTS in its fixtures folder, for `check`.

    Without INPUTS, it takes each one that comes from outside the repository.
    """
    from ubunye_ci.checks import capture, fixtures
    from ubunye_ci.commands import selection, session
    from ubunye_ci.workers import findings
    from ubunye_ci.workers.pool import Pool

    def work(call: Session) -> None:
        if not (options.tasks or options.configs):
            raise UsageError("This copies real data into the repository, so name the task with -t.")
        choice = selection.choose(call, options)
        project, steps = choice.project, []
        for task in (item.task for item in choice.selected):
            if task.problems:
                raise Failure(task.problems[0].message)
            for name, block in capture.sources(project, task, inputs):
                if "{{" in str(block):
                    raise Failure(next(f.message for f in task.missing))
                if fixtures.find(task, [name], block) and not replace:
                    call.say(f"{task.id}: '{name}' has a fixture. --replace overwrites it.")
                else:
                    steps.append(capture.Capture(task, name, block, rows))
        with Pool() as pool:
            pool.run(steps)
        for step in steps:
            call.redactor.add(step.outcome.secrets)
            call.report.findings += [
                findings.of_fault(f, step.task, project, call.redactor) for f in step.outcome.faults
            ]
            if step.passed:
                call.say(
                    f"Wrote {project.relative(step.path)}. It holds real data: look before you commit it."
                )
            elif not step.outcome.faults:
                call.note(
                    "not-done",
                    f"'{step.title}' was written on the cluster. Capture it with a local master.",
                    "error",
                )
        if not steps:
            call.say("There is nothing to capture.")

    return session.run_command("fixture", work, writes_result=False)
