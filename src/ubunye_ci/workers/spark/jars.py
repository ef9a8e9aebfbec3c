"""Finding, before anything runs, the formats whose jars the JVM lacks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ubunye_ci.core.findings import Finding
from ubunye_ci.engine.job import Outcome
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers.steps import Call, Spec, Step

_DELTA = """\
  packages: [io.delta:delta-spark_{scala}:VERSION]  # the one made for Spark {spark}
  conf:
    spark.sql.extensions: io.delta.sql.DeltaSparkSessionExtension
    spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog"""
#: By file format or URL scheme: the class that serves it, and the lines under `spark:` to add.
_NEEDS = {
    "delta": ("org.apache.spark.sql.delta.sources.DeltaDataSource", _DELTA),
    "avro": (
        "org.apache.spark.sql.avro.AvroFileFormat",
        "  packages: [org.apache.spark:spark-avro_{scala}:{spark}]",
    ),
    "s3a": (
        "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "  packages: [org.apache.hadoop:hadoop-aws:{hadoop}]",
    ),
    "abfss": (
        "org.apache.hadoop.fs.azurebfs.SecureAzureBlobFileSystem",
        "  packages: [org.apache.hadoop:hadoop-azure:{hadoop}]",
    ),
}
_DRIVERS = {
    "postgresql": ("org.postgresql.Driver", "org.postgresql:postgresql"),
    "sqlserver": (
        "com.microsoft.sqlserver.jdbc.SQLServerDriver",
        "com.microsoft.sqlserver:mssql-jdbc",
    ),
    "sqlite": ("org.sqlite.JDBC", "org.xerial:sqlite-jdbc"),
    "h2": ("org.h2.Driver", "com.h2database:h2"),
}


@dataclass(frozen=True)
class Need:
    what: str
    java_class: str
    lines: str
    keys: tuple[str, ...]


def needs(task: Task) -> Iterator[Need]:
    for side in ("inputs", "outputs"):
        for name, block in task.blocks(side).items():
            keys, connector = ("CONFIG", side, name), block.get("format")
            default = (
                "delta" if connector == "delta" or (connector, side) == ("unity", "outputs") else ""
            )
            file_format = str(block.get("file_format") or default).lower()
            for what in (file_format, str(block.get("path")).partition("://")[0]):
                if what in _NEEDS:
                    yield Need(what, *_NEEDS[what], keys)
            if connector == "jdbc":
                database = str(block.get("url")).removeprefix("jdbc:").partition(":")[0]
                driver, package = _DRIVERS.get(database, (None, "GROUP:ARTIFACT"))
                if driver := block.get("driver") or driver:
                    lines = f"  packages: [{package}:VERSION]  # or, for a file: jars: [PATH]"
                    yield Need(f"the JDBC driver {driver}", str(driver), lines, keys)


class Probe(Step):
    """Asks the JVM that the tasks would run in, since jars reach it in many ways."""

    title = "checking jars"

    def __init__(self, spec: Spec, tasks: list[Task]) -> None:
        self.spec, self._tasks = spec, tasks
        self.missing: dict[str, list[Finding]] = {}

    def begin(self) -> Call:
        return Call(
            f"{__name__}:look_up", [need.java_class for t in self._tasks for need in needs(t)]
        )

    def end(self, outcome: Outcome) -> None:
        self.passed = True  # a worker that cannot start is for the tasks to report
        for task in self._tasks if outcome.value else ():
            for need in {need.java_class: need for need in needs(task)}.values():
                if need.java_class in outcome.value["absent"]:
                    message = (
                        f"Spark has no jar for {need.what}. Add these lines to ubunye-ci.yaml."
                    )
                    finding = task.finding("missing-jar", message, *need.keys)
                    finding.snippet = "spark:\n" + need.lines.format(**outcome.value)
                    self.missing.setdefault(task.id, []).append(finding)


def look_up(spark: Any, classes: list[str]) -> dict[str, Any]:
    """Runs in a worker."""
    java = spark.sparkContext._jvm
    loader = java.Thread.currentThread().getContextClassLoader()
    return {
        "absent": [
            name for name in classes if not loader.getResource(name.replace(".", "/") + ".class")
        ],
        "spark": spark.version,
        "scala": java.scala.util.Properties.versionNumberString().rpartition(".")[0],
        "hadoop": java.org.apache.hadoop.util.VersionInfo.getVersion(),
    }
