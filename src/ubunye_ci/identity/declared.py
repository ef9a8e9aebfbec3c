"""An orchestrator that names itself in variables, as exported Prefect and Dagster jobs do."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ubunye_ci.identity.model import scalars

_VARIABLES = {
    "platform": "UBUNYE_ORCHESTRATOR",
    "job_id": "UBUNYE_JOB_ID",
    "job_run_id": "UBUNYE_RUN_KEY",
}


class Declared:
    name = "declared"
    priority = 5

    def parameters(self) -> dict[str, str]:
        return {}

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        found = scalars({field: os.environ.get(name) for field, name in _VARIABLES.items()})
        return found if "platform" in found else {}
