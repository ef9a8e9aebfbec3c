"""What a job, its worker or its store may do that the release did not say."""

import json
import shlex
import shutil
import uuid

import pytest
from evidence import made
from records import s3

from ubunye_ci.evidence import release
from ubunye_ci.records.file_stores import BucketStore, FolderStore
from ubunye_ci.records.record import MAX_RECORD_BYTES

JOB = {"UBUNYE_RUN_KEY": "k", "UBUNYE_ATTEMPT": "1"}
OTHER = "shop/raw/other"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def shared(repo):
    repo.write("shared/money.py", "import decimal\nRATE = 1\n")
    repo.task(made.TASK, header="from shared.money import RATE")
    repo.commit()
    return made.deploy(repo)


def judge(root, released, store, env=JOB, **fields):
    shutil.rmtree(store, ignore_errors=True)
    made.keep(store, made.record(root, released, env, **fields))
    return made.judged(store, released)


@pytest.mark.parametrize(
    "name",
    [
        "shared/money/__init__.py",
        "shared/__init__.py",
        "shared.py",
        "decimal.py",
        "pipelines/ubunye-ci.yaml",
        f"pipelines/{made.TASK}/query.sql",
    ],
)
def test_a_file_that_would_join_the_pack_blocks(repo, shared, store, name):
    shutil.rmtree(repo.root / ".git")
    repo.write(name, "backend: pandas\n")
    (finding,) = judge(repo.root, shared, store).findings
    assert (finding.rule, name in finding.message) == ("pack-differs", True)


def test_outputs_caches_logs_and_unused_code_do_not(repo, shared, store):
    task = f"pipelines/{made.TASK}"
    for name in (
        *("lake/priced/part.parquet", "shared/__pycache__/money.pyc", "shared/unused.py"),
        *("pipelines/__init__.py", f"{task}/run.log", f"{task}/out.csv", "venv/decimal.py"),
    ):
        repo.write(name, "")
    env = {**JOB, "PYTHONPATH": str(repo.root / "venv")}
    assert judge(repo.root, shared, store, env).findings == []


def test_each_task_must_run_in_its_own_deployed_mode(repo, store):
    repo.settings(deploy_targets={"live": {"mode": "prod"}})
    repo.task(made.TASK, ENGINE={"profiles": {"DEV": {}, "Prod": {}}})
    repo.task(OTHER)

    def rules(released, mode, **identity):
        record = made.record(repo.root, released, JOB, profile=mode)
        record["environment"]["identity"] |= identity
        shutil.rmtree(store, ignore_errors=True)
        made.keep(store, record)
        return list(made.rules(made.judged(store, released)))

    released = repo.ci("export", "airflow", "--mode", "PROD").out / "exports/release.json"
    assert (rules(released, "Prod"), rules(released, "DEV")) == ([], ["other-deployment"])
    repo.ci("export", "databricks")
    assert rules(released, "Prod", deploy_target="live") == rules(released, "DEV") == []
    assert rules(released, "DEV", deploy_target="live") == ["other-deployment"]
    modes = {made.TASK: {"": "DEV"}, OTHER: {"": "PROD"}}
    released.write_text(made.built(repo.root).deployed("airflow", "DEV,PROD", {}, modes).text())
    assert (rules(released, "DEV"), rules(released, "PROD")) == ([], ["other-deployment"])


def test_a_deleted_or_huge_record_blocks_in_a_folder_and_under_a_url(repo, shared, store):
    made.keep(store, made.record(repo.root, shared, JOB)).unlink()
    (store / "code.zip.sha256").touch()
    assert made.rules(made.judged(store, shared, "advisory"))["record-damaged"] == "error"
    with (store / f"{uuid.uuid4()}.json").open("wb") as file:
        file.truncate(2 * MAX_RECORD_BYTES)
    under_url = BucketStore(f"file://{store}").read()
    for found in (list(FolderStore(str(store)).read()), list(under_url)):
        assert sorted(stored.problem[:10] for stored in found) == ["it is over", "it was del"]
        assert max(len(stored.content) for stored in found) <= MAX_RECORD_BYTES + 1


def test_a_bucket_that_does_not_exist_is_not_an_empty_store(repo, shared):
    with s3.moto() as port, s3.Bucket(port) as bucket:
        flags = ["--release", shared, "--policy", "advisory"]
        assert repo.ci("evidence", bucket.url, *flags, env=bucket.env).rules == ["no-records"]
        absent = repo.ci("evidence", "s3://absent/runs", *flags, env=bucket.env)
    assert (absent.code, "'absent' does not exist" in absent.text) == (1, True)


def test_trace_with_no_store_says_how_to_name_one(repo):
    repo.task(made.TASK)
    result = repo.ci("trace", "x")
    assert (result.code, "Name one with --run-records" in result.text) == (2, True)


def test_a_source_file_leads_to_a_rebuild_that_is_evidence_too(repo, shared, store):
    repo.task(OTHER, "lake/priced")
    released = made.deploy(repo)
    env = {**JOB, "UBUNYE_ORCHESTRATOR": "prefect", "UBUNYE_JOB_ID": "shop"}
    repo.ci("run", "--release", released, "--run-records", store, env=env)
    asked = ["trace", "data/orders.csv", "--run-records", store]
    assert "Pass --downstream" in repo.ci(*asked).text
    traced = repo.ci(*asked, "--downstream")
    assert (traced.code, "Downstream writes: 2" in traced.stdout) == (0, True)
    assert "on prefect, job shop, run k, attempt 1" in traced.stdout
    assert traced.stdout.count("with uncommitted changes") == 1
    assert "UBUNYE_RUN_KEY" in traced.stdout
    (command,) = (line for line in traced.stdout.splitlines() if "ubunye-ci run" in line)
    repo.ci(*shlex.split(command)[1:], env={**JOB, "UBUNYE_RUN_KEY": "again"})
    evidence = made.judged(store, released)
    assert (len(evidence.attempts), evidence.fully_correlated) == (4, True)


def test_uncommitted_code_is_marked_and_other_files_are_not(repo, shared):
    def marked():
        record = made.record(repo.root, None, {})
        return record["environment"]["observed"].get("uncommitted", False)

    repo.write("scratch.py", "")
    assert (release.read(made.deploy(repo)).uncommitted, marked()) == ([], False)
    repo.write("shared/money.py", "RATE = 2\n")
    listed = json.loads(made.deploy(repo).read_text())["uncommitted"]
    assert (listed, marked()) == (["shared/money.py"], True)
