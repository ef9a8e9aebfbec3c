"""The scheduler's unit of work."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, Protocol

from ubunye_ci.engine.job import Outcome
from ubunye_ci.workers.protocol import Spec, Work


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

    def begin(self) -> Work | None:
        """The work for a worker; or None, having set `passed`."""
        raise NotImplementedError

    def end(self, outcome: Outcome) -> Work | None:
        """Set `passed`, or give more work for the same step."""
        raise NotImplementedError

    def block(self, cause: Step | None) -> None:
        """It will not run: `cause` did not pass or, if None, the call was cancelled."""


class Runner(Protocol):
    """A Pool, or Inline."""

    cancelled: bool
    in_process: bool
    #: The caller's Spark session, if the steps will run in one that we did not start.
    session: Any

    def run(self, steps: Sequence[Step]) -> None: ...


def active_session() -> Any:
    """The Spark session that this process already has, as on Databricks; else None."""
    sql = sys.modules.get("pyspark.sql")
    return sql and sql.SparkSession.getActiveSession()
