"""Evidence as OpenTelemetry metrics, in OTLP's JSON encoding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from ubunye_ci import __version__
from ubunye_ci.evidence.model import JudgedAttempt

# Gauges, so that evidence which is sent again is not counted twice.
_METRICS = {
    "ubunye.attempt.status": ("1", "1 for an attempt that ended with this status."),
    "ubunye.attempt.duration": ("s", "How long the attempt took."),
    "ubunye.attempt.rows": ("{row}", "The rows of one input or output."),
}
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def request(attempts: Sequence[JudgedAttempt], resource: Mapping[str, str]) -> dict[str, Any]:
    """An ExportMetricsServiceRequest."""
    points: dict[str, list[dict[str, Any]]] = {name: [] for name in _METRICS}
    for attempt in attempts:
        point = _point(attempt)
        points["ubunye.attempt.status"].append({**point, "asInt": "1"})
        if attempt.seconds is not None:
            points["ubunye.attempt.duration"].append({**point, "asDouble": attempt.seconds})
        for direction, side in (("input", attempt.inputs), ("output", attempt.outputs)):
            for data in (data for data in side if data.rows is not None):
                which = _listed({"ubunye.direction": direction, "ubunye.block": data.block})
                rows = {"attributes": point["attributes"] + which, "asInt": str(data.rows)}
                points["ubunye.attempt.rows"].append({**point, **rows})
    metrics = [
        {"name": name, "unit": unit, "description": about, "gauge": {"dataPoints": points[name]}}
        for name, (unit, about) in _METRICS.items()
        if points[name]
    ]
    scope = {"scope": {"name": "ubunye_ci", "version": __version__}, "metrics": metrics}
    return {
        "resourceMetrics": [
            {"resource": {"attributes": _listed(resource)}, "scopeMetrics": [scope]}
        ]
    }


def _point(attempt: JudgedAttempt) -> dict[str, Any]:
    ids = {"pack_id", "release_id", "deployment_id"}
    known = attempt.correlation.model_dump(include=ids) if attempt.correlation else {}
    attributes = {
        "ubunye.task": attempt.task,
        "ubunye.status": attempt.status,
        "ubunye.correlation_id": attempt.correlation_id,
        **{f"ubunye.{name}": identifier for name, identifier in known.items()},
        "ubunye.run_id": attempt.run_id,
        "k8s.pod.uid": attempt.pod_uid,
        "vcs.ref.head.revision": attempt.identity.get("git_commit"),
    }
    return {
        "attributes": _listed(attributes),
        "startTimeUnixNano": _nanoseconds(attempt.started_at),
        "timeUnixNano": _nanoseconds(attempt.ended_at or attempt.started_at),
    }


def _listed(attributes: Mapping[str, str | None]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": {"stringValue": text}} for key, text in attributes.items() if text
    ]


def _nanoseconds(moment: str) -> str:
    return str((datetime.fromisoformat(moment) - _EPOCH) // timedelta(microseconds=1) * 1000)
