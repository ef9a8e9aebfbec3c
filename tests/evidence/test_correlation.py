"""One id for each attempt, and one key for all the retries of a run."""

import json
import os
import shutil
from unittest import mock

import pytest
from evidence import made

from ubunye_ci.evidence.observer import Observer
from ubunye_ci.identity import attempt_key, databricks


def on_databricks(**changed):
    given = {"job_id": "7", "job_run_id": "70", "task_key": "priced", "execution_count": "1"}
    return {databricks.VARIABLE: json.dumps({**given, **changed})}


GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_RUN_ID": "1", "GITHUB_RUN_ATTEMPT": "1"}
#: A first attempt; what its retry changes; and what each other run, leg or item changes.
PLATFORMS = {
    "airflow": (
        made.airflow(),
        {"AIRFLOW_CTX_TRY_NUMBER": "2"},
        [{f"AIRFLOW_CTX_{name}": "x"} for name in ("DAG_ID", "TASK_ID", "DAG_RUN_ID")]
        + [{"UBUNYE_MAP_INDEX": "0"}, {"UBUNYE_MAP_INDEX": "1"}],
    ),
    "databricks": (
        on_databricks(),
        on_databricks(execution_count="2"),
        [on_databricks(**{name: "x"}) for name in ("job_id", "job_run_id", "task_key")],
    ),
    "github-actions": (
        GITHUB,
        {"GITHUB_RUN_ATTEMPT": "2"},
        [{f"GITHUB_{name}": "2"} for name in ("REPOSITORY", "RUN_ID", "JOB", "ACTION")]
        + [{"UBUNYE_CI_LEG": "1"}],
    ),
    "gitlab-ci": (
        {"GITLAB_CI": "true", "CI_PIPELINE_ID": "1", "CI_JOB_ID": "5", "CI_JOB_RETRY_COUNT": "0"},
        {"CI_JOB_ID": "6", "CI_JOB_RETRY_COUNT": "1"},
        [{"CI_PIPELINE_ID": "2"}, {"CI_JOB_NAME": "x"}, {"CI_NODE_INDEX": "2"}],
    ),
    "azure-pipelines": (
        {"TF_BUILD": "True", "BUILD_BUILDID": "1"},
        {"SYSTEM_JOBATTEMPT": "2"},
        [{"BUILD_BUILDID": "2"}, {"SYSTEM_JOBNAME": "x"}, {"SYSTEM_TASKINSTANCENAME": "Bash2"}],
    ),
    "orchestrator": (
        {"UBUNYE_RUN_KEY": "flow-1", "UBUNYE_ATTEMPT": "1"},
        {"UBUNYE_ATTEMPT": "2"},
        [{"UBUNYE_RUN_KEY": "flow-2"}],
    ),
}


@pytest.fixture
def deployed(repo):
    repo.write("shared/money.py", "RATE = 1\n")
    repo.task(made.TASK, header="from shared import money")
    repo.commit()
    return made.deploy(repo)


def noted(root, release, env, **more):
    return made.record(root, release, env, **more)["environment"]


def key(env):
    with mock.patch.dict(os.environ, env):
        return attempt_key.current()


@pytest.mark.parametrize("platform", PLATFORMS)
def test_retries_share_a_key_and_a_release_but_no_correlation_id(repo, deployed, platform):
    first, retry, others = PLATFORMS[platform]
    envs = [first, {**first, **retry}, *({**first, **other} for other in others)]
    keys = [key(env) for env in envs]
    assert keys[:2] == [(keys[0][0], 1), (keys[0][0], 2)]
    assert len({run_key for run_key, _ in keys}) == len(envs) - 1
    found = [noted(repo.root, deployed, env)["correlation"] for env in [*envs, first]]
    assert found[0] == found[-1]
    assert len({one["correlation_id"] for one in found}) == len(envs)
    ids = {(c["platform"], c["pack_id"], c["release_id"], c["deployment_id"]) for c in found}
    assert [one[0] for one in ids] == [platform]


@pytest.mark.parametrize("env", [{}, {"CI": "true"}])
def test_there_is_no_attempt_without_a_run(repo, deployed, env):
    assert key(env) == (None, None)
    assert "correlation" not in noted(repo.root, deployed, env)


def test_a_replaced_pod_keeps_the_id_and_another_date_does_not(repo, deployed):
    one, two = (noted(repo.root, deployed, made.airflow(UBUNYE_POD_UID=uid)) for uid in "ab")
    assert one["correlation"] == two["correlation"]
    assert [one["observed"]["pod_uid"], two["observed"]["pod_uid"]] == ["a", "b"]
    dated = noted(repo.root, deployed, made.airflow(), dt="2026-07-13")
    assert dated["correlation"]["correlation_id"] != one["correlation"]["correlation_id"]


def test_a_ci_with_no_release_file_derives_the_ids_from_its_checkout(repo, deployed):
    found = noted(repo.root, None, GITHUB)["correlation"]
    assert found["release_id"] == json.loads(deployed.read_text())["release_id"]
    assert found["deployment_id"] is None


def test_a_worker_off_a_checkout_has_the_pack_the_commit_and_the_same_places(
    repo, deployed, tmp_path
):
    worker = tmp_path / "worker"
    shutil.copytree(repo.root, worker, ignore=shutil.ignore_patterns(".git"))
    (worker / f"pipelines/{made.TASK}/test_priced.py").touch()
    there, here = (noted(root, deployed, made.airflow()) for root in (worker, repo.root))
    assert there["observed"]["pack_id"] == there["correlation"]["pack_id"]
    assert there["identity"]["git_commit"] == repo.git("rev-parse", "HEAD")
    assert there["places"]["outputs"] == here["places"]["outputs"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("shared/money.py", "RATE = 2"),
        ("shared/money.py", None),
        (f"pipelines/{made.TASK}/shared.py", ""),
    ],
)
def test_code_that_is_altered_removed_or_added_on_the_worker_is_named(repo, deployed, name, text):
    (repo.root / name).unlink() if text is None else repo.write(name, text)
    project, observer = made.project(repo.root), Observer(deployed)
    assert observer.environment(project, project.tasks[made.TASK])["observed"]["differing"] == [
        name
    ]
    assert [(f.rule, f.severity) for f in observer.findings] == [("pack-differs", "warning")]


def test_a_wheel_task_hands_over_its_execution_count():
    with mock.patch.dict(os.environ):
        databricks.hand_over({"job_run_id": "70", "execution_count": "2"})
        assert attempt_key.current()[1] == 2
