"""Run records in the engine's format.

The engine's own recorder swallows its errors, which leaves a successful run `running`, and it
starts too late to see a bad config or import. So we fill its record ourselves.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

import ubunye
from ubunye.config.hashing import config_hash
from ubunye.core.secrets import redact_url, redact_variables
from ubunye.lineage import evidence
from ubunye.lineage.context import RunContext, StepRecord

from ubunye_ci.engine.job import Job

#: Fields that programs match on, and that never hold a user's secret.
UNMASKED = frozenset(
    {"run_id", "task_path", "usecase", "package", "task_name", "status", "started_at", "ended_at"}
    | {"config_hash", "code_hash", "environment_hash", "environment.correlation"}
    | {f"environment.observed.{key}" for key in ("pack_id", "deploy.release_id")}
    | {"environment.observed.deploy.deployment_id"}
    | {f"{side}.{key}" for side in ("inputs", "outputs") for key in ("data_hash", "schema_hash")}
)

environment = functools.cache(evidence.environment)


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


def begin(job: Job, *, in_worker: bool) -> dict[str, Any]:
    """The record of an attempt that has done nothing yet. Only a worker knows its packages."""
    usecase, package, name = job.task_id.split("/")
    packages = environment() if in_worker else {}
    context = RunContext(
        run_id=job.run_id,
        task_path=job.task_id,
        usecase=usecase,
        package=package,
        task_name=name,
        profile=job.mode,
        model=str(job.config.get("MODEL") or "etl"),
        version=str(job.config.get("VERSION") or "0.0.0-dev"),
        config_hash="",
        started_at=now(),
        status="interrupted",
        engine_version=ubunye.__version__,
        backend=job.backend,
        variables=redact_variables(job.variables),
        code_hash=evidence.code_hash(job.folder) if in_worker else None,
        environment=dict(packages),
        environment_hash=evidence.environment_hash(packages) if in_worker else None,
    )
    record = dict(vars(context))
    for side in ("inputs", "outputs"):
        record[side] = [vars(step(side, *item)) for item in blocks(job.config, side).items()]
    return record


def hash_config(dumped: Mapping[str, Any]) -> str:
    return str(config_hash(dumped))


def blocks(config: Mapping[str, Any], side: str) -> dict[str, dict[str, Any]]:
    section = config.get("CONFIG")
    found = section.get(side) if isinstance(section, dict) else None
    found = found if isinstance(found, dict) else {}
    return {str(name): block for name, block in found.items() if isinstance(block, dict)}


def step(side: str, name: str, block: Mapping[str, Any]) -> Any:
    given = {key: str(value) for key, value in block.items() if value is not None}
    if "tbl_name" in given and "sql" not in given:
        # The engine can only name a table that is spelt one of two ways.
        parts = (
            given.get("catalog"),
            given.get("db_name") or given.get("schema"),
            given["tbl_name"],
        )
        given.setdefault("table", ".".join(filter(None, parts)))
    entry = StepRecord.from_io_cfg(name, side.removesuffix("s"), given)
    entry.location = redact_url(entry.location)
    return entry
