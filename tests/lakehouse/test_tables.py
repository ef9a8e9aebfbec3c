"""The local catalog, what each Delta commit says of its run, and scripts around a task."""

import shutil

import pytest
from support import delta
from support.repos import target

pytestmark = pytest.mark.slow
IN_CODE = """
from delta.tables import DeltaTable
assert DeltaTable.forName(spark, "main.shop.orders").toDF().count() == 3
assert spark.catalog.tableExists("main.shop.orders") and not spark.catalog.tableExists("other.shop.nothing")
spark.table("main.shop.orders").write.saveAsTable("main.shop.by_code")
frame = spark.sql(
    "SELECT main.shop.orders.cents, o.s.a FROM (SELECT struct(1 AS a) AS s) o, main.shop.orders "
    "WHERE 'main.shop.orders' LIKE 'main.%'"
)
"""


def test_tables_last_between_calls_and_know_their_runs(repo):
    def task(name, writes, reads="data/orders.csv", body="", **more):
        repo.task(f"u/p/{name}", reads, writes, body, delta.SPARK, **more)

    theirs = {"spark_conf": {"spark.databricks.delta.commitInfo.userMetadata": '{"ticket": 7}'}}
    more = {"userMetadata": "by hand", "comment": "Orders"}
    task("a_orders", delta.table("main.shop.orders", options=more))
    task("b_twin", delta.table("`my-dev`.shop.orders", "overwrite"), body="frame = frame.limit(1)")
    task("c_relative", delta.output("lake/merged", "merge", merge_keys=["order_id"]), ENGINE=theirs)
    task("d_ignored", delta.table("main.shop.once", "ignore"))
    task("e_ignored", target("lake/once", "ignore"))
    task("e_parquet", delta.table("main.shop.plain", file_format="parquet"))
    task("e_empty", delta.output("lake/empty"), body="frame = frame.limit(0)")
    commit = repo.commit()
    first = repo.ci("run", "--dt", "2026-07-13")
    assert (first.code, first.rules) == (0, ["local-tables", "empty-output"]), first.text
    assert "Tables are local" in first.stdout and repo.git("status", "--porcelain") == ""
    assert not any(word in first.text for word in ("WARN", "Warning", "log4j", "log level"))
    record = first.record("u/p/a_orders")
    version = record["outputs"][0]["delta"]
    assert (version["previous_version"], version["version"], version["last_version"]) == (
        None,
        0,
        1,
    )
    for said in delta.metadata(delta.local(repo.root, "main.shop.orders")):
        ours = [said["ubunye"][key] for key in ("run_id", "task", "dt", "git_commit")]
        assert ours == [record["run_id"], "u/p/a_orders", "2026-07-13", commit]
        assert said["userMetadata"] == "by hand"

    # The project is copied, and its tables with it.
    original, repo.root = repo.root, shutil.copytree(repo.root, repo.root.with_name("copy"))
    repo.write("data/orders.csv", "order_id,region,cents\n1,north,101\n4,west,7\n")
    short = {"catalog": "my-dev", "schema_name": "shop"}
    task(
        "f_short",
        "lake/short",
        {"format": "hive", "sql": "SELECT * FROM shop.orders JOIN orders USING (cents) LIMIT 5"},
        "frame = frame.select('cents')",
        ENGINE=short,
    )
    task("g_code", "lake/code", body=IN_CODE)
    task("h_absent", "lake/absent", {"format": "unity", "table": "main.shop.absent"})
    repo.write("drop.sql", "DROP TABLE main.shop.plain")
    repo.settings(
        backend="spark",
        tasks={"e_ignored": {"before": "drop.sql"}, "e_parquet": {"upstream": "e_ignored"}},
    )
    second = repo.ci("run", "--dt", "2026-07-14", *(f"-t{letter}_*" for letter in "cdefgh"))
    assert sorted(second.rules) == ["empty-output", "local-tables", "task-failed"], second.text
    assert "`main`.`shop`.`absent`" in second.finding("task-failed")["message"]
    assert (len(repo.rows("lake/short")), len(repo.rows("lake/code"))) == (1, 3)
    assert delta.rows(repo.root / "lake/merged", "cents") == [7, 40, 101, 250]
    assert [said["ticket"] for said in delta.metadata(repo.root / "lake/merged")] == [7, 7]
    assert second.record("u/p/c_relative")["outputs"][0]["delta"]["previous_version"] == 0
    (by_code,) = delta.metadata(delta.local(repo.root, "main.shop.by_code"))
    assert by_code["ubunye"]["task"] == "u/p/g_code"
    assert not delta.local(original, "main.shop.by_code").exists()
    for name in ("u/p/d_ignored", "u/p/e_ignored"):
        (result,) = second.task(name)["outputs"]
        assert (result["state"], result["rows"]) == ("not written", None)
    assert "result: not written -> lake/once" in second.stdout
    # The first night's batch went with the table that was dropped.
    again = repo.ci("run", "--dt", "2026-07-13", "-te_parquet")
    assert again.statuses == {"u/p/e_parquet": "passed"}, again.text
    assert len(repo.rows(delta.local(repo.root, "main.shop.plain"))) == 4


def test_in_ci_no_table_goes_to_a_catalog_that_vanishes(repo):
    repo.task("u/p/config", writes=delta.table("main.shop.orders"))
    repo.task("u/p/code", body="frame.write.saveAsTable('orders')")
    repo.task(
        "u/p/view",
        header=delta.SPARK,
        body="frame.createTempView('v'); frame = spark.sql('FROM v SELECT *')",
    )
    result = repo.ci("run", env=delta.IN_CI)
    assert result.statuses == {"u/p/config": "failed", "u/p/code": "failed", "u/p/view": "passed"}
    assert result.rules == ["catalog-vanishes"] * 2, result.text
    assert "catalog: local" in result.text
    assert not any(repo.root.glob("**/orders")) and not (repo.root / ".ubunye/catalog").exists()


def test_scripts_run_in_the_tasks_session_and_fail_on_their_own_line(repo):
    sql = "\ufeff-- a note; with a semicolon\r\nCREATE TEMP VIEW seed AS\r\nSELECT '{{ dt }}; ' AS day;\r\n"
    repo.write("sql/view.sql", sql)
    repo.write("sql/bad.sql", "SELECT 1;\n\nSELECT assert_true(1 = 2, 'too few rows');\n")
    repo.write("checks/helper.py", "def check(rows):\n    assert rows > 3, 'too few'\n")
    path = "config['CONFIG']['outputs']['result']['path']"
    totals = f"import helper\n\nhelper.check(spark.read.parquet({path}).count())\n"
    repo.write("checks/totals.py", totals)
    repo.task("u/p/good", {"format": "hive", "sql": "SELECT * FROM seed"})
    repo.task("u/p/early")
    repo.task("u/p/late", writes=target("lake/late", "append"))
    repo.task("u/p/lost")
    scripts = {
        "good": {"before": "sql/view.sql"},
        "early": {"before": "sql/bad.sql"},
        "late": {"after": "checks/totals.py"},
        "lost": {"after": "sql/none.sql"},
    }
    repo.settings(backend="spark", tasks=scripts)
    result = repo.ci("run", "--dt", "2026-07-13")
    found = {
        f["task"]: (f["rule"], f["file"], f["line"]) for f in result.report["findings"] if f["task"]
    }
    assert found.pop("u/p/lost")[:2] == ("invalid-script", "ubunye-ci.yaml"), result.text
    assert found == {
        "u/p/early": ("script-failed", "sql/bad.sql", 3),
        "u/p/late": ("script-failed", "checks/totals.py", 3),
    }
    assert repo.rows("lake/good") == [{"day": "2026-07-13; "}]
    written = [
        result.record(f"u/p/{n}")["environment"]["batch"]["outputs"] for n in ("early", "late")
    ]
    assert written == [{"result": "not written"}, {"result": "written"}]
    assert "after the outputs were written" in result.record("u/p/late")["error"]
    assert not (repo.root / "lake/early").exists() and not (repo.root / "lake/lost").exists()
