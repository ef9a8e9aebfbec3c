"""The engine's backends, made for one task."""

from __future__ import annotations

import functools
from typing import Any

from ubunye.adapters.spark.catalog import set_catalog_and_schema
from ubunye.core import backends
from ubunye.core.interfaces import Backend

from ubunye_ci.engine.job import Job


@functools.cache
def _checked_class(name: str) -> Any:
    cls = backends.load_class(name)
    if backends.missing_packages(cls):
        backends.create(name)  # raises, naming what to install
    return cls


def installed() -> list[str]:
    return list(backends.available())


def warm(name: str) -> None:
    """Import what the first task on this backend would."""
    _checked_class(name)


def create(job: Job, spark: Any = None) -> Any:
    """A backend that is not started yet. With `spark`, it works in that session."""
    if spark is None:
        return _checked_class(job.backend).create(
            app_name=f"ubunye:{job.task_id}", conf=job.spark_conf
        )
    backend = _checked_class("databricks")(spark=spark, conf=job.spark_conf)
    backend.name = job.backend
    return backend


def callers(job: Job, choice: Any = None, spark: Any = None) -> Any:
    """The backend that the engine's own API would use: the caller's session, if there is one."""
    if choice is not None and spark is not None:
        raise ValueError("Pass backend= or spark=, not both: spark= already picks the backend.")
    if isinstance(choice, Backend):
        return choice
    ambient = _checked_class("databricks") if choice in (None, "spark") else None
    if ambient and (spark is not None or ambient.from_platform()):
        return ambient(spark=spark, conf=job.spark_conf)
    return backends.create(choice, app_name=f"ubunye:{job.task_id}", conf=job.spark_conf)


def start(backend: Any, job: Job) -> None:
    backend.start()
    set_catalog_and_schema(backend, catalog=job.catalog, schema=job.schema)
