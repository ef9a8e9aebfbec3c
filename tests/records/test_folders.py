import hashlib
import json
import subprocess
import sys

import pytest
from records.reading import documents_in, stored_in
from support.repos import Repo
from support.tools import ROOT

from ubunye_ci.core.errors import UsageError
from ubunye_ci.records import stores
from ubunye_ci.records.file_stores import FolderStore
from ubunye_ci.records.record import files_of
from ubunye_ci.records.table import TableStore

TASK = "shop/load/orders"
RECORD = {"task_path": TASK, "status": "success", "started_at": "2026-07-13T00:00:00"}


def saved(folder, run_id, finished=True, **more):
    folder.mkdir(parents=True, exist_ok=True)
    record = {"run_id": run_id, **RECORD, **more}
    for name, text in files_of(record, finished=finished).items():
        (folder / name).write_text(text)
    return folder / f"{run_id}.json"


@pytest.mark.parametrize("where", ["ops.runs", "main.ops.runs", "`my-catalog`.ops.runs_2"])
def test_dotted_names_are_a_table(where):
    assert stores.kind_of(where) is TableStore


@pytest.mark.parametrize(
    "where",
    ["records", "./ops.runs", ".records", "/a/b.c", "a.b/", "s3://a.b.c", "~/a.b", "C:\\a.b"],
)
def test_paths_and_urls_are_not_a_table(where):
    assert stores.kind_of(where) is not TableStore


@pytest.mark.parametrize(
    "where", ["ops.runs", "my-catalog.ops.runs", "a.b.c.d", "a.b; DROP TABLE c"]
)
def test_what_could_be_either_is_refused(where, tmp_path):
    (tmp_path / "ops.runs").mkdir()
    with pytest.raises(UsageError, match="table or a folder"):
        stores.resolve(where, tmp_path)


def test_a_url_with_one_slash_never_becomes_a_folder(tmp_path):
    assert stores.resolve("file:///var/my%20runs", tmp_path) == "/var/my runs"
    with pytest.raises(UsageError, match="neither"):
        stores.resolve("s3:/bucket/runs", tmp_path)


def test_reading_gives_digests_and_reports_damage(tmp_path):
    whole = saved(tmp_path / TASK, "a")
    altered = saved(tmp_path / TASK, "b")
    altered.write_text(altered.read_text() + " ")
    saved(tmp_path / TASK, "c", finished=False)
    (tmp_path / TASK / "d.json").write_text('{"run_id": ')
    (tmp_path / "e.json").write_text("[]")
    found = {stored.name.rpartition("/")[2][0]: stored for stored in stored_in(tmp_path)}
    assert found["a"].digest == "sha256:" + hashlib.sha256(whole.read_bytes()).hexdigest()
    assert found["a"].name == f"{TASK}/a.json"
    assert found["b"].digest != "sha256:" + hashlib.sha256(found["b"].content).hexdigest()
    assert (found["c"].digest, found["c"].record.run_id) == (None, "c")
    assert sorted(name for name, stored in found.items() if stored.problem) == ["d"]
    assert "e" not in found  # other JSON may lie beside the records


def test_mentioning_finds_text_however_json_spells_it(tmp_path):
    saved(tmp_path, "ours", location='lake/café "x"')
    saved(tmp_path, "other", location="lake/tea")
    engines = {"run_id": "engines", **RECORD, "location": 'lake/café "x"'}
    (tmp_path / "engines.json").write_text(json.dumps(engines, ensure_ascii=False), "utf-8")
    found = FolderStore(str(tmp_path)).search()(['café "x"'])
    assert sorted(stored.record.run_id for stored in found) == ["engines", "ours"]


def test_the_settings_file_names_a_store_per_deploy_target(repo):
    repo.task(TASK)
    targets = {"prod": {"run_records": "{{ env.KEEP }}/prod"}}
    repo.settings(run_records="../all", deploy_targets=targets)
    home = repo.root.parent
    for arguments in ([], ["--deploy-target", "PROD"]):
        done = repo.ci("run", *arguments, env={"KEEP": str(home)})
        assert documents_in(home / ("prod" if arguments else "all")) == [done.record(TASK)]
    unset = repo.ci("run", "--deploy-target", "prod")
    assert unset.code == 2 and "KEEP" in unset.text


def test_a_store_that_cannot_be_written_falls_back_and_says_so(repo):
    repo.task(TASK)
    done = repo.ci(
        "run", "--run-records", "data/orders.csv/x", "--run-records-fallback", "../second"
    )
    assert done.code == 0
    assert "second" in done.finding("store-fallback")["message"]
    (stored,) = stored_in(repo.root.parent / "second")
    assert json.loads(stored.content) == done.record(TASK) and stored.digest


def test_a_record_that_is_kept_nowhere_fails_the_call(repo):
    repo.task(TASK)
    done = repo.ci("run", "--run-records", "data/orders.csv/x", "--temporary-out")
    assert done.code == 1
    assert "1 record lost" in done.text and "Traceback" not in done.text


def test_a_url_whose_package_is_missing_names_it(repo):
    repo.task(TASK)
    done = repo.ci("run", "--run-records", "smb://127.0.0.1:1/share?token=canary-81f3")
    assert "smbprotocol" in (said := done.finding("store-failed")["message"])
    assert "`requirements`" in said and "canary-81f3" not in said + done.text


def test_a_full_disk_gives_neither_a_traceback_nor_a_pass(tmp_path):
    """Simulated: once the transform has run, the system refuses each file of more than 1,500 bytes."""
    repo = Repo(tmp_path / "repo")
    fill = "resource.prlimit(int(open('pid').read()), resource.RLIMIT_FSIZE, (1500, 1500)); print('x' * 9000)"
    repo.task(TASK, header="import resource", body=fill)
    process = repo.start("run")
    repo.write("pid", str(process.pid))
    done = repo.finish(process)
    assert done.code == 1 and "Traceback" not in done.text
    assert "lacks records or logs" in done.text
    assert not list(repo.root.rglob("*.partial"))


def test_the_default_store_needs_no_fsspec_and_no_guard(repo):
    repo.task(TASK)
    script = (
        "import sys; from ubunye_ci import cli; code = cli.invoke(['run']);"
        "sys.exit(code or ' '.join({'fsspec', 'ubunye_ci.batches.claim'} & {*sys.modules}) or 0)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=repo.root,
        env={"PYTHONPATH": str(ROOT / "src")},
        capture_output=True,
    )
    assert done.returncode == 0, done
    assert len(stored_in(repo.root / "pipelines/.ubunye/lineage")) == 1
