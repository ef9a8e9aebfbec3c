"""Releases and records made in this process, for tests that need many of them quickly."""

import os
import uuid
from datetime import datetime, timedelta, timezone
from pathlib import Path
from unittest import mock

from ubunye_ci.core.secrets import Redactor
from ubunye_ci.evidence import release
from ubunye_ci.evidence.observer import Observer
from ubunye_ci.evidence.verify import Verifier
from ubunye_ci.identity import collect_identity
from ubunye_ci.project import loading
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.tasks import Request
from ubunye_ci.records.file_stores import FolderStore
from ubunye_ci.records.record import files_of

TASK = "shop/model/priced"
START = datetime(2026, 7, 13, tzinfo=timezone.utc)


def airflow(attempt=1, run="manual__1", **more):
    return {
        "AIRFLOW_CTX_DAG_ID": "shop",
        "AIRFLOW_CTX_TASK_ID": "priced",
        "AIRFLOW_CTX_DAG_RUN_ID": run,
        "AIRFLOW_CTX_TRY_NUMBER": str(attempt),
        "AIRFLOW_CTX_DAG_OWNER": "data-team",
        **more,
    }


def project(root, **request):
    return loading.load(Request(root, dict(os.environ), **request))


def built(root, **request):
    loaded = project(root, **request)
    return release.build(loaded, Packs(loaded))


def deploy(repo, files=None):
    """Write the repository's release.json beside it."""
    path = repo.root.parent / "release.json"
    path.write_text(built(repo.root).deployed("airflow", "DEV", files or {"dag.py": b""}).text())
    return path


def record(root, release_file, env, task=TASK, minute=0, dt=None, data="a", **fields):
    with mock.patch.dict(os.environ, env):
        loaded, observer = project(root, dt=dt), Observer(release_file)
        task = loaded.tasks[task]
        identity = observer.identity(collect_identity(task_dir=task.folder).as_dict())
        environment = {"identity": identity, **observer.environment(loaded, task)}
    started = START + timedelta(minutes=minute)
    measured = {"row_count": 3, "data_hash": data, "columns": [{"name": "id", "type": "long"}]}
    return {
        "run_id": str(uuid.uuid4()),
        "task_path": task.id,
        "profile": "DEV",
        "status": "success",
        "started_at": started.isoformat(),
        "ended_at": (started + timedelta(seconds=1.5)).isoformat(),
        "duration_sec": 1.5,
        "variables": task.variables,
        "environment": environment,
        **{
            side: [
                {"name": name, "format": block["format"], **measured}
                for name, block in task.blocks(side).items()
            ]
            for side in ("inputs", "outputs")
        },
        **fields,
    }


def keep(store, kept, finished=True):
    folder = Path(store, kept["task_path"])
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files_of(kept, finished=finished).items():
        (folder / name).write_text(text)
    return folder / f"{kept['run_id']}.json"


def judged(store, release_file, policy="release", redactor=None, **more):
    join = Verifier(release.read(release_file), policy, **more)
    for stored in FolderStore(str(store)).read():
        join.add(stored)
    return join.evidence(redactor or Redactor())


def rules(evidence):
    return {finding.rule: finding.severity for finding in evidence.findings}
