"""Delta versions in `trace`, on simulated records and logs. tests/records/test_delta.py has real ones."""

import json
import shutil
import tempfile
import uuid
from datetime import timedelta
from pathlib import Path

import pytest
import sqlglot
from evidence import made
from hypothesis import given
from hypothesis import strategies as st

from ubunye_ci.evidence.delta_versions import DeltaVersions
from ubunye_ci.evidence.history import History
from ubunye_ci.evidence.tracing import Trace
from ubunye_ci.records.file_stores import FolderStore


class Table:
    """Commits go into a log, if the table is a local path, and runs into the store."""

    def __init__(self, store, name, kind="local", location=None, minute=0):
        self.store, self.name, self.kind, self.location = store, str(name), kind, location
        self.id, self.latest, self.minute = str(uuid.uuid4()), -1, minute

    def commit(self, operation="WRITE", run_id=None):
        self.latest += 1
        info = {"timestamp": 1_784_000_000_000, "operation": operation}
        if run_id:
            info["userMetadata"] = json.dumps({"ubunye": {"run_id": run_id, "task": made.TASK}})
        actions = [{"commitInfo": info}, *[{"metaData": {"id": self.id}}] * (self.latest == 0)]
        if self.kind == "local":
            (log := Path(self.name, "_delta_log")).mkdir(parents=True, exist_ok=True)
            (log / f"{self.latest:020}.json").write_text("\n".join(map(json.dumps, actions)))

    def run(self, commits=1, killed=False, kept=True, versioned=True):
        run_id, first = str(uuid.uuid4()), self.latest + 1
        for _ in range(commits):
            self.commit(run_id=run_id if versioned else None)
        self.minute += 1
        output = {"name": "result", "format": "delta", "location": self.location or self.name}
        if versioned and not killed:
            versions = {"version": first, "last_version": self.latest}
            before = first - 1 if first else None
            output["delta"] = {"table_id": self.id, "previous_version": before, **versions}
        places = {"inputs": {}, "outputs": {"result": [{"kind": self.kind, "name": self.name}]}}
        record = {
            "run_id": run_id,
            "task_path": made.TASK,
            "status": "interrupted" if killed else "success",
            "started_at": (made.START + timedelta(minutes=self.minute)).isoformat(),
            "outputs": [output],
            "environment": {"places": places},
        }
        if kept:
            made.keep(self.store, record, finished=not killed)
        return run_id


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def trace(repo, store):
    return lambda *arguments: repo.ci("trace", *map(str, arguments), "--run-records", store)


def listed(done, *keys):
    assert done.code == 0, done.text
    return [tuple(entry[key] for key in keys) for entry in json.loads(done.stdout)]


def test_a_table_shows_its_versions_its_gaps_and_how_to_undo_each_run(store, trace):
    table = Table(store, "main.shop.orders", "table")
    table.run()
    table.commit()
    table.commit()
    third = table.run(commits=2)
    table.run()
    name = "`main`.`shop`.`orders`"
    done = trace("shop.orders", "--json")
    assert listed(done, "relation", "version", "last_version", "restore") == [
        ("write", 5, 5, f"RESTORE TABLE {name} TO VERSION AS OF 4"),
        ("write", 3, 4, f"RESTORE TABLE {name} TO VERSION AS OF 2"),
        ("write", 0, 0, None),
        ("unrecorded", 1, 2, None),
    ]
    notes = [note for (note,) in listed(done, "restore_note")]
    assert notes[1] == "That also undoes version 5, and any later version that no run recorded."
    assert f"DROP TABLE {name}" in notes[2] and "versions 1 to 5" in notes[2]
    text = trace("shop.orders").stdout
    for said in (
        *notes[:3],
        "main.shop.orders: versions 3 to 4",
        "main.shop.orders: versions 1 to 2",
    ):
        assert said in text
    assert listed(trace("orders", "--version", 4, "--json"), "run_id") == [(third,)]
    assert listed(trace("orders", "--version", 2, "--json"), "relation", "version") == [
        ("unrecorded", 2)
    ]
    beyond = trace("orders", "--version", 6)
    assert beyond.code == 1 and "known here is 5" in beyond.text
    assert trace(third, "--version", 4).code == 2


def test_a_local_log_tells_of_later_commits_and_of_a_killed_run(store, trace, tmp_path):
    table = Table(store, tmp_path / "orders")
    table.run()
    killed, elsewhere = table.run(killed=True), table.run(kept=False)
    table.commit("DELETE")
    entries = listed(trace(table.name, "--json"), "relation", "version", "run_id", "restore_note")
    assert entries[0] == ("write", 1, killed, "That also undoes versions 2 to 3.")
    assert entries[2:] == [("unrecorded", 3, None, None), ("unrecorded", 2, elsewhere, None)]
    assert "delete its folder" in entries[1][3]
    assert "version 3  2026-07-14 03:33:20 UTC  DELETE" in trace(table.name, "--version", 3).stdout


@pytest.mark.parametrize("kind", ["local", "table"])
def test_a_table_that_was_made_again_is_never_restored_to_the_old_ones_version(
    store, trace, tmp_path, kind
):
    name = tmp_path / "orders" if kind == "local" else "main.shop.orders"
    old = Table(store, name, kind)
    old.run(), old.run()
    shutil.rmtree(tmp_path / "orders", ignore_errors=True)
    Table(store, name, kind, minute=10).run(commits=3, kept=kind == "table")
    entries = listed(trace(name, "--json"), "table_id", "restore", "restore_note")
    gone = [entry[1:] for entry in entries if entry[0] == old.id]
    assert [(restore, "taken its place" in note) for restore, note in gone] == [(None, True)] * 2


def test_a_run_that_knew_the_table_by_its_path_leaves_no_gap(store, trace):
    table = Table(store, "main.shop.orders", "table")
    table.run()
    table.name, table.kind = "s3://lake/t1", "url"
    by_path = table.run()
    table.name, table.kind = "main.shop.orders", "table"
    table.run()
    assert listed(trace("orders", "--json"), "relation") == [("write",)] * 2
    assert listed(trace("orders", "--version", 1, "--json"), "run_id") == [(by_path,)]


def test_records_with_no_version_are_not_said_to_have_made_none(store, trace):
    table = Table(store, "main.shop.orders", "table")
    table.run(versioned=False)
    assert "has a Delta version" in trace("orders", "--version", 0).text
    table.run()
    assert "1 recorded write with no version may account for it" in trace("orders").stdout


@pytest.mark.parametrize(
    ("path", "safe"),
    [("a b/it's", True), ("x`; DROP TABLE t; --", True), ("${env:HOME}", False), ("a\nb", False)],
)
def test_a_path_is_spelled_as_the_config_has_it_and_stays_one_name(store, trace, path, safe):
    table = Table(store, f"s3://lake/{path}", "url", location=f"s3a://lake/{path}")
    table.run()
    ((statement,),) = listed(trace(table.run(), "--json"), "restore")
    assert bool(statement) == safe
    if safe:
        words = [token.text for token in sqlglot.tokenize(statement, "databricks")]
        assert words[2:] == ["delta", ".", table.location, "TO", "VERSION", "AS", "OF", "0"]


@given(
    st.lists(st.tuples(st.sampled_from(["run", "killed", "other"]), st.integers(1, 3)), max_size=8),
    st.integers(0, 6),
)
def test_each_version_is_given_to_the_run_that_made_it_or_to_none(events, cleaned):
    with tempfile.TemporaryDirectory() as folder:
        table, makers = Table(Path(folder, "store"), Path(folder, "orders").resolve()), []
        for kind, commits in [("run", 1), *events]:
            run_id = table.run(commits, killed=kind == "killed", kept=kind != "other")
            makers += [(kind, run_id)] * commits
        log = Path(table.name, "_delta_log")
        (log / f"{table.latest:020}.crc").write_text(json.dumps({"metadata": {"id": table.id}}))
        cleaned = min(cleaned, table.latest)
        for version in range(cleaned):
            (log / f"{version:020}.json").unlink()
        history = History(FolderStore(str(table.store)).search())
        writes = Trace(history, table.name, Path(folder)).writes
        (found,) = DeltaVersions(history, writes, Path(folder)).tables
    for version, (kind, run_id) in enumerate(makers):
        known = kind == "run" or (kind == "killed" and version >= cleaned)
        maker = found.maker_of(version)
        assert (maker and maker.run.summary.run_id) == (run_id if known else None)
        assert sum(version in one.versions for one in found.unrecorded) == (not known)
