"""Places that every date overwrites, and batches that are alike but not the same."""

from collections import Counter

import pytest
from nights.week import DATED, LOAD, here
from support.repos import ORDERS, target

STAGE, MART = "shop/stage/orders", "shop/mart/orders"
DAY, NEXT = "2026-07-01", "2026-07-02"
RANGE = f"{DAY}..2026-07-03"


def run(week, dt, *arguments, **env):
    return week.run(*(["--dt", dt] if dt else []), "--in-process", *arguments, **env)


def days(week, name):
    return Counter(row["day"][-1] for row in week.repo.rows(week.home / name))


@pytest.fixture
def chain(week):
    """stage overwrites; load appends and overwrites snap; mart, with no dt, appends snap."""
    stage, snap, mart = (str(week.home / name) for name in ("stage", "snap", "mart"))
    stamp = 'frame = frame.assign(day=self.config["CONFIG"]["transform"]["params"]["day"])'
    week.repo.task(STAGE, writes=stage, body=stamp, CONFIG=DATED)
    week.task(reads=stage, facts=target(str(week.lake), "append"), snap=target(snap))
    fail = 'assert os.environ.get("MART_FAILS") not in set(frame["day"])'
    week.repo.task(MART, snap, target(mart, "append"), body=fail, header="import os")
    return week


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_retry_overwrites_again_what_a_later_date_replaced(chain, flags):
    assert run(chain, DAY, MART_FAILS=DAY).statuses[MART] == "failed"
    run(chain, NEXT)
    assert run(chain, DAY, *flags).code == 0
    assert days(chain, "lake") == days(chain, "mart") == {"1": 3, "2": 3}


def test_a_repeated_backfill_is_not_stale_and_every_task_follows_dt(chain):
    run(chain, RANGE, MART_FAILS=NEXT)
    again = run(chain, RANGE)
    assert again.code == 0 and "ignores-dt" not in again.rules
    assert days(chain, "lake") == days(chain, "mart") == dict.fromkeys("123", 3)


def test_overwriting_again_does_not_hide_a_compacted_append(chain):
    run(chain, DAY), run(chain, DAY)
    next(chain.lake.glob("part-*")).rename(chain.lake / "part-compacted.parquet")
    assert "batch-unknown" in run(chain, DAY).rules and chain.count() == 3


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_reader_alone_refuses_another_dates_rows(chain, flags):
    run(chain, DAY, FAIL_ON=DAY)
    run(chain, NEXT)
    for reader, feeder in (LOAD, STAGE), (MART, LOAD):
        refused = run(chain, DAY, "-t", reader, *flags)
        assert refused.code == 1
        assert f"Add -t {feeder}" in refused.finding("input-overwritten")["message"]
    for task in STAGE, LOAD, MART:
        assert run(chain, DAY, "-t", task, *flags[: task != STAGE]).code == 0
    assert days(chain, "lake") == days(chain, "mart") == {"1": 3, "2": 3}


def test_a_feeder_that_failed_before_writing_overwrote_nothing(chain):
    run(chain, DAY, MART_FAILS=DAY)
    run(chain, NEXT, FAIL_ON=NEXT)
    assert run(chain, DAY, "-t", MART).code == 0 and days(chain, "mart") == {"1": 3}


@pytest.mark.parametrize("dt", [None, DAY])
def test_rerun_refuses_to_append_beside_rows_that_it_cannot_match(week, dt):
    first = run(week, dt)
    refused = run(week, dt, "--rerun", *(["--var", "region=north"] if dt else []))
    assert (refused.code, week.count()) == (1, 3)
    assert first.record(LOAD)["run_id"] in refused.finding("batch-unmatched")["message"]


def test_what_replaces_nothing_or_repeats_a_date_is_warned_of(week):
    assert run(week, DAY, "--rerun").rules == ["batch-not-replaced"]
    assert run(week, DAY, "--mode", "PROD").rules == ["batch-alike"]
    assert run(week, NEXT).rules == []


def test_a_variable_in_the_settings_makes_a_new_batch_only_if_it_is_used(week):
    run(week, DAY)
    week.repo.settings(variables={"region": "north"})
    assert run(week, DAY).statuses[LOAD] == "skipped"
    assert run(week, DAY, "--rerun").rules == [] and week.count() == 3
    week.task(reads="data/{{ 'orders' if region else '' }}.csv")
    assert run(week, DAY).rules == ["batch-alike"]


@pytest.mark.parametrize("flags", [[], ["--rerun"]])
def test_a_resumed_rerun_replaces_the_remaining_dates(week, flags):
    run(week, RANGE)
    week.repo.write("data/orders.csv", ORDERS + "4,east,9\n")
    failed = run(week, RANGE, "--rerun", FAIL_ON=NEXT)
    assert "--rerun --resume" in failed.report["tasks"][-1]["reason"]
    assert (run(week, RANGE, "--resume", *flags).code, week.count()) == (0, 12)


def test_a_run_with_none_of_the_targets_warns(week):
    week.task(result=target("{{ env.LAKE | default('lake/dev') }}"))
    week.repo.settings(deploy_targets={"prod": {"environment": {"LAKE": str(week.lake)}}})
    gitlab = {"GITLAB_CI": "true", "CI_ENVIRONMENT_NAME": "production"}
    said = run(week, DAY, "--out", "ubunye-out", **gitlab).finding("no-deploy-target")["message"]
    assert "Did you mean 'prod'" in said and "lake/dev" in said and "LAKE unset" in said
    assert run(week, DAY).rules == ["no-deploy-target"]
    assert run(week, DAY, "--deploy-target", "prod").rules == []


def test_a_failed_append_is_settled_in_the_targets_store(week, service, caplog):
    week.task(result=service.output)
    week.env["UBUNYE_RUN_RECORDS"] = ""
    week.repo.settings(deploy_targets={"prod": {"run_records": week.store}})
    service.status = 400
    failed = run(week, DAY, "--deploy-target", "prod")
    assert "appends the batch again" not in failed.text + caplog.text
    reference = failed.finding("batch-unknown")["snippet"].split()[2]
    settle = ("settle", reference, "--not-written", "result")
    assert here(week.repo, *settle).code == 2
    assert here(week.repo, *settle, "--deploy-target", "prod").code == 0
    service.status = 200
    assert (run(week, DAY, "--deploy-target", "prod").code, len(service.rows)) == (0, 3)
