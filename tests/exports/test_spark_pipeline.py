"""Spark Declarative Pipelines, run where only Spark is installed."""

import os
import shutil
import subprocess

import pyarrow.parquet
import pytest
import yaml
from support.exports import HOSTILE, files_in
from support.repos import source, target
from support.tools import BRIEF_JVM, oracle, program

TRANSFORM = """\
from pathlib import Path

from helper import shout
from pyspark.sql import functions as F
from shared.rates import VAT
from ubunye.core.interfaces import Task


class Priced(Task):
    def setup(self):
        self.note = self.config["CONFIG"]["transform"]["params"]["note"]

    def transform(self, sources):
        orders = sources["orders"]
        assert "cents" in orders.columns
        priced = (
            orders.where((Path(__file__).parent / "paid.sql").read_text())
            .join(sources["zones"], "region")
            .crossJoin(sources["day's"])
            .withColumns({"gross": F.col("cents") * VAT, "loud": F.udf(shout)("region"), "note": F.lit(self.note)})
        )
        return {"priced": priced, "sizes": sources["blobs"].select("length")}
"""


@pytest.fixture
def priced(repo):
    repo.settings(backend="spark")
    repo.write("shared/rates.py", "VAT = 2\n")
    repo.write("shared/unused.py", "")
    zones = {**source("{{ task_dir }}/zones.csv"), "schema": "region STRING, zone BIGINT"}
    inputs = {
        "orders": source("data/orders.csv"),
        "zones": zones,
        "day's": {"format": "hive", "sql": "SELECT TIMESTAMP '{{ dt }} 01:00:00' AS at"},
        "blobs": {"format": "binary", "path": "data", "path_glob_filter": "*.csv"},
    }
    outputs = {"priced": target("lake/priced"), "sizes": target("lake/sizes", "append")}
    config = {"inputs": inputs, "outputs": outputs, "transform": {"params": {"note": "{{ note }}"}}}
    folder = repo.task("shop/model/priced", CONFIG=config)
    for name, text in {
        "transformations.py": TRANSFORM,
        "helper.py": "def shout(text):\n    return text.upper()\n",
        "paid.sql": "cents > 50",
        "zones.csv": "region,zone\nnorth,1\nsouth,2\n",
        **dict.fromkeys(
            [".env", "dump.csv", "scratch.py", "notes.txt", "keys/cloud.json"], "stray"
        ),
    }.items():
        repo.write(folder / name, text)
    return ["-dt", "2026-07-13", "--var", f"note={HOSTILE}"]


@pytest.mark.slow
def test_spark_pipelines_writes_the_same_rows_as_run(repo, priced, tmp_path):
    program("java")
    from ubunye.lineage.content_hash import fingerprint

    config = "pipelines/shop/model/priced/config.yaml"
    assert repo.ci("export", "spark-pipeline", "-c", config, "-o", "clean", *priced).code == 0
    ran = repo.ci("run", *priced)
    assert ran.code == 0, ran.text
    deployed = tmp_path / "deployed"
    shutil.copytree(repo.root / "clean", deployed / "clean")
    shutil.copytree(repo.root / "data", deployed / "data")
    spark = oracle("pipelines")
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "SPARK_HOME")}
    env |= {"PATH": f"{spark}{os.pathsep}{env['PATH']}", "TZ": "Asia/Tokyo"}
    options = {
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
        "spark.connect.grpc.binding.address": "127.0.0.1",
    }
    command = [spark / "spark-pipelines", "run", "--spec", "clean/spark-pipeline.yml"]
    command += [word for key, value in options.items() for word in ("--conf", f"{key}={value}")]
    command += ["--driver-java-options", "-XX:TieredStopAtLevel=1"]

    done = subprocess.run(
        command, cwd=deployed, env={**env, **BRIEF_JVM}, capture_output=True, text=True, timeout=300
    )

    assert done.returncode == 0, done.stdout + done.stderr
    for name, count in {"priced": 2, "sizes": 1}.items():
        folders = (repo.root / "lake", deployed / "spark-warehouse")
        ours, theirs = (pyarrow.parquet.read_table(folder / name) for folder in folders)
        assert theirs.num_rows == count
        hashes = [fingerprint(table.to_pandas()).data_hash for table in (ours, theirs)]
        assert hashes[0] and hashes[0] == hashes[1]


def test_only_what_the_task_uses_is_copied_and_losses_are_named(repo, priced, export):
    result = export("spark-pipeline", "-o", "clean", *priced)
    own = "task/pipelines/shop/model/priced"
    assert set(files_in(repo.root / "clean")) == {
        "spark-pipeline.yml",
        "transformations/ubunye_shop__model__priced.py",
        "task/shared/rates.py",
        *(f"{own}/{name}" for name in ("transformations.py", "helper.py", "paid.sql", "zones.csv")),
    }
    assert "mode 'append' of 'sizes' becomes a full recompute" in result.text
    assert "'priced' goes to the pipeline's catalog, not to lake/priced" in result.text
    assert "export-needs-engine" not in result.rules


def test_exporting_again_removes_code_that_is_gone_but_not_the_users_files(repo, export):
    folder = repo.task("a/b/c", header="import helper")
    repo.write(folder / "helper.py", "")
    export("spark-pipeline", "-o", "clean")
    theirs = repo.write("clean/transformations/extra.sql", "")
    repo.task("a/b/c")
    assert "export-orphaned" in export("spark-pipeline", "-o", "clean", "--verify").rules
    export("spark-pipeline", "-o", "clean")
    assert set(files_in(repo.root / "clean/task")) == {"transformations.py"} and theirs.exists()


def test_the_profile_expectations_and_engine_imports(repo, export):
    engine = {
        "catalog": "main",
        "profiles": {"PROD": {"spark_conf": {"spark.sql.ansi.enabled": "off"}}},
    }
    checks = {"expectations": {"result": {"rules": [{"unique": "order_id"}]}}}
    repo.task("a/b/c", header="from ubunye.models import registry", ENGINE=engine, CONFIG=checks)
    result = export("spark-pipeline", "-o", "clean", "--profile", "prod")
    spec = yaml.safe_load((repo.root / "clean/spark-pipeline.yml").read_text())
    assert (spec["catalog"], spec["configuration"]["spark.sql.ansi.enabled"]) == ("main", "off")
    assert "expectations are not applied" in result.text
    assert "ubunye.models.registry" in result.finding("export-needs-engine")["message"]


@pytest.mark.parametrize(
    ("reads", "rule"),
    [
        ({**source("x"), "options": {"account": "secret://env/KEY"}}, "secret-in-export"),
        ({**source("x"), "options": {"account": "{{ env.STORE_TOKEN }}"}}, "secret-in-export"),
        (
            {**source("x"), "options": {"account": "{{ env.STORE_TOKEN | reverse }}"}},
            "secret-in-export",
        ),
        (source("s3a://me:canary-93817265@bucket/x"), "secret-in-export"),
        (source("lake/{{ dt }}"), "missing-variable"),
        ({"format": "jdbc", "url": "jdbc:h2:mem:x", "table": "t"}, "export-unsupported"),
    ],
)
def test_what_a_pipeline_cannot_hold_is_refused(repo, export, monkeypatch, reads, rule):
    monkeypatch.setenv("STORE_TOKEN", "canary-93817265")
    repo.task("a/b/c", reads=reads)
    result = export("spark-pipeline", "-o", "clean")
    assert (result.code, result.rules) == (1, [rule])
    assert not (repo.root / "clean").exists()
    assert "canary" not in result.text + repr(files_in(result.out))
