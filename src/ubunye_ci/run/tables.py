"""Refusing a run whose tables would vanish with the machine, and saying when they are local."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from ubunye_ci.core.findings import Finding
from ubunye_ci.project import catalogs, spark_settings
from ubunye_ci.project.catalogs import Catalog
from ubunye_ci.project.loading import Project
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers.spark.name_patches import VANISHES


def vanish(task: Task, workspace: Path, session: Any) -> bool:
    """Whether the session catalog's tables would be lost, with no setting that accepts it."""
    if catalogs.may_lose_tables(task):
        return False
    conf = _conf(task, session)
    catalog = catalogs.of_task(task, conf)
    if catalog is Catalog.EMBEDDED and not session:
        return any(path.is_relative_to(workspace) for path in catalogs.embedded_folders(task, conf))
    return catalog is Catalog.MEMORY


def refusals(task: Task) -> list[Finding]:
    """Its config's tables in the session catalog. Those of its code are refused as it makes them."""
    conf = spark_settings.with_launcher(spark_settings.of_task(task), task.environment)
    named = {key.lower().removeprefix("spark.sql.catalog.") for key in conf} - {"spark_catalog"}
    return [
        task.finding(
            "catalog-vanishes", VANISHES.format(table=table.text), "CONFIG", "outputs", name
        )
        for name, datasets in task.writes.items()
        for table in datasets
        if table.kind == "table" and table.parts[0] not in named
    ]


def are_local(task: Task, project: Project) -> str:
    return (
        f"Tables are local: they are kept in {project.relative(catalogs.folder(task))} on this "
        "machine, and in no shared catalog."
    )


def _conf(task: Task, session: Any) -> dict[str, str]:
    if not session:
        return spark_settings.of_task(task)
    with suppress(Exception):
        return dict(session.sparkContext.getConf().getAll())
    return {"spark.remote": "sc://"}  # only Spark Connect has no context
