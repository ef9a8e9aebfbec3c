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
from ubunye_ci.project import spark_settings
from ubunye_ci.project.packs import DeployedCode
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers.protocol import Spec
from ubunye_ci.workers.spark import connectors, distribution
from ubunye_ci.workers.spark.connectors import Connector
from ubunye_ci.workers.spark.distribution import Distribution
from ubunye_ci.workers.spark.jars import Jars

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
    # A metastore's driver, or a warehouse in a bucket.
    settings = {value for task in on_spark for value in spark_settings.of_task(task).values()}
    if tables is None:
        used = chain.from_iterable(chain(*t.reads.values(), *t.writes.values()) for t in tasks)
        tables = any(one.kind == "table" for one in used) or bool(_USES_TABLES.search(code))
    likely = connectors.in_text("\n".join([code, *settings])) | (
        {connectors.DELTA} if tables else set()
    )
    return Needs(
        frozenset(chain(*map(connectors.of_block, blocks))), frozenset(likely), tables, small
    )


def code_of(task: Task) -> str:
    files = DeployedCode(task.request.workdir, Path(task.folder.anchor)).files(task)
    paths = (Path(file) for file in sorted(files) if file.lower().endswith((".py", ".sql")))
    scripts = " .sql( " * any(
        name.lower().endswith(".sql") for name in task.settings.before + task.settings.after
    )
    return scripts + "\n".join(p.read_text("utf-8", "replace") for p in paths if p.is_file())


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
    for side in ("inputs", "outputs"):
        for name, block in task.blocks(side).items():
            for connector in connectors.of_block(block):
                if not (
                    connector.coordinates(spark)
                    or Jars(spark, conf, task.environment).has(connector)
                ):
                    message = (
                        f"We know no jar for {connector.name} on Spark {spark.version}. Name one."
                    )
                    finding = task.finding("missing-jar", message, "CONFIG", side, name)
                    finding.snippet = (
                        "spark:\n  packages: [GROUP:ARTIFACT:VERSION]  # or jars: [FILE]"
                    )
                    yield finding
