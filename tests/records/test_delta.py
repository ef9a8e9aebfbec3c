"""Real Delta: undoing a run with what `trace` prints, and a record store with two writers."""

import copy
import json
import shutil
import time

import pytest
from support import delta, postgres
from support.repos import target
from support.tools import program

pytestmark = pytest.mark.slow
LOAD, COPY = "shop/load/orders", "shop/mart/copy"
DATED = {"transform": {"params": {"day": "{{ dt }}"}}}
STAMP = (
    'frame = frame.withColumn("day", lit(str(self.config["CONFIG"]["transform"]["params"]["day"])))'
)
HEADER = "from pyspark.sql.functions import lit"


def test_the_statement_that_trace_prints_undoes_the_run(repo):
    program("java")
    path, table = "lake/it's `odd`", "main.shop.orders"
    outputs = {
        "appended": {"format": "delta", "path": path, "mode": "append"},
        "replaced": {"format": "delta", "table": table, "mode": "overwrite"},
    }
    body = f"{STAMP}\nreturn dict.fromkeys({[*outputs]}, frame)"
    repo.task(LOAD, header=HEADER, body=body, CONFIG={**DATED, "outputs": outputs})
    repo.settings(backend="spark")
    nights = repo.ci("run", "--dt", "2026-07-01..2026-07-03")
    assert nights.code == 0, nights.text

    def trace(*arguments):
        done = repo.ci("trace", *arguments, "--json")
        assert done.code == 0, done.text
        return json.loads(done.stdout)

    statements = []
    for subject in (path, table):
        assert [(e["dt"][-1], e["version"]) for e in trace(subject)] == [
            ("3", 2),
            ("2", 1),
            ("1", 0),
        ]
        (wrong,) = trace(subject, "--version", "1")
        assert wrong["dt"] == "2026-07-02" and "also undoes version 2" in wrong["restore_note"]
        statements.append(wrong["restore"])

    blocks = {
        name: {k: v for k, v in block.items() if k != "mode"} for name, block in outputs.items()
    }
    copies = {name: target(f"lake/{name}") for name in outputs}
    repo.task(
        COPY,
        body="return sources",
        CONFIG={"inputs": {"source": blocks["appended"], **blocks}, "outputs": copies},
    )
    repo.write("undo.sql", ";\n".join(statements))
    repo.settings(backend="spark", tasks={"copy": {"before": ["undo.sql"]}})
    undone = repo.ci("run", "-t", "copy", "--dt", "2026-07-03")
    assert undone.code == 0, undone.text
    for name in outputs:
        assert [row["day"] for row in repo.rows(f"lake/{name}")] == ["2026-07-01"] * 3
    (restore,) = trace(path, "--version", "3")
    assert (restore["relation"], restore["operation"]) == ("unrecorded", "RESTORE")


# Hive makes its own tables on first use, which two JVMs cannot do at once. So the second runner
# starts once the first has used them, and from there they go on together.
MEET = """
spark = frame.sparkSession
spark.sql("CREATE TABLE IF NOT EXISTS default.first_use (id INT) USING delta")
meeting = pathlib.Path(os.environ["MEETING"])
(meeting / os.environ["RUNNER"]).touch()
deadline = time.monotonic() + 240
while len(list(meeting.iterdir())) < 2 and time.monotonic() < deadline:
    time.sleep(0.02)
"""


def test_two_runners_share_a_delta_store_lose_no_record_and_append_once(repo, tmp_path):
    program("java")
    warehouse, meeting = tmp_path / "warehouse", tmp_path / "meeting"
    meeting.mkdir()
    repo.task(
        LOAD,
        writes=target(str(tmp_path / "lake"), "append"),
        header="import os, pathlib, time",
        body=MEET,
    )
    repo.task("shop/load/other")
    with postgres.server() as database:
        hive = "spark.hadoop.javax.jdo.option"
        conf = {
            "spark.sql.catalogImplementation": "hive",
            "spark.sql.warehouse.dir": str(warehouse),
            "spark.hadoop.datanucleus.schema.autoCreateTables": "true",
            "spark.hadoop.hive.metastore.schema.verification": "false",
            f"{hive}.ConnectionURL": database.url("postgres"),
            f"{hive}.ConnectionDriverName": "org.postgresql.Driver",
            f"{hive}.ConnectionUserName": postgres.USER,
            f"{hive}.ConnectionPassword": postgres.PASSWORD,
        }
        repo.settings(backend="spark", spark={"conf": conf}, run_records="default.runs")
        other = copy.copy(repo)
        other.root = shutil.copytree(repo.root, tmp_path / "other")

        def start(runner):
            env = {"MEETING": str(meeting), "RUNNER": runner.root.name}
            return runner.start("run", "--dt", "2026-07-01", env=env)

        first = start(repo)
        while first.poll() is None and not any(meeting.iterdir()):
            time.sleep(0.1)
        # Hive's own schema has this, which autoCreateTables leaves out.
        database.query('ALTER TABLE "TBLS" ADD UNIQUE ("TBL_NAME", "DB_ID")')
        second = start(other)
        results = [repo.finish(first), other.finish(second)]
        traced = repo.ci("trace", tmp_path / "lake", "--json")

    logs = "".join(done.text for done in results)
    assert len(list(meeting.iterdir())) == 2, logs
    assert sorted(done.statuses[LOAD] == "passed" for done in results) == [False, True], logs
    assert not [rule for done in results for rule in done.rules if rule.startswith("store-")], logs
    assert any(rule.startswith("batch-") for done in results for rule in done.rules), logs
    assert len(repo.rows("../lake")) == 3
    kept = [
        (done.out / task["record"]).read_text() for done in results for task in done.report["tasks"]
    ]
    assert delta.rows(warehouse / "runs", "record") == sorted(kept) and len(kept) == 4
    assert delta.rows(warehouse / "runs_batches", "event")
    (winner,) = [done.record(LOAD)["run_id"] for done in results if done.statuses[LOAD] == "passed"]
    assert traced.code == 0, traced.text
    assert [entry["run_id"] for entry in json.loads(traced.stdout) if entry["written"]] == [winner]
