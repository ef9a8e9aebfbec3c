"""Evidence as OpenLineage run events, and the names by which a catalogue knows runs and data."""

from __future__ import annotations

import json
import os
import posixpath
import re
import uuid
from contextlib import suppress
from typing import Any

from pydantic import Field

from ubunye_ci import __version__
from ubunye_ci.evidence.model import AttemptDataset, Evidence, JudgedAttempt, LineageRun
from ubunye_ci.project.dataset_names import DatasetName
from ubunye_ci.records.record import Correlation, RunRecord

PRODUCER = f"https://github.com/ubunye/action/tree/v{__version__}"
FACET_SCHEMA = (
    f"https://raw.githubusercontent.com/ubunye/action/v{__version__}"
    "/schemas/UbunyeCorrelationRunFacet.json"
)
_SPEC = "https://openlineage.io/spec"
_VERSIONS = {
    "ParentRunFacet": "1-1-0",
    "ErrorMessageRunFacet": "1-0-1",
    "SchemaDatasetFacet": "1-2-0",
    "InputStatisticsInputDatasetFacet": "1-0-0",
    "OutputStatisticsOutputDatasetFacet": "1-0-2",
}
_ENDINGS = {"success": "COMPLETE", "error": "FAIL"}
_OURS = uuid.uuid5(uuid.NAMESPACE_URL, "https://github.com/ubunye/action")
# Our places have one scheme for each store; the naming conventions prefer these.
_SCHEMES = {"abfs": "abfss", "wasb": "wasbs", "postgresql": "postgres", "sqlserver": "mssql"}


class UbunyeCorrelationRunFacet(Correlation):
    """The run facet `ubunye_correlation`: the attempt, and the release that it ran."""

    producer: str = Field(alias="_producer", json_schema_extra={"format": "uri"})
    schema_url: str = Field(alias="_schemaURL", json_schema_extra={"format": "uri"})


def runs(evidence: Evidence) -> list[list[dict[str, Any]]]:
    """Each attempt's START and closing event. Where a pod was replaced, the last one closes."""
    records: dict[str, list[JudgedAttempt]] = {}
    for attempt in evidence.attempts:
        records.setdefault(attempt.lineage.run_id, []).append(attempt)
    return [
        [_event(own[0], "START"), _event(own[-1], _ENDINGS.get(own[-1].status, "ABORT"))]
        for own in records.values()
    ]


def _event(attempt: JudgedAttempt, kind: str) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if attempt.correlation:
        own = {"_producer": PRODUCER, "_schemaURL": FACET_SCHEMA}
        facets["ubunye_correlation"] = {**own, **attempt.correlation.model_dump()}
    if parent := attempt.lineage_parent:
        job = {"namespace": parent.namespace, "name": parent.job}
        facets["parent"] = _facet("ParentRunFacet", run={"runId": parent.run_id}, job=job)
    if kind != "START" and attempt.error:
        facets["errorMessage"] = _facet(
            "ErrorMessageRunFacet", message=attempt.error, programmingLanguage="python"
        )
    measured = kind == "COMPLETE"
    return {
        "eventType": kind,
        "eventTime": (kind != "START" and attempt.ended_at) or attempt.started_at,
        "producer": PRODUCER,
        "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": attempt.lineage.run_id, "facets": facets},
        "job": {"namespace": attempt.lineage.namespace, "name": attempt.lineage.job},
        "inputs": [_dataset(data, "input", measured) for data in attempt.inputs],
        "outputs": [_dataset(data, "output", measured) for data in attempt.outputs],
    }


def _dataset(data: AttemptDataset, side: str, measured: bool) -> dict[str, Any]:
    found: dict[str, Any] = {"namespace": data.namespace, "name": data.name}
    if measured and data.columns:
        fields = [column.model_dump() for column in data.columns]
        found["facets"] = {"schema": _facet("SchemaDatasetFacet", fields=fields)}
    if measured and data.rows is not None:
        name = f"{side.title()}Statistics{side.title()}DatasetFacet"
        found[f"{side}Facets"] = {f"{side}Statistics": _facet(name, rowCount=data.rows)}
    return found


def _facet(name: str, **fields: Any) -> dict[str, Any]:
    schema = f"{_SPEC}/facets/{_VERSIONS[name]}/{name}.json#/$defs/{name}"
    return {"_producer": PRODUCER, "_schemaURL": schema, **fields}


def run_of(record: RunRecord, digest: str) -> LineageRun:
    correlation = record.environment.correlation
    key = correlation.correlation_id if correlation else record.run_id or digest
    return _named(key, record.task_path.replace("/", "."))


def parent_of(record: RunRecord) -> LineageRun | None:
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


def dataset_name(found: DatasetName, connector: str, record: RunRecord) -> tuple[str, str]:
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
