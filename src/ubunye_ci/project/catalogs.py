"""Where a Spark task's tables live, and whether they outlast the machine."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.identity import attempt_key
from ubunye_ci.project import spark_settings
from ubunye_ci.project.tasks import Task

_JDBC_URL = "javax.jdo.option.ConnectionURL"


class Catalog(Enum):
    #: A metastore or a server that the user's settings name.
    EXTERNAL = auto()
    #: A Hive metastore of the user's own in Derby files.
    EMBEDDED = auto()
    #: Ours, in a folder beside ubunye-ci.yaml.
    LOCAL = auto()
    #: Spark's default, which ends with its JVM.
    MEMORY = auto()


def of_task(task: Task, conf: Mapping[str, str]) -> Catalog:
    """A catalog that is set up always wins, so `local` can never divert a production write."""
    environment, chosen = task.environment, task.settings.spark.catalog
    said = spark_settings.with_launcher(conf, environment)
    session_catalog = said.get("spark.sql.catalog.spark_catalog", "DeltaCatalog")
    if (
        spark_settings.is_connect(conf, environment)
        or said.get("spark.sql.defaultCatalog", "spark_catalog") != "spark_catalog"
        or not session_catalog.endswith("DeltaCatalog")
    ):
        return Catalog.EXTERNAL
    if said.get("spark.sql.catalogImplementation") == "hive":
        return Catalog.EXTERNAL if _names_a_server(said, environment) else Catalog.EMBEDDED
    wanted = chosen == "local" or (not chosen and on_laptop())
    return (
        Catalog.LOCAL if wanted and spark_settings.is_local(conf, environment) else Catalog.MEMORY
    )


def is_local(task: Task) -> bool:
    return of_task(task, spark_settings.of_task(task)) is Catalog.LOCAL


def on_laptop() -> bool:
    """Whether no CI or orchestrator runs this, so that the machine will be there tomorrow."""
    return not (attempt_key.position() or platforms.read_facts().platform)


def may_lose_tables(task: Task) -> bool:
    return task.settings.spark.catalog == "local" or on_laptop()


def folder(task: Task) -> Path:
    return task.settings_file.folder / ".ubunye" / "catalog"


def local_settings(folder: Path) -> dict[str, str]:
    return {
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": str(folder / "tables"),
        f"spark.hadoop.{_JDBC_URL}": f"jdbc:derby:;databaseName={folder / 'metastore'};create=true",
    }


def embedded_folders(task: Task, conf: Mapping[str, str]) -> list[Path]:
    """Where an embedded metastore keeps its names, and its rows if they are on this machine."""
    said = spark_settings.with_launcher(conf, task.environment)
    named = re.search(r"(?:databaseName=|derby:)([^;]+)", _setting(said, _JDBC_URL))
    rows = said.get("spark.sql.warehouse.dir", "spark-warehouse")
    paths = [named[1] if named else "metastore_db", re.sub(r"^file:(//)?", "", rows)]
    return [(task.request.workdir / path).resolve() for path in paths if "://" not in path]


def _names_a_server(conf: Mapping[str, str], environment: Mapping[str, str]) -> bool:
    url = _setting(conf, _JDBC_URL)
    folders = [spark_settings.conf_folder(environment), environment.get("HADOOP_CONF_DIR")]
    return bool(
        _setting(conf, "hive.metastore.uris")
        or _setting(conf, "hive.metastore.client.factory.class")
        or (url and not re.match(r"jdbc:derby:(?!//)", url))
        or any(os.path.isfile(os.path.join(one, "hive-site.xml")) for one in folders if one)
    )


def _setting(conf: Mapping[str, str], ending: str) -> str:
    """Hive's settings reach it with several prefixes."""
    return next((value for key, value in conf.items() if key.endswith(ending)), "")
