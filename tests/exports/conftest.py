import json
import os
import subprocess
import sys

import pytest
from support.repos import Repo


@pytest.fixture(scope="module")
def module_repo(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("exports") / "repo")


@pytest.fixture
def export(repo):
    return lambda *arguments: repo.ci("export", *map(str, arguments))


@pytest.fixture
def echo(tmp_path):
    """Run a job's command with a `ubunye-ci` that only tells what it was given."""
    script = tmp_path / "echo/ubunye-ci"
    script.parent.mkdir()
    told = "{'argv': sys.argv[1:], 'env': dict(os.environ), 'cwd': os.getcwd()}"
    script.write_text(f"#!{sys.executable} -IS\nimport json, os, sys\nprint(json.dumps({told}))\n")
    script.chmod(0o755)

    def run(command, env, cwd=tmp_path):
        env = {**env, "PATH": f"{script.parent}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, check=True)
        return json.loads(done.stdout)

    return run
