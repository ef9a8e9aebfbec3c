"""An Airflow task, from the variables that Airflow 2 and 3 both give its process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ubunye_ci.identity.model import scalars

_VARIABLES = {
    "job_id": "AIRFLOW_CTX_DAG_ID",
    "job_run_id": "AIRFLOW_CTX_DAG_RUN_ID",
    "task_key": "AIRFLOW_CTX_TASK_ID",
    "run_by": "AIRFLOW_CTX_DAG_OWNER",
}


class Airflow:
    name = "airflow"
    priority = 15

    def parameters(self) -> dict[str, str]:
        return {}

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        found = scalars({field: os.environ.get(name) for field, name in _VARIABLES.items()})
        return {"platform": "airflow", **found} if "job_id" in found else {}
