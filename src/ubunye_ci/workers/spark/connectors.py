"""The formats, file systems and databases that Spark has no jars for, and which a task uses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ubunye_ci.workers.spark.distribution import Distribution

_DELTAS = {
    "3.5": "delta-spark_{scala}:3.3.2",
    "4.0": "delta-spark_{scala}:4.0.1",
    "4.1": "delta-spark_4.1_{scala}:4.4.1",
    "4.2": "delta-spark_4.2_{scala}:4.4.1",
    "4.3": "delta-spark_4.3_{scala}:4.5.0",
}
_S3A = "org.apache.hadoop.fs.s3a.S3AFileSystem"


@dataclass(frozen=True)
class Connector:
    name: str
    java_class: str
    #: Maven coordinates, with the Spark's `{version}`, `{scala}` and `{hadoop}` left open.
    package: str = ""
    #: How a config or code shows that it uses this.
    sign: str = field(default="", compare=False)
    #: Groups that it can do without.
    excluded: tuple[str, ...] = ()

    def coordinates(self, spark: Distribution) -> str | None:
        """None where we know of no jar that fits."""
        package = self.package
        if self is DELTA:
            # Delta 3.3 uses what Spark gained in 3.5.3.
            early = spark.version in ("3.5.0", "3.5.1", "3.5.2")
            known = "delta-spark_{scala}:3.2.0" if early else _DELTAS.get(spark.minor)
            package = f"io.delta:{known}" if known else ""
        return package.format(**vars(spark)) or None


def _driver(scheme: str, java_class: str, package: str) -> Connector:
    return Connector(f"the JDBC driver {java_class}", java_class, package, f"jdbc:{scheme}:")


def _format(name: str) -> str:
    """As the engine, Spark's API or SQL names it."""
    return rf"""format\W{{1,4}}{name}["']|\b(using|to) {name}\b|\b{name}\.`"""


DELTA = Connector(
    "Delta",
    "org.apache.spark.sql.delta.sources.DeltaDataSource",
    sign=_format("delta") + r"|(from|import) delta\b",
    excluded=("io.unitycatalog",),  # only for tables whose commits that server manages
)
S3 = Connector("S3A", _S3A, "org.apache.hadoop:hadoop-aws:{hadoop}", r"\bs3[an]?://")
AVRO = Connector(
    "Avro",
    "org.apache.spark.sql.avro.AvroFileFormat",
    "org.apache.spark:spark-avro_{scala}:{version}",
    _format("avro") + r"|pyspark\.sql\.avro",
)
KNOWN = (
    DELTA,
    S3,
    Connector(
        "ABFS",
        "org.apache.hadoop.fs.azurebfs.SecureAzureBlobFileSystem",
        "org.apache.hadoop:hadoop-azure:{hadoop}",
        r"\babfss?://",
    ),
    AVRO,
    _driver("postgresql", "org.postgresql.Driver", "org.postgresql:postgresql:42.7.15"),
    _driver("mysql", "com.mysql.cj.jdbc.Driver", "com.mysql:mysql-connector-j:9.7.0"),
    _driver("mariadb", "org.mariadb.jdbc.Driver", "org.mariadb.jdbc:mariadb-java-client:3.5.11"),
    _driver(
        "sqlserver",
        "com.microsoft.sqlserver.jdbc.SQLServerDriver",
        "com.microsoft.sqlserver:mssql-jdbc:13.6.2.jre11",
    ),
    _driver("oracle", "oracle.jdbc.OracleDriver", "com.oracle.database.jdbc:ojdbc11:23.26.4.0.0"),
    _driver("sqlite", "org.sqlite.JDBC", "org.xerial:sqlite-jdbc:3.54.1.0"),
    _driver("h2", "org.h2.Driver", "com.h2database:h2:2.4.240"),
)


def in_text(text: str) -> set[Connector]:
    return {one for one in KNOWN if re.search(one.sign, text, re.IGNORECASE)}


def of_block(block: Mapping[str, Any]) -> set[Connector]:
    """For an input or output. One for which we know no jar has no `package`."""
    said = [str(block.get(key) or "") for key in ("path", "url", "sql")]
    if block.get("format") == "jdbc":
        said = said[1:2]  # its query is for the database, not for Spark
    elif block.get("format") == "rest_api":
        said = []
    formats = [f"using {block.get(key)}" for key in ("format", "file_format")]
    found = in_text("\n".join([*said, *formats]))
    if driver := block.get("format") == "jdbc" and block.get("driver"):
        # A driver's older or longer name lies in the same package.
        alike = (
            one for one in KNOWN if one.java_class.split(".")[:2] == str(driver).split(".")[:2]
        )
        return {next(alike, None) or Connector(f"the JDBC driver {driver}", str(driver))}
    return found


def settings(used: Iterable[Connector], environment: Mapping[str, str]) -> dict[str, str]:
    """The Spark settings that these need."""
    conf = {}
    if DELTA in used:
        conf["spark.sql.extensions"] = "io.delta.sql.DeltaSparkSessionExtension"
        conf["spark.sql.catalog.spark_catalog"] = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
    if S3 in used:
        conf["spark.hadoop.fs.s3.impl"] = conf["spark.hadoop.fs.s3n.impl"] = _S3A
        # Hadoop reads AWS's variables for keys, but not those for the server.
        if url := environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL"):
            conf["spark.hadoop.fs.s3a.endpoint"] = url
            conf["spark.hadoop.fs.s3a.path.style.access"] = "true"
        if region := environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION"):
            conf["spark.hadoop.fs.s3a.endpoint.region"] = region
    return conf
