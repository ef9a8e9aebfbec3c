"""Evidence as Prometheus text. Each label value is a new series, so none names a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from ubunye_ci.evidence.model import Evidence

_Sample = tuple[dict[str, str], float]
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def text(evidence: Evidence) -> str:
    latest = {attempt.task: attempt for attempt in evidence.attempts}.items()
    counts = Counter((attempt.task, attempt.status) for attempt in evidence.attempts)
    policy = {"policy": str(evidence.policy)}
    gauges = [
        _gauge(
            "evidence_passed",
            "1 if nothing blocks under the policy.",
            [(policy, int(evidence.status == "passed"))],
        ),
        _gauge(
            "evidence_fully_correlated",
            "1 if there are attempts, and nothing is mismatched or missing.",
            [({}, int(evidence.fully_correlated))],
        ),
        _gauge(
            "task_attempts",
            "The attempts in the evidence.",
            (({"task": task, "status": status}, n) for (task, status), n in counts.items()),
        ),
        _gauge(
            "task_last_success",
            "1 if the latest attempt succeeded, or found its batch done.",
            (({"task": task}, int(a.status in ("success", "skipped"))) for task, a in latest),
        ),
        _gauge(
            "task_last_start_timestamp_seconds",
            "When the latest attempt began.",
            (({"task": t}, datetime.fromisoformat(a.started_at).timestamp()) for t, a in latest),
        ),
        _gauge(
            "task_last_duration_seconds",
            "How long the latest attempt took.",
            (({"task": task}, a.seconds) for task, a in latest if a.seconds is not None),
        ),
        _gauge(
            "task_last_rows",
            "The rows of each input and output of the latest attempt.",
            (
                ({"task": task, "direction": direction, "block": data.block}, data.rows)
                for task, attempt in latest
                for direction, side in (("input", attempt.inputs), ("output", attempt.outputs))
                for data in side
                if data.rows is not None
            ),
        ),
    ]
    return "".join(gauges)


def _gauge(name: str, about: str, samples: Iterable[_Sample]) -> str:
    # Masking can make two names one, and a repeated series fails the whole scrape.
    series = {
        ",".join(f'{key}="{label.translate(_ESCAPES)}"' for key, label in labels.items()): value
        for labels, value in samples
    }
    lines = [f"# HELP ubunye_{name} {about}", f"# TYPE ubunye_{name} gauge"]
    lines += [f"ubunye_{name}{key and f'{{{key}}}'} {value}" for key, value in series.items()]
    return "\n".join(lines) + "\n" if series else ""
