"""What each task needs of a worker: its Python environment, backend and JVM."""

from __future__ import annotations

import importlib.util
import re
import sys
import uuid
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ubunye_ci.core.errors import UsageError, did_you_mean
from ubunye_ci.engine.job import Job
from ubunye_ci.installer import environments
from ubunye_ci.project import catalogs, spark_settings, writes
from ubunye_ci.project.catalogs import Catalog
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers.protocol import Spec
from ubunye_ci.workers.spark import connectors, defaults, distribution
from ubunye_ci.workers.spark.needs import Needs, code_of, jars_for, needs_of

_BACKENDS = ("spark", "pandas", "databricks")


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
    needs: Needs,
    *,
    python: str | None = None,
    catalog: Path | None = None,
) -> Spec:
    """`conf` is all of the task's Spark settings; the session's part is left out here.

    `python` and `catalog` stand in for the task's own interpreter and local catalog.
    """
    workdir, static = str(task.request.workdir), spark_settings.split(conf)[0]
    if task.backend != "spark" or spark_settings.is_connect(conf, environment):
        given = tuple(sorted(static.items())) if task.backend == "spark" else ()
        return Spec(
            python or python_for(task),
            task.backend,
            workdir,
            tuple(environment.items()),
            given,
            single=needs.tables,
        )
    distribution.java_home(task.environment)  # so that its lack is told before a long install
    python, local = python or python_for(task), spark_settings.is_local(conf, environment)
    spark = distribution.find(python, environment.get("SPARK_HOME"))
    variables = {**environment, "JAVA_HOME": str(distribution.java_home(task.environment, spark))}
    if local:  # nothing else needs to reach this driver, so it stays off the network
        variables.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    jars = jars_for(spark, task, conf, needs)
    static = jars.settings(static, environment)
    class_path = jars.files if local and "spark.driver.extraClassPath" not in jars.conf else []
    if jars.files and not class_path:
        static["spark.jars"] = ",".join(filter(None, [jars.conf.get("spark.jars"), *jars.files]))
    is_local = needs.tables and catalogs.of_task(task, conf) is Catalog.LOCAL
    catalog = (catalog or catalogs.folder(task)) if is_local else None
    if catalog:
        static = {
            **catalogs.local_settings(catalog),
            **static,
            "spark.sql.catalogImplementation": "hive",
        }
    static = defaults.with_defaults(static, environment, needs.small and local)
    return Spec(
        python,
        task.backend,
        workdir,
        tuple(variables.items()),
        tuple(sorted(static.items())),
        small=needs.small and local,
        single=needs.tables or static.get("spark.sql.catalogImplementation") == "hive",
        cluster="" if local else spark_settings.master_of(conf, environment),
        jars=tuple(class_path),
        python_jars=jars.with_python(),
        catalog=str(catalog or ""),
    )


def in_session(task: Task) -> Spec:
    """For a task that runs in the caller's own Spark session."""
    return Spec(
        sys.executable, task.backend, str(task.request.workdir), tuple(task.environment.items())
    )


def without_jvm(task: Task, environment: Mapping[str, str]) -> Spec:
    """A worker that can import the task's transform."""
    python, python_jars = python_for(task), tuple[str, ...]()
    if task.backend == "spark" and re.search(r"(from|import) delta\b", code_of(task)):
        spark = distribution.find(python, environment.get("SPARK_HOME"))
        python_jars = jars_for(
            spark, task, {}, Needs(likely=frozenset([connectors.DELTA]))
        ).with_python()
    return Spec(
        python, "", str(task.request.workdir), tuple(environment.items()), python_jars=python_jars
    )


def for_run(
    tasks: Sequence[Task], *, tables: bool = False, python: str | None = None
) -> dict[str, Spec]:
    """With `tables`, they are used whether or not these tasks do."""
    on_spark = [task for task in tasks if task.backend == "spark"]
    blocks = [
        {**block, "file_format": writes.of_output(task, name).file_format}
        if side == "outputs"
        else block
        for task in on_spark
        for side in ("inputs", "outputs")
        for name, block in task.blocks(side).items()
    ]
    small = not python and defaults.inputs_are_small(on_spark)
    needs = needs_of(on_spark, blocks, tables=tables or None, small=small)
    return {
        task.id: spec(task, spark_settings.of_task(task), task.environment, needs, python=python)
        for task in tasks
    }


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
