"""The settings that we give a JVM where the user has given none."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

from ubunye_ci.installer import cache
from ubunye_ci.project import catalogs, spark_settings
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers.spark.tuning import NO_EFFECT_ON_RESULTS, QUICK_JAVA, QUICK_START

#: Inputs up to this size in all count as small.
SMALL_BYTES = 16_000_000
_JAVA_OPTIONS = ("SPARK_SUBMIT_OPTS", "JDK_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS")


def with_defaults(
    conf: Mapping[str, str], environment: Mapping[str, str], small: bool
) -> dict[str, str]:
    """Add our settings to a JVM's, wherever the user has not spoken in any of Spark's ways."""
    said = spark_settings.with_launcher(conf, environment)
    ours = {**NO_EFFECT_ON_RESULTS, **(QUICK_START if small else {})}
    java = " ".join([*said, *(environment.get(name, "") for name in _JAVA_OPTIONS)])
    if small and not re.search("JavaOptions|-XX:", java):
        ours["spark.driver.defaultJavaOptions"] = QUICK_JAVA
    if "spark.jars.packages" in said:
        ours["spark.jars.ivy"] = str(cache.root() / "envs" / "ivy")
    return {**{key: value for key, value in ours.items() if key not in said}, **conf}


def inputs_are_small(tasks: Iterable[Task]) -> bool:
    paths = set()
    for task in tasks:
        for dataset in chain(*task.reads.values()):
            if dataset.kind == "local":
                paths.add(dataset.path)
            elif dataset.kind == "table" and catalogs.is_local(task):
                paths.add(catalogs.folder(task) / "tables")
            else:
                return False
    return files_are_small(paths)


def files_are_small(paths: Iterable[Path]) -> bool:
    total = 0
    for path in paths:
        for file in [path] if path.is_file() else path.rglob("*"):
            total += 1000 + (file.stat().st_size if file.is_file() else 0)
            if total > SMALL_BYTES:
                return False
    return True
