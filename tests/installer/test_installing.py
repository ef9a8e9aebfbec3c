"""The ways the command gets onto a machine, and the environments it builds."""

import os
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.tools import ROOT

from ubunye_ci.core.errors import UsageError
from ubunye_ci.installer import cache, environments, pip_settings, requirements, uv


def call(*command, cwd, **variables):
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    return subprocess.run(
        command, cwd=cwd, env={**inherited, **variables}, capture_output=True, text=True
    )


def wheel(folder, name, version, files):
    path, about = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    metadata = {
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in {**metadata, **files}.items():
            archive.writestr(member.replace("ABOUT", about), text)
    return path


@pytest.fixture
def own_cache(tmp_path):
    return {"UBUNYE_CI_CACHE": str(tmp_path / "cache"), "UV_CACHE_DIR": str(cache.root() / "uv")}


def test_a_fresh_clone_needs_only_python_even_twice_at_once_and_mends_its_cache(
    tmp_path, own_cache
):
    for name in ("bin", "src", "examples/pipelines"):
        shutil.copytree(
            ROOT / name, tmp_path / "clone" / name, ignore=shutil.ignore_patterns(".ubunye")
        )

    (tmp_path / "clone/pip.py").write_text("raise SystemExit('the checkout ran as pip')")

    def ubunye_ci(*arguments):
        command = [
            environments.base_python(),
            "bin/ubunye-ci",
            *arguments,
            "-d",
            "examples/pipelines",
        ]
        done = call(*command, cwd=tmp_path / "clone", **own_cache)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    with ThreadPoolExecutor() as pool:
        both = list(pool.map(ubunye_ci, ["list", "run"]))
    assert sum(done.stderr.count("Setting up") for done in both) == 2  # the command's, and pandas
    assert "5 of 5 tasks passed" in both[1].stdout
    assert not list((tmp_path / "cache").rglob("pyspark"))
    assert "Setting up" not in ubunye_ci("list").stderr
    for damaged in (tmp_path / "cache").glob("envs/base-*/lib/*/site-packages/click/core.py"):
        damaged.unlink()
    assert "Setting up" in ubunye_ci("list").stderr


PROVIDER = """
class Ours:
    name, priority = "ours", 1
    def parameters(self): return {}
    def identity(self, parameters, task_dir): return {"platform": "ours", "job_id": "7"}
"""


def test_requirements_that_conflict_get_separate_environments(repo, tmp_path, own_cache):
    entry_points = {"ABOUT/entry_points.txt": "[ubunye.run_identity]\nours = rates:Ours\n"}
    old = wheel(tmp_path, "rates", "1.0", {"rates.py": "RATE = 1"})
    new = wheel(tmp_path, "rates", "2.0", {"rates.py": f"RATE = 2\n{PROVIDER}", **entry_points})
    repo.write("new.txt", f"\ufeff# saved on Windows\r\n{new}\r\n")
    repo.settings(tasks={"old": {"requirements": str(old)}, "new": {"requirements": "new.txt"}})
    for name in ("old", "new"):
        repo.task(
            f"u/p/{name}", header="import rates", body="frame = frame.assign(rate=rates.RATE)"
        )
    result = repo.ci("run", env=own_cache)
    assert result.code == 0, result.text
    assert [repo.rows(f"lake/{name}")[0]["rate"] for name in ("old", "new")] == [1, 2]
    assert result.record("u/p/new")["environment"]["identity"]["platform"] == "ours"


def test_an_engine_that_is_too_old_is_refused_by_name(repo, own_cache):
    repo.task("u/p/t")
    result = repo.ci("run", "--requirements", "ubunye-engine==0.7.1", env=own_cache)
    assert result.code == 1
    assert "cannot use ubunye-engine 0.7.1" in result.record("u/p/t")["error"]


def test_requirements_as_people_list_them(tmp_path):
    (tmp_path / "needs.txt").write_text("-r more.txt")
    more = tmp_path / "more.txt"
    more.write_text("a")
    found = requirements.parse(["pandas>=2,<4, scipy\n x[a,b]==1 ,-r needs.txt\n"], tmp_path)
    assert found == ["pandas>=2,<4", "scipy", "x[a,b]==1", str(tmp_path / "needs.txt")]
    before = requirements.fingerprint(found, tmp_path)
    more.write_text("b")
    assert requirements.fingerprint(found, tmp_path) != before
    with pytest.raises(UsageError, match=r"absent\.txt"):
        requirements.parse(["absent.txt"], tmp_path)


def test_pips_own_settings_reach_uv(tmp_path, monkeypatch):
    config = tmp_path / "pip.conf"
    config.write_text(
        "[global]\nindex-url = http://127.0.0.1:1/a\nproxy = http://127.0.0.1:2\n"
        f"find-links = {tmp_path}\n  {tmp_path}/absent\n"
        "[install]\nindex-url = http://127.0.0.1:1/b\n"
    )
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    for name, value in {"CONFIG_FILE": str(config), "NO_INDEX": "1", "CERT": "/my/ca.pem"}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    options, variables = pip_settings.for_uv(pip_settings.read(uv._pip()))
    assert options == ["--no-index"]
    expected = {
        "UV_DEFAULT_INDEX": "http://127.0.0.1:1/b",
        "HTTPS_PROXY": "http://127.0.0.1:2",
        "SSL_CERT_FILE": "/my/ca.pem",
        "UV_FIND_LINKS": str(tmp_path),
    }
    assert variables.items() >= expected.items()


def test_users_get_the_versions_that_are_tested():
    def names(path):
        return {line.partition(" ;")[0] for line in Path(path).read_text().splitlines()}

    tested = names(ROOT / "tests/requirements.txt")
    for name in ("base", "installer", *environments.MARKS):
        assert names(environments.lock_file(name)) <= tested, name
