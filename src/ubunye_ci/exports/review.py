"""What a change does to the exports, for `check`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timezone

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.findings import Finding
from ubunye_ci.project.loading import Project
from ubunye_ci.report.model import ExportChange

#: They are about a deploy, whose flags `check` does not know.
_FOR_DEPLOYS = ("export-no-record-store", "export-default-destination", "export-bundle-name")


@dataclass
class Review:
    findings: list[Finding] = field(default_factory=list)
    changes: dict[str, list[ExportChange]] = field(default_factory=dict)
    #: Head's exports, by path under the result folder's exports/.
    files: dict[str, bytes] = field(default_factory=dict)
    #: Each task's paths in `files`.
    by_task: dict[str, list[str]] = field(default_factory=dict)


def review(base: Project | None, head: Project, names: Collection[str]) -> Review:
    """Export the affected tasks on both sides, and verify every checked-in export."""
    result = Review()
    if any(_is_orchestrated(side, name) for side in (base, head) for name in names):
        _compare(result, base, head, names)
    if any(file.values.exports.checked_in for file in head.settings_files):
        from ubunye_ci.exports import checked_in

        for export, destination in checked_in.exports(head):
            errors = [finding for finding in export.findings if finding.severity == "error"]
            result.findings += [finding for finding in errors if finding not in result.findings]
            result.findings += destination.differences(checked_in.fix_command(head))
    return result


def _is_orchestrated(project: Project | None, name: str) -> bool:
    task = project.tasks.get(name) if project else None
    return bool(task and task.document and task.document.data.get("ORCHESTRATION") is not None)


def _compare(result: Review, base: Project | None, head: Project, names: Collection[str]) -> None:
    from ubunye_ci.exports import build, changes
    from ubunye_ci.exports.steps import Overrides

    def export(project: Project) -> build.Export:
        # A use case's job changes too when one of its tasks is only on the other side.
        usecases = {name.partition("/")[0] for name in names}
        grouped = {
            n for n, t in project.tasks.items() if Overrides().settings_for(t).group == "usecase"
        }
        wanted = {*names, *(name for name in grouped if name.partition("/")[0] in usecases)}
        chosen = [name for name in wanted if _is_orchestrated(project, name)]
        return build.make(project, chosen, Overrides())

    after = export(head)
    try:
        before = export(base) if base else None
    except Failure:
        before = None  # the change may be the fix
    known = {(f.rule, f.task, f.message) for f in before.findings} if before else set()
    result.findings = [
        finding
        for finding in after.findings
        if finding.severity == "error"
        or (
            finding.rule not in _FOR_DEPLOYS
            and (finding.rule, finding.task, finding.message) not in known
        )
    ]
    result.files = after.files
    now = datetime.now(timezone.utc)
    for name in names:
        if files := after.files_of(name):
            result.by_task[name] = list(files)
        unreadable = name in head.tasks and head.tasks[name].document is None
        if before and not unreadable and (found := changes.of_task(name, before, after, now)):
            result.changes[name] = found
