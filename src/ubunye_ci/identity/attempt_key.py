"""Which attempt, of which CI or orchestrator run, this process is."""

from __future__ import annotations

from functools import cache

from ubunye_ci import platforms
from ubunye_ci.core.files import digest_of
from ubunye_ci.identity import job_parameters
from ubunye_ci.identity.databricks import Databricks
from ubunye_ci.identity.model import Position
from ubunye_ci.identity.providers import Airflow, Ci, Declared


def current() -> tuple[str | None, int | None]:
    """A key that all retries of this run share, and this attempt's number. None on a laptop."""
    found = position()
    return (digest_of([found.platform, found.run]), found.number) if found else (None, None)


@cache
def asked_number() -> int | None:
    """For a CI whose variables do not number its attempts. It costs a request."""
    found = position()
    can_ask = found and found.is_ci and platforms.is_entered()
    return platforms.enter().look_up_attempt() if can_ask else None


def position() -> Position | None:
    """An orchestrator comes before a CI, in which its workers may have been started."""
    declared = Declared().position() or Databricks().position(job_parameters())
    return declared or Airflow().position() or Ci().position()
