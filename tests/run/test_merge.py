"""Shards and attempts, joined."""

import json
import shutil
import time

import pytest


def merged(repo):
    return repo.ci("merge", "parts")


def test_shards_join_into_one_report_and_a_missing_one_fails(repo):
    for name in "abc":
        repo.task(f"u/p/{name}")
    repo.ci("run", "--shard", "1/2", "--out", "parts/one")
    result = merged(repo)
    assert (result.code, result.rules) == (1, ["shard-missing"])
    assert "2/2" in result.text
    repo.ci("run", "--shard", "2/2", "--out", "parts/two")
    result = merged(repo)
    assert (result.code, result.report["shard"]) == (0, None)
    assert [result.record(f"u/p/{name}")["status"] for name in "abc"] == ["success"] * 3


def test_the_latest_attempt_counts_and_a_task_run_once_is_kept(repo):
    repo.task("u/p/a", body="1 / 0")
    repo.task("u/p/b")
    repo.ci("run", "--out", "parts/z-first")
    assert merged(repo).rules == ["task-failed"]
    repo.task("u/p/a")
    repo.ci("run", "-t", "a", "--out", "parts/a-second")
    result = merged(repo)
    assert (result.code, result.rules, result.statuses) == (
        0,
        [],
        {"u/p/a": "passed", "u/p/b": "passed"},
    )
    assert len(list(result.out.glob("records/u/p/a/*.json"))) == 2


def test_nothing_or_a_damaged_report_is_never_a_pass(repo):
    repo.write("parts/empty/note.txt", "")
    assert merged(repo).code == 1
    repo.write("parts/empty/report.json", '{"command": "run", "tas')
    result = merged(repo)
    assert result.code == 1
    assert "not a report" in result.text


def shard(repo, number, *flags, command="run", env=None):
    """Run into a folder of its own, and give the exit code."""
    out = f"parts/{len(list(repo.root.glob('parts/*')))}"
    part = ["--shard", number] if number else []
    return repo.ci(command, *part, *flags, "--out", out, env=env).code


@pytest.fixture
def three(repo):
    for name in "abc":
        repo.task(f"u/p/{name}", body="import os\nassert os.environ.get('BREAK') != 'yes'")
    repo.write(".gitignore", "lake/\nparts/\n")
    repo.commit()
    return repo


def leg(index):
    return {"GITLAB_CI": "true", "CI_JOB_NAME": "job: [x]", "CI_NODE_INDEX": index}


@pytest.mark.parametrize(
    ("flags", "env", "why"),
    [
        (["-m", "PROD"], {}, "mode (prod; none)"),
        (["--deploy-target", "prod"], {}, "deploy target (prod; none)"),
        (["--var", "region=north"], {}, "the variable region"),
        ([], leg("1"), "matrix leg (1; 2)"),
    ],
)
def test_a_pass_under_other_conditions_hides_no_failure(three, flags, env, why):
    assert shard(three, None, *flags, env={**env, "BREAK": "yes"}) == 1
    assert shard(three, None, env=env and leg("2")) == 0
    result = merged(three)
    assert (result.code, set(result.statuses.values())) == (1, {"failed"})
    assert why in result.finding("merged-different-calls")["message"]
    assert "north" not in (three.root / "parts/0/report.json").read_text()
    shard(three, None, *flags, env=env)
    assert merged(three).code == 0


@pytest.mark.parametrize(
    ("flags", "rule", "why"),
    [
        (["--changed", "--base", "main"], "shards-disagree", "Run every shard again"),
        (["--dt", "2026-07-01..2026-07-02"], "shard-missing", "1/2 for 2026-07-02"),
        (["--var", "region=north"], "shard-missing", "differ in the variable region"),
        (["-u", "u"], "shard-missing", "differ in selection"),
    ],
)
def test_shards_that_were_asked_for_different_work_fail(three, flags, rule, why):
    assert shard(three, "1/2", "--dt", "2026-07-01") == 0
    assert shard(three, "2/2", "--dt", "2026-07-01", *flags) == 0
    result = merged(three)
    assert (result.code, why in result.finding(rule)["message"]) == (1, True)


def test_a_shards_wrong_call_is_mended_by_its_next_attempt(three):
    shard(three, "1/2")
    assert shard(three, "2/2", "--requirements", "nope.txt") == 2
    assert merged(three).rules == ["wrong-call"]
    shard(three, "2/2")
    assert merged(three).code == 0


def test_a_killed_attempt_counts_until_there_is_another(repo):
    wait = "import os, time\nif os.environ.get('HANG'): open('began', 'w'), time.sleep(60)"
    repo.task("u/p/a", body=wait)
    shard(repo, "1/1")
    call = repo.start("run", "--shard", "1/1", "--out", "parts/killed", env={"HANG": "1"})
    while not (repo.root / "began").exists() and call.poll() is None:
        time.sleep(0.01)
    call.kill()
    repo.finish(call)
    assert merged(repo).rules == ["cancelled"]
    shard(repo, "1/1")
    assert merged(repo).code == 0
    assert [path.parent.name for path in repo.root.glob("parts/*/unfinished.json")] == ["killed"]


def test_a_task_that_cannot_run_blocks_its_possible_reader_in_any_shard(repo):
    repo.task("u/p/a", writes="{{ env.LAKE }}/a")
    repo.task("u/p/b", reads="lake/a")
    assert repo.ci("run", "--shard", "1/2").statuses == {"u/p/a": "failed", "u/p/b": "blocked"}


def test_half_a_download_fails(three):
    shard(three, None)
    cut, gone, _ = sorted(three.root.glob("parts/0/records/**/*.json"))
    cut.write_text("{")
    gone.unlink()
    message = merged(three).finding("result-incomplete")["message"]
    assert (cut.name in message, gone.name in message, message.count(".json")) == (True, True, 2)


def test_a_result_to_merge_is_never_overwritten(three):
    shard(three, "1/2")
    shard(three, "2/2")
    before = (three.root / "parts/0/report.json").read_text()
    assert three.ci("merge", "parts", "--out", "parts/0").code == 2
    assert (three.root / "parts/0/report.json").read_text() == before
    assert [three.ci("merge", ".").code for _ in range(2)] == [0, 0]


def test_sharded_exports_join_into_what_one_call_exports(repo):
    for name, kind in zip("abc", ("airflow", "prefect", "airflow"), strict=True):
        repo.task(f"u/p/{name}", ORCHESTRATION={"type": kind})
    repo.write(".gitignore", "parts/\nwhole/\n")
    repo.commit()
    for number in ("1/4", "2/4", "3/4", "4/4"):
        assert shard(repo, number, "--archive", command="export") == 0
    repo.ci("export", "--archive", "--out", "whole")
    result = merged(repo)
    joined, whole = (
        {p.relative_to(out): p.read_bytes() for p in out.glob("exports/**/*") if p.is_file()}
        for out in (result.out, repo.root / "whole")
    )
    assert (result.code, joined) == (0, whole)
    assert len(json.loads((result.out / "exports/release.json").read_text())["exports"]) == 4
    shutil.rmtree(repo.root / "parts/1/exports/prefect")
    assert merged(repo).code == 1
