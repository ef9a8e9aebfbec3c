"""`run` on the pandas backend."""

import hashlib
import json
import os
import shutil

import pytest
from support import engine
from support.repos import target
from support.tools import ROOT


def test_records_are_the_engines_with_identity_added(repo):
    repo.task("u/p/t", writes="lake/{{ dt }}", ORCHESTRATION={"type": "airflow", "retries": 1})
    commit = repo.commit()
    theirs = engine.record_of(repo, "u/p/t", "pandas", "-dt", "2026-07-13")
    shutil.rmtree(repo.root / "engine")
    result = repo.ci("run", "-d", "pipelines", "-dt", "2026-07-13")
    ours = result.record("u/p/t")
    assert result.code == 0
    assert engine.hashes(ours) == engine.hashes(theirs)
    assert ours.keys() == theirs.keys()
    for key in (
        "config_hash",
        "code_hash",
        "variables",
        "record_version",
        "backend",
        "status",
        "time_zone",
    ):
        assert ours[key] == theirs[key], key
    assert ours["environment"]["identity"]["git_commit"] == commit
    path = result.out / result.task("u/p/t")["record"]
    assert (
        path.with_suffix(".sha256").read_text().split()[0]
        == hashlib.sha256(path.read_bytes()).hexdigest()
    )
    assert repo.git("status", "--porcelain") == ""

    again = repo.ci(
        "run", "-dt", "2026-07-13", env={"JENKINS_URL": "x", "JOB_NAME": "n", "CI": "true"}
    ).record("u/p/t")
    assert again["environment"]["identity"]["platform"] == "ci"
    assert again["environment_hash"] == ours["environment_hash"]
    selection = ["-d", "pipelines", "-u", "u", "-p", "p", "-t", "t"]
    assert ours["run_id"][:8] in engine.ubunye(repo, "lineage", "list", *selection).stdout
    gate = engine.ubunye(repo, "gate", *selection)
    assert gate.returncode == 0, gate.stdout + gate.stderr
    assert "identical" in gate.stdout


def test_the_example_runs(repo):
    shutil.copytree(
        ROOT / "examples/pipelines",
        repo.root / "pipelines",
        ignore=shutil.ignore_patterns(".ubunye"),
    )
    result = repo.ci("run", "-d", "pipelines")
    assert list(result.statuses.values()) == ["passed"] * 5
    priced, regions = repo.rows("lake/model/priced"), repo.rows("lake/mart/by_region")
    assert (
        sum(row["revenue_cents"] for row in regions)
        == sum(row["total_cents"] for row in priced)
        > 0
    )


WAYS_TO_FAIL = {
    "raises": ({"body": "raise ValueError('no good')"}, "ValueError: no good", "error"),
    "exits": ({"body": "import sys; sys.exit(0)"}, "sys.exit(0)", "error"),
    "vanishes": ({"body": "import os; os._exit(0)"}, "exited with code 0", "interrupted"),
    "killed": ({"body": "import os; os.kill(os.getpid(), 9)"}, "SIGKILL", "interrupted"),
    "hangs": ({"body": "import time; time.sleep(600)"}, "timeout of 2 s", "interrupted"),
    "import": ({"header": "import not_there"}, "No module named 'not_there'", "error"),
    "syntax": ({"header": "def ("}, "SyntaxError", "error"),
    "config": ({"ENGIN": {}}, "Did you mean 'ENGINE'?", "error"),
    "template": ({"reads": "{{ oops"}, "template that is not valid", "error"),
    "no_dt": ({"writes": "lake/no_dt/{{ dt }}"}, "Pass --dt", "error"),
    "profile": ({"ENGINE": {"profiles": {"PROD": {}}}}, "one of: PROD", "error"),
    "backend": (
        {"reads": {"format": "hive", "sql": "SELECT 1"}},
        "cannot run on the pandas",
        "error",
    ),
    "expectation": (
        {"CONFIG": {"expectations": {"result": {"rules": [{"unique": "region"}]}}}},
        "region",
        "error",
    ),
    "yaml": ({}, "not valid YAML", "error"),
}


def test_every_way_to_fail_is_recorded_and_blocks_only_its_readers(repo):
    repo.settings(tasks={"hangs": {"timeout": "2s"}})
    for name, (task, _, _) in WAYS_TO_FAIL.items():
        repo.task(f"u/bad/{name}", **task)
        repo.task(f"u/reader/{name}", reads=f"lake/{name}", writes=f"lake/read_{name}")
    config = repo.root / "pipelines/u/bad/yaml/config.yaml"
    config.write_text(config.read_text().replace("MODEL: etl", "MODEL: [etl"))
    repo.task("u/good/fine")
    repo.task("u/good/next", reads="lake/fine")
    result = repo.ci("run")
    assert result.code == 1
    assert "Traceback" not in result.stderr
    for name, (_, cause, status) in WAYS_TO_FAIL.items():
        record = result.record(f"u/bad/{name}")
        assert (result.statuses[f"u/bad/{name}"], record["status"]) == ("failed", status), name
        assert cause in record["error"], name
        assert record["environment"]["identity"]["platform"] == "local"
        assert result.statuses[f"u/reader/{name}"] == "blocked", name
    assert result.statuses["u/good/next"] == "passed"
    assert sorted(os.listdir(repo.root / "lake")) == ["fine", "next"]
    places = {
        f["task"]: (f["file"].rpartition("/")[2], f["line"]) for f in result.report["findings"]
    }
    assert places["u/bad/raises"] == ("transformations.py", 7)
    assert places["u/bad/syntax"] == ("transformations.py", 2)
    assert places["u/bad/no_dt"] == ("config.yaml", 15)


def test_a_config_that_tells_nothing_blocks_whatever_could_be_its_output(repo):
    repo.task("u/p/broken")
    repo.task("u/p/reader", reads="lake/broken")
    repo.task("u/p/apart")
    assert repo.ci("run").code == 0
    repo.write("pipelines/u/p/broken/config.yaml", "<<<<<<< HEAD\n: [")
    assert repo.ci("run").statuses == {
        "u/p/apart": "passed",
        "u/p/broken": "failed",
        "u/p/reader": "blocked",
    }


MEET = """
import pathlib, time
pathlib.Path("{0}").touch()
while not pathlib.Path("{1}").exists():
    time.sleep(0.01)
"""


def test_independent_tasks_run_side_by_side(repo):
    repo.settings(timeout="60s")
    repo.task("u/p/a", body=MEET.format("a", "b"))
    repo.task("u/p/b", body=MEET.format("b", "a"))
    assert repo.ci("run").code == 0


def test_writers_to_one_place_take_turns_and_a_failure_holds_up_no_other(repo):
    alone = "import os, time; os.mkdir('busy'); time.sleep(0.3); os.rmdir('busy')"
    for name in "abc":
        repo.task(
            f"u/p/{name}",
            writes=target("lake/all", "append"),
            body=alone + "; 1 / 0" * (name == "a"),
        )
    assert list(repo.ci("run", "--jobs", "3").statuses.values()) == ["failed", "passed", "passed"]
    assert len(repo.rows("lake/all")) == 6


def test_the_tasks_own_class_runs_not_an_imported_base(repo):
    folder = repo.task("u/p/t")
    (folder / "base.py").write_text((folder / "transformations.py").read_text())
    code = (
        "from base import Step\nclass Real(Step):\n    def transform(self, s):\n"
        "        return {'result': s['source'].head(1)}\n"
    )
    (folder / "transformations.py").write_text(code)
    assert repo.ci("run").task("u/p/t")["outputs"][0]["rows"] == 1


def test_a_profile_matches_in_any_letter_case_and_orchestration_never_matters(repo):
    extras = {"type": "nonsense", "timezone": "{{ env.UNSET }}"}
    repo.task("u/p/t", ENGINE={"profiles": {"PROD": {}}}, ORCHESTRATION=extras)
    repo.task("u/p/any")
    result = repo.ci("run", "-d", "pipelines", "-u", "u", "-p", "p", "--profile", "prod")
    assert [result.record(name)["profile"] for name in ("u/p/t", "u/p/any")] == ["PROD", "prod"]
    assert result.code == 0


def test_each_tasks_log_is_one_block_of_bounded_size(repo):
    flood = (
        "import sys\nprint('start of {0}')\nfor _ in range(200): "
        "sys.stderr.write('{0}' * 999_999 + '\\n')\nprint('end of {0}')"
    )
    for name in "xy":
        repo.task(f"u/p/{name}", body=flood.format(name))
    result = repo.ci("run")
    assert len(result.stdout) < 200_000
    for block in result.stdout.split("--- u/p/")[1:]:
        name, other = block[0], {"x": "y", "y": "x"}[block[0]]
        assert f"start of {name}" in block and f"end of {name}" in block and other * 9 not in block
        assert (result.out / result.task(f"u/p/{name}")["log"]).stat().st_size < 1_100_000


def test_only_our_own_result_folder_is_replaced(repo):
    repo.task("u/p/t")
    keep = repo.write("mine/keep.txt", "x")
    for folder in ("mine", ".", "pipelines", "lake"):
        assert repo.ci("run", "--out", folder).code == 2, folder
    assert keep.exists()
    repo.ci("run")
    stale = repo.write("ubunye-out/stale.txt", "x")
    assert json.loads((repo.ci("run").out / "report.json").read_text())["status"] == "passed"
    assert not stale.exists()


@pytest.mark.parametrize("folder", ["with space/é", "link"])
def test_odd_and_linked_folders(repo, folder):
    repo.task("u/p/a:b*")
    real = repo.root / "with space/é"
    real.parent.mkdir()
    (repo.root / "pipelines").rename(real)
    (repo.root / "link").symlink_to(real)
    result = repo.ci("run", "-d", folder)
    assert result.record("u/p/a:b*")["status"] == "success"
    assert not any(set(path.name) & set(':*"<>|?') for path in result.out.rglob("*"))
