"""Evidence as OpenLineage run events."""

from __future__ import annotations

from typing import Any

from pydantic import Field

from ubunye_ci import __version__
from ubunye_ci.evidence.model import Attempt, Data, Evidence
from ubunye_ci.records.record import Correlation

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


class UbunyeCorrelationRunFacet(Correlation):
    """The run facet `ubunye_correlation`: the attempt, and the release that it ran."""

    producer: str = Field(alias="_producer", json_schema_extra={"format": "uri"})
    schema_url: str = Field(alias="_schemaURL", json_schema_extra={"format": "uri"})


def runs(evidence: Evidence) -> list[list[dict[str, Any]]]:
    """Each attempt's START and closing event. Where a pod was replaced, the last one closes."""
    records: dict[str, list[Attempt]] = {}
    for attempt in evidence.attempts:
        records.setdefault(attempt.lineage.run_id, []).append(attempt)
    return [
        [_event(own[0], "START"), _event(own[-1], _ENDINGS.get(own[-1].status, "ABORT"))]
        for own in records.values()
    ]


def _event(attempt: Attempt, kind: str) -> dict[str, Any]:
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


def _dataset(data: Data, side: str, measured: bool) -> dict[str, Any]:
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
