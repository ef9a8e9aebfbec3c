"""The worker that `run` starts before it has loaded the project."""

import json

import psutil
import pytest

# Python runs this as each process starts.
WITNESS = """
import json, os, sys
if "ubunye_ci.workers" in sys.orig_argv:
    with open({path!r}, "a") as log:
        print(json.dumps([os.getpid(), dict(os.environ)]), file=log)
"""
NOTE = "import os, sys\nframe = frame.assign(pid=os.getpgid(0), zone=os.environ['ZONE'], argv=len(sys.argv))"


@pytest.fixture
def workers(repo, tmp_path):
    """Run, and give the variables of each worker that was started, by process id."""
    log = tmp_path / "workers.jsonl"
    log.touch()
    (tmp_path / "sitecustomize.py").write_text(WITNESS.format(path=str(log)))

    def run(*arguments, **variables):
        result = repo.ci("run", *arguments, env={"PYTHONPATH": str(tmp_path), **variables})
        started = dict(map(json.loads, log.read_text().splitlines()))
        assert not any(map(psutil.pid_exists, started))
        return result, started

    return run


def test_a_right_guess_is_the_only_worker_and_has_no_token(repo, workers):
    repo.settings(environment={"ZONE": "all"})
    repo.task("u/p/t", body=NOTE)
    _, started = workers(UBUNYE_CI_INPUT_TOKEN="a-token-for-the-api")
    row = repo.rows("lake/t")[0]
    assert (list(started), row["zone"], row["argv"]) == ([row["pid"]], "all", 1)
    assert "a-token-for-the-api" not in json.dumps(started)


def test_a_wrong_guess_gets_no_task(repo, workers):
    repo.settings(environment={"ZONE": "all"}, tasks={"t": {"environment": {"ZONE": "own"}}})
    repo.task("u/p/t", body=NOTE)
    _, started = workers()
    assert [variables["ZONE"] for variables in started.values()] == ["all", "own"]
    assert repo.rows("lake/t")[0]["zone"] == "own"


def test_a_wrong_call_leaves_no_worker_and_is_reported_as_ever(repo, workers):
    repo.task("u/p/t")
    result, started = workers("-t", "missing")
    assert (result.code, len(started)) == (2, 1)
    for broken in ("backend: [", "environment: {A=B: x}", 'environment: {A: "\\0"}'):
        repo.write("ubunye-ci.yaml", broken)
        result, _ = workers()
        assert (result.code, result.rules) == (2, ["wrong-call"])
