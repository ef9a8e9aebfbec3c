"""The engine's own command, as the oracle for hashes and record formats."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support.tools import BRIEF_JVM


def ubunye(repo, *arguments):
    command = [Path(sys.executable).with_name("ubunye"), *arguments]
    return subprocess.run(
        command,
        cwd=repo.root,
        env={**os.environ, **BRIEF_JVM, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )


def record_of(repo, task_id, backend, *more):
    """Run one task with `ubunye run`, and give the record that it leaves."""
    usecase, package, name = task_id.split("/")
    selection = ["-d", "pipelines", "-u", usecase, "-p", package, "-t", name]
    done = ubunye(
        repo,
        "run",
        *selection,
        "--backend",
        backend,
        "--lineage",
        "--lineage-dir",
        "../engine",
        *more,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (path,) = (repo.root / "engine" / task_id).glob("*.json")
    return json.loads(path.read_text())


def hashes(record):
    return [(step["name"], step["data_hash"]) for step in record["inputs"] + record["outputs"]]
