"""The settings that we give a JVM where the user has given none."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

from ubunye_ci.installer import cache
from ubunye_ci.project import spark_settings
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers.spark.tuning import NO_EFFECT_ON_RESULTS, QUICK_JAVA, QUICK_START

#: Inputs up to this size in all count as small.
SMALL_BYTES = 16_000_000


def with_defaults(
    conf: Mapping[str, str], environment: Mapping[str, str], small: bool
) -> dict[str, str]:
    """Add our settings to a JVM's, wherever the user has not spoken in any of Spark's ways."""
    if spark_settings.is_connect(conf, environment):
        return dict(conf)
    said = " ".join(
        [
            *conf,
            *(
                environment.get(n, "")
                for n in (
                    "PYSPARK_SUBMIT_ARGS",
                    "SPARK_SUBMIT_OPTS",
                    "JDK_JAVA_OPTIONS",
                    "JAVA_TOOL_OPTIONS",
                    "_JAVA_OPTIONS",
                )
            ),
            spark_settings.defaults_file(environment),
        ]
    )
    ours = {**NO_EFFECT_ON_RESULTS, **(QUICK_START if small else {})}
    if small and not re.search(r"(?i)java-?options|-XX:", said):
        ours["spark.driver.defaultJavaOptions"] = QUICK_JAVA
    if "packages" in said:
        ours["spark.jars.ivy"] = str(cache.root() / "envs" / "ivy")
    return {**{key: value for key, value in ours.items() if key not in said}, **conf}


def inputs_are_small(tasks: Iterable[Task]) -> bool:
    paths = set()
    for place in chain.from_iterable(chain(*task.reads.values()) for task in tasks):
        if place.kind != "local":
            return False
        paths.add(place.path)
    return files_are_small(paths)


def files_are_small(paths: Iterable[Path]) -> bool:
    total = 0
    for path in paths:
        for file in [path] if path.is_file() else path.rglob("*"):
            total += 1000 + (file.stat().st_size if file.is_file() else 0)
            if total > SMALL_BYTES:
                return False
    return True
