"""Edits that `check` must notice, through the command."""

import pytest
from support.repos import source, target

DYNAMIC = {"conf": {"spark.sql.sources.partitionOverwriteMode": "dynamic"}}


def test_an_input_with_a_schema_gets_a_verdict(repo, check):
    reads = {**source("data/orders.csv"), "schema": "order_id INT, region STRING, cents BIGINT"}
    repo.task("u/p/t", reads=reads)
    repo.commit()
    assert check("--all").statuses == {"u/p/t": "passed"}


def test_a_relative_import_with_too_many_dots_fails_its_task(repo, check):
    repo.task("u/p/t")
    repo.commit()
    repo.task("u/p/t", header=f"from {'.' * 60} import helper")
    assert check().finding("task-failed")["task"] == "u/p/t"


@pytest.mark.parametrize(("typed", "rule"), [("2m", "no-base"), ("soon", "wrong-call")])
def test_the_time_for_a_fetch_is_a_duration(repo, tmp_path, typed, rule):
    repo.task("u/p/t")
    repo.commit()
    repo.git("remote", "add", "origin", tmp_path / "absent")
    result = repo.ci("check", "--base", "ab" * 20, env={"UBUNYE_CI_FETCH_SECONDS": typed})
    assert result.rules == [rule]


def test_dynamic_partitions_removed_from_the_settings(repo, check):
    repo.task("u/p/t", writes=target("lake/t", partitionBy=["region"]))
    repo.settings(spark=DYNAMIC)
    repo.commit()
    repo.settings()
    assert "now-overwrites" in check().rules


def test_a_task_is_removed_with_its_config_alone(repo, check):
    writer = repo.task("u/p/writer")
    repo.task("u/p/reader", reads="lake/writer")
    repo.commit()
    (writer / "config.yaml").unlink()
    result = check()
    assert result.finding("reads-removed-output")["task"] == "u/p/reader"
    assert result.statuses["u/p/writer"] == "removed"


@pytest.mark.parametrize(
    "setting",
    [lambda name: {"import_paths": [name]}, lambda name: {"environment": {"PYTHONPATH": name}}],
    ids=["import_paths", "PYTHONPATH"],
)
def test_a_setting_that_switches_a_module_edits_only_the_task_that_imports_it(repo, check, setting):
    repo.write("old/rates.py", "RATE = 1")
    repo.write("new/rates.py", "RATE = 2")
    repo.task("u/p/t", header="import rates", body="frame['cents'] *= rates.RATE")
    repo.task("u/p/reader", reads="lake/t")
    repo.settings(**setting("old"))
    repo.commit()
    repo.settings(**setting("new"))
    assert {f["task"]: f["rule"] for f in check().report["findings"]} == {
        "u/p/t": "data-changed-without-version",
        "u/p/reader": "data-changed",
    }


@pytest.mark.parametrize("key", ["on", "2026-01-01"])
@pytest.mark.parametrize("command", [["check", "--all"], ["export", "airflow"], ["run"]])
def test_a_key_that_yaml_does_not_read_as_text_is_refused_by_all(repo, command, key):
    config = repo.task("u/p/t", CONFIG={"transform": {"params": {"KEY": "id"}}}) / "config.yaml"
    config.write_text(config.read_text().replace("KEY", key))
    found = repo.ci(*command).finding("invalid-config")
    assert "Put quotes around it" in found["message"]
    assert config.read_text().splitlines()[found["line"] - 1].strip() == "params:"
    assert not (repo.root / "lake").exists()
