"""run_task and run_pipeline, for notebooks and scripts."""

import inspect
import json
import os
import sys

import pytest
import ubunye
from support.repos import target

import ubunye_ci


@pytest.fixture(autouse=True)
def in_the_repository(repo, monkeypatch):
    monkeypatch.chdir(repo.root)


def records(folder):
    return [json.loads(path.read_text()) for path in folder.rglob("*.json")]


@pytest.mark.parametrize("name", ["run_task", "run_pipeline"])
def test_the_signatures_are_the_engines(name):
    ours, theirs = (
        inspect.signature(getattr(module, name)).parameters for module in (ubunye_ci, ubunye)
    )
    assert [(p.name, p.kind) for p in ours.values()] == [(p.name, p.kind) for p in theirs.values()]


def test_a_task_runs_here_with_the_jobs_settings_and_identity(repo, monkeypatch):
    folder = repo.task(
        "u/p/t",
        writes="lake/{{ dt }}",
        header="import os, beside",
        body="frame = frame.assign(pid=os.getpid())",
    )
    (folder / "beside.py").touch()
    commit = repo.commit()
    monkeypatch.setenv("UBUNYE_DT", "2026-07-13")
    monkeypatch.setenv("UBUNYE_RUN_RECORDS", str(repo.root / "store"))
    assert set(ubunye_ci.run_task("pipelines/u/p/t")["result"]["pid"]) == {os.getpid()}
    (record,) = records(repo.root / "store")
    assert (record["status"], record["variables"]["dt"]) == ("success", "2026-07-13")
    assert record["environment"]["identity"]["git_commit"] == commit
    assert "beside" not in sys.modules


def test_a_failure_raises_the_tasks_own_error_and_is_recorded(repo):
    repo.task("u/p/first", body="raise KeyError('gone')")
    repo.task("u/p/second")
    with pytest.raises(KeyError, match="gone"):
        ubunye_ci.run_pipeline("pipelines", "u", "p", ["first", "second"])
    assert [record["status"] for record in records(repo.root / "pipelines/.ubunye/lineage")] == [
        "error"
    ]


def test_resume_passes_over_a_finished_batch(repo):
    repo.task("u/p/t", writes=target("lake/t", "append"))
    arguments = {
        "usecase_dir": "pipelines",
        "usecase": "u",
        "package": "p",
        "tasks": ["t"],
        "dt": "2026-07-13",
    }
    assert list(ubunye_ci.run_pipeline(**arguments)) == ["t"]
    assert ubunye_ci.run_pipeline(**arguments, resume=True) == {}
    with pytest.raises(Exception, match="batch"):
        ubunye_ci.run_pipeline(**arguments)
    assert len(repo.rows("lake/t")) == 3
