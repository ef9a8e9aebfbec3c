"""What `check` finds in configs, which no rows could show."""

import subprocess
import sys

import pytest
from support.repos import source, target
from support.tools import ROOT
from ubunye.adapters import pandas_io

from ubunye_ci.checks import static, writes
from ubunye_ci.core.git import Git
from ubunye_ci.platforms.base import CiFacts
from ubunye_ci.project import changes, loading
from ubunye_ci.project.impact import Impact
from ubunye_ci.project.tasks import Request


def loaded(repo, name="u/p/t"):
    project = loading.load(Request(repo.root, {}))
    return project, project.tasks[name]


def found(repo, name="u/p/t"):
    return [f.rule for f in static.of_task(*loaded(repo, name)) if f.severity == "error"]


@pytest.mark.parametrize(
    ("before", "after", "rule", "line"),
    [
        (target("lake/a"), target("lake/b"), "destination-changed", 15),
        (target("lake/a"), target("./lake/a/"), None, None),
        (target("lake/a", "append"), target("lake/a"), "now-overwrites", 17),
        (target("lake/a"), target("lake/a", "append"), "write-mode-changed", 17),
        (
            target("a", "merge", merge_keys=["x"]),
            target("a", "merge", merge_keys=["y"]),
            "merge-keys-changed",
            18,
        ),
        (target("a"), target("a", partitionBy=["x"]), "partitioning-changed", 18),
        (
            target("a", replace_where="x = 1"),
            target("a", replace_where="x = 2"),
            "write-mode-changed",
            18,
        ),
        (
            target("{{ env.A | default('a') }}"),
            target("{{ env.B | default('a') }}"),
            "destination-changed",
            15,
        ),
    ],
)
def test_changes_to_how_an_output_is_written(repo, before, after, rule, line):
    repo.task("u/p/t", writes=before)
    earlier = loaded(repo)[1]
    repo.task("u/p/t", writes=after)
    seen = [(f.rule, f.line) for f in writes.between({"u/p/t": earlier}, loaded(repo)[0].tasks)]
    assert seen == ([(rule, line)] if rule else [])


@pytest.mark.parametrize(
    ("ours", "theirs", "clash"),
    [
        (target("lake/x"), target("lake/x"), True),
        (target("lake/x"), target("lake/x/part=1"), True),
        (target("lake/x", "append"), target("lake/x"), True),
        (target("lake/x", "append"), target("lake/x", "append"), False),
        (target("lake/x/part=1"), target("lake/x/part=2"), False),
    ],
)
def test_two_tasks_in_one_place(repo, ours, theirs, clash):
    repo.task("u/p/t", writes=ours)
    repo.task("u/p/other", writes=theirs)
    assert found(repo) == found(repo, "u/p/other") == ["same-destination"] * clash


@pytest.mark.parametrize(
    ("block", "plain"),
    [
        ({"password": "hunter2hunter2"}, True),
        ({"password": "{{ env.PASS | default('hunter2hunter2') }}"}, True),
        ({"url": "jdbc:postgresql://h/d?password=hunter2hunter2"}, True),
        ({"url": "jdbc:postgresql://me:hunter2hunter2@h/d"}, True),
        ({"password": "secret://env/PASS"}, False),
        ({"password": "{{ env.PASS }}"}, False),
        ({"password": "{{ env.PASS | default('') }}"}, False),
        ({"url": "jdbc:postgresql://me:{{ env.PASS }}@h/d?password={{ env.PASS }}"}, False),
    ],
)
def test_credentials_in_plain_text(repo, block, plain):
    repo.task(
        "u/p/t", reads={"format": "jdbc", "url": "jdbc:postgresql://h/d", "table": "t", **block}
    )
    assert found(repo) == ["plain-credential"] * plain


@pytest.mark.parametrize("how", ["removed", "moved"])
def test_a_reader_left_behind_by_its_writer(repo, check, how):
    repo.task("u/p/writer")
    repo.task("u/p/reader", reads="lake/writer")
    repo.commit()
    if how == "removed":
        repo.git("rm", "-rq", "pipelines/u/p/writer")
    else:
        repo.task("u/p/writer", writes="lake/elsewhere")
    result = check()
    assert result.code == 1
    assert result.finding("reads-removed-output")["file"] == "pipelines/u/p/reader/config.yaml"


def test_a_broken_config_fails_with_its_line_and_holds_its_readers(repo, check):
    repo.task("u/p/writer")
    repo.task("u/p/reader", reads="lake/writer")
    repo.commit()
    repo.task("u/p/writer", writes=target("lake/writer", "overwite"))
    result = check()
    assert result.statuses == {"u/p/writer": "failed", "u/p/reader": "blocked"}
    assert result.finding("invalid-config")["line"] == 17


@pytest.mark.parametrize("how", ["variable", "target", "profile", "task renamed", "output renamed"])
def test_an_overwrite_cannot_hide(repo, how):
    def write(mode, task="u/p/t", output="result"):
        outputs = {"outputs": {output: target("lake/t", mode)}}
        repo.task(task, CONFIG=outputs, ENGINE={"profiles": {"DEV": {}, "PROD": {}}})

    write("{{ how }}")
    repo.settings(variables={"how": "append"}, deploy_targets={"live": {}})
    repo.commit()
    if how == "variable":
        repo.settings(variables={"how": "overwrite"}, deploy_targets={"live": {}})
    elif how == "target":
        repo.settings(
            variables={"how": "append"},
            deploy_targets={"live": {"variables": {"how": "overwrite"}}},
        )
    elif how == "profile":
        write("{{ 'overwrite' if mode == 'PROD' else how }}")
    elif how == "task renamed":
        repo.git("rm", "-rq", "pipelines")
        write("overwrite", task="u/p/other")
    else:
        write("overwrite", output="other")
    project = loading.load(Request(repo.root, {}))
    impact = Impact(project, changes.find(Git(repo.root), "HEAD", CiFacts()))
    assert [f.rule for f in writes.changes(project, impact, impact.reached)] == ["now-overwrites"]


def test_parameters_that_only_sound_secret_are_no_credentials(repo):
    params = {"token_column": "review_text", "password_env": "DB_PASSWORD", "pad_token": "[PAD]"}
    repo.task("u/p/t", CONFIG={"transform": {"params": params}})
    assert found(repo) == []


def test_removing_dynamic_overwrite_from_the_settings_fails(repo, check):
    repo.settings(spark={"conf": {"spark.sql.sources.partitionOverwriteMode": "dynamic"}})
    repo.task("u/p/t", writes=target("lake/t", partitionBy=["region"]))
    repo.commit()
    repo.settings()
    result = check()
    assert (result.code, result.rules) == (1, ["now-overwrites"])


def test_schemas_get_the_engines_verdict_in_the_environment_that_has_no_pyarrow(repo):
    schemas = [
        "id INT, region STRING, cents DECIMAL(9, 2)",
        "a ARRAY<INT>",
        "a INT, a DATE",
        "a DECIMAL(50, 2)",
    ]
    for number, schema in enumerate(schemas):
        repo.task(f"u/p/t{number}", reads={**source("data/orders.csv"), "schema": schema})
    repo.commit()
    command = [sys.executable, ROOT / "bin/ubunye-ci", "check", "--all", "--base", "HEAD"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    result = repo.finish(subprocess.Popen(command, cwd=repo.root, **pipes))
    said = {f["task"]: f["message"] for f in result.report["findings"] if "cannot-run" in f["rule"]}
    assert result.statuses["u/p/t0"] == "passed"
    assert sorted(said) == ["u/p/t1", "u/p/t2", "u/p/t3"]
    for name, message in said.items():
        assert pandas_io.read_problems("csv", {}, schemas[int(name[-1])])[0] in message
