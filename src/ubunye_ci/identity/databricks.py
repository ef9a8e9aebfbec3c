"""A Databricks job or notebook. A job parameter named like a field beats the context."""

from __future__ import annotations

import builtins
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ubunye_ci.identity.model import Position, scalars
from ubunye_ci.platforms.base import FIELDS

#: Holds, as JSON, the parameters given to `hand_over`; a variable reaches child processes too.
VARIABLE = "UBUNYE_DATABRICKS_PARAMETERS"
_SETTINGS = ("dt", "ubunye_mode", "ubunye_run_records", "ubunye_run_records_fallback")
_WANTED = (*_SETTINGS, *FIELDS, "execution_count")
# The context also holds an API token, so only these keys are read. `runId` and its like name
# the task's run, not the job's, and `api_url` is the region's address, not the workspace's.
_CONTEXT = {
    "workspace": ["browserHostName"],
    "job_id": ["jobId"],
    "job_run_id": ["multitaskParentRunId", "jobRunId"],
    "task_key": ["taskKey"],
    "run_by": ["user"],
}


def hand_over(parameters: Mapping[str, object]) -> None:
    """Give the provider job parameters that came on a command line, as a wheel task's do.

    From then on this process and its children count as running on Databricks.
    """
    known = {name: value for name, value in parameters.items() if name in _WANTED}
    os.environ[VARIABLE] = json.dumps(scalars(known))


class Databricks:
    name = "databricks"
    priority = 10

    def parameters(self) -> dict[str, str]:
        found = {**scalars(_widgets(_dbutils())), **json.loads(os.environ.get(VARIABLE, "{}"))}
        # Databricks passes on a reference that it does not know as the text it was written in.
        return {name: value for name, value in found.items() if "{{" not in value}

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        dbutils = _dbutils()
        if dbutils is None and not (_on_runtime() or VARIABLE in os.environ):
            return {}
        context = _context(dbutils)
        found = {
            field: parameters.get(field) or next(filter(None, map(context.get, keys)), None)
            for field in FIELDS
            for keys in [_CONTEXT.get(field, [])]
        }
        address = found["workspace"] or _workspace_url() or ""
        host = urlsplit(address).hostname if "://" in address else address
        return scalars({**found, "platform": "databricks", "workspace": host})

    def position(self, parameters: Mapping[str, str]) -> Position | None:
        if "job_run_id" not in (found := self.identity(parameters, None)):
            return None
        job, host = found.get("job_id"), found.get("workspace")
        run = {key: found.get(key) for key in ("job_id", "job_run_id", "task_key")}
        url = f"https://{host}/jobs/{job}/runs/{run['job_run_id']}" if host and job else None
        count = parameters.get("execution_count")
        return Position.counted("databricks", run, "execution_count", count, url)


def _on_runtime() -> bool:
    return bool(os.environ.get("DATABRICKS_RUNTIME_VERSION"))


def _dbutils() -> Any:
    with suppress(Exception):
        # A notebook has imported IPython already; importing it anywhere else is slow.
        return sys.modules["IPython"].get_ipython().user_ns["dbutils"]
    if (found := getattr(builtins, "dbutils", None)) is not None:
        return found
    if _on_runtime():
        with suppress(Exception):
            from pyspark.dbutils import DBUtils
            from pyspark.sql import SparkSession

            return DBUtils(SparkSession.builder.getOrCreate())
    return None


def _widgets(dbutils: Any) -> dict[str, object]:
    with suppress(Exception):
        return dict(dbutils.widgets.getAll())
    found = {}
    for name in _WANTED:  # getAll came with runtime 13.3; get raises for a missing widget
        with suppress(Exception):
            found[name] = dbutils.widgets.get(name)
    return found


def _context(dbutils: Any) -> dict[str, str]:
    """Shared and serverless compute refuse toJson, and safeToJson lacks the task key."""
    found: dict[str, str] = {}
    for method in ("safeToJson", "toJson"):
        with suppress(Exception):
            context = dbutils.notebook.entry_point.getDbutils().notebook().getContext()
            document = json.loads(getattr(context, method)())
            for section in ("attributes", "tags"):
                found = {**scalars(document.get(section) or {}), **found}
    return found


def _workspace_url() -> str | None:
    with suppress(Exception):
        session = sys.modules["pyspark.sql"].SparkSession.getActiveSession()
        return str(session.conf.get("spark.databricks.workspaceUrl"))
    return os.environ.get("DATABRICKS_HOST")
