"""docs/evidence.md's walk-through: export under act, run in Airflow, verify, tamper, trace."""

import json
import shutil

import pytest
from runners import act
from runners.forge import Forge
from support.airflow import Airflow

pytestmark = pytest.mark.slow

TASK, DAG = "shop/model/priced", "ubunye_shop__model__priced"
WORKFLOW = """
name: Deploy
on: push
jobs:
  export:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: ubunye/action@v1
        id: export
        with: {command: export, target: airflow, artifact-name: jobs, cache: false}
      - run: echo "Shipped ${{ steps.export.outputs.release-id }}"
"""
FAILS_ONCE = """
if os.environ["AIRFLOW_CTX_TRY_NUMBER"] == "1":
    raise ConnectionError("The price list is not there yet.")
"""


def test_from_a_wrong_table_to_the_commit_that_was_deployed(repo, tmp_path):
    orchestration = {"type": "airflow", "retries": 1, "retry_delay": "1s", "owner": "pricing"}
    repo.task(TASK, body=FAILS_ONCE, header="import os", ORCHESTRATION=orchestration)
    commit = repo.commit()
    with Forge() as forge:
        outcome = act.run(tmp_path / "ci", repo.root, WORKFLOW, forge)
    assert outcome.code == 0, outcome.log
    exports = outcome.folder("jobs") / "exports"
    release = json.loads((exports / "release.json").read_text())
    assert f"Shipped {release['release_id']}" in outcome.log

    worker, store = tmp_path / "worker", tmp_path / "records"
    shutil.copytree(repo.root, worker, ignore=shutil.ignore_patterns(".git"))
    shutil.copytree(exports, worker / "jobs")
    airflow = Airflow(tmp_path / "airflow")

    def run_dag(day):
        env = {"UBUNYE_RUN_RECORDS": str(store)}
        done = airflow.test(worker / "jobs/airflow", DAG, day, env=env)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def verify(policy):
        given = ["--release", exports / "release.json", "--policy", policy]
        result = repo.ci("evidence", store, *given)
        return result, json.loads((result.out / "evidence/evidence.json").read_text())

    log = run_dag("2026-07-13")
    for policy in ("advisory", "release"):
        result, evidence = verify(policy)
        assert (result.code, evidence["fully_correlated"]) == (0, True), result.text
    failed, retried = evidence["attempts"]
    assert (failed["status"], retried["status"]) == ("error", "success")
    assert failed["correlation_id"] != retried["correlation_id"]
    for attempt in (failed, retried):
        assert attempt["correlation"]["deployment_id"] == release["deployment_id"]
        assert attempt["correlation_id"] in log

    code = worker / f"pipelines/{TASK}/transformations.py"
    code.write_text(code.read_text().replace('"result": frame', '"result": frame.head(1)'))
    run_dag("2026-07-14")
    for policy in ("advisory", "release"):
        result, evidence = verify(policy)
        assert (result.code, result.rules) == (1, ["pack-differs"])
        assert "transformations.py" in result.finding("pack-differs")["message"]

    traced = repo.ci("trace", "lake/priced", "--run-records", store, "--json")
    wrong, _, right, _ = json.loads(traced.stdout)
    assert (wrong["rows"], wrong["data_changed"], wrong["code_differs"]) == (1, True, True)
    assert (right["rows"], right["code_differs"]) == (3, False)
    assert right["correlation_id"] == retried["correlation_id"]
    assert (wrong["git_commit"], wrong["release_id"]) == (commit, release["release_id"])
    assert (wrong["run_by"], wrong["deployed_by"]) == ("pricing", "thandi")
    assert DAG in wrong["run_url"]
    assert wrong["deploy_url"].endswith(f"/acme/shop/actions/runs/{act.RUN_ID}")
