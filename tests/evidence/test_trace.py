"""From a table or path to its writers, their inputs and their readers."""

import copy
import json
import uuid
from datetime import timedelta

import pytest
from evidence import made
from hypothesis import given
from hypothesis import strategies as st
from support.repos import target

from ubunye_ci.evidence.history import History
from ubunye_ci.evidence.tracing import Trace
from ubunye_ci.records.file_stores import FolderStore
from ubunye_ci.records.record import parse
from ubunye_ci.records.store import spellings

RAW, MART = "shop/raw/clean", "shop/mart/totals"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def ran(repo, store):
    def run(task, minute, **more):
        env = made.airflow(run=f"run-{minute}")
        record = made.record(repo.root, made.deploy(repo), env, task, minute, **more)
        made.keep(store, record)
        return record

    return run


@pytest.fixture
def chain(repo):
    repo.task(RAW)
    repo.task(made.TASK, "lake/clean")
    repo.task(MART, "lake/priced/*.parquet")
    return repo.commit()


def holding(kept):
    """Searches as a table does."""
    return lambda texts: [s for s in kept if any(t.encode() in s.content for t in spellings(texts))]


def traced(repo, store, subject):
    """As a folder is searched, once it is seen to agree with the search of other stores."""
    searches = FolderStore(str(store)).search(), holding(list(FolderStore(str(store)).read()))
    one, other = (Trace(History(search), subject, repo.root) for search in searches)
    assert [write.run.summary for write in one.writes] == [
        write.run.summary for write in other.writes
    ]
    return one


def minutes(runs):
    return sorted((run.started - made.START) // timedelta(minutes=1) for run in runs)


def test_writes_are_listed_newest_first_with_who_and_what(repo, store, ran, chain):
    for minute, data in enumerate("aab"):
        last = ran(made.TASK, minute, data=data)
    ran(made.TASK, 3, status="error")
    ran(made.TASK, 4, status="skipped")
    ran(RAW, 5)
    listed = json.loads(repo.ci("trace", "lake/priced", "--run-records", store, "--json").stdout)
    assert [(e["status"], e["data_changed"]) for e in listed] == [
        ("error", None),
        ("success", True),
        ("success", False),
        ("success", None),
    ]
    correlation = last["environment"]["correlation"]
    env = {"UBUNYE_RUN_RECORDS": str(store)}
    text = repo.ci("trace", correlation["correlation_id"][:19], env=env).stdout
    for said in (
        chain,
        "data-team",
        "run-2",
        "3 rows, data changed",
        correlation["release_id"][7:19],
    ):
        assert said in text
    assert "run-1" not in text


@pytest.mark.parametrize(
    ("block", "same", "others"),
    [
        (
            target("lake/café x/dt=1"),
            [
                "./lake/café x/dt=1/",
                "lake",
                "lake/café x/dt=1/a/0.parquet",
                "{}/lake/café x",
                "lake/c*",
            ],
            ["lake/café", "lake/café x/dt=11", "other/lake"],
        ),
        (
            target("s3a://b/x/y"),
            ["s3://b/x/y/", "s3://b", "S3A://b/x/y/z"],
            ["gs://b/x/y", "b/x/y"],
        ),
        (
            {"format": "unity", "table": "main.Shop.Orders"},
            ["MAIN.shop.orders", "shop.orders", "`shop`.`orders`", "orders"],
            ["dev.shop.orders", "other.orders", "orders_old"],
        ),
        (
            {"format": "jdbc", "url": "jdbc:postgresql://h/db?ssl=true", "table": "s.t"},
            ["s.t", "jdbc:postgresql://h/db/s.t"],
            ["r.t", "jdbc:postgresql://other/db/s.t"],
        ),
    ],
)
def test_a_place_is_found_however_it_is_spelled(repo, store, ran, block, same, others):
    repo.task(made.TASK, writes=block)
    ran(made.TASK, 0)
    found = [s for s in (*same, *others) if traced(repo, store, s.format(repo.root)).writes]
    assert found == same


@pytest.mark.parametrize(
    ("connector", "location", "subject"),
    [("s3", "./lake/x/", "lake/x"), ("s3", "s3a://b/x", "s3://b/x"), ("hive", "DB.T", "db.t")],
)
def test_the_engines_own_records_are_found_by_their_location(
    repo, store, connector, location, subject
):
    output = {"name": "result", "format": connector, "location": location}
    record = {
        "run_id": "1",
        "task_path": RAW,
        "status": "success",
        "started_at": "2026-07-13T00:00:00",
    }
    made.keep(store, {**record, "outputs": [output]}, finished=False)
    assert len(traced(repo, store, subject).writes) == 1


def test_upstream_gives_the_writes_that_were_read_and_not_the_latest(repo, store, ran, chain):
    for minute, task in enumerate([RAW, RAW, made.TASK, RAW, MART, made.TASK]):
        ran(task, minute)
    assert minutes(write.run for write in traced(repo, store, "lake/totals").upstream()) == [1, 2]


def test_downstream_covers_the_earlier_writes_of_the_same_rows(repo, store, ran, chain):
    for minute, data in ((0, "good"), (2, "bad"), (4, "bad")):
        ran(RAW, minute, data=data)
        ran(made.TASK, minute + 1)
    assert minutes(traced(repo, store, "lake/clean").downstream()) == [3, 5]


def test_tracing_agrees_with_following_the_rows_through_a_simulated_lake(repo):
    """Each table holds the set of runs that its rows came from."""
    names = "abcd"
    for reads in names:
        for writes in names:
            for mode in ("overwrite", "append"):
                block = target(f"lake/{writes}", mode)
                repo.task(f"shop/{mode}/{reads}{writes}", f"lake/{reads}", block)
    project = made.project(repo.root)
    observer = made.Observer(None)
    noted = {name: observer.environment(project, task) for name, task in project.tasks.items()}

    @given(
        st.lists(st.tuples(st.sampled_from(sorted(noted)), st.booleans()), min_size=1), st.data()
    )
    def check(plan, data):
        lake, read, kept = {name: set() for name in names}, [], []
        for minute, (task, succeeds) in enumerate(plan):
            succeeds, started = succeeds or minute % 3, made.START + timedelta(minutes=minute)
            read.append(set(lake[task[-2]]))
            if succeeds:
                earlier = lake[task[-1]] if "append" in task else set()
                lake[task[-1]] = earlier | read[-1] | {minute}
            state = "written" if succeeds else "not written"
            record = {
                "run_id": str(uuid.UUID(int=minute << 96)),
                "task_path": task,
                "status": "success" if succeeds and minute % 2 else "error",
                "started_at": started.isoformat(),
                "ended_at": (started + timedelta(seconds=1)).isoformat(),
                "inputs": [{"name": "source"}],
                "outputs": [{"name": "result"}],
                "environment": {**noted[task], "batch": {"outputs": {"result": state}}},
            }
            kept.append(parse(record["run_id"], json.dumps(record).encode(), None))
        bad = data.draw(st.integers(0, len(plan) - 1))
        history = History(holding(kept))
        trace = Trace(history, kept[bad].name, repo.root)
        assert minutes(trace.downstream()) == [n for n, saw in enumerate(read) if bad in saw]
        upstream = minutes(write.run for write in trace.upstream())
        assert set(upstream) <= read[bad]
        assert max(upstream, default=None) == max(read[bad], default=None)

    check()


def test_nothing_found_fails_with_a_hint_and_damage_is_told(repo, store, ran, chain):
    ran(made.TASK, 0)
    (store / "cut.json").write_text('{"outputs": "lake/priced')
    with (store / "huge.json").open("wb") as file:
        file.truncate(2**36)
    result = repo.ci("trace", "priced", "--run-records", store)
    assert result.code == 1
    assert "Did you mean 'lake/priced'?" in result.text and "cut.json" in result.text


def test_hostile_text_and_secrets_do_not_reach_the_log(repo, store, ran, chain):
    ran(RAW, 0)
    record = copy.deepcopy(ran(made.TASK, 1))
    hostile = "x\nforged line\r##[error]no ##vso[task.complete]\x1b[2J"
    record["environment"]["identity"].update(run_by=hostile, git_branch="canary-4471-x")
    record.update(run_id="other", variables={"note": hostile + "canary-4471-x"})
    made.keep(store, record).write_text(json.dumps(record))
    env = {"TF_BUILD": "True", "DB_PASSWORD": "canary-4471-x"}
    for more in (["--json"], []):
        result = repo.ci(
            "trace", "lake/clean", "--downstream", "--run-records", store, *more, env=env
        )
        assert result.code == 0 and "forged line" in result.stdout
        assert not any(
            text in result.text
            for text in ("canary", "\x1b", "\nforged", "##[error]no", "##vso[task.complete")
        )
    assert "changed after its digest" in result.stdout
