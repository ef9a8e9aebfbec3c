"""The scheduler's unit of work, and what tells one kind of worker from another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ubunye_ci.engine.job import Job, Outcome

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Spec:
    """Steps with equal specs can share a worker."""

    python: str
    backend: str
    workdir: str
    #: Secrets may be in it.
    environment: Pairs = field(repr=False)
    #: The Spark settings that are fixed when a JVM starts.
    conf: Pairs = field(default=(), repr=False)
    #: Every input is local and small, so starting quickly matters more than throughput.
    small: bool = False
    #: Tables live in one JVM's memory, or in a metastore that only one JVM can open.
    single: bool = False
    #: The master of the cluster that its JVM gets executors from.
    cluster: str = ""

    @cached_property
    def holds(self) -> frozenset[str]:
        """What no other JVM can have while this one lives."""
        conf = dict(self.conf)
        metastore = conf.get("spark.sql.catalogImplementation") == "hive"
        # A standalone master gives an application every core, unless it asks for fewer.
        all_cores = self.cluster.startswith("spark://") and "spark.cores.max" not in conf
        return frozenset([self.workdir] * metastore + [self.cluster] * all_cores)


@dataclass(frozen=True)
class Call:
    """Run `module:function(spark, argument)` in a worker; its JSON result is `Outcome.value`."""

    name: str
    argument: Any = None


class Step:
    """Subclasses say what to run and take the outcome. All methods run on the main thread."""

    title = ""
    #: None for a step that settles itself in `begin`.
    spec: Spec | None = None
    timeout: float | None = None
    #: It is blocked unless all of these pass.
    needs: Sequence[Step] = ()
    #: It only waits for these.
    follows: Sequence[Step] = ()
    #: Set once the step is over.
    passed: bool | None = None

    def begin(self) -> Job | Call | None:
        """The work for a worker; or None, having set `passed`."""
        raise NotImplementedError

    def end(self, outcome: Outcome) -> Job | Call | None:
        """Set `passed`, or give more work for the same step."""
        raise NotImplementedError

    def block(self, cause: Step | None) -> None:
        """It will not run: `cause` did not pass or, if None, the call was cancelled."""
