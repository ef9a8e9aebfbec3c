"""The package as pip installs it, from a wheel and from a git URL, as exported jobs do."""

import json
import shutil
import subprocess
import sys

import pytest
from support.repos import Repo, clone
from support.tools import ROOT, program

from ubunye_ci.installer import environments, uv

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("installed")]
TASK = "shop/model/priced"


def wheel_in(folder):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    return wheel.as_uri()


def git_url_in(folder):
    checkout = clone(folder / "action")
    checkout.git("tag", "v1")
    return f"git+{checkout.root.as_uri()}@v1"


def install(folder, requirement):
    """Into a new environment, with the versions that are locked."""
    uv.run(["venv"], "--python", environments.base_python(), folder)
    tested = [f"--constraint={environments.lock_file(name)}" for name in ("base", "spark", "diff")]
    uv.run(["pip", "install"], "--python", environments.python_of(folder), *tested, requirement)
    return folder


@pytest.fixture(scope="module", params=[wheel_in, git_url_in], ids=["wheel", "git"])
def venv(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    yield install(folder / "venv", f"ubunye-ci[all] @ {request.param(folder)}")
    shutil.rmtree(folder)  # Spark is large


@pytest.fixture
def repo(repo, venv):
    repo.command = [venv / "bin/ubunye-ci"]
    return repo


@pytest.mark.parametrize("backend", ["pandas", "spark"])
def test_run_writes_rows_from_that_environment(repo, venv, backend):
    if backend == "spark":
        program("java")
    repo.task(TASK, header="import sys", body="open('prefix', 'w').write(sys.prefix)")
    done = repo.ci("run", "--backend", backend)
    assert done.statuses == {TASK: "passed"}, done.text
    assert sorted(row["cents"] for row in repo.rows("lake/priced")) == [40, 100, 250]
    assert (repo.root / "prefix").read_text() == str(venv)
    assert done.record(TASK)["environment"]["identity"]["platform"] == "local"


def test_check_compares_the_rows(repo):
    repo.task(TASK)
    repo.commit()
    repo.task(TASK, body="frame = frame.assign(cents=frame.cents.replace(250, 987))")
    done = repo.ci("check", "--base", "HEAD")
    assert done.code == 1 and "1 added, 1 removed" in done.text, done.text
    assert "987" in (done.out / "report.html").read_text()


@pytest.mark.parametrize("target", ["airflow", "databricks", "spark-pipeline"])
def test_export_writes_what_a_checkout_writes(repo, target):
    repo.settings(backend="spark")
    repo.task(
        TASK,
        "s3a://lake/orders",
        {"format": "unity", "table": "main.shop.priced", "mode": "overwrite"},
    )
    repo.commit()

    def exported():
        done = repo.ci("export", target)
        assert done.code == 0, done.text
        files = {path: path.read_bytes() for path in done.out.glob("exports/*/**/*.*")}
        return files, json.loads((done.out / "exports/release.json").read_text())["deployment_id"]

    installed = exported()
    del repo.command
    assert installed[0] and installed == exported()


def test_without_extras_it_exports_and_names_the_extra_that_run_needs(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.command = [install(tmp_path / "venv", wheel_in(tmp_path)) / "bin/ubunye-ci"]
    repo.task(TASK, ORCHESTRATION={"type": "airflow"})
    assert repo.ci("export").code == 0
    assert "'pandas' extra" in repo.ci("run").text
