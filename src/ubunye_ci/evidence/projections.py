"""Writing evidence and its projections, and sending them where the standard variables say."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ubunye_ci.core.files import write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.evidence import openlineage, otlp, prometheus
from ubunye_ci.evidence.model import Evidence

_ATTEMPTS_PER_REQUEST = 200


class _Collector(NamedTuple):
    variable: str
    url: str
    headers: dict[str, str]
    batches: list[list[dict[str, Any]]]


def write(evidence: Evidence, folder: Path, redactor: Redactor) -> None:
    events = (json.dumps(event) + "\n" for run in openlineage.runs(evidence) for event in run)
    metrics = otlp.request(evidence.attempts, _resource(redactor))
    write_whole(folder / "evidence.json", evidence.model_dump_json(indent=2) + "\n")
    write_whole(folder / "openlineage.jsonl", "".join(events))
    write_whole(folder / "metrics.otlp.json", json.dumps(metrics) + "\n")
    write_whole(folder / "metrics.prom", prometheus.text(evidence))


def send(evidence: Evidence, redactor: Redactor, seconds: float) -> list[Finding]:
    """Takes no longer than `seconds` in all, and gives a warning for each collector that failed."""
    collectors = [*_lineage(evidence), *_metrics(evidence, redactor)] if evidence.attempts else []
    if not collectors:
        return []
    from ubunye_ci.evidence.collectors import Delivery

    started = {c.variable: Delivery(c.url, c.headers, c.batches, seconds) for c in collectors}
    return [
        Finding(
            rule="collector-failed",
            severity="warning",
            message=f"The collector at {variable} {problem}. Check that it takes JSON over HTTP "
            "there; `ubunye-ci evidence` sends the same data again.",
        )
        for variable, delivery in started.items()
        if (problem := delivery.problem())
    ]


def _lineage(evidence: Evidence) -> Iterator[_Collector]:
    url, key = _variable("OPENLINEAGE_URL"), _variable("OPENLINEAGE_API_KEY")
    if url and _variable("OPENLINEAGE_DISABLED").lower() != "true":
        path = _variable("OPENLINEAGE_ENDPOINT") or "api/v1/lineage"
        url = f"{url.rstrip('/')}/{path.lstrip('/')}"
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        yield _Collector("OPENLINEAGE_URL", url, headers, openlineage.runs(evidence))


def _metrics(evidence: Evidence, redactor: Redactor) -> Iterator[_Collector]:
    exporters = _variable("OTEL_METRICS_EXPORTER").lower() or "otlp"
    if _variable("OTEL_SDK_DISABLED").lower() == "true" or "otlp" not in exporters:
        return
    own, shared = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
    if _variable(own):
        variable, url = own, _variable(own)
    elif _variable(shared):
        variable, url = shared, f"{_variable(shared).rstrip('/')}/v1/metrics"
    else:
        return
    headers = _pairs("OTEL_EXPORTER_OTLP_METRICS_HEADERS") or _pairs("OTEL_EXPORTER_OTLP_HEADERS")
    attempts, resource = evidence.attempts, _resource(redactor)
    batches = [
        [otlp.request(attempts[first : first + _ATTEMPTS_PER_REQUEST], resource)]
        for first in range(0, len(attempts), _ATTEMPTS_PER_REQUEST)
    ]
    yield _Collector(variable, url, headers, batches)


def _resource(redactor: Redactor) -> dict[str, str]:
    resource = {"service.name": "ubunye-ci", **_pairs("OTEL_RESOURCE_ATTRIBUTES")}
    resource["service.name"] = _variable("OTEL_SERVICE_NAME") or resource["service.name"]
    redactor.register_secrets(resource)
    return {key: redactor.text(value) for key, value in resource.items()}


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _pairs(name: str) -> dict[str, str]:
    """OpenTelemetry's `key=value,key=value`, with percent-encoded values."""
    items = (item.partition("=") for item in _variable(name).split(","))
    return {key.strip(): unquote(value.strip()) for key, equals, value in items if equals}
