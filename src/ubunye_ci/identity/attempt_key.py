"""Which attempt, of which CI or orchestrator run, this process is."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache

from ubunye_ci import platforms
from ubunye_ci.core.files import digest_of
from ubunye_ci.identity import job_parameters
from ubunye_ci.identity.databricks import Databricks
from ubunye_ci.identity.model import scalars
from ubunye_ci.platforms.base import Facts


@dataclass(frozen=True)
class Position:
    platform: str
    #: The same over all retries.
    run: dict[str, str]
    #: Differs between retries.
    retry: dict[str, str]
    number: int | None
    url: str | None = None
    is_ci: bool = False


def current() -> tuple[str | None, int | None]:
    """A key that all retries of this run share, and this attempt's number. None on a laptop."""
    found = position()
    return (digest_of([found.platform, found.run]), found.number) if found else (None, None)


@cache
def asked_number() -> int | None:
    """For a CI whose variables do not number its attempts. It costs a request."""
    found = position()
    return platforms.enter().look_up_attempt() if found and found.is_ci and _entered() else None


def position() -> Position | None:
    """An orchestrator comes before a CI, in which its workers may have been started."""
    return _declared() or _databricks() or _airflow() or _ci()


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _counted(
    platform: str, run: dict[str, object], name: str, count: str | None, url: str | None = None
) -> Position:
    number = int(count) if count and count.isdecimal() else None
    return Position(platform, scalars(run), scalars({name: count}), number, url)


def _declared() -> Position | None:
    if not (key := _variable("UBUNYE_RUN_KEY")):
        return None
    count, url = _variable("UBUNYE_ATTEMPT"), _variable("UBUNYE_RUN_URL")
    return _counted("orchestrator", {"run_key": key}, "attempt", count, url)


def _databricks() -> Position | None:
    parameters = job_parameters()
    found = Databricks().identity(parameters, None)
    if "job_run_id" not in found:
        return None
    job, run, host = found.get("job_id"), found["job_run_id"], found.get("workspace")
    return _counted(
        "databricks",
        {"job_id": job, "job_run_id": run, "task_key": found.get("task_key")},
        "execution_count",
        parameters.get("execution_count"),
        f"https://{host}/jobs/{job}/runs/{run}" if host and job else None,
    )


def _airflow() -> Position | None:
    dag, run = _variable("AIRFLOW_CTX_DAG_ID"), _variable("AIRFLOW_CTX_DAG_RUN_ID")
    if not (dag and run):
        return None
    return _counted(
        "airflow",
        {
            "dag_id": dag,
            "task_id": _variable("AIRFLOW_CTX_TASK_ID"),
            "run_id": run,
            "map_index": _variable("UBUNYE_MAP_INDEX")
            or "-1",  # as Airflow numbers an unmapped task
        },
        "try_number",
        _variable("AIRFLOW_CTX_TRY_NUMBER"),
        _variable("UBUNYE_RUN_URL"),
    )


def _ci() -> Position | None:
    facts = _facts()
    if not (facts.platform and facts.job_run_id):
        return None
    run = {
        "repository": facts.workspace,
        "workflow": facts.job_id,
        "run_id": facts.job_run_id,
        "job": facts.task_key,
        "leg": facts.leg,
        "use": facts.use,
    }
    retry = scalars({"attempt": facts.attempt_key})
    return Position(facts.platform, scalars(run), retry, facts.attempt, facts.run_url, is_ci=True)


def _facts() -> Facts:
    """Only the entered platform has counted the job's uses, but a library call must not enter."""
    return platforms.enter().facts if _entered() else platforms.read_facts()


def _entered() -> bool:
    return bool(platforms.enter.cache_info().currsize)
