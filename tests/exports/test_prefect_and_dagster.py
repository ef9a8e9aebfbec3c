"""Exports loaded and run by real Prefect and Dagster."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support.airflow import command_on_path
from support.exports import HOSTILE, cron_lines, fire_times, probe, records

pytestmark = pytest.mark.slow

LINES = cron_lines(60)
WHO = ("platform", "job_id", "job_run_id")
SECTION = {
    "schedule": "30 2 * * *",
    "timezone": "Asia/Tokyo",
    "dt_offset": -2,
    "retries": 1,
    "retry_delay": 0,
    "owner": HOSTILE,
    "tags": ["daily", HOSTILE],
}
FAIL_ONCE = """
    if os.environ["UBUNYE_ATTEMPT"] == "1":
        raise RuntimeError("not yet")
    frame = frame.assign(note=self.config["CONFIG"]["transform"]["params"]["note"])
"""


def exported(repo, target):
    section = {"type": target, **SECTION}
    repo.task("shop/stage/orders", writes="lake/orders/{{ dt }}", ORCHESTRATION=section)
    repo.task(
        "shop/model/copy",
        reads="lake/orders/{{ dt }}",
        header="import os",
        body=FAIL_ONCE,
        CONFIG={"transform": {"params": {"note": "{{ note }}"}}},
        ORCHESTRATION={"type": target, "retry_delay": 0},
    )
    hanging = {"type": target, "retries": 0, "timeout": "3s"}
    repo.task("slow/a/hangs", header="import time", body="time.sleep(200)", ORCHESTRATION=hanging)
    repo.task("slow/b/after", reads="lake/hangs", ORCHESTRATION={"type": target})
    repo.task("other/b/reader", reads="lake/copy", ORCHESTRATION={"type": target})
    for number, line in enumerate(LINES):
        repo.task(f"n{number}/cron/line", ORCHESTRATION={"type": target, "schedule": line})
    result = repo.ci("export", "--group", "--var", f"note={HOSTILE}", "--run-records", "records")
    assert result.code == 0, result.text
    return result.out / "exports" / target


def assert_ran(repo, platform, dates):
    (day,) = (repo.root / "lake/orders").iterdir()
    assert day.name in dates
    assert [row["note"] for row in repo.rows("lake/copy")] == [HOSTILE] * 3
    attempts = [r for r in records(repo.root / "records") if r["usecase"] == "shop"]
    assert [record["status"] for record in attempts] == ["success", "error", "success"]
    assert len({r["environment"]["correlation"]["correlation_id"] for r in attempts}) == 3
    (who,) = {tuple(map(r["environment"]["identity"].get, WHO)) for r in attempts}
    assert who == (
        platform,
        "ubunye_shop",
        attempts[0]["environment"]["correlation"]["coordinates"]["run_key"],
    )
    assert not (repo.root / "records/slow/b").exists()


def assert_fires_like_cron(runs_of):
    for number, line in enumerate(LINES):
        assert runs_of(f"ubunye_n{number}") == fire_times(line, 2208988800 - 1, 6), line
    assert runs_of("ubunye_shop") == fire_times("30 17 * * *", 2208988800, 6)


def test_prefect_loads_the_deployments_and_runs_the_flows(repo, tmp_path):
    folder = exported(repo, "prefect")
    env = {
        "PATH": command_on_path(tmp_path / "bin"),
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "200",
        "DO_NOT_TRACK": "1",
    }

    def dt():
        return str(datetime.now(ZoneInfo("Asia/Tokyo")).date() - timedelta(2))

    before = dt()
    answer = probe("prefect", folder, "ubunye_shop", "ubunye_slow", env=env, cwd=tmp_path)

    assert answer["states"] == {"ubunye_shop": "COMPLETED", "ubunye_slow": "FAILED"}
    assert_ran(repo, "prefect", {before, dt()})
    shop = answer["deployments"]["ubunye_shop"]
    assert (shop["tags"], shop["limit"]) == (["daily", HOSTILE, f"owner:{HOSTILE}"], 1)
    assert answer["deployments"]["ubunye_other"]["runs"] == []
    assert_fires_like_cron(lambda name: answer["deployments"][name]["runs"])


def test_dagster_loads_the_definitions_and_runs_the_jobs(repo, tmp_path):
    folder = exported(repo, "dagster")
    env = {"PATH": command_on_path(tmp_path / "bin"), "DAGSTER_DISABLE_TELEMETRY": "1"}

    answer = probe(
        "dagster", folder / "definitions.py", "ubunye_shop", "ubunye_slow", env=env, cwd=tmp_path
    )

    assert answer["succeeded"] == {"ubunye_shop": True, "ubunye_slow": False}
    assert_ran(repo, "dagster", {"2026-07-12"})
    assets = answer["assets"]
    assert assets["shop__model__copy"]["deps"] == ["shop__stage__orders"]
    assert assets["other__b__reader"]["deps"] == ["shop__model__copy"]
    assert assets["shop__stage__orders"]["metadata"]["owner"] == HOSTILE
    assert answer["requests"] == [1, 0], "no second run while one is active"
    assert_fires_like_cron(answer["runs"].get)
