"""What can be told of a task from its config alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import in_plain_text
from ubunye_ci.engine import plans
from ubunye_ci.project import writes
from ubunye_ci.project.impact import Impact
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Task

_JUDGING = ("waiver", "ignore_columns", "tolerance", "keys", "live_inputs", "secrets", "samples")


def of_task(project: Project, task: Task) -> Iterator[Finding]:
    formats = {name: write.file_format for name, write in writes.of_task(task).items()}
    for fault in plans.faults(task.config, task.backend, formats):
        yield task.finding(fault.rule, fault.message, *fault.keys)
    yield from _shared_destinations(project, task)
    if task.document:
        for keys in in_plain_text(task.document.data):
            message = (
                f"{'.'.join(map(str, keys))} holds a credential in plain text. "
                "Change the credential, and refer to it as secret://env/NAME."
            )
            yield task.finding("plain-credential", message, *keys)


def _shared_destinations(project: Project, task: Task) -> Iterator[Finding]:
    for output, written in task.writes.items():
        for dataset in written:
            for name, theirs in project.graph.writers.overlapping(dataset):
                other = project.tasks[name]
                if (name, theirs) == (task.id, output) or dataset.kind == "service":
                    continue
                outer = len(dataset.parts) - len(other.writes[theirs][0].parts)
                ours_wipes, theirs_wipes = _wipes(task, output), _wipes(other, theirs)
                # One task may reset a table that others then add to, but only in a fixed order.
                ordered = (
                    name in project.graph.ancestors([task.id])
                    if theirs_wipes
                    else task.id in project.graph.ancestors([name])
                )
                clash = (ours_wipes and outer <= 0) or (theirs_wipes and outer >= 0)
                if clash and ((ours_wipes and theirs_wipes and outer == 0) or not ordered):
                    message = (
                        f"'{output}' and '{theirs}' of {name} both write {task.location(output)}, and "
                        "an overwrite by one loses the other's rows. Give each its own destination."
                    )
                    yield task.finding("same-destination", message, "CONFIG", "outputs", output)


def _wipes(task: Task, output: str) -> bool:
    return writes.of_output(task, output).effect is writes.Effect.REPLACES_ALL


def orphans(project: Project, impact: Impact, task: Task) -> Iterator[Finding]:
    for name, former, dataset in impact.orphans.get(task.id, ()):
        if not project.graph.written_by_others(task, dataset):
            gone = "is removed" if former in impact.removed else "no longer writes there"
            message = (
                f"The input '{name}' reads what {former} wrote, but that task {gone}, "
                "so the data would go stale. Point the input elsewhere, or remove this task too."
            )
            if former != task.id:
                yield task.finding("reads-removed-output", message, "CONFIG", "inputs", name)


def settings_changes(project: Project, impact: Impact) -> Iterator[Finding]:
    """Say so when the change edits the settings that judge it."""
    for task in {id(task.settings_file): task for task in project.tasks.values()}.values():
        file = task.settings_file
        if not file.document or file.document.name not in impact.change.paths:
            continue
        before = _judging(impact.settings_before(task).values.model_dump())
        now = _judging(file.values.model_dump())
        if edited := sorted(key for key in {*before, *now} if before.get(key) != now.get(key)):
            names = ", ".join(".".join(keys) for keys in edited)
            message = f"This change edits settings that decide its own verdict: {names}."
            if any(keys[0] == "sandbox" for keys in edited):
                message += (
                    " Access is granted by the base's settings, so those take effect once merged."
                )
            yield file.document.finding("settings-changed", message, *edited[0])


def _judging(node: dict[str, Any], keys: tuple[str, ...] = ()) -> dict[tuple[str, ...], object]:
    found: dict[tuple[str, ...], object] = {}
    for key, value in node.items():
        if (key in _JUDGING or keys == ("rules",)) and value:
            found[(*keys, key)] = value
        elif isinstance(value, dict) and key not in ("variables", "environment", "exports"):
            found.update(_judging(value, (*keys, key)))
    return found
