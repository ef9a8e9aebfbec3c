import shlex
import shutil
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nights.week import LOAD, count, here
from support.repos import ORDERS, target

from ubunye_ci.batches.key import Batches
from ubunye_ci.project import loading
from ubunye_ci.project.tasks import Request

DAY, NEXT = "2026-07-01", "2026-07-02"
DONE = "already appended"


def job(run, attempt):
    return {"UBUNYE_RUN_KEY": run, "UBUNYE_ATTEMPT": str(attempt)}


def test_a_retry_on_a_fresh_runner_is_skipped_before_its_transform(week):
    first, second = week.run("--dt", DAY), week.run("--dt", DAY)
    assert (second.code, second.statuses[LOAD], week.count()) == (0, "skipped", 3)
    assert first.record(LOAD)["run_id"] in second.task(LOAD)["reason"]
    assert "transform ran" in first.text and "transform ran" not in second.text


def test_changed_inputs_are_stale_until_rerun_replaces_the_batch(week, call):
    assert call(DAY) == call(NEXT) == "passed"
    week.repo.write("data/orders.csv", ORDERS + "4,east,9\n")
    assert "stale" in call(DAY) and week.count() == 6
    assert call(DAY, rerun=True) == "passed" and week.count() == 7
    assert DONE in call(DAY) and "stale" not in call(DAY) and week.count() == 7


def test_a_rerun_that_fails_leaves_the_old_batch(week, call):
    call(DAY)
    assert "a bad night" in call(DAY, rerun=True, FAIL_ON=DAY)
    assert DONE in call(DAY) and week.count() == 3


def test_a_task_that_reads_its_own_destination_is_not_stale(week, call):
    call("2026-06-30")
    week.task(reads=str(week.lake))
    assert call(DAY) == "passed"
    assert DONE in (said := call(DAY)) and "stale" not in said


def test_with_no_dt_only_retries_of_one_run_are_one_batch(week, call):
    week.repo.settings(variables={"region": "the same every night"})
    assert call(**job("monday", 1)) == "passed"
    assert DONE in call(**job("monday", 2))
    assert call(**job("tuesday", 1)) == "passed"
    laptop = week.checkout()
    assert call(on=laptop) == call(on=laptop) == "passed"
    assert week.count() == 12


def test_variables_name_a_batch_and_the_modes_letter_case_does_not(week, call):
    assert call(variables={"hour": 1}, mode="prod") == "passed"
    assert call(variables={"hour": 2}, mode="prod") == "passed"
    assert DONE in call(variables={"hour": "1"}, mode="PROD")


def test_staging_then_production_from_one_checkout(week):
    week.task(result=target("{{ env.LAKE | default('lake') }}", "append"))
    places = {name: week.home / name for name in ("staging", "prod")}
    targets = {name: {"environment": {"LAKE": str(place)}} for name, place in places.items()}
    week.repo.settings(deploy_targets=targets)
    for name in places:
        done = week.run("--dt", DAY, "--deploy-target", name, "--in-process", on=week.repo, LAKE="")
        assert done.record(LOAD)["environment"]["identity"]["deploy_target"] == name
    assert [count(place) for place in places.values()] == [3, 3]
    assert "a default: LAKE is unset" in here(week.repo, "list").stdout
    typo = week.run("--deploy-target", "prd", "--in-process")
    assert typo.code == 2 and "Did you mean 'prod'" in typo.text


@pytest.mark.parametrize(
    "url", ["jdbc:sqlserver://db;databaseName={{ env.WHERE }}", "secret://env/DATABASE_URL"]
)
def test_one_table_name_in_two_databases_is_two_destinations(repo, url):
    repo.task(LOAD, writes={"format": "jdbc", "url": url, "table": "orders"})

    def destinations(name):
        project = loading.load(Request(repo.root, {"WHERE": name}, deploy_target=name))
        return Batches(project, None)[LOAD].destinations

    assert destinations("staging") != destinations("prod") == destinations("prod")


def test_a_new_output_is_filled_without_doubling_the_old(week, call):
    call(DAY)
    copy = week.home / "copy"
    week.task(renamed=target(f"{week.lake}/", "append"), copy=target(str(copy), "append"))
    assert call(DAY) == "passed"
    assert (week.count(), count(copy)) == (3, 3)
    assert DONE in call(DAY)


def test_a_deleted_destination_is_filled_again(week, call):
    call(DAY), call(NEXT)
    shutil.rmtree(week.lake)
    assert call(DAY) == call(NEXT) == "passed"
    assert DONE in call(DAY) and week.count() == 6


def test_a_compacted_destination_is_neither_doubled_nor_taken_on_trust(week, call):
    call(DAY)
    next(week.lake.glob("part-*")).rename(week.lake / "part-compacted.parquet")
    assert "moved or deleted" in call(DAY, rerun=True)
    written = next(line for line in call(DAY).splitlines() if " --written " in line)
    assert here(week.repo, *shlex.split(written)[1:]).code == 0
    assert DONE in call(DAY) and week.count() == 3


def test_rerun_refuses_to_double_what_it_cannot_take_back(week, service):
    week.task(result=service.output)
    week.run("--dt", DAY, "--in-process")
    refused = week.run("--dt", DAY, "--rerun", "--in-process")
    assert (refused.rules, len(service.rows)) == (["batch-kept"], 3)
    service.rows.clear()
    week.settle(refused, "--not-written")
    assert (week.run("--dt", DAY, "--rerun", "--in-process").code, len(service.rows)) == (0, 3)


def test_rerun_deletes_no_file_outside_the_destination(week, call):
    call(DAY)
    part, bystander = next(week.lake.glob("part-*")), week.repo.write("../bystander", "")
    for event in (week.home / "store").rglob("*.event"):
        event.write_text(event.read_text().replace(part.name, "../bystander"))
    assert "cannot be taken back" in call(DAY, rerun=True) and bystander.exists()


def test_a_damaged_ledger_refuses_the_append(week, call):
    call(DAY)
    next((week.home / "store").rglob("0002-*.event")).write_text("{")
    assert "damaged" in call(DAY) and week.count() == 3


@pytest.mark.parametrize("store", ["", "records"], ids=["none", "in the checkout"])
def test_without_a_lasting_store_a_retry_appends_only_within_the_workspace(
    week, call, store, caplog
):
    week.env["UBUNYE_RUN_RECORDS"] = store
    runner = week.checkout()
    assert call(DAY, on=runner, **job("monday", 1)) == "passed"
    assert "Set run-records" in caplog.text
    assert DONE in call(DAY, on=runner, **job("monday", 2))
    refusal = call(DAY, **job("monday", 2))
    assert "attempt 2" in refusal and "start a new run" in refusal and week.count() == 3
    assert call(DAY, rerun=True, **job("monday", 2)) == "passed"
    assert "holds it twice" in caplog.text
    week.task(result=target("lake/orders", "append"))
    assert call(DAY, **job("monday", 2)) == "passed"


def test_runners_at_once_append_once(week):
    results = week.race(2, "--dt", DAY)
    assert sorted(done.statuses[LOAD] == "passed" for done in results) == [False, True]
    assert week.count() == 3


def test_the_engines_own_commands_still_read_a_store_with_a_ledger(week, call):
    from ubunye.lineage.storage import FileSystemLineageStore

    call(DAY), call(DAY)
    found = FileSystemLineageStore(week.store).search()
    assert sorted(record.status for record in found) == ["skipped", "success"]


NIGHTS = st.lists(
    st.tuples(
        st.sampled_from([DAY, NEXT]), st.sampled_from(["run", "rerun", "fail", "half", "wipe"])
    ),
    max_size=6,
)


@settings(max_examples=12)
@given(NIGHTS)
def test_any_week_leaves_each_batch_once_in_each_output(week, call, nights):
    for name in ("a", "b", "store"):
        shutil.rmtree(week.home / name, ignore_errors=True)
    # Appending to a plain file fails in the write, once `a` has been written.
    a, b = (week.home / name for name in "ab")
    blocks = {"a": target(str(a), "append"), "b": target(str(b), "append")}
    week.task(
        body='frame = frame.assign(day=self.config["CONFIG"]["transform"]["params"]["day"])',
        **blocks,
    )
    expected = set()
    for day, what in [*nights, (DAY, "run")]:
        if what == "wipe":
            for folder in (a, b):
                shutil.rmtree(folder, ignore_errors=True)
            call(day)  # an emptied folder must be seen empty, or it may have been compacted
        if blocked := what == "half" and not b.exists():
            b.touch()
        said = call(day, rerun=what == "rerun", FAIL_ON=day if what == "fail" else "")
        if blocked:
            b.unlink()
        expected = set() if what == "wipe" else expected
        if said == "passed" or DONE in said:
            expected.add(day)
        else:
            assert what == "fail" or blocked or "moved or deleted" in said
        for folder in (a, b):
            rows = week.repo.rows(folder) if count(folder) else []
            assert Counter(row["day"] for row in rows) == dict.fromkeys(expected, 3)


def test_a_checkout_that_cannot_hold_a_ledger_appends_once_and_refuses_the_retry(week, call):
    week.env["UBUNYE_RUN_RECORDS"] = ""
    week.repo.write("pipelines/.ubunye", "a file, so that not even root can write below it")
    assert call(DAY, **job("monday", 1)) == "passed"
    assert "attempt 2" in call(DAY, **job("monday", 2)) and week.count() == 3
