"""`export`: from its flags to files and a report."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from ubunye_ci.commands import selection
from ubunye_ci.commands.options import Options
from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import UsageError, did_you_mean
from ubunye_ci.core.files import write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.evidence import release
from ubunye_ci.exports import archive, build, checked_in
from ubunye_ci.exports.build import Export
from ubunye_ci.exports.destination import Destination
from ubunye_ci.exports.steps import Overrides
from ubunye_ci.project.export_settings import TARGETS
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.selection import Selected

#: The flags that stand in for `exports` settings of the same name.
_SETTINGS = ("group", "worker_folder", "install", "operator", "image")


@dataclass
class ExportFlags:
    options: Options
    target: str | None
    output: str | None
    verify: bool
    update: bool
    prune: bool
    group: str | None
    worker_folder: str | None
    install: str | None
    operator: str | None
    image: str | None
    archive: bool
    expect_release: str | None
    run_records: str | None
    run_records_fallback: str | None


def export(session: Session, flags: ExportFlags) -> None:
    overrides = _overrides(flags)
    session.redactor.register_secrets(
        [flags.install, flags.run_records, flags.run_records_fallback]
    )
    chosen = _choose(flags, session)
    project, packs = chosen.project, Packs(chosen.project)
    made = release.build(project, packs)
    session.report.release_id = made.release_id
    expected = (flags.expect_release or made.release_id).lower()
    if expected.removeprefix("sha256:") != made.release_id.removeprefix("sha256:"):
        message = (
            f"The content is release {made.release_id}, not {flags.expect_release}, so nothing "
            "was exported. Export the commit that was reviewed, or review this one."
        )
        session.note("unexpected-release", message)
    elif flags.update or (flags.verify and not flags.output):
        _checked_in(flags, session, project)
    else:
        selected = {item.task.id: item for item in chosen.selected}
        built = build.make(project, selected, overrides, packs)
        destination = flags.output and Destination(
            built, Path(os.path.abspath(os.path.expanduser(flags.output)))
        )
        _report(session, built, selected)
        _advise(session, built, project)
        _write_result(session, built, made)
        if destination and flags.verify:
            _show_differences(session, destination.differences(_fix_command(flags, built)))
        elif destination:
            _write(session, destination, prune=flags.prune)


def _choose(flags: ExportFlags, session: Session) -> selection.Selection:
    """Without the variables that set up a run on this machine, which are not the jobs'."""
    rendered_now = _one_of("TARGET", flags.target, TARGETS) == "spark-pipeline"
    names = ["UBUNYE_MODE"] if rendered_now else ["UBUNYE_MODE", "UBUNYE_DT"]
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    if hidden.get("UBUNYE_MODE", "").strip() and not flags.options.mode:
        message = "An export does not read UBUNYE_MODE. Pass --mode to set the jobs' mode."
        session.note("export-ignored-variable", message)
    try:
        return selection.choose(session, flags.options)
    finally:
        os.environ.update(hidden)


def _overrides(flags: ExportFlags) -> Overrides:
    if flags.update and (flags.verify or flags.output):
        raise UsageError("--update writes where ubunye-ci.yaml says. Leave out -o and --verify.")
    if flags.prune and (flags.verify or not flags.output):
        raise UsageError("--prune removes files from the folder of -o. Add -o, and no --verify.")
    settings = {name: getattr(flags, name) for name in (*_SETTINGS, "archive")}
    settings["group"] = _one_of("--group", flags.group, ("usecase", "task"))
    settings["operator"] = _one_of("--operator", flags.operator, ("bash", "kubernetes"))
    given = {name: value for name, value in settings.items() if value}
    target = _one_of("TARGET", flags.target, TARGETS)
    return Overrides(target, given, flags.run_records, flags.run_records_fallback)


def _checked_in(flags: ExportFlags, session: Session, project: Project) -> None:
    if not any(file.values.exports.checked_in for file in project.settings_files):
        raise UsageError(
            "No exports are checked in. Name their folder with -o, or as "
            "exports.checked_in in ubunye-ci.yaml."
        )
    for export, destination in checked_in.exports(project):
        _report(session, export, {})
        if flags.verify:
            _show_differences(session, destination.differences(checked_in.fix_command(project)))
        else:
            _write(session, destination, prune=True)


def _fix_command(flags: ExportFlags, export: Export) -> str:
    """This call again, but writing."""
    options, request = flags.options, export.project.request
    values_of = {
        "-d": options.dirs,
        "-u": options.usecases,
        "-p": options.packages,
        "-t": options.tasks,
        "-c": options.configs,
        "--mode": [request.mode],
        "--dt": [request.dt],
        "--var": [f"{name}={value}" for name, value in request.variables.items()],
        "--backend": [options.backend],
        "--deploy-target": [request.deploy_target],
        "--requirements": options.requirements,
        **{
            f"--{name.replace('_', '-')}": [getattr(flags, name)]
            for name in (*_SETTINGS, "run_records", "run_records_fallback")
        },
        "-o": [flags.output],
    }
    words = [w for flag, values in values_of.items() for v in values if v for w in (flag, v)]
    return shlex.join(["ubunye-ci", "export", *filter(None, [flags.target]), *words, "--prune"])


def _one_of(flag: str, typed: str | None, choices: Collection[str]) -> str | None:
    word = typed and typed.lower().replace("_", "-")
    if word and word not in choices:
        raise UsageError(
            f"{flag} cannot be '{typed}'.{did_you_mean(word, choices)} Use one of: {', '.join(choices)}."
        )
    return word


def _report(session: Session, export: Export, selected: dict[str, Selected]) -> None:
    report, project = session.report, export.project
    report.findings += [finding for finding in export.findings if finding not in report.findings]
    results, lines = {result.id: result for result in report.tasks}, []
    for name in export.names:
        mate = Selected(project.tasks[name], detail="in the same job" if selected else "")
        result = replace(selected.get(name, mate), task=mate.task).result(project, "passed")
        if name in export.failed:
            result.status, result.reason = "failed", export.failed[name]
        elif name in export.blocked:
            result.status = "blocked"
            result.reason = f"{export.blocked[name]}, which is in the same job, does not export."
        elif name not in export.job_of:
            result.status = "skipped"
            result.reason = "Not exported: it has no ORCHESTRATION section, and no TARGET is named."
        if result.status == "passed":
            job = export.jobs[export.job_of[name]]
            lines.append(f"{name}  ({job.target}: {job.name})")
            lines += [f"    {output.name} -> {output.location}" for output in result.outputs]
        else:
            lines.append(
                f"{name}  {result.reason if result.status == 'skipped' else result.status}"
            )
        if name not in results or result.status in ("failed", "blocked"):
            results[name] = result
    report.tasks = list(results.values())
    session.say("\n".join(lines) or "No task is selected.")


def _advise(session: Session, export: Export, project: Project) -> None:
    if export.names and not export.jobs and not export.failed:
        message = "Nothing was exported. Name a TARGET, or give the tasks an ORCHESTRATION section."
        session.note("export-nothing", message)
    if export.jobs and project.request.dt and not export.project.request.dt:
        message = "dt is not written into jobs: each run takes the date on which it was due."
        session.note("export-own-date", message, "note")
    bundled = any(job.target == "databricks" for job in export.jobs.values())
    if bundled and export.lacks_jobs("databricks"):
        message = (
            "The bundle holds only the tasks that were exported now, and deploying a bundle "
            "deletes the jobs that it lacks. Deploy one that holds every job."
        )
        session.note("export-partial-bundle", message)


def _write_result(session: Session, export: Export, made: release.Release) -> None:
    files = export.files
    if any(job.settings.archive for job in export.jobs.values()):
        leaks = archive.secrets_inside(export, made)
        session.report.findings += leaks
        if not leaks:
            files[archive.NAME] = archive.build(export, made)
    for name, content in files.items():
        write_whole(session.out / "exports" / name, content)
    for result in session.report.tasks:
        result.exports = [f"exports/{name}" for name in export.files_of(result.id)]
    if export.jobs:
        targets = sorted({job.target for job in export.jobs.values()})
        modes = sorted({export.project.tasks[name].mode for name in export.job_of})
        own = {name: export.modes_of(name) for name in export.job_of}
        made = made.deployed(",".join(targets), ",".join(modes), files, own)
    write_whole(session.out / "exports/release.json", made.text())


def _write(session: Session, destination: Destination, *, prune: bool) -> None:
    for path in destination.write(prune=prune):
        if prune:
            session.say(f"Removed {destination.name(path)}")
        else:
            message = f"{destination.name(path)} is no longer exported. --prune removes it."
            session.note("export-orphaned", message, "warning")
    for path in destination.kept:
        message = f"{destination.name(path)} is your own, so it was left as it is. Have it include the jobs."
        session.note("export-own-file-kept", message)


def _show_differences(session: Session, findings: list[Finding]) -> None:
    session.report.findings += findings
    stale = {f.task: f"{f.file}: {f.message}" if f.file else f.message for f in findings}
    for result in session.report.tasks:
        if result.id in stale:
            result.status, result.reason = "failed", stale[result.id]
    for finding in findings:
        if finding.rule == "export-stale" and finding.snippet:
            session.say(finding.snippet.rstrip())
