"""Shards and attempts, joined."""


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
