"""A Parquet table in a Hive metastore, made by the released version. test_delta.py has a Delta one."""

import json
import subprocess
import sys

import pytest
from records.reading import stored_in
from support.released import as_released
from support.repos import target
from support.tools import ROOT, program

LOAD = "shop/load/orders"
# One session, as on Databricks: the API, its ledger, the documented query, reading and settling.
NOTEBOOK = """
import json, pathlib, shlex
from pyspark.sql import SparkSession
from ubunye.core.runs import BatchFinished
from ubunye_ci import api, cli
from ubunye_ci.records import stores

spark = (
    SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    .enableHiveSupport().getOrCreate()
)
try:
    api.run_task("pipelines/shop/load/orders", dt="2026-07-01", spark=spark)
except BatchFinished:
    refusal = "BatchFinished"
query = "SELECT status, get_json_object(record, '$.environment.identity.git_commit') FROM default.runs"
rows = sorted(map(list, spark.sql(query).collect()))
store = stores.open_store("default.runs", lambda request: request.run(spark))
read = [[s.record.status, s.content.decode(), s.digest] for s in store.search()(["success"])]
event = spark.table("default.runs_batches").where("event like '%finished%'").first()
reference = f"{event.folder.split('/')[1]}.{json.loads(event.event)['run_id']}"
settled = cli.invoke(["settle", reference, "--run-records", "default.runs", "--written", "result"])
pathlib.Path("seen.json").write_text(json.dumps([refusal, rows, read, settled]))
"""


@pytest.mark.slow
def test_a_table_keeps_records_and_guards_the_batch(repo):
    program("java")
    repo.task(LOAD, writes=target(str(repo.root.parent / "lake"), "append"))
    hive = {"conf": {"spark.sql.catalogImplementation": "hive"}}
    repo.settings(backend="spark", spark=hive, run_records="default.runs")
    commit = repo.commit()
    done = as_released(repo).ci("run", "--dt", "2026-07-01")
    assert (done.code, done.rules) == (0, []), done.text
    notebook = subprocess.run(
        ["env", f"PYTHONPATH={ROOT / 'src'}", sys.executable, "-c", NOTEBOOK],
        cwd=repo.root,
        capture_output=True,
        text=True,
    )
    assert notebook.returncode == 0, notebook.stderr[-3000:]
    refusal, rows, read, settled = json.loads((repo.root / "seen.json").read_text())
    assert (refusal, settled) == ("BatchFinished", 0)
    assert rows == [["skipped", commit], ["success", commit]]
    (kept,) = stored_in(done.out / "records")
    assert ["success", kept.content.decode(), kept.digest] in read
    assert len(repo.rows("../lake")) == 3


def test_a_run_with_no_spark_says_that_it_cannot_reach_a_table(repo):
    repo.task("shop/load/copy")
    repo.task(LOAD, writes=target("lake/orders", "append"))
    done = repo.ci("run", "--run-records", "ops.runs", "--run-records-fallback", "../second")
    assert done.statuses == {"shop/load/copy": "passed", LOAD: "failed"}
    assert "Spark" in done.finding("store-unusable")["message"]
    assert len(stored_in(repo.root.parent / "second")) == 2
    assert not (repo.root / "ops.runs").exists()
