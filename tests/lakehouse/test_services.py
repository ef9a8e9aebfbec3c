"""Delta on an S3 server, and Postgres as a source, a destination and a metastore, all on loopback."""

import json
import shlex

import pytest
from records import s3
from support import delta, engine, postgres
from support.repos import source
from support.tools import BRIEF_JVM

pytestmark = pytest.mark.slow
CLASS_PATH = "open('jars.txt', 'w').write(spark.conf.get('spark.driver.extraClassPath'))"


@pytest.fixture(scope="module")
def database():
    with postgres.server() as running:
        yield running


def test_postgres_to_delta_on_s3_and_back_with_the_engines_hashes(repo, database, monkeypatch):
    database.query(
        "CREATE TABLE orders AS SELECT n AS id, n * 1.5 AS total FROM generate_series(1, 5) n"
    )
    login = {"user": postgres.USER, "password": "{{ env.DB_PASSWORD }}"}
    jdbc = {
        "format": "jdbc",
        "url": database.url("postgres"),
        "driver": "org.postgresql.Driver",
        **login,
    }
    with s3.moto() as port, s3.Bucket(port) as bucket:
        # Not through the front that fails on purpose, which knows only what a record store asks.
        env = {
            **bucket.env,
            **BRIEF_JVM,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "DB_PASSWORD": postgres.PASSWORD,
        }
        lake = bucket.url.replace("s3:", "s3a:")
        repo.task(
            "u/p/load", {**jdbc, "table": "orders"}, delta.output(lake), CLASS_PATH, delta.SPARK
        )
        back = {**jdbc, "table": "big", "mode": "overwrite"}
        repo.task(
            "u/p/back", {"format": "delta", "path": lake}, back, "frame = frame.where('id > 2')"
        )
        avro = {"format": "s3", "path": "lake/avro", "file_format": "avro", "mode": "overwrite"}
        repo.task("u/p/avro", {**source(bucket.url), "file_format": "delta"}, avro)
        result = repo.ci("run", "--dt", "2026-07-13", "--jobs", "1", env=env)
        assert (result.code, result.rules) == (0, []), result.text
        stored = bucket.keys()
        assert "_delta_log/00000000000000000000.json" in stored
        assert database.query("SELECT id FROM big ORDER BY 1") == ["3", "4", "5"]
        assert postgres.PASSWORD not in result.text + json.dumps(result.report)

        conf = {
            "spark.driver.extraClassPath": (repo.root / "jars.txt").read_text(),
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.databricks.delta.snapshotPartitions": "1",
            "spark.hadoop.fs.s3a.endpoint": env["AWS_ENDPOINT_URL"],
            "spark.hadoop.fs.s3a.path.style.access": "true",
        }
        flags = [word for item in conf.items() for word in ("--conf", "=".join(item))]
        for name, value in {
            **env,
            "PYSPARK_SUBMIT_ARGS": shlex.join([*flags, "pyspark-shell"]),
        }.items():
            monkeypatch.setenv(name, value)
        theirs = engine.record_of(repo, "u/p/back", "spark")
        assert engine.hashes(result.record("u/p/back")) == engine.hashes(theirs)
        assert (
            result.record("u/p/load")["inputs"][0]["data_hash"] == theirs["inputs"][0]["data_hash"]
        )


def test_a_hive_metastore_in_postgres_keeps_tables_for_the_next_runner(repo, database, tmp_path):
    database.query("CREATE DATABASE metastore")
    hive = "spark.hadoop.javax.jdo.option"
    conf = {
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": str(tmp_path / "warehouse"),
        # In place of schematool. With constraints too, Hive would wait on its own locks.
        "spark.hadoop.datanucleus.schema.autoCreateTables": "true",
        "spark.hadoop.hive.metastore.schema.verification": "false",
        f"{hive}.ConnectionURL": database.url("metastore"),
        f"{hive}.ConnectionDriverName": "org.postgresql.Driver",
        f"{hive}.ConnectionUserName": postgres.USER,
        f"{hive}.ConnectionPassword": "${env.METASTORE_PASSWORD}",
    }
    repo.settings(backend="spark", before="schema.sql", spark={"conf": conf})
    repo.write("schema.sql", "CREATE SCHEMA IF NOT EXISTS shop")
    repo.task("u/p/load", writes=delta.table("shop.orders"))
    env = {**delta.IN_CI, "METASTORE_PASSWORD": postgres.PASSWORD}
    for day in ("2026-07-13", "2026-07-14"):
        result = repo.ci("run", "--dt", day, env=env)
        assert (result.code, result.rules) == (0, []), result.text
    assert result.record("u/p/load")["outputs"][0]["delta"]["version"] == 1
    assert len(delta.rows(tmp_path / "warehouse/shop.db/orders", "cents")) == 6
    assert database.query('SELECT "TBL_NAME" FROM "TBLS"', "metastore") == ["orders"]
