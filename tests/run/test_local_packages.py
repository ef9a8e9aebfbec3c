"""The code that runs is the code in the checkout, however a local package is named."""

import json
import zipfile

import pytest

from ubunye_ci.installer import cache, requirements

PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "acme"
version = "1.0"
optional-dependencies = {fast = []}
[tool.setuptools]
packages = ["acme"]
package-data = {acme = ["*.csv"]}
"""
SETUP = """\
import pathlib, time, setuptools
pathlib.Path("acme/_built.py").write_text(f"AT = {time.time()}")
setuptools.setup()
"""
READER = """\
import pathlib
RATE = sum(int(file.read_text()) for file in pathlib.Path(__file__).parent.glob("*.csv"))
"""
SPELLINGS = [
    "./pkg",
    "pkg/",
    "-e ./pkg",
    "--editable=./pkg[fast]",
    "./pkg[fast] ; python_version >= '3'",
    "acme @ file:pkg",
    "acme[fast] @ file://{root}/pkg",
    "acme @ file://${{PWD}}/pkg",
    "acme @ file:///${{PROJECT_ROOT}}/pkg",
    "-e file:./pkg#egg=acme",
]


def package(repo, named, folder="pkg"):
    repo.write(f"{folder}/pyproject.toml", PYPROJECT)
    repo.write(f"{folder}/acme/__init__.py", READER)
    repo.write(f"{folder}/acme/rate.csv", "1")
    repo.task("u/p/t", header="import acme", body="frame = frame.assign(rate=acme.RATE)")
    repo.task("u/p/other")
    repo.settings(tasks={"t": {"requirements": [named]}})


@pytest.fixture(scope="module")
def own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    return {"UBUNYE_CI_CACHE": str(folder), "UV_CACHE_DIR": str(cache.root() / "uv")}


@pytest.mark.slow
@pytest.mark.parametrize("named", ["-e ./pkg[fast]", "needs.txt"])
def test_an_edited_or_deleted_data_file_reaches_the_task(repo, own_cache, named):
    package(repo, named)
    repo.write("needs.txt", f"acme[fast] @ file://{repo.root}/pkg ; python_version >= '3'\r\n")
    repo.write("pkg/setup.py", SETUP)
    repo.write("pkg/build/lib/acme/stale.csv", "1000")
    extra = repo.write("pkg/acme/extra.csv", "10")
    repo.commit()

    def run():
        result = repo.ci("run", "-t", "t", env=own_cache)
        assert result.code == 0, result.text
        return repo.rows("lake/t")[0]["rate"], "Setting up" in result.stderr

    assert run() == (11, True)
    assert repo.git("status", "--porcelain", "--ignored", "pkg") == ""
    assert run() == (11, False)
    repo.write("pkg/acme/rate.csv", "2")
    extra.unlink()
    assert run() == (2, True)
    assert "data-changed-without-version" in repo.ci("check", "--base", "HEAD", env=own_cache).rules


@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_names_the_package(repo, spelling, in_file):
    package(repo, "./pkg")
    named = spelling.format(root=repo.root)
    repo.write("needs.txt", f"-f ./wheels\nscipy>=1\nx @ git+https://host/x.git\n{named}\n")
    found = requirements.parse(["needs.txt" if in_file else named], repo.root)
    before = requirements.fingerprint(found, repo.root)
    for left_by_a_build in ("build/lib/a.py", "acme.egg-info/PKG-INFO", "acme/__pycache__/a.pyc"):
        repo.write(f"pkg/{left_by_a_build}", "")
    assert requirements.fingerprint(found, repo.root) == before
    (repo.root / "pkg/acme/rate.csv").rename(repo.root / "pkg/acme/renamed.csv")
    assert requirements.fingerprint(found, repo.root) != before


def test_any_file_counts_for_selection_release_and_archive(repo):
    package(repo, "acme[fast] @ file:pkg")
    nested = repo.write("pkg/acme/build/steps.json", "{}")
    repo.commit()

    def release():
        out = repo.ci("export", "airflow", "--archive").out / "exports"
        assert '"./pkg[fast]"' in (out / "airflow/ubunye_u__p__t.py").read_text()
        assert "pkg/acme/rate.csv" in zipfile.ZipFile(out / "code.zip").namelist()
        return json.loads((out / "release.json").read_text())["release_id"]

    for change in (lambda: repo.write("pkg/acme/rate.csv", "2"), nested.unlink):
        before = release()
        change()
        listed = repo.ci("list", "--changed", "--base", "HEAD").stdout
        assert "u/p/t" in listed and "u/p/other" not in listed
        assert release() != before
        repo.commit()


def test_a_package_at_the_root_does_not_hold_the_lake(repo):
    package(repo, "-e .", folder=".")
    repo.write("lake/t/part-0.parquet", "rows")
    files = requirements.local_files(requirements.parse(["-e ."], repo.root), repo.root)
    assert repo.root / "acme/rate.csv" in files
    assert not [file for file in files if {"lake", "data", ".git"} & set(file.parts)]
