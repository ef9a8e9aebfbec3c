"""A real Airflow, in an environment and home folder of its own."""

import json
import os
import shlex
import subprocess
from pathlib import Path

from support.repos import LAUNCHER
from support.tools import oracle


def command_on_path(folder):
    """Put `ubunye-ci` in the folder, for a job to start. Gives a PATH."""
    script = Path(folder, "ubunye-ci")
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, LAUNCHER))} "$@"\n')
    script.chmod(0o755)
    return f"{script.parent}{os.pathsep}{os.environ['PATH']}"


class Airflow:
    """`home` is an empty folder. Its database is made when a DAG first runs."""

    def __init__(self, home, version=3):
        self.bin, self.home = oracle(f"airflow{version}"), Path(home)
        self._has_database = False
        self.env = {
            **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            "PATH": command_on_path(self.home / "bin"),
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "False",
        }

    def cli(self, *arguments, dags=None, env=None):
        """Run `airflow`. Both of its streams are in `.stdout`."""
        return self._run([self.bin / "airflow", *arguments], dags, env)

    def test(self, dags, dag_id, *arguments, env=None):
        """Run one DAG of this folder with `airflow dags test`, which also retries its tasks."""
        if not self._has_database:
            made = self.cli("db", "migrate", dags=self.home / "no-dags")
            assert made.returncode == 0, made.stdout
            self._has_database = True
        return self.cli("dags", "test", dag_id, *arguments, dags=dags, env=env)

    def load(self, dags):
        """Load the folder with DagBag. Gives what tests/support/airflow_probe.py says of it."""
        answer = self.home / "loaded.json"
        probe = Path(__file__).with_name("airflow_probe.py")
        # -I keeps this file, which is also called airflow, off the import path.
        done = self._run([self.bin / "python", "-I", probe, dags, answer], dags, None)
        assert done.returncode == 0, done.stdout
        return json.loads(answer.read_text())

    def _run(self, command, dags, env):
        folder = {"AIRFLOW__CORE__DAGS_FOLDER": str(dags)} if dags else {}
        return subprocess.run(
            command,
            cwd=self.home,
            env={**self.env, **folder, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
