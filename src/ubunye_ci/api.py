"""The engine's `run_task` and `run_pipeline`, with job settings and identity on every record."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.identity import collect_identity, job_settings
from ubunye_ci.project import discovery, loading
from ubunye_ci.project.selection import Selected
from ubunye_ci.project.tasks import Request
from ubunye_ci.report.model import Report
from ubunye_ci.run.attempt import Run
from ubunye_ci.run.dates import run_once
from ubunye_ci.workers.inline import Inline

_ENGINE_STORE = ".ubunye/lineage"


def run_task(
    task_dir: str,
    *,
    mode: str | None = None,
    dt: str | None = None,
    dtf: str | None = None,
    spark: Any = None,
    backend: Any = None,
    variables: Mapping[str, Any] | None = None,
    lineage: bool = True,
    lineage_dir: str = _ENGINE_STORE,
    profile: str | None = None,
    hooks: Iterable[Any] | None = None,
    rerun: bool = False,
) -> dict[str, Any]:
    """Run one task in this process and Spark session, and return its outputs by name."""
    folder = Path(os.path.abspath(task_dir))
    usecase, package, name = folder.parts[-3:]
    outputs = run_pipeline(
        str(folder.parents[2]),
        usecase,
        package,
        [name],
        mode=mode,
        dt=dt,
        dtf=dtf,
        spark=spark,
        backend=backend,
        variables=variables,
        lineage=lineage,
        lineage_dir=lineage_dir,
        profile=profile,
        hooks=hooks,
        rerun=rerun,
    )
    return outputs[name]


def run_pipeline(
    usecase_dir: str,
    usecase: str,
    package: str,
    tasks: list[str],
    *,
    mode: str | None = None,
    dt: str | None = None,
    dtf: str | None = None,
    spark: Any = None,
    backend: Any = None,
    variables: Mapping[str, Any] | None = None,
    lineage: bool = True,
    lineage_dir: str = _ENGINE_STORE,
    profile: str | None = None,
    hooks: Iterable[Any] | None = None,
    rerun: bool = False,
    resume: bool = False,
) -> dict[str, dict[str, Any]]:
    """Run the tasks in the order given, and return each one's outputs. The first failure raises.

    Every attempt is recorded, whatever `lineage` says. With `resume`, a task whose batch is
    already done is left out of the result; without it, that raises as in the engine.
    """
    pipelines, extra = Path(usecase_dir).resolve(), dict(variables or {})
    if dt and extra.get("dt", dt) != dt:
        raise ValueError("dt is given twice, with different values. Pass one.")
    store = None if lineage_dir == _ENGINE_STORE else str(pipelines / lineage_dir)
    given = job_settings({"mode": mode or profile, "dt": extra.pop("dt", dt), "run_records": store})
    folders = [pipelines / usecase / package / name for name in tasks]
    for folder in folders:
        if not discovery.find([folder]):
            raise FileNotFoundError(f"There is no task in {folder}.")
    request = Request(
        workdir=Path.cwd(),
        environment=dict(os.environ),
        folders=tuple(folders),
        mode=given.mode if "mode" in given.source else None,
        dt=given.dt,
        variables={**extra, **({"dtf": dtf} if dtf else {})},
        backend="spark" if spark is not None else getattr(backend, "name", backend),
        deploy_target=given.parameters.get("deploy_target"),
        target_is_implied=True,
    )
    project, redactor = loading.load(request), Redactor()
    redactor.register_secrets(request.environment)
    report = Report(command="run", identity=collect_identity(given, task_dir=folders[0]).as_dict())
    run = Run(
        report, redactor, None, None, given.run_records, given.run_records_fallback, rerun, resume
    )
    results = {}
    with Inline(backend, spark, hooks) as runner:
        for name, folder in zip(tasks, folders, strict=True):
            task = project.tasks[discovery.task_id(folder)]
            task.register_secrets(redactor)
            (attempt,) = run_once(run, runner, project, [Selected(task)])
            execution = runner.executions.get(task.id)
            if attempt.result.status == "passed" and execution:
                results[name] = execution.frames
            elif not (resume and attempt.result.status == "skipped"):
                raise (execution and execution.error) or Failure(
                    redactor.text(attempt.result.reason or "")
                )
    return results
