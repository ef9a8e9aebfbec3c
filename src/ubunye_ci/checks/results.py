"""From a head trial to its line in the report."""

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


def faults(trial: SandboxRun, redactor: Redactor) -> list[Finding]:
    """Why a trial failed, with the repository's paths in place of the copy's."""
    found = tasks.schema_problems(trial.task) if trial.spec is None else []
    for fault in trial.outcome.faults if trial.outcome else ():
        found.append(findings.of_fault(fault, trial.task, trial.side.project, redactor))
    return [f.model_copy(update={"message": trial.side.unmoved(f.message)}) for f in found]


def settle(trial: SandboxRun, result: TaskResult, redactor: Redactor) -> list[Finding]:
    """Set the result's status, and give the findings that explain it."""
    if trial.outcome:
        redactor.add(trial.outcome.secrets)
    if found := faults(trial, redactor):
        result.status, result.reason = "failed", found[0].message
    elif trial.passed:
        result.status, result.seconds = "passed", round(trial.record["duration_sec"], 3)
        for output, measured in zip(result.outputs, trial.record["outputs"], strict=False):
            output.rows, output.data_hash = measured["row_count"], measured["data_hash"]
        found = findings.of_success(trial.record, trial.task)
    elif trial.only_imports:
        found = [_unchecked(trial, result)]
    elif cause := trial.blocked_by:
        while cause.blocked_by:
            cause = cause.blocked_by
        result.status, result.reason = "blocked", f"{cause.task.id} failed."
    return found


def _fixture_lines(lacking: list[SandboxRun]) -> list[str]:
    settings = {}
    for trial in lacking:
        task = trial.task
        home = Path(os.path.relpath(task.folder / FIXTURES, task.settings_file.folder))
        files = {name: f"{fixtures.file_stem(name)}.csv" for _, name in trial.wiring.lacks}
        settings[task.id] = {
            "fixtures": {name: (home / file).as_posix() for name, file in files.items()}
        }
    capture = " ".join(f"-t {json.dumps(name, ensure_ascii=False)}" for name in settings)
    text = yaml.safe_dump({"tasks": settings}, allow_unicode=True).rstrip()
    return [f"# in ubunye-ci.yaml; or capture them: ubunye-ci fixture {capture}", text]


def _unchecked(trial: SandboxRun, result: TaskResult) -> Finding:
    task, wiring = trial.task, trial.wiring
    lacking = [each for each in (trial, *trial.ancestors()) if each.wiring.lacks]
    lines = _fixture_lines(lacking) if lacking else []
    keys: tuple[object, ...]
    if wiring.lacks:
        names = ", ".join(dict.fromkeys(f"'{name}'" for _, name in wiring.lacks))
        result.reason = f"Nothing stands in for {names} in the sandbox."
        keys = ("CONFIG", "inputs", wiring.lacks[0][0])
    elif wiring.unfilled:
        keys, why = next(iter(wiring.unfilled.items()))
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
        stuck = next(each for each in trial.ancestors() if not each.wiring.runnable)
        why = "lacks an input" if stuck.wiring.lacks else next(iter(stuck.wiring.unfilled.values()))
        result.reason, keys = f"It needs {stuck.task.id}, which {why}.", ("CONFIG", "inputs")
    if task.settings.waiver:
        return task.finding("waived", f"{result.reason} Waived: {task.settings.waiver}", *keys)
    lines += [f"# or accept it unchecked, with `waiver: REASON` under tasks: {task.id}"]
    return task.finding(
        "unchecked", f"The task was not run. {result.reason}", *keys, snippet="\n".join(lines)
    )


def keep(
    trial: SandboxRun, result: TaskResult, out: Path, redactor: Redactor, identity: dict[str, str]
) -> str:
    """Put the trial's record and log in the result folder, and give the log."""
    if not trial.outcome:
        return ""
    if trial.record and not trial.only_imports:
        record = {**trial.record, "error": result.reason}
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
    if (log := trial.side.unmoved(logs.readable(trial.outcome.log, redactor))).strip():
        result.log = portable(f"logs/{result.id}/head.log")
        write_whole(out / result.log, log)
    return log
