"""The result of comparing rows, with or without a key."""

from __future__ import annotations

from dataclasses import dataclass, field

from ubunye_ci.report.diffs import Sample

#: Sample rows of each kind: changed, added and removed.
SAMPLES = 3


@dataclass
class Rows:
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: dict[str, int] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
