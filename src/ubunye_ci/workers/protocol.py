"""What the command and a worker say to each other.

Requests are pickled, so that a config arrives exactly as it was read. Replies come from a process
that runs users' code, so they are JSON and are validated.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Generic, Literal, TypeVar

from ubunye_ci.engine.job import Job, Outcome

T = TypeVar("T")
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
    #: For the driver's class path.
    jars: tuple[str, ...] = ()
    #: The jars that also hold a Python package.
    python_jars: tuple[str, ...] = ()
    #: The local catalog's folder, if its tables are kept there.
    catalog: str = ""

    @cached_property
    def holds(self) -> frozenset[str]:
        """What no other JVM can have while this one lives."""
        conf = dict(self.conf)
        metastore = conf.get("spark.sql.catalogImplementation") == "hive"
        # A standalone master gives an application every core, unless it asks for fewer.
        all_cores = self.cluster.startswith("spark://") and "spark.cores.max" not in conf
        return frozenset([self.catalog or self.workdir] * metastore + [self.cluster] * all_cores)


@dataclass(frozen=True)
class Setup:
    """A worker's first request."""

    variables: dict[str, str]
    spec: Spec
    scratch: str
    #: Printed after each piece of work, so that the command knows that it has the whole log.
    end_of_log: bytes


@dataclass(frozen=True)
class FunctionCall(Generic[T]):
    """Run `function(spark, argument)` in a worker. Its JSON result is `Outcome.value`."""

    function: Callable[[Any, T], object]
    argument: T


Work = Job | FunctionCall[Any]


@dataclass
class Reply:
    #: `unfit`: the worker cannot start. `progress`: the outcome so far, in case it dies.
    kind: Literal["ready", "unfit", "progress", "done"]
    outcome: Outcome = field(default_factory=Outcome)
    #: Whether the worker may be given more work.
    reusable: bool = True

    def encode(self) -> bytes:
        outcome = {
            **vars(self.outcome),
            **{key: list(map(vars, getattr(self.outcome, key))) for key in ("faults", "warnings")},
            **({"record": None} if self.kind == "progress" else {}),
        }
        return json.dumps({**vars(self), "outcome": outcome}, default=str).encode() + b"\n"


def decode(line: bytes) -> Reply:
    """Raises ValueError for a line that is no reply."""
    return _validator()(json.loads(line))


@cache
def _validator() -> Callable[[object], Reply]:
    from pydantic import TypeAdapter

    return TypeAdapter(Reply).validate_python
