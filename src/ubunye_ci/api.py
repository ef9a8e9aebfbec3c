"""The engine's `run_task` and `run_pipeline`, with job settings and identity on every record."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ubunye_ci.commands.run import RunFlags, run_in_order
from ubunye_ci.identity import job_parameters
from ubunye_ci.project import discovery, loading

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
    folders = [pipelines / usecase / package / name for name in tasks]
    for folder in folders:
        if not discovery.find([folder]):
            raise FileNotFoundError(f"There is no task in {folder}.")
    request = loading.request_here(
        folders=folders,
        mode=mode or profile,
        variables={"dt": dt, **extra, **({"dtf": dtf} if dtf else {})},
        backend="spark" if spark is not None else getattr(backend, "name", backend),
        implied_target=job_parameters().get("deploy_target"),
    )
    flags = RunFlags(run_records=store, rerun=rerun, resume=resume)
    return run_in_order(request, folders, flags, backend=backend, spark=spark, hooks=hooks)
