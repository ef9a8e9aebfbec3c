"""A task's Spark settings, split into what its JVM and what its session must be given."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ubunye_ci.project.tasks import Task

# Spark's StaticSQLConf. Every other spark.sql key can be set on a session.
_STATIC_SQL = re.compile(
    r"spark\.sql\.(extensions.*|catalogImplementation|warehouse\.dir|globalTempDatabase|ui\..*|event\..*"
    r"|queryExecutionListeners|cache\.serializer|codegen\.(cache\.maxEntries|comments)|debug|defaultUrl.*"
    r"|filesourceTableRelationCacheSize|sources\.(schemaStringLengthThreshold|disabledJdbc.*)|.*[mM]axThread.*"
    r"|metadataCacheTTLSeconds|catalog\.spark_catalog.*|hive\.(metastore\.|version|thriftServer).*"
    r"|streaming\.(ui\..*|streamingQueryListeners)|legacy\.sessionInitWithConfigDefaults)"
)


def declared(task: Task) -> dict[str, str]:
    """`spark.conf` of ubunye-ci.yaml, with the config's `spark_conf` for its profile on top."""
    own = {str(key): str(value) for key, value in task.engine["spark_conf"].items()}
    return {**task.settings.spark.conf, **own}


def of_task(task: Task) -> dict[str, str]:
    """The declared settings, with the master, packages and jars. Packages and jars add up."""
    spark, conf = task.settings.spark, declared(task)
    if spark.master:
        conf.setdefault(
            "spark.remote" if spark.master.startswith("sc://") else "spark.master", spark.master
        )
    if conf.get("spark.master", "").startswith("sc://"):
        conf["spark.remote"] = conf.pop("spark.master")
    folder = task.settings_file.folder
    jars = [jar if "://" in jar else str(folder / jar) for jar in spark.jars]
    lists = {
        "spark.jars.packages": spark.packages,
        "spark.jars.repositories": spark.repositories,
        "spark.jars": jars,
    }
    for key, listed in lists.items():
        if listed:
            conf[key] = ",".join(
                dict.fromkeys([*listed, *filter(None, conf.get(key, "").split(","))])
            )
    return conf


def split(conf: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """(the JVM's, the session's). In doubt it is the JVM's, which costs time but is never wrong."""
    session = {
        key: value
        for key, value in conf.items()
        if not key.startswith("spark.")
        or (key.startswith(("spark.sql.", "spark.databricks.")) and not _STATIC_SQL.fullmatch(key))
    }
    return {k: v for k, v in conf.items() if k not in session and k != "spark.app.name"}, session


def is_connect(conf: Mapping[str, str], environment: Mapping[str, str]) -> bool:
    return bool(conf.get("spark.remote") or environment.get("SPARK_REMOTE"))


def is_local(conf: Mapping[str, str], environment: Mapping[str, str]) -> bool:
    master = master_of(conf, environment)
    return bool(re.fullmatch(r"local(\[.*)?", master)) and not is_connect(conf, environment)


def master_of(conf: Mapping[str, str], environment: Mapping[str, str]) -> str:
    submitted = re.search(
        r"(?:--master[ =]|spark\.master=)['\"]?([^\s'\"]+)",
        environment.get("PYSPARK_SUBMIT_ARGS", ""),
    )
    listed = re.search(r"(?m)^\s*spark\.master[\s=:]+(\S+)", defaults_file(environment))
    said = (conf.get("spark.master"), submitted and submitted[1], listed and listed[1])
    return next(filter(None, said), environment.get("MASTER") or "local")


def defaults_file(environment: Mapping[str, str]) -> str:
    folder = environment.get("SPARK_CONF_DIR") or os.path.join(
        environment.get("SPARK_HOME", ""), "conf"
    )
    file = Path(folder, "spark-defaults.conf")
    return file.read_text(errors="replace") if file.is_absolute() and file.is_file() else ""
