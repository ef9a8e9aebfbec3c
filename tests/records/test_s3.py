import json
import signal
import time

import pytest
from nights.week import LOAD, Week
from records.reading import stored_in

pytestmark = pytest.mark.xdist_group("moto")


@pytest.fixture
def week(repo, bucket):
    return Week(repo, store=bucket.url, env=bucket.env)


def test_runners_at_once_append_once_and_lose_no_record(week, bucket, monkeypatch):
    results = week.race(3, "--dt", "2026-07-01")
    assert sorted(done.statuses[LOAD] == "passed" for done in results) == [False, False, True]
    assert week.count() == 3
    for name, value in bucket.env.items():
        monkeypatch.setenv(name, value)
    found = {stored.record.run_id: stored for stored in stored_in(bucket.url, [LOAD])}
    for done in results:
        stored = found[done.record(LOAD)["run_id"]]
        assert json.loads(stored.content) == done.record(LOAD) and stored.digest


def test_a_deploy_target_can_give_the_stores_endpoint(repo, bucket):
    repo.task(LOAD)
    endpoint = {"AWS_ENDPOINT_URL_S3": bucket.env["AWS_ENDPOINT_URL"]}
    repo.settings(deploy_targets={"prod": {"run_records": bucket.url, "environment": endpoint}})
    elsewhere = {**bucket.env, "AWS_ENDPOINT_URL": bucket.env["AWS_ENDPOINT_URL"] + "/elsewhere"}
    done = repo.ci("run", "--deploy-target", "prod", env=elsewhere)
    assert done.rules == []
    assert f"{LOAD}/{done.record(LOAD)['run_id']}.sha256" in bucket.keys()  # noqa: SIM118


def test_a_throttled_store_is_asked_again(week, bucket):
    seen = set()

    def first_try(method, path):
        return None if (method, path) in seen else seen.add((method, path)) or 503

    bucket.fault = first_try
    done = week.run("--dt", "2026-07-01")
    assert (done.code, done.rules, week.count()) == (0, [], 3)


@pytest.mark.parametrize(("method", "fault"), [("GET", 403), ("PUT", 500), ("GET", "stall")])
def test_a_broken_store_refuses_the_append(week, bucket, method, fault):
    bucket.fault = lambda used, path: fault if used == method else None
    done = week.run("--dt", "2026-07-01", UBUNYE_RUN_RECORDS_TIMEOUT="3")
    assert (done.code, week.count()) == (1, 0)
    assert bucket.url in done.finding("store-unusable")["message"]
    assert "Traceback" not in done.text


def test_a_store_that_fails_after_the_write_leaves_it_unknown(week, bucket):
    bucket.fault = lambda method, path: 403 if week.lake.exists() else None
    first = week.run("--dt", "2026-07-01", "--run-records-fallback", "../second")
    assert first.statuses[LOAD] == "passed"
    assert sorted(first.rules) == ["batch-not-noted", "store-fallback"]
    bucket.fault = lambda *_: None
    second = week.run("--dt", "2026-07-01")
    assert (second.code, week.count()) == (1, 3)
    assert week.settle(second, "--written").code == 0


def test_a_stalled_store_holds_up_no_task_and_no_cancel(repo, bucket):
    repo.task("shop/a/first")
    repo.task(
        "shop/b/second",
        reads="lake/first",
        header="import time",
        body="open('at', 'w'); time.sleep(600)",
    )
    bucket.fault = lambda *_: "stall"
    where = ["--run-records", bucket.url, "--run-records-fallback", "../second"]
    process = repo.start("run", *where, env={**bucket.env, "UBUNYE_RUN_RECORDS_TIMEOUT": "3600"})
    while not (repo.root / "at").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    done = repo.finish(process)
    assert done.code == 1 and "store-fallback" in done.rules
    kept = stored_in(repo.root.parent / "second")
    assert sorted(stored.record.status for stored in kept) == ["interrupted", "success"]
