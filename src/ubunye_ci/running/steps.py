"""The scheduler's unit of work, and what tells one kind of worker from another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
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

    @property
    def holds_metastore(self) -> bool:
        return ("spark.sql.catalogImplementation", "hive") in self.conf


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
