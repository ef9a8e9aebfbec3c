"""The released version runs first, and then this one goes on with what it stored."""

import json
import os
import shlex
import shutil
import sys

import pytest
from support import delta
from support.released import as_released
from support.repos import target

from ubunye_ci.workers.spark import connectors, distribution, jars

LOAD, TOTAL = "shop/load/orders", "shop/mart/total"
DAY = ("--dt", "2026-07-01")
PARAMS = {"transform": {"params": {"day": "{{ dt | default('') }}"}}}
DIES_IN_MID_WRITE = """
import os
from ubunye.core import runs

if os.environ.get("DIE"):
    runs.all_landed = lambda paths: [os.kill(pid, 9) for pid in (os.getppid(), os.getpid())]
"""


@pytest.fixture
def old(repo, tmp_path):
    lake = target(str(tmp_path / "lake"), "append")
    airflow = {"type": "airflow"}
    repo.task(LOAD, writes=lake, header=DIES_IN_MID_WRITE, CONFIG=PARAMS, ORCHESTRATION=airflow)
    repo.settings(run_records=str(tmp_path / "store"))
    return as_released(repo)


def rows(repo):
    return len(repo.rows("../lake"))


def on_a_fresh_runner(repo):
    shutil.rmtree(repo.root / "pipelines/.ubunye", ignore_errors=True)


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        (DAY, {}),
        ((*DAY, "--var", "region=north", "--mode", "PROD"), {}),
        ((*DAY, "--deploy-target", "north"), {}),
        (DAY, {"REGION": "north"}),
        ((), {"UBUNYE_RUN_KEY": "night-1", "UBUNYE_ATTEMPT": "1"}),
    ],
    ids=["a date", "variables", "a target", "the environment", "a run key"],
)
def test_its_batches_are_not_appended_again(repo, old, tmp_path, flags, env):
    used = {"region": "{{ region | default('') }}", "site": "{{ env.REGION | default('') }}"}
    repo.task(
        LOAD,
        writes=target(str(tmp_path / "lake"), "append"),
        CONFIG={"transform": {"params": used}},
    )
    north = {"variables": {"region": "north"}, "environment": {"REGION": "north"}}
    repo.settings(run_records=str(tmp_path / "store"), deploy_targets={"north": north})
    first = old.ci("run", *flags, env=env)
    assert (first.statuses, rows(repo)) == ({LOAD: "passed"}, 3), first.text
    run_id = first.record(LOAD)["run_id"]
    on_a_fresh_runner(repo)
    again = repo.ci("run", *flags, env=env)
    assert (again.statuses, rows(repo)) == ({LOAD: "skipped"}, 3), again.text
    assert run_id in again.finding("batch-finished")["message"]


def test_its_batch_of_one_target_is_not_that_of_another(repo, old, tmp_path):
    used = {"transform": {"params": {"site": "{{ env.REGION }}"}}}
    repo.task(LOAD, writes=target(str(tmp_path / "lake"), "append"), CONFIG=used)
    targets = {name: {"environment": {"REGION": name}} for name in ("north", "south")}
    repo.settings(run_records=str(tmp_path / "store"), deploy_targets=targets)
    assert old.ci("run", *DAY, "--deploy-target", "north").code == 0
    for *flags, status in (
        ["south", "passed"],
        ["south", "--rerun", "passed"],
        ["north", "skipped"],
    ):
        result = repo.ci("run", *DAY, "--deploy-target", *flags)
        assert (result.statuses, rows(repo)) == ({LOAD: status}, 6), result.text


@pytest.mark.slow
def test_its_delta_appends_are_known_from_the_store(repo, old, tmp_path):
    spark = distribution.find(sys.executable, None)
    ours = jars.Jars(spark, {}, os.environ)
    ours.add(connectors.DELTA)
    named = {"jars": ours.files, "conf": ours.settings({}, {})}
    repo.task(LOAD, writes=delta.output(tmp_path / "lake"))
    repo.settings(backend="spark", run_records=str(tmp_path / "store"), spark=named)
    first = old.ci("run", *DAY)
    assert first.code == 0, first.text
    assert repo.ci("run", *DAY).statuses == {LOAD: "skipped"}
    assert len(delta.rows(tmp_path / "lake", "cents")) == 3


def test_in_the_default_store_its_batch_can_be_replaced_and_the_next_appended(repo, old):
    repo.settings()
    assert old.ci("run", *DAY).code == 0
    assert repo.ci("run", *DAY).statuses == {LOAD: "skipped"}
    repo.write("data/orders.csv", "order_id,region,cents\n9,west,1\n")
    assert repo.ci("run", *DAY).rules == ["batch-stale"]
    assert repo.ci("run", *DAY, "--rerun").code == 0
    assert [row["order_id"] for row in repo.rows("../lake")] == [9]
    assert (repo.ci("run", "--dt", "2026-07-02").code, rows(repo)) == (0, 2)


def test_a_write_that_it_died_in_is_refused_until_it_is_settled(repo, old):
    assert old.ci("run", *DAY, env={"DIE": "1"}).code == -9
    on_a_fresh_runner(repo)
    printed = old.ci("run", *DAY).finding("batch-unknown")["snippet"]
    assert (repo.ci("run", *DAY).rules, rows(repo)) == (["batch-unknown"], 3)
    (settle,) = [words for words in map(shlex.split, printed.splitlines()) if "--written" in words]
    assert repo.ci(*settle[1:]).code == 0
    assert (repo.ci("run", *DAY).code, rows(repo)) == (0, 3)


def test_its_backfill_is_resumed(repo, old, tmp_path):
    fails = (
        "assert os.environ.get('FAIL_ON') != self.config['CONFIG']['transform']['params']['day']"
    )
    repo.task(TOTAL, str(tmp_path / "lake"), header="import os", body=fails, CONFIG=PARAMS)
    days = ("--dt", "2026-07-01..2026-07-03")
    assert (old.ci("run", *days, env={"FAIL_ON": "2026-07-02"}).code, rows(repo)) == (1, 6)
    resumed = repo.ci("run", *days, "--resume")
    assert (resumed.code, rows(repo)) == (0, 9), resumed.text
    assert "nothing-to-resume" not in resumed.rules
    loads = [task["status"] for task in resumed.report["tasks"] if task["id"] == LOAD]
    assert (loads, len(repo.rows("lake/total"))) == (["skipped", "skipped", "passed"], 9)


def test_its_release_records_and_result_folders_open(repo, old, tmp_path):
    commit, store = repo.commit(), tmp_path / "store"
    assert old.ci("export", "--out", tmp_path / "exported").code == 0
    release = ("--release", tmp_path / "exported/exports/release.json")
    for night, version in ((1, old), (2, repo)):
        job = {"UBUNYE_RUN_KEY": f"night-{night}", "UBUNYE_ATTEMPT": "1"}
        out = ("--out", tmp_path / f"night-{night}")
        done = version.ci("run", "--dt", f"2026-07-0{night}", *release, *out, env=job)
        assert done.code == 0, done.text

    def evidence(version):
        done = version.ci("evidence", store, *release)
        assert done.code == 0, done.text
        return json.loads((done.out / "evidence/evidence.json").read_text())

    now, then = evidence(repo), evidence(old)
    assert [attempt["verdict"] for attempt in now["attempts"]] == ["correlated"] * 2
    assert now["attempts"][0].items() >= then["attempts"][0].items()

    now, then = (
        json.loads(version.ci("trace", tmp_path / "lake", "--json").stdout)
        for version in (repo, old)
    )
    assert [(entry["dt"], entry["git_commit"], entry["rows"]) for entry in now] == [
        ("2026-07-02", commit, 3),
        ("2026-07-01", commit, 3),
    ]
    assert now[1].items() >= then[1].items()

    for name, kept in (("night-1", "records/**/*.*"), ("exported", "exports/**/*.*")):
        merged = repo.ci("merge", tmp_path / name)
        assert (merged.code, merged.statuses) == (0, {LOAD: "passed"}), merged.text
        files = list((tmp_path / name).glob(kept))
        assert files
        for file in files:
            assert (
                merged.out / file.relative_to(tmp_path / name)
            ).read_bytes() == file.read_bytes()
