"""Finding tasks, selecting them, and their order."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.repos import target

from ubunye_ci.project import datasets, loading, selection
from ubunye_ci.project.tasks import Request


def load(repo, **request):
    return loading.load(Request(repo.root, request.pop("environment", {}), **request))


def upstream(repo, **request):
    return {name: list(found) for name, found in load(repo, **request).graph.upstream.items()}


def listed(repo, *arguments):
    result = repo.ci("list", "--json", *arguments)
    assert result.code == 0, result.text
    return [task["id"] for task in json.loads(result.stdout)]


def table(name, **more):
    return {"format": "unity", "table": name, **more}


def query(sql):
    return {"format": "hive", "sql": sql}


def test_order_follows_the_data_not_the_alphabet(repo):
    repo.task("a/p/last", reads="lake/middle")
    repo.task("b/p/middle", reads="{{ task_dir }}/../../../../lake/first/")
    repo.task("c/p/first")
    assert listed(repo) == ["c/p/first", "b/p/middle", "a/p/last"]
    assert listed(repo, "-t", "last", "-t", "first") == ["c/p/first", "a/p/last"]


@pytest.mark.parametrize(
    ("written", "read", "linked"),
    [
        ("lake/x", "lake/x/dt=2026-07-13", True),
        ("lake/x/dt=2026-07-13", "./lake/x", True),
        ("lake/x/dt=2026-07-13", "lake/x/dt=*/*.parquet", True),
        ("lake/x/a", "lake/x/{a,b}", True),
        ("lake/x/dt=2026-07-13", "lake/x/dt=2026-07-12", False),
        ("lake/x", "lake/x2", False),
        ("s3a://bucket/x/", "s3://bucket/x", True),
        ("s3a://bucket/x", "s3a://other/x", False),
        (table("Main.Shop.Orders"), table("`main`.shop.orders"), True),
        (table("main.shop.orders"), table("test.shop.orders"), False),
        ({"format": "unity", "catalog": "m", "schema": "s", "tbl_name": "t"}, table("m.s.t"), True),
        ({"format": "hive", "db_name": "s", "tbl_name": "t"}, query("SELECT * FROM s.t x"), True),
        (table("m.s.t"), query("WITH c AS (SELECT 1 FROM a JOIN m.s.t) SELECT * FROM c"), True),
        (table("t"), query("WITH t AS (SELECT 1) SELECT * FROM t"), False),
        (table("t"), query("WITH t AS (SELECT * FROM t) SELECT * FROM t"), True),
        (table("s.t"), query("SELECT 'FROM s.t' FROM s.u -- JOIN s.t"), False),
        (table("s.t"), query("SELECT ?? unknown syntax FROM s.t"), True),
        (table("{{ env.C }}.s.t"), query("SELECT * FROM {{env.C}}.s.t"), True),
        ("lake/x", query("SELECT * FROM parquet.`lake/x`"), True),
        ("lake/{{ dt }}/x", "lake/{{dt}}/x", True),
        (
            {"format": "jdbc", "url": "jdbc:postgresql://h/d?user=a", "table": "public.t"},
            {"format": "jdbc", "url": "jdbc:postgresql://h/d", "sql": "SELECT * FROM t"},
            True,
        ),
    ],
)
def test_what_counts_as_the_same_place(repo, written, read, linked):
    repo.task("u/p/writer", writes=written)
    repo.task("u/p/reader", reads=read)
    assert upstream(repo)["u/p/reader"] == (["u/p/writer"] if linked else [])


def test_a_short_table_name_is_in_the_tasks_own_schema(repo):
    repo.task("u/p/writer", writes=table("orders"), ENGINE={"schema_name": "shop"})
    repo.task("u/p/reader", reads=table("shop.orders"))
    repo.task("u/p/other", reads=table("orders"))
    assert upstream(repo) == {"u/p/other": [], "u/p/reader": ["u/p/writer"], "u/p/writer": []}


def test_a_cycle_is_named_and_stops_only_calls_that_include_it(repo):
    repo.task("u/p/a", reads="lake/b")
    repo.task("u/p/b", reads="lake/a")
    repo.task("u/p/free")
    result = repo.ci("run")
    assert result.code == 1
    assert "u/p/a -> u/p/b -> u/p/a" in result.text
    assert not (repo.root / "lake").exists()
    assert listed(repo, "-t", "free") == ["u/p/free"]


def test_tasks_that_update_one_table_are_no_cycle(repo):
    for name in "ab":
        repo.task(f"u/p/{name}", reads="lake/t", writes=target("lake/t", "append"))
    repo.task("u/p/seed", writes="lake/t")
    assert upstream(repo) == {"u/p/a": ["u/p/seed"], "u/p/b": ["u/p/seed"], "u/p/seed": []}


def test_upstream_can_be_declared(repo):
    repo.task("u/p/score")
    repo.task("u/p/train")
    repo.settings(tasks={"score": {"upstream": "train"}})
    assert listed(repo) == ["u/p/train", "u/p/score"]


def test_selectors(repo):
    for name in ("shop/stage/orders", "shop/mart/daily", "fraud/etl/claims"):
        repo.task(name)
    assert listed(repo, "-u", "shop", "-p", "mart") == ["shop/mart/daily"]
    assert listed(repo, "-d", "./pipelines/", "-t", "shop/*") == [
        "shop/mart/daily",
        "shop/stage/orders",
    ]
    assert listed(repo, "-c", "pipelines/fraud/etl/claims/config.yaml") == ["fraud/etl/claims"]
    for flag, typo, meant in (
        ("-t", "clams", "claims"),
        ("-u", "Shop", "shop"),
        ("-d", "pipeline", "pipelines"),
    ):
        result = repo.ci("list", flag, typo)
        assert result.code == 2
        assert f"Did you mean '{meant}'?" in result.text


def test_copies_that_git_ignores_are_not_tasks_but_two_real_ones_clash(repo):
    repo.task("u/p/t")
    shutil.copytree(repo.root / "pipelines", repo.root / "build")
    assert "the same id" in repo.ci("list").text
    repo.write(".gitignore", "build/\n")
    assert listed(repo) == ["u/p/t"]


def test_list_names_a_destination_that_falls_to_a_default(repo):
    repo.task("u/p/t", writes="{{ env.LAKE | default('lake') }}/t")
    assert (
        "result -> lake/t  (a default: LAKE is unset)" in repo.ci("list", env={"LAKE": ""}).stdout
    )
    repo.settings(deploy_targets={"prod": {"environment": {"LAKE": "s3a://prod"}}})
    assert repo.ci("list", "--deploy-target", "PROD").stdout.endswith("result -> s3a://prod/t\n")
    unknown = repo.ci("list", "--deploy-target", "prd")
    assert unknown.code == 2
    assert "Did you mean 'prod'?" in unknown.text


def test_shards_cover_each_task_once_and_keep_chains_together(repo):
    for chain in range(5):
        repo.task(f"u{chain}/p/first", writes=f"lake/{chain}")
        repo.task(f"u{chain}/p/second", reads=f"lake/{chain}", writes=f"lake/out{chain}")
    project = load(repo)
    sets = selection.groups(project, list(project.tasks))
    for count in (1, 2, 3, 7):
        parts = selection.shards(sets, count)
        parts += [set()] * (count - len(parts))
        assert sorted(name for part in parts for name in part) == sorted(project.tasks)
        assert all(len(part) == 2 * len({name[:2] for name in part}) for part in parts)
        assert max(map(len, parts)) - min(map(len, parts)) <= 2
    assert repo.ci("run", "--shard", "7/7").report["status"] == "passed"
    assert repo.ci("list", "--shard", "0/2").code == 2


_paths = st.lists(
    st.sampled_from(["a", "b", "ab", "*", "a*", "{a,b}"]), min_size=1, max_size=3
).map("/".join)


@given(st.lists(_paths, max_size=8), _paths)
def test_the_index_agrees_with_comparing_every_pair(written, read):
    index = datasets.Index()
    wanted, known = (
        datasets.of_path(f"s3://{read}", Path()),
        [datasets.of_path(f"s3://{p}", Path()) for p in written],
    )
    for number, place in enumerate(known):
        index.add(place, number)
    assert sorted(index.overlapping(wanted)) == [
        n for n, p in enumerate(known) if p.overlaps(wanted)
    ]
