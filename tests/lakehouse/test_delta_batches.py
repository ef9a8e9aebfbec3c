"""A Delta table keeps the ledger of its appends. No test here has a record store that lasts."""

import os
import shutil
import signal

import pytest
from deltalake import DeltaTable
from nights.week import DATED, Week
from support import delta

pytestmark = pytest.mark.slow
ONE, TWO = "2026-07-01", "2026-07-02"
STAMP = (
    "frame = frame.withColumn('day', F.lit(self.config['CONFIG']['transform']['params']['day']))"
)
RETRY = {**delta.IN_CI, "GITHUB_RUN_ATTEMPT": "2"}
#: What happens to each table after two nights, and then to the second night's retry and --rerun.
CASES = {
    "twins": ("OPTIMIZE {}", "skipped", "passed"),
    "restored": ("RESTORE TABLE {} TO VERSION AS OF 0", "passed", "passed"),
    "dropped": ("", "passed", "passed"),
    "deleted": (f"DELETE FROM {{}} WHERE day = '{TWO}'", "passed", "passed"),
    "erased": ("DELETE FROM {} WHERE order_id = 1", "skipped", "batch-kept"),
    "updated": ("UPDATE {} SET region = 'east'", "skipped", "batch-kept"),
    "expired": (
        "ALTER TABLE {} SET TBLPROPERTIES (delta.checkpointInterval = 2)",
        "skipped",
        "batch-kept",
    ),
}


@pytest.fixture
def week(repo):
    made = Week(repo, store="")
    shutil.rmtree(repo.root / "pipelines")
    return made


def add(week, name, body=STAMP, header=""):
    writes = delta.output(week.lake / name)
    week.repo.task(
        f"u/p/{name}", writes=writes, header=f"{delta.SPARK}\n{header}", body=body, CONFIG=DATED
    )


def verdicts(result):
    errors = {f["task"]: f["rule"] for f in result.report["findings"] if f["severity"] == "error"}
    return {name[4:]: errors.get(name, status) for name, status in result.statuses.items()}


def test_the_table_says_whether_a_batch_is_in_it(week):
    repo, lake = week.repo, week.lake
    for name in CASES:
        add(week, name, "" if name == "twins" else STAMP)  # the twins' batches have equal rows
    first = week.run("--dt", f"{ONE}..{TWO}", **delta.IN_CI)
    assert (first.code, first.rules) == (0, []), first.text
    statements = [sql.format(f"delta.`{lake / name}`") for name, (sql, *_) in CASES.items() if sql]
    repo.write("admin.sql", ";\n".join(statements))
    expire = f"""
        import pathlib, shutil
        shutil.rmtree("{lake}/dropped")
        for file in pathlib.Path("{lake}/expired/_delta_log").glob("*0000000[01].*"):
            file.unlink()
    """
    repo.write("admin.py", expire)
    repo.task("u/p/admin")
    upstream = {name: {"upstream": ["admin"]} for name in CASES}
    repo.settings(
        backend="spark", tasks={"admin": {"before": ["admin.sql", "admin.py"]}, **upstream}
    )

    retry = week.run("--dt", TWO, **RETRY)
    assert verdicts(retry) == {"admin": "passed", **{n: case[1] for n, case in CASES.items()}}, (
        retry.text
    )
    counts = {name: len(delta.rows(lake / name, "cents")) for name in CASES}
    assert counts == {**dict.fromkeys(CASES, 6), "dropped": 3, "erased": 4}

    before = {name: delta.rows(lake / name, "cents") for name in CASES}
    repo.write("data/orders.csv", "order_id,region,cents\n1,north,100\n4,west,7\n")
    rerun = week.run("--dt", TWO, "--rerun", *(f"-t{name}" for name in CASES), **RETRY)
    assert verdicts(rerun) == {name: case[2] for name, case in CASES.items()}, rerun.text
    for name, (*_, verdict) in CASES.items():
        replaced = [7, 100] if name == "dropped" else [7, 40, 100, 100, 250]
        assert delta.rows(lake / name, "cents") == (
            replaced if verdict == "passed" else before[name]
        )


RACE = """
import glob, os, time
from ubunye.adapters.spark import write_exec

def apply(*given, original=write_exec.apply, **named):
    if meeting := os.environ.get("MEET"):
        meeting += os.path.basename(named["path"])
        open(f"{meeting}.{os.getpid()}", "w").close()
        while len(glob.glob(f"{meeting}.*")) < int(os.environ["RIVALS"]):
            time.sleep(0.01)
    original(*given, **named)
    if os.environ.get("DIE"):
        os.killpg(0, 9)

write_exec.apply = apply
"""


def test_a_kill_and_two_runners_at_once_append_once(week):
    add(week, "old", header=RACE)
    killed = week.run("--dt", TWO, DIE="1", **delta.IN_CI)
    assert killed.rules == ["worker-died"], killed.text
    assert signal.SIGKILL.name in killed.text and "settle" not in killed.text
    add(week, "new", header=RACE)
    # An earlier date, to a table that is there and to one that both runners set out to make.
    results = week.race(2, "--dt", ONE, "--jobs", "1")
    for name in ("old", "new"):
        assert sorted(verdicts(result)[name] for result in results) == ["passed", "skipped"], [
            r.text for r in results
        ]
    os.rename(week.repo.root / "pipelines/u", week.repo.root / "pipelines/v")
    shutil.rmtree(week.repo.root / "pipelines/v/p/new")
    retry = week.run("--dt", "20260702", **RETRY)
    assert list(retry.statuses.values()) == ["skipped"], retry.text
    assert delta.rows(week.lake / "old", "day") == [ONE] * 3 + [TWO] * 3
    assert DeltaTable(week.lake / "new").version() == 0
