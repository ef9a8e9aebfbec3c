import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from ubunye_ci.core import git
from ubunye_ci.identity import RunIdentity, collect_identity, has_plugins, job_settings
from ubunye_ci.identity.databricks import hand_over

GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_SHA": "e" * 40, "GITHUB_REF": "refs/heads/feature/x"}
SAFE = {
    "attributes": {
        "jobId": "11",
        "multitaskParentRunId": 22,
        "currentRunId": "33",
        "user": "sp",
        "api_token": "dapi1",
    }
}
FULL = {
    "tags": {"jobId": "0", "taskKey": "load", "browserHostName": "adb-1.example.com"},
    "extraContext": {"api_token": "dapi1"},
}
PLUGINS = """
class Nomad:
    name, priority = "nomad", 5
    def parameters(self): return {"dt": "2026-07-13"}
    def identity(self, parameters, task_dir): return {"job_id": parameters["dt"], "extra": "x"}

class Broken(Nomad):
    name, priority = "broken", 1
    def parameters(self): raise SystemExit(1)
    def identity(self, parameters, task_dir): return None
"""


def test_a_laptop_gives_user_host_commit_and_branch(repo):
    commit = repo.commit()
    found = collect_identity(task_dir=repo.root / "data")
    assert (found.platform, found.git_commit, found.git_branch) == ("local", commit, "main")
    assert set(found.as_dict()) == {"platform", "workspace", "run_by", "git_commit", "git_branch"}


def test_off_a_checkout_or_before_the_first_commit_there_is_no_commit(repo, tmp_path):
    assert [collect_identity(task_dir=p).git_commit for p in (tmp_path, repo.root)] == [None, None]


def test_a_git_that_hangs_costs_only_the_commit(repo, tmp_path, monkeypatch):
    (tmp_path / "git").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(git, "_LOOK_SECONDS", 0.05)
    found = collect_identity(task_dir=repo.root)
    assert (found.platform, found.git_commit) == ("local", None)


def test_a_checkout_of_another_owner_is_read_without_changing_any_config(repo, monkeypatch):
    commit = repo.commit()
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("rev-parse", "HEAD")
    assert collect_identity(task_dir=repo.root).git_commit == commit


def test_a_detached_head_takes_its_branch_from_the_ci_or_has_none(repo, env):
    commit = repo.commit()
    repo.git("checkout", "--detach")
    found = collect_identity(task_dir=repo.root)
    assert (found.git_commit, found.git_branch) == (commit, None)
    env(GITHUB)
    assert collect_identity(task_dir=repo.root).git_branch == "feature/x"


def test_the_checked_out_commit_counts_only_inside_the_workspace(repo, env, tmp_path):
    commit = repo.commit()
    env(GITHUB, GITHUB_WORKSPACE=str(tmp_path))
    assert collect_identity(task_dir=repo.root).git_commit == commit
    env(GITHUB_WORKSPACE=str(tmp_path / "elsewhere"))
    assert collect_identity(task_dir=repo.root).git_commit == "e" * 40


def test_airflow_owns_the_run_and_takes_only_git_from_later_providers(env):
    env(GITHUB, GITHUB_ACTOR="thandi", AIRFLOW_CTX_DAG_ID="shop", AIRFLOW_CTX_TASK_ID="load")
    env(AIRFLOW_CTX_DAG_RUN_ID="manual__1")
    assert collect_identity() == RunIdentity(
        "airflow", None, "shop", "manual__1", "load", None, "e" * 40, "feature/x"
    )


@pytest.mark.parametrize(
    ("safe", "full", "expected"),
    [
        (SAFE, FULL, ("adb-1.example.com", "11", "22", "load", "sp")),
        (SAFE, None, (None, "11", "22", None, "sp")),
        (None, FULL, ("adb-1.example.com", "0", None, "load", None)),
        (None, None, ()),
    ],
)
def test_databricks_reads_whichever_context_it_is_allowed(dbutils, tmp_path, safe, full, expected):
    dbutils(safe=safe, full=full)
    assert collect_identity(task_dir=tmp_path) == RunIdentity("databricks", *expected)


def test_a_job_parameter_beats_the_context_unless_it_was_never_filled_in(dbutils, monkeypatch):
    widgets = {
        "job_id": "99",
        "job_run_id": "{{job.run}}",
        "workspace": "https://w.example.com/?o=1",
    }
    shell = SimpleNamespace(user_ns={"dbutils": dbutils(widgets, SAFE, install=False)})
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    found = collect_identity(job_settings())
    assert (found.job_id, found.job_run_id, found.workspace) == ("99", "22", "w.example.com")


def test_pyspark_is_asked_for_dbutils_only_on_a_databricks_runtime(dbutils, env, monkeypatch):
    made, session = (
        dbutils(safe=SAFE, install=False),
        SimpleNamespace(builder=SimpleNamespace(getOrCreate=object)),
    )
    monkeypatch.setitem(sys.modules, "pyspark.dbutils", SimpleNamespace(DBUtils=lambda _: made))
    monkeypatch.setitem(sys.modules, "pyspark.sql", SimpleNamespace(SparkSession=session))
    assert collect_identity().platform == "local"
    env(DATABRICKS_RUNTIME_VERSION="16.4")
    assert collect_identity().job_id == "11"


def test_parameters_from_a_command_line_can_be_handed_over(env):
    hand_over({"dt": "2026-07-13", "job_id": 5, "git_commit": "abc", "password": "hunter22"})
    assert job_settings().source == {"dt": "job_param"}
    found = collect_identity()
    assert (found.platform, found.job_id, found.git_commit, found.run_by) == (
        "databricks",
        "5",
        "abc",
        None,
    )
    assert "hunter22" not in str(os.environ)


def test_a_third_party_provider_is_found_and_broken_ones_are_skipped(tmp_path, monkeypatch, caplog):
    assert not has_plugins()
    (tmp_path / "nomad_identity.py").write_text(PLUGINS)
    (tmp_path / "nomad-1.dist-info").mkdir()
    (tmp_path / "nomad-1.dist-info/METADATA").write_text("Name: nomad\nVersion: 1\n")
    (tmp_path / "nomad-1.dist-info/entry_points.txt").write_text(
        "[ubunye.run_identity]\nnomad = nomad_identity:Nomad\nbroken = nomad_identity:Broken\n"
        "absent = no_such_module:Provider\nlocal = ubunye_ci.identity.local:Local\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert has_plugins()
    assert collect_identity(task_dir=tmp_path) == RunIdentity("nomad", job_id="2026-07-13")
    assert "provider broken" in caplog.text and "provider absent" in caplog.text
