"""What `check` is told about a change to the exports."""

import re
import shutil

import pytest

from ubunye_ci.exports.review import review
from ubunye_ci.project import loading
from ubunye_ci.project.tasks import Request

NIGHTLY = {"type": "airflow", "schedule": "0 2 * * *"}
ORDERS, PRICED = "shop/stage/orders", "shop/model/priced"


def project(root):
    return loading.load(Request(root, {}, dt="2026-07-13"), root)


@pytest.fixture
def against_base(repo, tmp_path):
    repo.task(ORDERS, writes="{{ task_dir }}/../../../../lake/orders", ORCHESTRATION=NIGHTLY)
    repo.task(PRICED, reads="{{ task_dir }}/../../../../lake/orders", ORCHESTRATION=NIGHTLY)
    base = shutil.copytree(repo.root, tmp_path / "base")
    return lambda *names: review(project(base), project(repo.root), names)


def words(result):
    return {
        name: [w for change in changes for w in change.changes]
        for name, changes in result.changes.items()
    }


def change(repo, **section):
    repo.task(
        ORDERS,
        writes="{{ task_dir }}/../../../../lake/orders",
        ORCHESTRATION={**NIGHTLY, **section},
    )


def test_changes_are_told_in_words_with_the_diff(repo, against_base):
    change(repo, schedule="0 3 * * *", retries=0, tags=["new"])
    result = against_base(ORDERS, PRICED)
    schedule, *others = words(result)[ORDERS]
    assert re.fullmatch(
        r"schedule 02:00 -> 03:00 UTC, next runs (\w{3} [\d-]{10} 03:00(, )?){3}", schedule
    )
    assert others == ["retries 2 -> 0", "tags: added new"]
    assert "-        retries=2,\n+        retries=0," in result.changes[ORDERS][0].diff
    assert PRICED not in result.changes and result.findings == []
    assert result.by_task[PRICED] == ["airflow/ubunye_shop__model__priced.py"]
    assert result.by_task[PRICED][0] in result.files


def test_the_same_schedule_in_other_words_is_no_change(repo, against_base):
    change(repo, schedule="0 0 2 * * ?", retries=2)
    assert against_base(ORDERS).changes == {}


def test_jobs_that_come_go_or_move(repo, against_base):
    shutil.rmtree(repo.root / "pipelines/shop/model")
    change(repo, type="databricks", schedule=None)
    repo.task("shop/mart/new", ORCHESTRATION={"type": "prefect"})
    repo.task("shop/mart/plain")
    result = against_base(ORDERS, PRICED, "shop/mart/new", "shop/mart/plain")
    assert words(result) == {
        ORDERS: ["job removed", "job added", "schedule none"],
        PRICED: ["job removed"],
        "shop/mart/new": ["job added", "schedule none"],
    }
    assert result.findings == []


def test_a_head_that_does_not_export_is_an_error_and_not_a_removed_job(repo, against_base):
    change(repo, schedule="0 25 * * *")
    result = against_base(ORDERS)
    assert [(f.rule, f.severity) for f in result.findings] == [("invalid-schedule", "error")]
    assert result.changes == {}


def test_a_task_that_leaves_a_group(repo, tmp_path):
    repo.settings(exports={"group": "usecase"})
    repo.task(ORDERS, ORCHESTRATION=NIGHTLY)
    repo.task(PRICED, reads="lake/orders", ORCHESTRATION=NIGHTLY)
    base = shutil.copytree(repo.root, tmp_path / "base")
    shutil.rmtree(repo.root / "pipelines/shop/model")
    result = review(project(base), project(repo.root), [PRICED])
    assert words(result) == {PRICED: ["task removed from job ubunye_shop"]}


def test_an_export_edited_by_hand_fails_check_though_no_task_changed(repo, export):
    repo.settings(exports={"checked_in": "deploy"})
    repo.task(ORDERS, ORCHESTRATION=NIGHTLY)
    export("--update")
    repo.commit()
    assert repo.ci("check", "--base", "main").code == 0
    dag = repo.root / "deploy/airflow/ubunye_shop__stage__orders.py"
    dag.write_text(dag.read_text().replace("retries=2", "retries=9"))
    result = repo.ci("check", "--base", "main")
    assert result.code == 1
    assert result.finding("export-stale")["file"] == "deploy/airflow/ubunye_shop__stage__orders.py"
