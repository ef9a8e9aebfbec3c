"""What tells two batches apart, and what does not."""

import os

import pytest
import yaml
from nights.week import LOAD
from support.repos import target

DAY = ("--dt", "2026-07-01")
IN_CONFIG = {"transform": {"params": {"region": "{{ env.REGION }}"}}}
STAMP = "frame = frame.assign(area=self.config['CONFIG']['transform']['params']['region'])"
TARGETS = {name: {"environment": {"REGION": name}} for name in ("north", "south")}


def areas(week):
    return sorted(row["area"] for row in week.repo.rows(week.lake))[::3]


def load(week, name=LOAD, body=STAMP, **more):
    week.repo.task(
        name, writes=target(str(week.lake), "append"), body=body, **{"CONFIG": IN_CONFIG, **more}
    )


def follow(week, result, line):
    """Put a line of the finding's advice into ubunye-ci.yaml."""
    lines = result.finding("batch-unclear")["snippet"].splitlines()
    week.repo.settings(**yaml.safe_load("\n".join(lines[line])))


@pytest.mark.parametrize("in_code", [False, True])
def test_each_deploy_target_has_its_own_batch_and_rerun_replaces_only_that(week, in_code):
    by_code = {"body": "import os; frame = frame.assign(area=os.environ['REGION'])", "CONFIG": {}}
    load(week, **(by_code if in_code else {}))
    week.repo.settings(deploy_targets=TARGETS)
    for name, *flags in (["north"], ["south"], ["south", "--rerun"]):
        result = week.run(*DAY, "--deploy-target", name, *flags)
        assert (result.statuses[LOAD], result.rules) == ("passed", []), result.text
    assert week.run(*DAY, "--deploy-target", "north").statuses[LOAD] == "skipped"
    assert areas(week) == ["north", "south"]


@pytest.mark.parametrize(
    ("line", "expected"), [(slice(0, 1), ["north", "south"]), (slice(1, 2), ["north"])]
)
def test_another_value_from_the_job_stops_until_a_setting_says_what_it_is(week, line, expected):
    load(week)
    assert week.run(*DAY, REGION="north").code == 0
    for flags in ([], ["--rerun"]):
        stopped = week.run(*DAY, *flags, REGION="south")
        assert stopped.code == 1 and "REGION" in stopped.finding("batch-unclear")["message"]
    assert areas(week) == ["north"]
    follow(week, stopped, line)
    assert week.run(*DAY, REGION="south").code == 0
    assert areas(week) == expected
    events = (week.home / "store/.batches").rglob("*.event")
    assert not any("north" in event.read_text() for event in events)


@pytest.mark.parametrize(
    ("key", "code", "status"),
    [
        ("environment", "import os; os.path.expandvars('$REGION')", "passed"),
        ("environment", "import os; {k.lower(): v for k, v in os.environ.items()}", "failed"),
        ("environment", "", "skipped"),
        ("variables", "variables['REGION']", "passed"),
        ("spark", "key = 'REGION'", "passed"),
    ],
)
def test_a_targets_value_that_only_code_reads_is_not_passed_over(week, key, code, status):
    def layer(name):
        return {key: {"conf": {"REGION": name}} if key == "spark" else {"REGION": name}}

    load(week, body="", CONFIG={})
    week.repo.write("first.py", code)
    week.repo.settings(before="first.py", deploy_targets={name: layer(name) for name in TARGETS})
    assert week.run(*DAY, "--deploy-target", "north").code == 0
    assert week.run(*DAY, "--deploy-target", "south").statuses[LOAD] == status


def test_a_batch_from_older_code_is_warned_of(week):
    load(week, body="import rates", CONFIG={})
    for rate, rules in ((1, []), (2, ["batch-finished", "batch-old-code"])):
        week.repo.write("rates.py", f"RATE = {rate}")
        assert week.run(*DAY).rules == rules


def test_a_notebooks_cell_in_another_language_is_not_taken_for_a_comment(week):
    week.repo.write(
        "check.py", "# MAGIC %md Totals\n\n# MAGIC %sql\n# MAGIC SELECT assert_true(false)"
    )
    week.repo.settings(after="check.py")
    assert "%sql cell" in week.run(*DAY).finding("invalid-script")["message"]


def test_a_new_password_or_checkout_folder_is_the_same_batch(week):
    given = {"region": "{{ env.DB_PASSWORD }}", "data": "{{ env.WORKSPACE }}/data"}
    load(week, body="", CONFIG={"transform": {"params": given}})
    for password, status in (("dummy-one-1", "passed"), ("dummy-two-2", "skipped")):
        runner = week.checkout()
        result = week.run(*DAY, on=runner, DB_PASSWORD=password, WORKSPACE=str(runner.root))
        assert result.statuses[LOAD] == status, result.text


def test_a_date_is_one_batch_however_it_is_spelt(week):
    assert week.run("--dt", "01/07/2026", "--dtf", "dd/MM/yyyy").statuses[LOAD] == "passed"
    for flags in (
        DAY,
        ["--dt", "2026.7.1", "--dtf", "x"],
        ["--dt", "01Jul2026", "--dtf", "%d%b%Y"],
    ):
        assert week.run(*flags).statuses[LOAD] == "skipped"
    assert week.run("--dt", "2026-07-01 00:00:00").statuses[LOAD] == "skipped"
    assert week.run("--dt", "2026-07-01T13:00:00Z").statuses[LOAD] == "passed"
    assert week.run("--dt", "2026-07-01 15:00+02:00").statuses[LOAD] == "skipped"
    assert week.run("--dt", "07/01/2026", "--dtf", "dd/MM/yyyy").statuses[LOAD] == "passed"


def rename(week, old, new):
    os.renames(*(week.repo.root / "pipelines" / name for name in (old, new)))


def test_a_renamed_task_keeps_its_batches_and_its_old_id_is_free_again(week):
    load(week, body="", CONFIG={})
    assert week.run(*DAY).code == 0
    rename(week, LOAD, "sales/raw/orders")
    assert list(week.run(*DAY).statuses.values()) == ["skipped"]
    assert week.run(*DAY, "--rerun").rules == []
    assert week.count() == 3
    load(week, body="frame = frame.head(1)", CONFIG={})
    assert week.run(*DAY).statuses == {"sales/raw/orders": "skipped", LOAD: "passed"}
    assert week.count() == 4


def test_two_tasks_with_one_code_are_two_batches(week):
    for name in (LOAD, "shop/load/twin"):
        load(week, name, body="", CONFIG={})
    assert list(week.run(*DAY).statuses.values()) == ["passed", "passed"]
    assert week.count() == 6


def test_a_task_that_is_renamed_and_edited_stops_only_for_a_date_that_was_appended(week):
    assert week.run(*DAY).code == 0
    rename(week, LOAD, "shop/load/sales")
    load(week, "shop/load/sales", body="", CONFIG={})
    stopped = week.run(*DAY)
    assert (stopped.code, week.count()) == (1, 3)
    assert week.run("--dt", "2026-07-02").code == 0
    follow(week, stopped, slice(None))
    assert list(week.run(*DAY).statuses.values()) == ["skipped"]
    assert list(week.run("--dt", "2026-07-02").statuses.values()) == ["skipped"]


def test_a_retry_does_not_pass_over_a_failed_after_script(week):
    week.repo.write("check.py", "import os\nassert not os.environ.get('BROKEN')")
    week.repo.settings(after="check.py")
    assert [week.run(*DAY, BROKEN="1").rules for _ in range(2)] == [["script-failed"]] * 2
    assert (week.run(*DAY).statuses[LOAD], week.count()) == ("skipped", 3)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("pipelines/u/p/a/transformations.py", "+ 0", "+ 1"),
        ("pipelines/u/p/a/config.yaml", "more: 0", "more: 1"),
        ("shared/rates.py", "0", "1"),
        ("pipelines/u/p/a/bonus.txt", "0", "1"),
        ("ubunye-ci.yaml", "extra: 0", "extra: 1"),
    ],
)
def test_resume_runs_again_what_was_edited_since_it_passed(week, file, old, new):
    repo = week.repo
    body = """
        given = self.config["CONFIG"]["transform"]["params"]
        bonus = int(pathlib.Path(__file__).with_name("bonus.txt").read_text())
        frame = frame.assign(n=rates.RATE + given["more"] + int(given["extra"]) + bonus + 0)
    """
    section = {"transform": {"params": {"more": 0, "extra": "{{ extra }}"}}}
    repo.task("u/p/a", body=body, header="import pathlib\nfrom shared import rates", CONFIG=section)
    repo.task("u/p/b", reads="lake/a", body="assert frame.n.all()")
    repo.task("u/p/c")
    repo.write("shared/rates.py", "RATE = 0")
    repo.write("pipelines/u/p/a/bonus.txt", "0")
    repo.settings(variables={"extra": 0})
    assert repo.ci("run", "-uu", *DAY).code == 1
    repo.write(file, (repo.root / file).read_text().replace(old, new))
    result = repo.ci("run", "-uu", *DAY, "--resume")
    assert result.statuses == {"u/p/a": "passed", "u/p/b": "passed", "u/p/c": "skipped"}
