"""Exported DAGs in real Airflow 2 and 3."""

import ast
import json
import sys

import pytest
from support.airflow import Airflow
from support.exports import HOSTILE, cron_lines, fire_times, records
from support.repos import Repo

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]

ODD = "odd/it's $(x)/{{ a }} [b]*"
LINES = cron_lines(60)
NIGHTLY = {
    "type": "airflow",
    "schedule": "0 30 2 ? * 2-6",
    "timezone": "asia/tokyo",
    "dt_offset": -2,
    "retries": 4,
    "owner": "data",
    "tags": ["shop", "daily"],
    "pool": "small",
    "timeout": "15m",
}


@pytest.fixture(scope="module")
def project(module_repo):
    repo = module_repo
    repo.task("shop/stage/orders", writes="lake/orders/dt={{ dt }}", ORCHESTRATION=NIGHTLY)
    repo.task(
        "shop/model/priced",
        reads="lake/orders/dt={{ dt }}",
        writes="s3a://bucket/priced",
        ORCHESTRATION={"type": "airflow", "schedule": "@upstream"},
    )
    repo.task(
        ODD,
        writes="lake/é ☃",
        ORCHESTRATION={"type": "airflow", "owner": HOSTILE, "tags": [HOSTILE]},
    )
    for number, line in enumerate(LINES):
        repo.task(f"cron/line/n{number}", ORCHESTRATION={"type": "airflow", "schedule": line})
    calls = [
        ["-o", "dags", "--var", f"note={HOSTILE}"],
        ["-o", "dags/grouped", "-t", "priced", "--group"],
    ]
    for call in calls:
        assert repo.ci("export", "airflow", *call).code == 0
    repo.settings(exports={"prefix": "pod_", "operator": "kubernetes", "image": "team/jobs:1"})
    assert (
        repo.ci(
            "export", "airflow", "-o", "dags/pods", "-u", "odd", "--var", f"note={HOSTILE}"
        ).code
        == 0
    )
    return repo


@pytest.fixture(scope="module", params=[2, 3], ids="airflow{}".format)
def loaded(request, project, tmp_path_factory):
    return Airflow(tmp_path_factory.mktemp("airflow"), request.param).load(project.root / "dags")


def only_task(loaded, start):
    (dag,) = [dag for name, dag in loaded["dags"].items() if name.startswith(start)]
    (task,) = dag["tasks"].values()
    return dag, task


def test_every_dag_loads_without_the_engine(loaded, project):
    assert loaded["errors"] == {}
    assert len(loaded["dags"]) == len(list(project.root.glob("dags/**/*.py"))) == len(LINES) + 5
    assert not {"ubunye", "ubunye_ci"} & set(loaded["modules"])


def test_a_dag_imports_only_airflow_and_the_standard_library(project):
    tree = ast.parse((project.root / "dags/ubunye_shop__stage__orders.py").read_text())
    modules = {n.module for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)}
    modules |= {a.name for n in ast.walk(tree) if isinstance(n, ast.Import) for a in n.names}
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"airflow"}


def test_the_section_reaches_the_dag(loaded):
    dag, task = only_task(loaded, "ubunye_shop__stage__orders")
    assert (dag["tags"], dag["catchup"], dag["max_active_runs"]) == (["daily", "shop"], False, 1)
    assert (task["operator"], task["owner"], task["retries"]) == ("BashOperator", "data", 4)
    assert (task["pool"], task["timeout"]) == ("small", 900)
    assert task["outlets"][0] == "ubunye://path/lake/orders"
    # 02:30 on weekdays in Tokyo is 17:30 UTC the day before, and a run is dated when it fires.
    expected = fire_times("30 17 * * 0-4", 2208988800, 6)
    assert dag["runs"] == [[time, time] for time in expected]


def test_no_schedule_is_not_scheduled(loaded):
    assert only_task(loaded, "ubunye_odd")[0]["timetable"] == "NullTimetable"


def test_airflow_fires_when_cron_would(loaded):
    for number, line in enumerate(LINES):
        fired = [time for time, _ in loaded["dags"][f"ubunye_cron__line__n{number}"]["runs"]]
        assert fired == fire_times(line, 2208988800 - 1, 6), line


def test_dt_is_the_due_date_in_the_schedules_zone_even_with_no_logical_date(loaded):
    _, task = only_task(loaded, "ubunye_shop__stage__orders")
    dates = {run: rendered["env"]["UBUNYE_DT"] for run, rendered in task["rendered"].items()}
    # 23:30 UTC on the 13th is the 14th in Tokyo, less two days.
    assert dates == {
        "scheduled": "2026-07-12",
        "no logical date": "2026-07-12",
        "given": "2025-01-02",
    }


def test_edges_are_kept_by_assets_or_within_a_group(loaded):
    _, orders = only_task(loaded, "ubunye_shop__stage__orders")
    priced, task = only_task(loaded, "ubunye_shop__model__priced")
    assert priced["triggers"] == orders["outlets"][1:] != []
    assert task["outlets"] == ["s3://bucket/priced"]
    group = loaded["dags"]["ubunye_shop"]
    assert group["tasks"]["shop__model__priced"]["after"] == ["shop__stage__orders"]
    assert group["runs"] == loaded["dags"]["ubunye_shop__stage__orders"]["runs"]


@pytest.mark.parametrize("start", ["ubunye_odd", "pod_odd"])
def test_hostile_text_reaches_the_command_unchanged(loaded, project, echo, start):
    dag, task = only_task(loaded, start)
    job = task["rendered"]["scheduled"]
    given = echo(job["command"], job["env"], cwd=project.root)
    assert (task["owner"], dag["tags"]) == (HOSTILE, [HOSTILE])
    assert f"note={HOSTILE}" in given["argv"]
    assert f"pipelines/{ODD}/config.yaml" in given["argv"]
    assert given["cwd"] == str(project.root)
    assert not list(project.root.rglob("pwned"))


def test_a_pod_is_given_the_coordinates_and_its_uid(loaded, project, echo):
    _, task = only_task(loaded, "pod_odd")
    job = task["rendered"]["scheduled"]
    assert (task["operator"], job["image"]) == ("KubernetesPodOperator", "team/jobs:1")
    # Kubernetes would expand these.
    assert "$(" not in job["command"][2] and "$$" not in job["command"][2]
    env = echo(job["command"], job["env"])["env"]
    assert env["UBUNYE_POD_UID"] == "metadata.uid"
    assert (env["AIRFLOW_CTX_DAG_RUN_ID"], env["AIRFLOW_CTX_TRY_NUMBER"]) == ("manual__1", "2")
    assert (env["UBUNYE_MAP_INDEX"], env["AIRFLOW_CTX_DAG_OWNER"]) == ("-1", HOSTILE)


def test_airflow_runs_a_group_with_a_retry(tmp_path):
    repo = Repo(tmp_path / "repo")
    section = {"type": "airflow", "schedule": "@daily", "owner": "data", "retry_delay": 0}
    fail_once = """
        if os.environ["AIRFLOW_CTX_TRY_NUMBER"] == "1":
            raise RuntimeError("not yet")
    """
    repo.settings(deploy_targets={"prod": {"mode": "PROD", "environment": {"LAKE": "lake/prod"}}})
    lake = "{{ env.LAKE | default('lake/dev') }}"
    repo.task("shop/stage/orders", writes=f"{lake}/{{{{ dt }}}}", ORCHESTRATION=section)
    repo.task(
        "shop/model/copy",
        reads=f"{lake}/{{{{ dt }}}}",
        header="import os",
        body=fail_once,
        ORCHESTRATION=section,
    )
    commit = repo.commit()
    made = repo.ci(
        "export", "--group", "--deploy-target", "prod", "--run-records", tmp_path / "records"
    )
    release = json.loads((made.out / "exports/release.json").read_text())

    ran = Airflow(tmp_path / "airflow").test(
        made.out / "exports/airflow", "ubunye_shop", "2026-07-13"
    )

    assert ran.returncode == 0, ran.stdout
    assert len(repo.rows("lake/prod/2026-07-13")) == len(repo.rows("lake/copy")) == 3
    attempts = records(tmp_path / "records")
    assert [record["status"] for record in attempts] == ["success", "error", "success"]
    identity = attempts[-1]["environment"]["identity"]
    assert (identity["platform"], identity["job_id"]) == ("airflow", "ubunye_shop")
    assert (identity["task_key"], identity["run_by"]) == ("shop__model__copy", "data")
    assert (identity["git_commit"], identity["deploy_target"]) == (commit, "prod")
    correlations = [record["environment"]["correlation"] for record in attempts]
    assert len({c["correlation_id"] for c in correlations}) == 3
    assert {c["deployment_id"] for c in correlations} == {release["deployment_id"]}
