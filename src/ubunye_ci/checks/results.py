"""From a sandbox run of the head to its line in the report."""

from __future__ import annotations

import json
import os
from pathlib import Path

import yaml

from ubunye_ci.checks import fixtures
from ubunye_ci.checks.sandbox_run import SandboxRun
from ubunye_ci.core.files import portable, write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.engine import records
from ubunye_ci.project import tasks
from ubunye_ci.project.packs import FIXTURES
from ubunye_ci.records.record import files_of
from ubunye_ci.report.model import TaskResult
from ubunye_ci.workers import findings, logs


def faults(run: SandboxRun, redactor: Redactor) -> list[Finding]:
    """Why a run failed, with the repository's paths in place of the copy's."""
    found = tasks.schema_problems(run.task) if run.spec is None else [*run.lfs_pointers]
    for fault in run.outcome.faults if run.outcome else ():
        found.append(findings.of_fault(fault, run.task, run.side.project, redactor))
    return [f.model_copy(update={"message": run.side.unmoved(f.message)}) for f in found]


def set_status(run: SandboxRun, result: TaskResult, redactor: Redactor) -> list[Finding]:
    """Set the result's status, and give the findings that explain it."""
    if run.outcome:
        redactor.add(run.outcome.secrets)
    if found := faults(run, redactor):
        result.status, result.reason = "failed", found[0].message
    elif run.passed:
        result.status, result.seconds = "passed", round(run.record["duration_sec"], 3)
        for output, measured in zip(result.outputs, run.record["outputs"], strict=False):
            output.rows, output.data_hash = measured["row_count"], measured["data_hash"]
        found = findings.of_success(run.record, run.task)
    elif run.only_imports:
        found = [_unchecked(run, result)]
    elif run.blocked_by:
        result.status, result.reason = "blocked", f"{run.first_failure.task.id} failed."
    return found


def _fixture_lines(lacking: list[SandboxRun]) -> list[str]:
    settings = {}
    for run in lacking:
        task = run.task
        home = Path(os.path.relpath(task.folder / FIXTURES, task.settings_file.folder))
        files = {name: f"{fixtures.file_stem(name)}.csv" for _, name in run.inputs.missing}
        settings[task.id] = {
            "fixtures": {name: (home / file).as_posix() for name, file in files.items()}
        }
    capture = " ".join(f"-t {json.dumps(name, ensure_ascii=False)}" for name in settings)
    text = yaml.safe_dump({"tasks": settings}, allow_unicode=True).rstrip()
    return [f"# in ubunye-ci.yaml; or capture them: ubunye-ci fixture {capture}", text]


def _unchecked(run: SandboxRun, result: TaskResult) -> Finding:
    task, inputs = run.task, run.inputs
    lacking = [each for each in (run, *run.ancestors()) if each.inputs.missing]
    lines = _fixture_lines(lacking) if lacking else []
    keys: tuple[object, ...]
    if inputs.missing:
        names = ", ".join(dict.fromkeys(f"'{name}'" for _, name in inputs.missing))
        result.reason = f"Nothing stands in for {names} in the sandbox."
        keys = ("CONFIG", "inputs", inputs.missing[0][0])
    elif inputs.unfilled:
        keys, why = next(iter(inputs.unfilled.items()))
        result.reason = f"{'.'.join(map(str, keys))} {why}."
        unset = [name for name, uses in task.rendered.environment.items() if keys in uses]
        absent = sorted(task.rendered.variables - task.variables.keys() - {"task_dir"})
        values = {
            "environment": dict.fromkeys(unset, "VALUE"),
            "variables": dict.fromkeys(absent, "VALUE"),
        }
        lines += [
            "# in ubunye-ci.yaml",
            yaml.safe_dump({"sandbox": {k: v for k, v in values.items() if v}}).rstrip(),
        ]
    else:
        stuck = next(each for each in run.ancestors() if not each.inputs.runnable)
        why = (
            "lacks an input" if stuck.inputs.missing else next(iter(stuck.inputs.unfilled.values()))
        )
        result.reason, keys = f"It needs {stuck.task.id}, which {why}.", ("CONFIG", "inputs")
    if task.settings.waiver:
        return task.finding("waived", f"{result.reason} Waived: {task.settings.waiver}", *keys)
    lines += [f"# or accept it unchecked, with `waiver: REASON` under tasks: {task.id}"]
    return task.finding(
        "unchecked", f"The task was not run. {result.reason}", *keys, snippet="\n".join(lines)
    )


def keep(
    run: SandboxRun, result: TaskResult, out: Path, redactor: Redactor, identity: dict[str, str]
) -> str:
    """Put the run's record and log in the result folder, and give the log."""
    if not run.outcome:
        return ""
    if run.record and not run.only_imports:
        record = {**run.record, "error": result.reason}
        # Marked, and with no real location, so that nothing takes it for a write.
        record["environment"] = {**record["environment"], "identity": identity, "sandbox": True}
        for side in ("inputs", "outputs"):
            record[side] = [
                {**step, "location": f"sandbox:{step['name']}"} for step in record[side]
            ]
        files = files_of(redactor.data(record, records.UNMASKED), finished=True)
        for name, text in files.items():
            write_whole(out / portable(f"records/{result.id}/{name}"), text)
        result.record = portable(f"records/{result.id}/{next(iter(files))}")
    if (log := run.side.unmoved(logs.readable(run.outcome.log, redactor))).strip():
        result.log = portable(f"logs/{result.id}/head.log")
        write_whole(out / result.log, log)
    return log
