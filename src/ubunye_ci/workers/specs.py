"""What each task needs of a worker: its Python environment, backend and JVM."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.core.errors import Failure, UsageError, did_you_mean
from ubunye_ci.engine.job import Job
from ubunye_ci.installer import environments
from ubunye_ci.project import spark_settings
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers.spark import defaults
from ubunye_ci.workers.steps import Spec

_BACKENDS = ("spark", "pandas", "databricks")


def require_java(tasks: Sequence[Task]) -> None:
    """Say so in one line now, rather than in a page of Spark's after a long install."""
    for task in tasks:
        environment = task.environment
        if task.backend == "spark" and not spark_settings.is_connect(
            spark_settings.of_task(task), environment
        ):
            _require_java(environment.get("JAVA_HOME"), environment.get("PATH"))


@cache
def _require_java(home: str | None, path: str | None) -> None:
    platforms.enter().provide_java()
    java = shutil.which("java", path=os.path.join(home, "bin") if home else path)
    # macOS has a `java` that only says there is none.
    if (
        java
        and sys.platform == "darwin"
        and subprocess.run([java, "-version"], capture_output=True).returncode
    ):
        java = None
    if not java:
        where = f"JAVA_HOME ({home}) holds no bin/java" if home else "there is no `java` on PATH"
        raise Failure(
            f"Spark needs Java 17 or newer, and {where}. Install it, or use --backend pandas."
        )


def python_for(task: Task) -> str:
    """The interpreter for a task, in an environment that is set up now if it is ours to make."""
    if task.backend not in _BACKENDS and not task.requirements:
        from ubunye_ci.engine import backends

        if task.backend not in (known := backends.installed()):
            hint = did_you_mean(task.backend, known) or " Use spark or pandas."
            raise UsageError(f"There is no backend '{task.backend}'.{hint}")
    extras = [task.backend] if task.backend in environments.MARKS else []
    if extras == ["spark"] and spark_settings.is_connect(
        spark_settings.of_task(task), task.environment
    ):
        extras.append("connect")
    return _python(tuple(extras), tuple(task.requirements), task.request.workdir)


@cache
def _python(extras: tuple[str, ...], requirements: tuple[str, ...], workdir: Path) -> str:
    if requirements or environments.is_private():
        locks = [environments.lock_file(name) for name in ("base", *extras)]
        return str(environments.python_of(environments.ensure(locks, requirements, workdir)))
    for extra in extras:
        if not importlib.util.find_spec(environments.MARKS[extra]):
            raise environments.missing(extra)
    return sys.executable


def spec(
    task: Task,
    conf: Mapping[str, str],
    environment: Mapping[str, str],
    *,
    small: bool,
    single: bool,
) -> Spec:
    """`conf` is all of the task's Spark settings; the session's part is left out here."""
    python, workdir = python_for(task), str(task.request.workdir)
    variables = tuple(environment.items())
    if task.backend != "spark":
        return Spec(python, task.backend, workdir, variables)
    local = spark_settings.is_local(conf, environment)
    if local:  # nothing else needs to reach this driver, so it stays off the network
        variables = tuple({"SPARK_LOCAL_IP": "127.0.0.1", **environment}.items())
    small = small and local
    static = defaults.with_defaults(spark_settings.split(conf)[0], environment, small)
    single = single or static.get("spark.sql.catalogImplementation") == "hive"
    remote = not local and not spark_settings.is_connect(conf, environment)
    cluster = spark_settings.master_of(conf, environment) if remote else ""
    fixed = tuple(sorted(static.items()))
    return Spec(python, task.backend, workdir, variables, fixed, small, single, cluster)


def for_run(tasks: Sequence[Task]) -> dict[str, Spec]:
    require_java(tasks)
    on_spark = [task for task in tasks if task.backend == "spark"]
    small, single = defaults.inputs_are_small(on_spark), any(map(uses_tables, on_spark))
    return {
        task.id: spec(
            task, spark_settings.of_task(task), task.environment, small=small, single=single
        )
        for task in tasks
    }


def uses_tables(task: Task) -> bool:
    named = any(
        place.kind == "table" for place in chain(*task.reads.values(), *task.writes.values())
    )
    return named or bool(
        re.search(
            rb"saveAsTable|writeTo|\.table\(", (task.folder / "transformations.py").read_bytes()
        )
    )


def job(task: Task, conf: Mapping[str, str]) -> Job:
    """A new attempt at the task, with these Spark settings for its session."""
    engine, section = task.engine, task.document and task.document.data.get("ORCHESTRATION")
    return Job(
        run_id=str(uuid.uuid4()),
        task_id=task.id,
        folder=str(task.folder.resolve()),
        config=task.config,
        variables=task.variables,
        backend=task.backend,
        import_paths=list(map(str, task.import_paths)),
        orchestration=task.render(section).value,
        spark_conf=dict(conf),
        catalog=engine.get("catalog"),
        schema=engine.get("schema_name"),
    )
