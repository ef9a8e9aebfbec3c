"""A task's Spark settings, split into what its JVM and what its session must be given."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from ubunye_ci.core.errors import UsageError
from ubunye_ci.project.tasks import Task

# Spark's StaticSQLConf. Every other spark.sql key can be set on a session.
_STATIC_SQL = re.compile(
    r"spark\.sql\.(extensions.*|catalogImplementation|warehouse\.dir|globalTempDatabase|ui\..*|event\..*"
    r"|queryExecutionListeners|cache\.serializer|codegen\.(cache\.maxEntries|comments)|debug|defaultUrl.*"
    r"|filesourceTableRelationCacheSize|sources\.(schemaStringLengthThreshold|disabledJdbc.*)|.*[mM]axThread.*"
    r"|metadataCacheTTLSeconds|catalog\.spark_catalog.*|hive\.(metastore\.|version|thriftServer).*"
    r"|streaming\.(ui\..*|streamingQueryListeners)|legacy\.sessionInitWithConfigDefaults)"
)
_FLAGS = {
    "--master": "spark.master",
    "--jars": "spark.jars",
    "--packages": "spark.jars.packages",
    "--repositories": "spark.jars.repositories",
    "--driver-class-path": "spark.driver.extraClassPath",
    "--driver-java-options": "spark.driver.extraJavaOptions",
}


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
    return (
        with_launcher(conf, environment).get("spark.master") or environment.get("MASTER") or "local"
    )


def with_launcher(conf: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """The settings over those of PYSPARK_SUBMIT_ARGS, and those over spark-defaults.conf."""
    return {
        **_of_launcher(conf_folder(environment), environment.get("PYSPARK_SUBMIT_ARGS", "")),
        **conf,
    }


def conf_folder(environment: Mapping[str, str]) -> str | None:
    home = environment.get("SPARK_HOME")
    return environment.get("SPARK_CONF_DIR") or (home and os.path.join(home, "conf"))


@cache
def _of_launcher(folder: str | None, arguments: str) -> dict[str, str]:
    try:
        words = [
            part
            for word in shlex.split(arguments)
            for part in re.split(r"^(--[\w-]+)=", word)
            if part
        ]
    except ValueError as error:
        raise UsageError(f"PYSPARK_SUBMIT_ARGS cannot be read: {error}.") from None
    flags = list(itertools.pairwise(words))
    default = folder and os.path.join(folder, "spark-defaults.conf")
    file = Path(dict(flags).get("--properties-file") or default or "")
    text = file.read_text(errors="replace") if file.is_file() else ""
    found = dict(re.findall(r"(?m)^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*?)\s*$", text))
    for flag, value in flags:
        if flag in ("--conf", "-c"):
            key, _, setting = value.partition("=")
            found[key] = setting
        elif flag in _FLAGS:
            found[_FLAGS[flag]] = value
    return found
