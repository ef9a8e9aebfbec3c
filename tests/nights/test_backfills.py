from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest
from nights.week import DATED, LOAD
from support.repos import target

STAGE, RANGE = "shop/stage/orders", ("--dt", "2026-07-01..2026-07-04")


def grid(done, task):
    return [row["status"] for row in done.report["tasks"] if row["id"] == task]


@pytest.fixture
def staged(week):
    """Each date overwrites one staging folder, whose rows are then appended."""
    stamp = 'frame = frame.assign(day=self.config["CONFIG"]["transform"]["params"]["day"])'
    week.repo.task(STAGE, writes=str(week.home / "stage"), body=stamp, CONFIG=DATED)
    week.task(reads=str(week.home / "stage"))
    return week


def days(week):
    return Counter(row["day"][-1] for row in week.repo.rows(week.lake))


def test_a_backfill_stops_at_the_first_failure_and_resumes_there(staged):
    failed = staged.run(*RANGE, FAIL_ON="2026-07-03")
    assert grid(failed, LOAD) == ["passed", "passed", "failed", "blocked"]
    summary = (failed.out / "summary.md").read_text()
    assert any(
        line.count("|") > 4 and "07-04" in line for line in summary.replace("\\", "").splitlines()
    )
    again = staged.run(*RANGE, "--resume", "--in-process", FAIL_ON="2026-07-04")
    assert grid(again, STAGE) == ["skipped", "skipped", "skipped", "passed"]
    assert grid(again, LOAD) == ["skipped", "skipped", "passed", "failed"]
    last = staged.run(*RANGE, "--resume")
    assert (last.code, grid(last, LOAD)) == (0, ["skipped"] * 3 + ["passed"])
    assert days(staged) == dict.fromkeys("1234", 3)


def test_resume_stages_again_what_a_later_night_overwrote(staged):
    staged.run(*RANGE, "--in-process", FAIL_ON="2026-07-02")
    staged.run("--dt", "2026-07-09", "--in-process")
    resumed = staged.run(*RANGE, "--resume", "--in-process")
    assert grid(resumed, STAGE) == ["skipped", "passed", "passed", "passed"]
    assert days(staged) == dict.fromkeys("12349", 3)


def test_resume_does_not_count_what_passed_before_the_failed_call(week):
    week.task(result=target(str(week.lake / "{{ dt }}")))
    week.run(*RANGE, "--in-process")
    week.run(*RANGE, "--in-process", FAIL_ON="2026-07-02")
    week.run("--dt", "2026-07-02", "--in-process")  # mended by hand
    assert grid(week.run(*RANGE, "--resume", "--in-process"), LOAD) == [
        "skipped",
        "skipped",
        "passed",
        "passed",
    ]


def test_resume_runs_what_failed_or_was_blocked_and_tomorrow_runs_all(week):
    week.repo.task("shop/mart/daily", reads=str(week.lake))
    week.repo.task("shop/other/apart")
    monday = {"UBUNYE_RUN_KEY": "monday"}
    week.run("--in-process", FAIL_ON="day", **monday)
    resumed = week.run("--resume", "--in-process", **monday)
    assert resumed.statuses == {
        LOAD: "passed",
        "shop/mart/daily": "passed",
        "shop/other/apart": "skipped",
    }
    tomorrow = week.run("--resume", "--in-process", UBUNYE_RUN_KEY="tuesday")
    assert set(tomorrow.statuses.values()) == {"passed"} and "nothing-to-resume" in tomorrow.rules
    assert week.count() == 6


def test_resume_stages_again_what_was_left_on_the_old_runner(week):
    week.repo.task(STAGE, writes="lake/stage")
    week.task(reads="lake/stage")
    week.run("--dt", "2026-07-01", "--in-process", FAIL_ON="day")
    resumed = week.run("--dt", "2026-07-01", "--resume", "--in-process")
    assert resumed.statuses == {STAGE: "passed", LOAD: "passed"}


def test_a_backfill_names_tasks_that_ignore_dt_and_outputs_that_are_empty(week):
    week.repo.task("shop/other/timeless")
    week.task(body="frame = frame.head(0)")
    done = week.run("--dt", "2026-07-01..2026-07-02", "--in-process")
    found = {(f["rule"], f["task"], f["severity"]) for f in done.report["findings"]}
    assert found == {
        ("ignores-dt", "shop/other/timeless", "warning"),
        ("empty-output", LOAD, "warning"),
    }


def test_yesterday_is_counted_from_the_runs_creation_or_refused(week):
    gitlab = {"GITLAB_CI": "true", "CI_PIPELINE_ID": "7", "CI_JOB_RETRY_COUNT": "1"}
    created = {"CI_PIPELINE_CREATED_AT": "2026-07-02T23:59:00Z"}
    out = ("--dt", "yesterday", "--in-process", "--out", "ubunye-out")
    assert week.run(*out, **gitlab, **created).task(LOAD)["dt"] == "2026-07-01"
    refused = week.run(*out, **gitlab)
    assert refused.code == 1 and "Pass the date itself" in refused.text and week.count() == 3
    before = datetime.now(timezone.utc)
    on_a_laptop = week.run(*out).task(LOAD)["dt"]
    assert on_a_laptop in {
        str((t - timedelta(1)).date()) for t in (before, datetime.now(timezone.utc))
    }
