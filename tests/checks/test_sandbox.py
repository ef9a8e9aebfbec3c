"""Where the sandbox's inputs come from, and what task code can reach."""

import json
import os

import pytest
import yaml
from support.repos import ORDERS, source, target
from support.tools import program

from ubunye_ci.checks import fixtures
from ubunye_ci.core.errors import Failure
from ubunye_ci.project import loading
from ubunye_ci.project.tasks import Request

REMOTE = {"format": "s3", "path": "s3a://bucket/orders", "file_format": "parquet"}
EDIT = "frame = frame.assign(cents=frame.cents + 1)"


def rows(result, name):
    return result.task(f"u/p/{name}")["outputs"][0]["rows"]


def test_a_task_that_lacks_an_input_is_unchecked_until_its_lines_are_added(repo, check):
    repo.task("u/p/t", reads=REMOTE)
    repo.task("u/p/next", reads="lake/t")
    repo.commit()
    repo.task("u/p/t", reads=REMOTE, body=EDIT, VERSION="1.1.0")
    result = check()
    assert (result.code, set(result.statuses.values())) == (1, {"unchecked"})
    lines = yaml.safe_load(result.finding("unchecked")["snippet"])

    repo.settings(tasks={"u/p/*": {"waiver": "no sample yet"}})
    result = check()
    assert (result.code, set(result.statuses.values())) == (0, {"unchecked"})

    repo.settings(**lines)
    repo.write(lines["tasks"]["u/p/t"]["fixtures"]["source"], ORDERS)
    result = check()
    assert (result.code, set(result.statuses.values())) == (0, {"passed"})
    assert result.task("u/p/next")["diffs"][0]["added"] == 3


def test_an_unchecked_tasks_transform_must_still_import(repo, check):
    repo.task("u/p/t", reads=REMOTE)
    repo.settings(waiver="no sample yet")
    repo.commit()
    repo.task("u/p/t", reads=REMOTE, header="import not_there")
    assert check().statuses == {"u/p/t": "failed"}


def test_fixtures_as_people_save_them(repo, check):
    saved = {
        "plain": ("source.csv", ORDERS),
        "excel": ("Source.CSV", "\ufeff" + ORDERS.replace(",", ";").replace("\n", "\r\n")),
        "tabs": ("source.tsv", ORDERS.replace(",", "\t")),
        "quoted": ("source.csv", ORDERS.replace("north", '"north"').replace("region", '"region"')),
    }
    records = [
        {"order_id": int(a), "region": b, "cents": int(c)}
        for a, b, c in (line.split(",") for line in ORDERS.split()[1:])
    ]
    saved["lines"] = ("source.jsonl", "\n".join(map(json.dumps, records)))
    saved["array"] = ("source.json", json.dumps(records, indent=2))
    repo.commit()
    for name, (file, text) in saved.items():
        folder = repo.task(
            f"u/p/{name}",
            reads=REMOTE,
            body="frame = frame.astype({'cents': 'int64', 'order_id': 'int64'})",
        )
        (folder / "fixtures").mkdir()
        (folder / "fixtures" / file).write_bytes(text.encode())
    result = check()
    assert result.code == 0, result.text
    assert len({task["outputs"][0]["data_hash"] for task in result.report["tasks"]}) == 1


def test_appends_are_read_as_their_union_and_partitions_as_on_disk(repo, check):
    repo.task("u/p/one", writes=target("lake/all", "append"))
    repo.task("u/p/two", writes=target("lake/all", "append"))
    repo.task("u/p/union", reads="lake/all")
    repo.task("u/p/daily", writes="lake/days/day={{ dt }}")
    repo.task(
        "u/p/days",
        reads="lake/days",
        writes="lake/week",
        body="assert str(frame.day[0]) == '2020-02-03', frame",
    )
    repo.task("u/p/split", writes=target("lake/split", partitionBy=["region"]))
    repo.task("u/p/north", reads="lake/split/region=north", body="assert 'region' not in frame")
    repo.git("add", "-A")
    os.environ["GIT_COMMITTER_DATE"] = "2020-02-03T12:00:00Z"
    try:
        repo.commit()
    finally:
        del os.environ["GIT_COMMITTER_DATE"]
    repo.task(
        "u/p/two",
        writes=target("lake/all", "append"),
        body="frame = frame.head(1)",
        VERSION="2.0.0",
    )
    result = check("--all")
    assert result.code == 0, result.text
    assert [rows(result, name) for name in ("union", "days", "north")] == [4, 3, 2]
    assert result.task("u/p/union")["diffs"][0]["base_rows"] == 6


def test_task_code_gets_a_scratch_home_and_no_secrets(repo, check, tmp_path):
    body = """
        import os, pathlib
        seen = repr(dict(os.environ)) + repr(self.config)
        assert "canary" not in seen and "UNLISTED" not in seen and "/real/store" not in seen, "leak"
        assert os.environ["REGION"] == "north" and self.config["CONFIG"]["transform"]["params"]["size"] == "7"
        for folder in (pathlib.Path.home(), pathlib.Path(), pathlib.Path(os.environ["MODELS"])):
            folder.mkdir(exist_ok=True)
            (folder / "touched").touch()
    """
    params = {
        "transform": {
            "params": {
                "key": "{{ env.API_TOKEN }}",
                "size": "{{ env.SIZE }}",
                "p": "{{ password }}",
            }
        }
    }
    repo.settings(
        environment={"REGION": "north", "STORE": "/real/store"},
        sandbox={"environment": {"MODELS": "{{ scratch }}/models"}},
    )
    repo.commit()
    repo.task("u/p/t", reads=source("{{ env.DATA }}/orders.csv"), body=body, CONFIG=params)
    variables = {
        "API_TOKEN": "canary-token",
        "UNLISTED": "x",
        "SIZE": "7",
        "DATA": f"{repo.root}/data",
        "MODELS": str(tmp_path),
    }
    result = check("--var", "password=canary-var", env=variables)
    assert result.code == 0, result.text
    assert not (tmp_path / "touched").exists()


def test_a_shared_upstream_tasks_scratch_files_reach_both_sides(repo, check):
    model = "import os, pathlib; model = pathlib.Path(os.environ['MODELS'], 'model')\n"
    repo.settings(
        sandbox={"environment": {"MODELS": "{{ scratch }}"}}, tasks={"score": {"upstream": "train"}}
    )
    repo.task("u/p/train", body=model + "model.write_text('2')")
    repo.task("u/p/score", body=model + "frame = frame.head(int(model.read_text()))")
    repo.commit()
    repo.task("u/p/score", body=model + "frame = frame[: int(model.read_text())]")
    result = check()
    assert (result.code, result.rules, rows(result, "score")) == (0, [], 2)


def test_access_comes_from_the_base_or_the_caller_never_from_the_change(repo, check, tmp_path):
    (tmp_path / "live.csv").write_text(ORDERS.replace("north", "private-value"))
    live = f"{tmp_path}/live.csv"
    repo.task("u/p/t", reads=live)
    repo.commit()
    repo.task("u/p/t", reads=live, body=EDIT, VERSION="1.1.0")
    repo.settings(sandbox={"live_inputs": True, "samples": True})
    result = check()
    assert result.statuses == {"u/p/t": "unchecked"}
    assert "take effect once merged" in result.finding("settings-changed")["message"]

    result = check("--live-inputs")
    assert result.task("u/p/t")["diffs"][0]["added"] == 3
    assert not any(
        b"private-value" in path.read_bytes() for path in result.out.rglob("*") if path.is_file()
    )

    repo.git("commit", "-qm", "Grant", "ubunye-ci.yaml")
    assert "private-value" in (check().out / "report.json").read_text()


def test_a_captured_fixture_serves_the_check(repo, check, tmp_path):
    (tmp_path / "live.csv").write_text(ORDERS)
    repo.commit()
    repo.task("u/p/t", reads=f"{tmp_path}/live.csv")
    captured = repo.ci("fixture", "-t", "t", "--rows", "2")
    assert captured.code == 0, captured.text
    assert rows(check(), "t") == 2
    assert "--replace" in repo.ci("fixture", "-t", "t").text
    assert not (repo.root / "lake").exists()


@pytest.mark.slow
def test_delta_unity_sql_and_jdbc_need_no_jars_and_no_databricks(repo, check):
    program("java")
    delta = {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.jars.packages": "io.delta:delta-spark_2.13:4.0.0",
    }
    common = {
        "ENGINE": {"spark_conf": delta, "catalog": "main", "schema_name": "shop"},
        "header": "from pyspark.sql import functions as F",
    }
    table = "{{ env.CATALOG | default('main') }}.shop.orders"
    jdbc = {
        "format": "jdbc",
        "url": "jdbc:postgresql://127.0.0.1/shop",
        "table": "orders",
        "password": "secret://env/DB_PASSWORD",
    }
    merge = {"format": "unity", "table": table, "mode": "merge", "merge_keys": ["order_id"]}
    stamp = "frame = frame.withColumn('at', F.current_timestamp())"
    sql = (
        "SELECT orders.*, r.zone, 'main.shop.orders' AS origin "
        f"FROM {table} JOIN main.ref.regions r USING (region)"
    )
    repo.settings(backend="spark")
    repo.task("u/p/load", reads=jdbc, writes=merge, body=stamp, **common)
    repo.write("pipelines/u/p/load/fixtures/source.csv", ORDERS)
    repo.task(
        "u/p/join",
        reads={"format": "unity", "sql": sql},
        writes={"format": "delta", "path": "s3a://b/x"},
        **common,
    )
    repo.write(
        "pipelines/u/p/join/fixtures/main.ref.regions.csv", "region;zone\nnorth;1\nsouth;2\n"
    )
    repo.commit()
    body = (
        stamp + ".withColumn('cents', F.when(F.col('order_id') == 2, 1).otherwise(F.col('cents')))"
    )
    repo.task("u/p/load", reads=jdbc, writes=merge, body=body, VERSION="1.1.0", **common)
    result = check()
    assert result.code == 0, result.text
    (load,), (join,) = (result.task(f"u/p/{name}")["diffs"] for name in ("load", "join"))
    assert (load["key"], load["columns"], load["unstable"]) == (["order_id"], {"cents": 1}, ["at"])
    assert (join["head_rows"], join["added"], join["removed"], join["unstable"]) == (
        3,
        1,
        1,
        ["at"],
    )
    assert "main.shop.orders" in str(join["samples"])


def test_nothing_is_written_through_a_link_that_leaves_the_repository(repo, check, tmp_path):
    (tmp_path / "real").mkdir()
    (repo.root / "models").symlink_to(tmp_path / "real")
    repo.task("u/p/t", body="open('models/m.txt', 'w').close()")
    repo.commit()
    repo.task("u/p/t", body="open('models/m.txt', 'a').close()")
    assert (check().rules, os.listdir(tmp_path / "real")) == ([], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"sep=;\na;b\n1;2\n", "sep="),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("a,b\nnörth,2\n3,4\n".encode("cp1252"), "not UTF-8"),
        (b"a;b\n1;2,50\n", "decimal comma"),
        (b"Orders in July\na,b\n1,2\n", "title line"),
        (b"Orders in July;;\na;b;c\n1;2;3\n", "title line"),
    ],
)
def test_a_fixture_that_would_be_misread_is_refused(repo, content, cause):
    repo.task("u/p/t", reads=REMOTE)
    repo.write("pipelines/u/p/t/fixtures/source.csv", "").write_bytes(content)
    with pytest.raises(Failure, match=cause):
        fixtures.find(loading.load(Request(repo.root, {})).tasks["u/p/t"], ["source"], REMOTE)


def test_the_advice_names_the_upstream_task_that_lacks_the_input(repo, check):
    repo.task("u/p/first", reads=REMOTE)
    repo.task("u/p/second", reads="lake/first")
    repo.commit()
    repo.task("u/p/second", reads="lake/first", body=EDIT)
    assert list(yaml.safe_load(check().finding("unchecked")["snippet"])["tasks"]) == ["u/p/first"]
