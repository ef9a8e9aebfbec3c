"""`run` on real Spark: one JVM, a cluster, and Spark Connect."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pyspark
import pytest
from support import engine
from support.tools import BRIEF_JVM, ROOT, debian_package, program

pytestmark = pytest.mark.slow
HEADER = "from pyspark.sql import SparkSession, functions as F\nspark = SparkSession.builder.getOrCreate()"
UDF = """
def label(region):
    import helper
    return helper.NAME + region
frame = frame.withColumn("label", F.udf(label)("region"))
"""
LOOK = """
context = spark.sparkContext
seen = dict(
    jvm=context._jvm.java.lang.ProcessHandle.current().pid(),
    conf=spark.conf.get("spark.sql.shuffle.partitions"),
    hadoop=context._jsc.hadoopConfiguration().get("leak") or "",
    views=spark.catalog.tableExists("left") or spark.catalog.tableExists("global_temp.left"),
    database=spark.catalog.currentDatabase(),
    cached=not spark._jsparkSession.sharedState().cacheManager().isEmpty(),
    own=frame.sparkSession is spark and SparkSession.getActiveSession() is spark,
)
frame = frame.limit(1).select(*(F.lit(value).alias(name) for name, value in seen.items()))
"""
LITTER = """
spark.conf.set("spark.sql.shuffle.partitions", "7")
frame.createTempView("left")
frame.createGlobalTempView("left")
frame.cache().count()
spark.sql("CREATE DATABASE shop")
spark.sql("USE shop")
"""


@pytest.fixture(autouse=True)
def on_spark(repo):
    program("java")
    repo.settings(backend="spark")


def with_helpers(repo):
    for name in ("one", "two"):
        repo.task(
            f"u/udf/{name}",
            reads=f"{repo.root}/data/orders.csv",
            writes=f"{repo.root}/lake/{name}",
            header=HEADER,
            body=UDF,
        )
        repo.write(f"pipelines/u/udf/{name}/helper.py", f"NAME = '{name}-'")


def labels(repo):
    return [min(row["label"] for row in repo.rows(f"lake/{name}")) for name in ("one", "two")]


def test_tasks_share_a_jvm_and_nothing_else(repo):
    def task(name, body, **more):
        repo.task(f"u/p/{name}", header=HEADER, body=body, **more)

    with_helpers(repo)
    task("a_before", LOOK)
    task("b_litter", LITTER)
    task("b_patch", "type(frame).limit = lambda self, _: self.where('false')")
    task(
        "b_total",
        "n = spark.sparkContext.accumulator(0); frame.foreach(lambda _: n.add(1)); assert n.value == 3",
    )
    task("c_after", LOOK)
    task("d_session", LOOK, ENGINE={"spark_conf": {"spark.sql.shuffle.partitions": "3"}})
    task("e_zone", "frame = frame.withColumn('timezone', F.lit('UTC'))")
    table = {"format": "unity", "catalog": "spark_catalog", "schema": "default", "tbl_name": "t"}
    task("f_table", "", writes={**table, "file_format": "parquet", "mode": "overwrite"})
    task("f_query", "", reads={"format": "hive", "sql": "SELECT * FROM default.t WHERE cents > 50"})
    task("g_static", LOOK, ENGINE={"spark_conf": {"spark.sql.globalTempDatabase": "other"}})
    task("h_udf_fails", "frame = frame.select(F.udf(lambda x: 1 / 0)('cents'))")
    db2 = {
        "format": "jdbc",
        "url": "jdbc:db2://127.0.0.1:1/x",
        "driver": "com.ibm.db2.jcc.DB2Driver",
    }
    task("i_driver", "", reads={**db2, "table": "orders"})
    result = repo.ci("run", "--jobs", "1")
    failed = {name for name, status in result.statuses.items() if status != "passed"}
    assert failed == {"u/p/h_udf_fails", "u/p/i_driver"}, result.text
    before, after, session, static = (
        repo.rows(f"lake/{n}")[0] for n in ("a_before", "c_after", "d_session", "g_static")
    )
    assert after == before
    assert before["own"]
    assert session == {**before, "conf": "3"}
    assert static["jvm"] != before["jvm"]
    assert labels(repo) == ["one-north", "two-north"]
    assert result.record("u/p/e_zone")["outputs"][0]["row_count"] == 3
    assert result.record("u/p/f_table")["outputs"][0]["location"] == "spark_catalog.default.t"
    assert len(repo.rows("lake/f_query")) == 2
    assert (
        result.finding("task-failed")["line"],
        "ZeroDivisionError" in result.finding("task-failed")["message"],
    ) == (8, True)
    assert "com.ibm.db2.jcc.DB2Driver" in result.finding("missing-jar")["message"]


IN_UDF = """
def look(_):
    import os, numpy, shared
    shared.calls.append(1)
    return f"{len(shared.calls)} {numpy.random.rand()} {os.getpid()}"
frame = frame.select(F.udf(look)("region").alias("seen"))
"""
PYTHONS = """
import subprocess, time
def below(parent):
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat=,args="], text=True)
    children = [line for line in listed.splitlines() if line.split()[1] == parent]
    return children + [line for child in children for line in below(child.split()[0])]
time.sleep(1)
java = spark.sparkContext._jvm.java.lang.ProcessHandle.current().pid()
frame = frame.select(F.lit("|".join(below(str(java)))).alias("left"))
"""


@pytest.mark.parametrize(
    ("conf", "left"), [({}, 1), ({"spark.python.daemon.module": "pyspark.daemon"}, 0)]
)
def test_the_processes_of_a_tasks_udfs_end_with_it(repo, conf, left):
    repo.settings(backend="spark", spark={"conf": conf})
    repo.write("shared.py", "calls = []")
    for name in "abc":
        repo.task(f"u/p/{name}", header=HEADER, body=IN_UDF)
    repo.task("u/p/d", header=HEADER, body=PYTHONS)
    result = repo.ci("run", "--jobs", "1")
    assert result.code == 0, result.text
    seen = [min(row["seen"] for row in repo.rows(f"lake/{name}")).split() for name in "abc"]
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [1, 3, 3]
    processes = repo.rows("lake/d")[0]["left"]
    assert processes.count("python") == left, processes


def test_a_task_that_spoils_or_kills_the_jvm_harms_no_other(repo):
    repo.task(
        "u/p/a",
        header=HEADER,
        body="spark.sparkContext._jsc.hadoopConfiguration().set('leak', 'x')",
    )
    repo.task(
        "u/p/b",
        header=HEADER,
        body=LOOK + "assert not seen['hadoop']\nimport os; os.kill(seen['jvm'], 9)",
    )
    repo.task("u/p/c")
    result = repo.ci("run", "--jobs", "1")
    assert list(result.statuses.values()) == ["passed", "failed", "passed"]
    assert "AssertionError" not in result.text


def test_a_timeout_stops_a_spark_job_with_no_noise(repo):
    repo.settings(backend="spark", timeout="20s")
    repo.task(
        "u/p/a", header=HEADER, body="frame = spark.range(10**13).selectExpr('max(hash(id))')"
    )
    result = repo.ci("run")
    assert (result.rules, result.record("u/p/a")["backend"]) == (["timeout"], "spark")
    assert "py4j" not in result.text


def test_hashes_are_the_engines_even_where_row_order_matters(repo):
    shutil.copytree(
        ROOT / "examples/pipelines",
        repo.root / "pipelines",
        ignore=shutil.ignore_patterns(".ubunye"),
    )
    on_pandas = repo.ci("run")
    expected = {task["id"]: task["outputs"] for task in on_pandas.report["tasks"]}
    body = (
        "frame = frame.groupBy('order_id').agg(F.sum(F.col('total_cents') / 7).alias('x')).select('*', "
        "F.monotonically_increasing_id().alias('n'), F.rand(1).alias('r'))"
    )
    repo.task("u/p/ordered", reads="lake/model/priced", header=HEADER, body=body)
    result = repo.ci("run", "--backend", "spark")
    assert {name: result.task(name)["outputs"] for name in expected} == expected
    ours = result.record("u/p/ordered")
    assert ours["backend"] == "spark"
    assert engine.hashes(ours) == engine.hashes(engine.record_of(repo, "u/p/ordered", "spark"))


def test_a_jdbc_driver_named_in_the_settings_is_used(repo, tmp_path):
    jar = Path("/usr/share/java/h2.jar")
    if not jar.exists():
        debian_package("libh2-java")
    database = {
        "format": "jdbc",
        "url": f"jdbc:h2:{tmp_path}/db",
        "driver": "org.h2.Driver",
        "table": "orders",
        "user": "sa",
    }
    repo.task("u/p/load", writes={**database, "mode": "overwrite"})
    repo.task("u/p/read", reads=database)
    repo.settings(backend="spark", spark={"jars": [str(jar)]})
    result = repo.ci(
        "run",
        env={
            **BRIEF_JVM,
            "PYSPARK_SUBMIT_ARGS": "--conf spark.sql.session.timeZone=Africa/Johannesburg pyspark-shell",
        },
    )
    assert result.code == 0, result.text
    assert len(repo.rows("lake/read")) == 3
    assert result.record("u/p/read")["time_zone"] == "Africa/Johannesburg"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def spark_class(folder, *arguments, port=None):
    home = Path(pyspark.__file__).parent
    folder.mkdir()
    quick = "-XX:TieredStopAtLevel=1"
    variables = {
        **os.environ,
        "SPARK_HOME": str(home),
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_SCALA_VERSION": "2.13",
        "JAVA_TOOL_OPTIONS": quick,
    }
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            [home / "bin/spark-class", *arguments],
            cwd=folder,
            env={**variables, **BRIEF_JVM},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        while port:
            assert server.poll() is None, (folder / "log").read_text()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.parametrize("cores", [None, "1"])
def test_a_standalone_cluster_gets_each_tasks_helper_and_no_jvm_starves(repo, tmp_path, cores):
    port, deploy = free_port(), "org.apache.spark.deploy"
    master, local = f"spark://127.0.0.1:{port}", ["--host", "127.0.0.1", "--webui-port", "0"]
    with_helpers(repo)
    # Each of these needs a JVM of its own, and the cluster has a core for only one.
    repo.task("u/p/apart", reads=f"{repo.root}/data/orders.csv", writes=f"{repo.root}/lake/apart")
    own = {"tasks": {"apart": {"environment": {"OWN": "yes"}}}}
    spark = {"master": master, "conf": {"spark.cores.max": cores}} if cores else {}
    repo.settings(backend="spark", timeout="3m", spark=spark, **own)
    executors = f"spark.executor.extraJavaOptions {BRIEF_JVM['SPARK_SUBMIT_OPTS']}"
    repo.write(
        "conf/spark-defaults.conf", f"{executors}\n" + ("" if cores else f"spark.master  {master}")
    )
    with (
        spark_class(
            tmp_path / "master", f"{deploy}.master.Master", *local, "--port", str(port), port=port
        ),
        spark_class(
            tmp_path / "worker",
            f"{deploy}.worker.Worker",
            *local,
            "--work-dir",
            tmp_path / "work",
            "--cores",
            "1",
            master,
        ),
    ):
        result = repo.ci(
            "run", "--jobs", "1", env={"SPARK_CONF_DIR": f"{repo.root}/conf", **BRIEF_JVM}
        )
    assert result.code == 0, result.text
    assert labels(repo) == ["one-north", "two-north"]
    assert len(list((tmp_path / "work").glob("app-*/*/code-*.zip"))) == 2


def test_spark_connect_gets_each_tasks_helper_and_needs_no_java_here(repo, tmp_path):
    port = free_port()
    with_helpers(repo)
    repo.settings(backend="spark", timeout="5m", spark={"master": f"sc://127.0.0.1:{port}"})
    conf = [
        f"--conf=spark.{pair}"
        for pair in (
            f"connect.grpc.binding.port={port}",
            "connect.grpc.binding.address=127.0.0.1",
            "ui.enabled=false",
        )
    ]
    server = [
        "--class",
        "org.apache.spark.sql.connect.service.SparkConnectServer",
        *conf,
        "spark-internal",
    ]
    with spark_class(
        tmp_path / "server", "org.apache.spark.deploy.SparkSubmit", *server, port=port
    ):
        result = repo.ci("run", "--jobs", "1", env={"JAVA_HOME": str(tmp_path)})
    assert result.code == 0, result.text
    assert labels(repo) == ["one-north", "two-north"]
    assert result.task("u/udf/one")["outputs"][0]["rows"] == 3


# Simulates a Spark that has moved the private field by which we reach its Python processes.
MOVED = """
from py4j import protocol
from ubunye_ci.workers.spark import udfs

def gone(self):
    raise protocol.Py4JError("no field pythonWorkers")

udfs.Processes._daemons = property(gone)
remembered = "lang" in vars(spark._jvm.java)
frame = frame.withColumn("remembered", F.lit(remembered))
"""


def test_java_names_are_remembered_and_a_run_is_right_without_private_names(repo):
    with_helpers(repo)
    repo.task("u/udf/a_moved", header=HEADER, body=MOVED + UDF)
    repo.write("pipelines/u/udf/a_moved/helper.py", "NAME = 'moved-'")
    result = repo.ci("run", "--jobs", "1", "-ta_moved", "-tone")
    assert result.code == 0, result.text
    first = min(repo.rows("lake/a_moved"), key=lambda row: row["label"])
    assert (first["label"], first["remembered"]) == ("moved-north", True)
    assert min(row["label"] for row in repo.rows("lake/one")) == "one-north"
