"""A hash that is taken once and used again must be the one that the engine would take."""

import json
import subprocess
import sys

import pyarrow
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import engine
from support.repos import source, target
from support.tools import program
from ubunye.lineage.content_hash import fingerprint

from ubunye_ci.engine import hash_cache

# Few values, so that equal and nearly equal tables are often drawn.
COLUMNS = [
    (pyarrow.int64(), [0, 1]),
    (pyarrow.float64(), [0.0, -0.0, float("nan")]),
    (pyarrow.timestamp("us"), [0, 1]),
    (pyarrow.string(), ["", "a", "aa"]),
    (pyarrow.bool_(), [True, False]),
    (pyarrow.list_(pyarrow.int8()), [[], [None], [0], [0, 0]]),
    (pyarrow.struct([("a", pyarrow.int8())]), [{"a": None}, {"a": 0}]),
    (pyarrow.list_(pyarrow.dictionary(pyarrow.int8(), pyarrow.string())), [["a"], ["b"]]),
]


@st.composite
def near_tables(draw):
    kind, values = draw(st.sampled_from(COLUMNS))
    rows = st.lists(st.sampled_from([None, *values]), min_size=3, max_size=3)
    tables = []
    for _ in range(2):
        column, cut = pyarrow.array(draw(rows), kind)[1:], draw(st.integers(0, 2))
        tables.append(pyarrow.table({"x": pyarrow.chunked_array([column[:cut], column[cut:]])}))
    return tables


@settings(max_examples=600)
@given(near_tables())
@example([pyarrow.table({"x": [1]}), pyarrow.table({"y": [1]})])
@example([pyarrow.table({"x": [0]}), pyarrow.table({"x": [0.0]})])
def test_tables_of_one_name_have_one_hash(tables):
    one, other = map(hash_cache.of_table, tables)
    if one and one == other:
        assert fingerprint(tables[0]) == fingerprint(tables[1])


def by_the_engine(repo, backend, tasks):
    script = """
import sys, ubunye
backend, *tasks = sys.argv[1:]
where = {"backend": backend}
if backend == "spark":
    from pyspark.sql import SparkSession
    builder = SparkSession.builder.config("spark.sql.session.timeZone", "UTC")
for task in tasks:
    if backend == "spark":
        where = {"spark": builder.getOrCreate().newSession()}
    ubunye.run_task(f"pipelines/{task}", lineage=True, lineage_dir="../engine", **where)
"""
    subprocess.run([sys.executable, "-c", script, backend, *tasks], cwd=repo.root, check=True)
    records = (json.loads(path.read_text()) for path in repo.root.rglob("engine/**/*.json"))
    return {record["task_path"]: engine.hashes(record) for record in records}


def compare(repo, backend):
    """Gives the tasks whose input was not hashed again."""
    result = repo.ci("run", "--backend", backend, "--jobs", "1")
    assert result.code == 0, result.text
    ours = {name: result.record(name) for name in result.statuses}
    assert all(digest for record in ours.values() for _, digest in engine.hashes(record))
    expected = by_the_engine(repo, backend, ours)
    assert {name: engine.hashes(record) for name, record in ours.items()} == expected
    return {r["task_name"] for r in ours.values() if r["inputs"][0]["hash_seconds"] == 0}


def test_on_pandas(repo):
    odd = """
    frame = frame.assign(
        share=[0.5, float("nan"), -0.0],
        at=pandas.to_datetime(["2026-01-01 10:00:00.123456789", None, "2026-07-01 00:00:00.0"]),
        kind=pandas.Categorical(["a", None, "b"]),
    )
    """
    repo.task("u/p/odd", header="import pandas", body=odd)
    repo.task("u/p/plain", reads="lake/odd")
    repo.task("u/p/edits", reads="lake/odd", body="frame['cents'] *= 2")
    repo.task("u/p/typed", reads={**source("lake/odd"), "schema": "cents DOUBLE"})
    assert compare(repo, "pandas") == {"plain"}


def test_a_failed_tasks_record_says_what_it_read(repo):
    repo.task("u/p/good")
    repo.task("u/p/bad", body="1 / 0")
    result = repo.ci("run")
    (read, written), (expected, _) = (
        engine.hashes(result.record(f"u/p/{name}")) for name in ("bad", "good")
    )
    assert (read, written) == (expected, ("result", None))


@pytest.mark.slow
def test_on_spark(repo):
    program("java")
    odd = """
    frame = frame.selectExpr(
        "*",
        "double('nan') nan",
        "-0.0d zero",
        "date'1582-10-10' gap",
        "timestamp'0001-01-01 10:00:00.123456' at",
        "cast(cents / 7 as decimal(30, 9)) share",
        "map('b', array(null, 1), 'a', null) pairs",
        "named_struct('raw', x'00ff', 'local', timestamp_ntz'2026-03-29 02:30:00') nested",
    )
    """
    millis = {"spark_conf": {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MILLIS"}}
    many = "frame = frame.sparkSession.range(25_000)"
    writers = {
        "odd": {"body": odd},
        "rounded": {"body": odd, "ENGINE": millis},
        "split": {"writes": target("lake/split", partitionBy=["region"])},
        "many": {"body": many},
    }
    for name, task in writers.items():
        repo.task(f"u/p/{name}", **task)
        repo.task(f"u/p/of_{name}", reads=f"lake/{name}", body="frame = frame.limit(0)")
    typed = {**source("lake/odd"), "schema": "cents INT"}
    repo.task("u/p/typed", reads=typed)
    assert compare(repo, "spark") == {"of_odd", "of_many"}


@pytest.mark.slow
def test_files_that_another_program_changed_are_hashed_anew(repo):
    program("java")
    copy = """
    import glob, shutil
    shutil.copy(glob.glob("lake/first/*.parquet")[0], "lake/first/more.parquet")
    """
    repo.task("u/p/first")
    repo.task("u/p/meddler", body=copy)
    repo.task("u/p/last", reads="lake/first")
    repo.settings(tasks={"meddler": {"upstream": ["first"]}, "last": {"upstream": ["meddler"]}})
    record = repo.ci("run", "--backend", "spark").record("u/p/last")
    (read,), (written,) = record["inputs"], record["outputs"]
    assert (read["row_count"], read["data_hash"]) == (6, written["data_hash"])
