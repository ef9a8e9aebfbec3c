"""What tasks need of a JVM: which jars, and whether a catalog."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.findings import Finding
from ubunye_ci.project import scripts, spark_settings
from ubunye_ci.project.packs import DeployedCode, text_of
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers.protocol import Spec
from ubunye_ci.workers.spark import connectors, distribution
from ubunye_ci.workers.spark.connectors import Connector
from ubunye_ci.workers.spark.distribution import Distribution
from ubunye_ci.workers.spark.jars import Jars

_NAME_A_JAR = "spark:\n  packages: [GROUP:ARTIFACT:VERSION]  # or jars: [FILE]"
_USES_TABLES = re.compile(
    r"saveAsTable|writeTo|insertInto|toTable|forName|\.(table|sql)\(|\.catalog\."
)


@dataclass(frozen=True)
class Needs:
    """What tasks need of a JVM. Tasks that are to share one are given the needs of them all."""

    #: Named by a config, so the task cannot run without them.
    required: frozenset[Connector] = frozenset()
    #: Only guessed at from code, or from the use of tables.
    likely: frozenset[Connector] = frozenset()
    tables: bool = False
    #: Every input is local and small.
    small: bool = False


def needs_of(
    tasks: Sequence[Task],
    blocks: Iterable[Mapping[str, Any]],
    *,
    tables: bool | None = None,
    small: bool,
) -> Needs:
    """`blocks` are the inputs and outputs that will be used. `tables` is found out if not given."""
    on_spark = [task for task in tasks if task.backend == "spark"]
    code = "\n".join(map(code_of, on_spark))
    # The AWS SDK is large, and in code `s3://` is more often for boto3.
    likely = connectors.in_text(code.replace("s3://", ""))
    if tables is False:  # a sandbox with no live input reaches no service
        likely &= {connectors.DELTA, connectors.AVRO}
    else:  # for a metastore's driver, or a warehouse in a bucket
        settings = {value for task in on_spark for value in spark_settings.of_task(task).values()}
        likely |= connectors.in_text("\n".join(settings))
        tables = tables or bool(_USES_TABLES.search(code)) or any(map(_names_tables, on_spark))
    likely |= {connectors.DELTA} if tables else set()
    required = frozenset(chain(*map(connectors.of_block, blocks)))
    return Needs(required, frozenset(likely), tables, small)


def _names_tables(task: Task) -> bool:
    datasets = chain(*task.reads.values(), *task.writes.values())
    has_sql = any(path.suffix.lower() == ".sql" for path in scripts.paths(task))
    return has_sql or any(dataset.kind == "table" for dataset in datasets)


def code_of(task: Task) -> str:
    return text_of(DeployedCode(task.request.workdir, Path(task.folder.anchor)).files(task))


def jars_for(spark: Distribution, task: Task, conf: Mapping[str, str], needs: Needs) -> Jars:
    jars = Jars(spark, conf, task.environment)
    for connector in (one for one in connectors.KNOWN if one in needs.required | needs.likely):
        with nullcontext() if connector in needs.required else suppress(Failure):
            jars.add(connector)
    return jars


def missing_jars(task: Task, spec: Spec) -> Iterator[Finding]:
    """For each input or output that neither the user's jars nor ours can serve."""
    conf = spark_settings.of_task(task)
    if task.backend != "spark" or spark_settings.is_connect(conf, task.environment):
        return
    spark = distribution.find(spec.python, task.environment.get("SPARK_HOME"))
    jars = Jars(spark, conf, task.environment)
    for side in ("inputs", "outputs"):
        for name, block in task.blocks(side).items():
            for one in connectors.of_block(block):
                if not (one.coordinates(spark) or jars.has(one)):
                    message = f"We know no jar for {one.name} on Spark {spark.version}. Name one."
                    finding = task.finding("missing-jar", message, "CONFIG", side, name)
                    yield finding.model_copy(update={"snippet": _NAME_A_JAR})
