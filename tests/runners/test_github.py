"""What only GitHub has, under act."""

import json
import re

import pytest
from runners import act, scenario
from runners.forge import Forge
from support.tools import ROOT, program

pytestmark = pytest.mark.slow


def workflow(steps, event="push", job=""):
    return f"""
name: Data
on: {event}
jobs:
  data:
    runs-on: ubuntu-latest
    {job}
    steps:
      - uses: actions/checkout@v7
        with: {{path: src}}
{steps}"""


@pytest.fixture
def forge():
    with Forge() as server:
        yield server


def test_spark_tasks_pass_and_fail_in_a_subfolder_checkout(tmp_path, repo, forge):
    program("java")
    repo.settings(backend="spark")
    repo.task("shop/raw/clean", writes="lake/clean/{{ dt }}")
    repo.task("shop/model/broken", "lake/clean/{{ dt }}", body='frame = frame.select("absent")')
    commit = repo.commit()
    steps = """
      - uses: ubunye/action@v1
        with: {command: RUN, dir: pipelines, dt: 2026-07-13, working-directory: src, cache: false}
"""
    outcome = act.run(tmp_path / "run", repo.root, workflow(steps), forge)
    assert outcome.code == 1
    assert outcome.statuses("ubunye-run-data") == {
        "shop/raw/clean": "passed",
        "shop/model/broken": "failed",
    }
    clean = outcome.report("ubunye-run-data")["tasks"][0]
    assert (clean["outputs"][0]["rows"], clean["outputs"][0]["location"]) == (
        3,
        "lake/clean/2026-07-13",
    )
    record = json.loads((outcome.folder("ubunye-run-data") / clean["record"]).read_text())
    assert record["environment"]["identity"] == {
        "platform": "github-actions",
        "workspace": "acme/shop",
        "job_id": "Data",
        "job_run_id": "9001",
        "task_key": "data",
        "run_by": "thandi",
        "git_commit": commit,
        "git_branch": "main",
    }
    files = [place.get("file") for place, _ in outcome.obeyed("error")]
    assert "pipelines/shop/model/broken/transformations.py" in files


def test_the_cache_grows_with_each_command_and_serves_the_next_job(tmp_path, repo, forge):
    repo.task("shop/raw/clean")
    repo.commit()

    def job(name, *commands):
        steps = '      - run: rm -rf "$RUNNER_TOOL_CACHE/ubunye-ci"\n' + "".join(
            f"      - uses: ubunye/action@v1\n        with: {{working-directory: src, {inputs}}}\n"
            for inputs in commands
        )
        outcome = act.run(
            tmp_path / name, repo.root, workflow(steps), forge, env={"UBUNYE_CI_CACHE": None}
        )
        assert outcome.code == 0, outcome.log
        built = re.findall(r"Setting up the environment ([\w-]+)-\w+", outcome.log)
        return built, re.findall(r"Saved ubunye-ci-\w+-\d+-(\w+)", outcome.log), outcome

    built, saved, outcome = job("cold", "command: list", "command: list", "command: run")
    assert (len(built), saved) == (2, ["trusted", "trusted"])
    assert len(outcome.artifacts) == 3
    built, saved, outcome = job("warm", "command: run, python: 3.99")
    assert (built, saved) == ([], []), outcome.log
    assert "Asked for Python 3.99" in outcome.log


def test_the_sharded_starter_runs_each_task_once_and_merges(tmp_path, repo, forge):
    for name in "abc":
        repo.task(f"shop/raw/{name}")
    repo.commit()
    starter = (ROOT / "workflows/github/sharded.yml").read_text()
    starter = starter.replace("command: ", "cache: false\n          command: ")
    payload = {"inputs": {"dt": "2026-07-13"}}
    outcome = act.run(tmp_path / "run", repo.root, starter, forge, "workflow_dispatch", payload)
    assert outcome.code == 0, outcome.log
    names = set(re.findall(r"ubunye-run-run-\w+-attempt-1", " ".join(outcome.artifacts)))
    legs = [outcome.statuses(name) for name in names]
    assert sorted(map(len, legs)) == [1, 2]
    assert outcome.statuses("ubunye-merge") == {f"shop/raw/{name}": "passed" for name in "abc"}


@pytest.mark.parametrize("event", ["push", "merge_group"])
def test_a_check_outside_a_pull_request_takes_the_events_base_and_posts_nothing(
    tmp_path, forge, event
):
    change = scenario.pull_request(tmp_path)
    group = {"base_sha": change.base, "head_sha": change.merge, "base_ref": "refs/heads/main"}
    payload = {"push": {"before": change.base}, "merge_group": {"merge_group": group}}[event]
    steps = """
      - uses: ubunye/action@v1
        with: {working-directory: src, cache: false}
"""
    outcome = act.run(tmp_path / "run", change.clone, workflow(steps, event), forge, event, payload)
    report = outcome.report("ubunye-check")
    assert (report["status"], report["base_commit"]) == ("passed", change.base)
    assert [task["id"] for task in report["tasks"] if task["why"] == "changed"] == [
        "shop/model/priced"
    ]
    assert any("priced" in text for _, text in outcome.obeyed("summary"))
    assert forge.requests == []
