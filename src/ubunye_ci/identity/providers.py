"""The providers that need only variables. Each says who runs the job, and which attempt it is."""

from __future__ import annotations

import getpass
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.core import git
from ubunye_ci.identity.model import Position, Provider, scalars


def _read(prefix: str, **variables: str) -> dict[str, str]:
    return scalars({key: os.environ.get(prefix + name) for key, name in variables.items()})


class Declared(Provider):
    """An orchestrator that names itself in variables, as exported Prefect and Dagster jobs do."""

    name, priority = "declared", 5

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        found = _read("UBUNYE_", platform="ORCHESTRATOR", job_id="JOB_ID", job_run_id="RUN_KEY")
        return found if "platform" in found else {}

    def position(self) -> Position | None:
        run, own = _read("UBUNYE_", run_key="RUN_KEY"), _read("UBUNYE_", n="ATTEMPT", url="RUN_URL")
        if not run:
            return None
        return Position.counted("orchestrator", run, "attempt", own.get("n"), own.get("url"))


class Airflow(Provider):
    """From the variables that Airflow 2 and 3 both give a task's process."""

    name, priority = "airflow", 15

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        found = _read(
            "AIRFLOW_CTX_",
            job_id="DAG_ID",
            job_run_id="DAG_RUN_ID",
            task_key="TASK_ID",
            run_by="DAG_OWNER",
        )
        return {"platform": "airflow", **found} if "job_id" in found else {}

    def position(self) -> Position | None:
        if "job_run_id" not in (found := self.identity({}, None)):
            return None
        own = _read("", n="AIRFLOW_CTX_TRY_NUMBER", url="UBUNYE_RUN_URL", index="UBUNYE_MAP_INDEX")
        run = {
            "dag_id": found["job_id"],
            "task_id": found.get("task_key"),
            "run_id": found["job_run_id"],
            "map_index": own.get("index", "-1"),  # as Airflow numbers an unmapped task
        }
        return Position.counted("airflow", run, "try_number", own.get("n"), own.get("url"))


class Ci(Provider):
    """Whichever CI `platforms` finds."""

    name, priority = "ci", 20

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        facts = platforms.read_facts()
        found, folder = facts.as_dict(), facts.workspace_folder
        # The variables describe the event, but a workflow may check out any commit.
        root = git.find_root(Path(task_dir).resolve()) if task_dir else None
        if root and folder and root.is_relative_to(folder.resolve()):
            found |= scalars({"git_commit": git.head(root).get("git_commit")})
        return found

    def position(self) -> Position | None:
        # Only the entered platform has counted the job's uses, but a library call must not enter.
        facts = platforms.enter().facts if platforms.is_entered() else platforms.read_facts()
        if not (facts.platform and facts.job_run_id):
            return None
        run = {
            "repository": facts.workspace,
            "workflow": facts.job_id,
            "run_id": facts.job_run_id,
            "job": facts.task_key,
            "leg": facts.leg,
            "use": facts.use,
        }
        retry = scalars({"attempt": facts.attempt_key})
        return Position(facts.platform, scalars(run), retry, facts.attempt, facts.run_url, True)


class Local(Provider):
    """A person's own machine, or any place that no other provider knows."""

    name, priority = "local", 90

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        found = {"platform": "local", "workspace": socket.gethostname()}
        with suppress(KeyError, OSError, ImportError):  # a container's user may have no name
            found["run_by"] = getpass.getuser()
        return {**found, **git.head(git.find_root(Path(task_dir or ".").resolve()))}
