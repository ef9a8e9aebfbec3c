"""What `check` says of a change's effect on the data."""

import pytest
from support.repos import IN_TEST_ENVIRONMENT, target

UNIQUE = {"expectations": {"result": {"rules": [{"unique": "order_id"}]}}}
DOUBLE = "frame = frame.assign(cents=frame.cents.where(frame.order_id != 2, 500))"
STAMP = "import time; frame = frame.assign(loaded=int(time.time()))\n"
RANDOM = "import random; frame = frame.assign(cents=[random.random() for _ in frame.cents])"


def diff(result, name):
    (found,) = result.task(f"u/p/{name}")["diffs"]
    return found


def severities(result):
    return {
        (f["task"] or "").rpartition("/")[2] + ":" + f["rule"]: f["severity"]
        for f in result.report["findings"]
    }


@pytest.fixture
def chain(repo):
    repo.task("u/p/stage")
    repo.task("u/p/model", reads="lake/stage", CONFIG=UNIQUE)
    repo.task(
        "u/p/mart",
        reads="lake/model",
        body="frame = frame.groupby('region', as_index=False).cents.sum()",
    )
    repo.task("u/p/apart")
    repo.commit()
    return repo


def test_changed_data_needs_a_version_and_is_a_note_downstream(chain, check):
    chain.task("u/p/model", reads="lake/stage", CONFIG=UNIQUE, body=DOUBLE)
    result = check()
    assert result.code == 1
    assert [(t["id"], t["why"], t["status"]) for t in result.report["tasks"]] == [
        ("u/p/stage", "upstream", "passed"),
        ("u/p/model", "changed", "passed"),
        ("u/p/mart", "downstream", "passed"),
    ]
    model, mart = diff(result, "model"), diff(result, "mart")
    assert (model["key"], model["changed"], model["columns"]) == (["order_id"], 1, {"cents": 1})
    assert (mart["key"], mart["added"], mart["removed"]) == ([], 1, 1)
    assert model["samples"]
    assert severities(result) == {
        "model:data-changed-without-version": "error",
        "mart:data-changed": "note",
    }
    assert result.finding("data-changed-without-version")["line"] == 2
    assert "checked 2 of 2" in (result.out / "summary.md").read_text()
    for version, code in (("1.1.0", 0), ("0.9.0", 1)):
        chain.task("u/p/model", reads="lake/stage", CONFIG=UNIQUE, body=DOUBLE, VERSION=version)
        assert check().code == code


def test_a_refactoring_and_new_input_rows_pass(chain, check):
    chain.task(
        "u/p/model",
        reads="lake/stage",
        CONFIG=UNIQUE,
        body="frame = frame[::-1].reset_index(drop=True)",
    )
    result = check()
    assert (result.code, result.rules, diff(result, "model")["changed"]) == (0, [], 0)
    chain.commit()
    chain.write("data/orders.csv", "order_id,region,cents\n9,west,1\n")
    assert set(severities(check()).values()) == {"note"}


def test_a_change_that_reaches_no_task_installs_nothing(chain, check, tmp_path):
    chain.settings(backend="spark")
    chain.commit()
    chain.write("README.md", "Words")
    chain.command = IN_TEST_ENVIRONMENT  # the launcher would install the command itself there
    result = check(env={"UBUNYE_CI_CACHE": str(tmp_path / "cache")})
    assert (result.code, result.report["tasks"]) == (0, [])
    assert not (tmp_path / "cache").exists()


def test_each_side_runs_its_own_shared_module(repo, check):
    repo.write("rates.py", "RATE = 1")
    repo.task(
        "u/p/t",
        header="from rates import RATE",
        body="frame = frame.assign(cents=frame.cents * RATE)",
        CONFIG=UNIQUE,
    )
    repo.commit()
    repo.write("rates.py", "RATE = 2")
    result = check("--jobs", "1")
    assert (diff(result, "t")["changed"], result.rules) == (3, ["data-changed-without-version"])


def test_a_clock_is_left_out_downstream_and_without_a_key_but_hides_nothing(repo, check):
    repo.task("u/p/stamp", body=STAMP)
    repo.task("u/p/next", reads="lake/stamp")
    repo.commit()
    repo.task("u/p/stamp", body="import time; time.sleep(1)\n" + STAMP)
    result = check()
    assert result.code == 0
    for name in ("stamp", "next"):
        assert (diff(result, name)["unstable"], diff(result, name)["added"]) == (["loaded"], 0)
    repo.task("u/p/stamp", body=STAMP + DOUBLE)
    result = check()
    assert (result.code, diff(result, "next")["added"], diff(result, "next")["removed"]) == (
        1,
        1,
        1,
    )


def test_a_new_unstable_column_is_excused_but_a_spoilt_one_is_an_error(repo, check):
    repo.task("u/p/new", CONFIG=UNIQUE)
    repo.task("u/p/spoilt", CONFIG=UNIQUE)
    repo.task("u/p/clocked", CONFIG=UNIQUE, body="frame = frame.assign(loaded=0)")
    repo.commit()
    for name, body in (("new", STAMP), ("spoilt", RANDOM), ("clocked", STAMP)):
        repo.task(f"u/p/{name}", CONFIG=UNIQUE, body=body, VERSION="2.0.0")
    errors = {key for key, severity in severities(check()).items() if severity == "error"}
    assert errors == {"spoilt:newly-unstable", "clocked:newly-unstable"}


def test_rows_that_vary_on_the_base_cannot_be_compared(repo, check):
    body = "import uuid; frame = frame.assign(order_id=[uuid.uuid4().hex for _ in frame.cents])"
    repo.task("u/p/t", CONFIG=UNIQUE, body=body)
    repo.commit()
    repo.task("u/p/t", CONFIG=UNIQUE, body=body + "  # edited")
    result = check()
    assert (result.code, result.rules) == (0, ["not-comparable"])
    assert diff(result, "t")["incomparable"]


def test_new_removed_failing_and_mended_tasks(repo, check):
    repo.task("u/p/gone")
    repo.task("u/p/mended", body="1 / 0")
    repo.task("u/p/breaks")
    repo.task("u/p/reader", reads="lake/breaks")
    repo.commit()
    repo.git("rm", "-rq", "pipelines/u/p/gone")
    repo.task("u/p/mended")
    repo.task("u/p/new")
    result = check()
    assert result.code == 0
    assert result.statuses == {"u/p/mended": "passed", "u/p/new": "passed", "u/p/gone": "removed"}
    assert severities(result) == {"mended:base-fails": "note", "gone:task-removed": "note"}
    assert diff(result, "new")["added"] == 3
    repo.task("u/p/breaks", body="raise ValueError(__file__)")
    result = check()
    assert (result.code, result.statuses["u/p/reader"]) == (1, "blocked")
    failure = result.finding("task-failed")
    assert (failure["file"], failure["line"]) == ("pipelines/u/p/breaks/transformations.py", 7)
    assert "ubunye-ci-check" not in failure["message"]


def test_merge_keys_and_partition_columns_are_checked_without_delta(repo, check):
    repo.task("u/p/keep")
    repo.commit()
    merge = {"format": "delta", "mode": "merge"}
    repo.task("u/p/good", writes={**merge, "table": "s.good", "merge_keys": ["order_id"]})
    repo.task("u/p/repeats", writes={**merge, "table": "s.repeats", "merge_keys": ["region"]})
    repo.task("u/p/absent", writes={**merge, "table": "s.absent", "merge_keys": ["id"]})
    repo.task("u/p/parts", writes=target("lake/parts", partitionBy=["day"]))
    repo.task("u/p/parquet", writes=target("lake/p", "merge", merge_keys=["order_id"]))
    errors = {key for key, severity in severities(check()).items() if severity == "error"}
    assert errors == {
        "repeats:merge-keys",
        "absent:merge-keys",
        "parts:partition-columns",
        "parquet:plan-fails",
    }


def test_severities_can_be_set_and_a_change_that_sets_them_says_so(chain, check):
    chain.task("u/p/apart", body=DOUBLE)
    chain.settings(rules={"data-changed-without-version": "off", "settings-changed": "off"})
    result = check()
    assert (result.code, result.rules) == (0, ["settings-changed"])
    assert "rules.data-changed-without-version" in result.finding("settings-changed")["message"]
    chain.settings(rules={"uncheked": "off"})
    assert "Did you mean 'unchecked'?" in check().text


def test_with_no_base_every_task_is_checked_and_the_report_says_why(chain):
    result = chain.ci("check", "--base", "0" * 40)
    assert list(result.statuses.values()) == ["passed"] * 4
    assert (result.code, result.rules) == (0, ["no-base"])
    assert not (chain.root / "lake").exists()


def test_what_differs_only_by_the_sandbox_is_no_change(repo, check):
    body = "frame = frame.assign(code=__file__, tags=','.join({'a', 'b', 'c', 'd', 'e', 'f'}))"
    repo.task("u/p/t", body=body)
    repo.commit()
    repo.task("u/p/t", body=body + "; unused = 1")
    result = check()
    assert (result.code, diff(result, "t")["added"], diff(result, "t")["unstable"]) == (
        0,
        0,
        ["code"],
    )


def test_only_the_task_whose_behaviour_changed_needs_a_version(repo, check):
    params = {"transform": {"params": {"rate": "{{ rate }}"}}}
    body = "frame = frame.assign(cents=frame.cents * int(self.config['CONFIG']['transform']['params']['rate']))"
    repo.task("u/p/priced", CONFIG=params, body=body)
    repo.task("u/p/next", reads="lake/priced")
    repo.task("u/p/apart")
    repo.settings(variables={"rate": 2})
    repo.commit()
    repo.settings(variables={"rate": 3})
    repo.task("u/p/next", reads="lake/priced", body="# only a comment")
    result = check()
    assert "u/p/apart" not in result.statuses
    assert severities(result) == {
        "priced:data-changed-without-version": "error",
        "next:data-changed": "note",
    }


def test_a_renamed_task_is_compared_with_what_it_was(chain, check):
    chain.git("rm", "-rq", "pipelines/u/p/model")
    chain.task("u/p/renamed", reads="lake/stage", writes="lake/model", CONFIG=UNIQUE, body=DOUBLE)
    result = check()
    assert (result.code, diff(result, "renamed")["changed"], diff(result, "mart")["added"]) == (
        1,
        1,
        1,
    )


def test_misspelt_names_in_the_settings_are_pointed_out(chain, check):
    chain.settings(
        tasks={"modle": {"timeout": 9}, "apart": {"keys": {"reslt": "x", "result": "orderid"}}}
    )
    chain.commit()
    chain.task("u/p/apart", body="pass")
    hints = [f["message"].rpartition(" ")[2] for f in check().report["findings"]]
    assert sorted(hints) == ["'model'?", "'order_id'?", "'result'?"]


def test_a_module_that_becomes_a_package_passes_as_the_release_that_export_makes(repo, check):
    repo.write("rates.py", "RATE = 2")
    repo.task("u/p/t", header="from rates import RATE", body="frame['rate'] = RATE")
    repo.commit()
    (repo.root / "rates").mkdir()
    repo.git("mv", "rates.py", "rates/__init__.py")
    result = check()
    assert (result.code, result.statuses) == (0, {"u/p/t": "passed"}), result.text
    assert result.report["release_id"] == repo.ci("export", "airflow").report["release_id"]
