"""`fixture`: the first rows of a task's live inputs, saved for `check`."""

from __future__ import annotations

from ubunye_ci.checks import capture, fixtures
from ubunye_ci.commands import selection
from ubunye_ci.commands.options import Options
from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.workers import findings
from ubunye_ci.workers.pool import Pool


def fixture(
    session: Session, options: Options, *, inputs: tuple[str, ...], rows: int, replace: bool
) -> None:
    if not (options.tasks or options.configs):
        raise UsageError("This copies real data into the repository, so name the task with -t.")
    chosen = selection.choose(session, options)
    project, steps = chosen.project, []
    for task in (item.task for item in chosen.selected):
        if task.problems:
            raise Failure(task.problems[0].message)
        for name, block in capture.sources(project, task, inputs):
            if "{{" in str(block):
                raise Failure(next(f.message for f in task.missing))
            if fixtures.find(task, [name], block) and not replace:
                session.say(f"{task.id}: '{name}' has a fixture. --replace overwrites it.")
            else:
                steps.append(capture.FixtureCapture(task, name, block, rows))
    with Pool() as pool:
        pool.run(steps)
    for step in steps:
        session.redactor.add(step.outcome.secrets)
        session.report.findings += [
            findings.of_fault(f, step.task, project, session.redactor) for f in step.outcome.faults
        ]
        if step.passed:
            session.say(
                f"Wrote {project.relative(step.path)}. It holds real data: look before you commit it."
            )
        elif not step.outcome.faults:
            session.note(
                "not-done",
                f"'{step.title}' was written on the cluster. Capture it with a local master.",
            )
    if not steps:
        session.say("There is nothing to capture.")
