"""Release ids come from content alone, and cover all that decides what a task does."""

import hashlib
import json
import shutil

import pytest
from evidence import made
from hypothesis import given
from hypothesis import strategies as st

from ubunye_ci.core.errors import Failure
from ubunye_ci.evidence import release

OTHER = "shop/raw/other"


@pytest.fixture
def shop(repo):
    repo.write("shared/money.py", "RATE = 1\n")
    repo.write("needs/base.txt", "six\n")
    repo.write("needs/prod.txt", "-r base.txt\n")
    prod = {"tasks": {"priced": {"requirements": ["needs/prod.txt"]}}}
    repo.settings(deploy_targets={"prod": prod, "test": {}})
    repo.task(made.TASK, header="from shared import money")
    repo.task(OTHER)
    repo.commit()
    return repo


def test_a_crlf_clone_and_a_copy_without_git_have_the_same_id(shop, tmp_path):
    shop.git("clone", "-q", "-c", "core.autocrlf=true", ".", tmp_path / "a clone")
    assert b"\r\n" in (tmp_path / "a clone/shared/money.py").read_bytes()
    shutil.copytree(shop.root, tmp_path / "copy", ignore=shutil.ignore_patterns(".git"))
    roots = (shop.root, tmp_path / "a clone", tmp_path / "copy")
    assert len({made.built(root).release_id for root in roots}) == 1


def test_flags_prose_and_commits_do_not_change_the_id(shop):
    before = made.built(shop.root)
    shop.write(f"pipelines/{made.TASK}/README.md", "Prices.")
    shop.write("shared/unused.py", "")
    commit = shop.commit()
    after = made.built(shop.root, mode="PROD", dt="2026-07-13", deploy_target="test")
    assert (after.release_id, after.git_commit) == (before.release_id, commit)


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        (f"pipelines/{made.TASK}/config.yaml", {made.TASK}),
        (f"pipelines/{OTHER}/transformations.py", {OTHER}),
        ("shared/money.py", {made.TASK}),
        ("needs/base.txt", {made.TASK}),
        ("ubunye-ci.yaml", {made.TASK, OTHER}),
    ],
)
def test_a_file_changes_the_packs_that_use_it_and_no_others(shop, name, tasks):
    before = made.built(shop.root)
    shop.write(name, (shop.root / name).read_text() + "# edited\n")
    after = made.built(shop.root)
    assert {task for task in after.packs if after.packs[task] != before.packs[task]} == tasks
    assert after.release_id != before.release_id


def test_the_deployment_id_follows_target_mode_and_files(shop):
    base = made.built(shop.root)
    deployments = [
        base.deployed("airflow", "DEV", {"a.py": b"1"}),
        base.deployed("dagster", "DEV", {"a.py": b"1"}),
        base.deployed("airflow", "PROD", {"a.py": b"1"}),
        base.deployed("airflow", "DEV", {"a.py": b"2"}),
        base.deployed("airflow", "DEV", {"b.py": b"1"}),
    ]
    assert base.deployment_id is None
    assert len({one.deployment_id for one in deployments}) == 5
    assert {one.release_id for one in deployments} == {base.release_id}


@given(st.lists(st.sampled_from([b"\r", b"\n", b"a"]), min_size=1).map(b"".join), st.integers(1, 5))
def test_line_ends_are_the_same_wherever_a_chunk_ends(content, size):
    chunks = (content[at : at + size] for at in range(0, len(content), size))
    assert (
        release._digest(chunks)[7:] == hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
    )


def test_binary_files_are_hashed_as_they_are(tmp_path):
    (tmp_path / "model").write_bytes(b"\0\r\n")
    assert release.file_digest(tmp_path / "model")[7:] == hashlib.sha256(b"\0\r\n").hexdigest()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_release_that_an_editor_saved_still_opens(shop, encoding):
    path = made.deploy(shop)
    expected = release.read(path)
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert release.read(path) == expected


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "not valid JSON"),
        ("[" * 200_000, "not valid JSON"),
        ("[]", "not a release"),
        (json.dumps({"schema": "ubunye.ci-report.v1"}), "schema"),
        (json.dumps({"release_id": "x", "packs": {"a": 1}}), "packs.a"),
    ],
    ids=["empty", "deep", "array", "report", "pack"],
)
def test_a_damaged_release_is_refused_with_its_cause(tmp_path, content, said):
    (tmp_path / "release.json").write_text(content)
    with pytest.raises(Failure, match=said):
        release.read(tmp_path / "release.json")


def test_a_huge_release_is_refused_unread(tmp_path):
    with (tmp_path / "release.json").open("wb") as file:
        file.truncate(2**36)
    with pytest.raises(Failure, match="over 64 MiB"):
        release.read(tmp_path / "release.json")


def test_export_ships_the_release_that_check_reviewed_and_no_other(repo):
    repo.task(made.TASK)
    repo.task(OTHER)
    repo.commit()
    reviewed = repo.ci("check", "--base", "HEAD").report["release_id"]
    export = ["export", "airflow", "-t", "priced", "-m", "PROD", "--expect-release", reviewed]
    assert release.read(repo.ci(*export).out / "exports/release.json").release_id == reviewed
    repo.task(OTHER, body="frame = frame.head(1)")
    assert repo.ci(*export).code == 1
