"""The names and UUIDs by which a lineage catalogue knows runs, jobs and datasets."""

from __future__ import annotations

import json
import os
import posixpath
import re
import uuid
from contextlib import suppress

from ubunye_ci.evidence.model import LineageRun
from ubunye_ci.project.dataset_names import DatasetName
from ubunye_ci.records.record import RunRecord

_OURS = uuid.uuid5(uuid.NAMESPACE_URL, "https://github.com/ubunye/action")
# Our places have one scheme for each store; the naming conventions prefer these.
_SCHEMES = {"abfs": "abfss", "wasb": "wasbs", "postgresql": "postgres", "sqlserver": "mssql"}


def run(record: RunRecord, digest: str) -> LineageRun:
    correlation = record.environment.correlation
    key = correlation.correlation_id if correlation else record.run_id or digest
    return _named(key, record.task_path.replace("/", "."))


def parent(record: RunRecord) -> LineageRun | None:
    """The run that the orchestrator announced; otherwise one for its whole DAG run or workflow."""
    with suppress(ValueError):
        namespace, job, run_id = (record.environment.observed.lineage_parent or "").rsplit("/", 2)
        return LineageRun(run_id=str(uuid.UUID(run_id)), namespace=namespace, job=job)
    identity, correlation = record.environment.identity, record.environment.correlation
    key = [identity.get(name) for name in ("platform", "workspace", "job_id", "job_run_id")]
    if key[3]:
        return _named(json.dumps(key), key[2] or key[0] or "run")
    if correlation and (declared := correlation.coordinates.get("run_key")):
        return _named(json.dumps([correlation.platform, declared]), correlation.platform)
    return None


def _named(key: str, job: str) -> LineageRun:
    run_id = uuid.uuid5(_OURS, key.encode(errors="backslashreplace").decode())
    namespace = os.environ.get("OPENLINEAGE_NAMESPACE") or "ubunye"
    return LineageRun(run_id=str(run_id), namespace=namespace, job=job)


def dataset(found: DatasetName, connector: str, record: RunRecord) -> tuple[str, str]:
    """The namespace and name, as near to OpenLineage's conventions as a config tells."""
    if found.kind == "local":
        return "file", posixpath.join(record.root, found.name)
    if found.kind == "table":
        identity = record.environment.identity
        host = identity.get("workspace") if identity.get("platform") == "databricks" else None
        namespace = "databricks" if connector == "unity" else "hive"
        return f"databricks://{host}" if host else namespace, found.name.removeprefix("*.")
    url = re.fullmatch(r"(?s)(?:jdbc:)?([\w+.-]+)://([^/]*)/?(.*)", found.name)
    if not url:
        return found.kind, found.name
    scheme, host, path = url.groups()
    if scheme == "dbfs":
        return "dbfs", f"/{host}/{path}".rstrip("/")
    if found.kind == "jdbc":
        path = ".".join(part for part in re.split("[/.]", path) if part != "*")
    return f"{_SCHEMES.get(scheme, scheme)}://{host}", path or "/"
