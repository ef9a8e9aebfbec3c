"""`before` and `after` scripts are part of a task's code."""

import json
import zipfile

import pytest

SQL = "CREATE SCHEMA {{ env.CATALOG }}.{{ area }}_{{ env.SUFFIX | default('a') }} -- {{ dt }}"


@pytest.fixture
def scripted(repo):
    def settings(area="shop"):
        own = {"before": ["sql/first.sql"], "after": ["hooks/last.py"], "backend": "spark"}
        repo.settings(tasks={"t": own}, variables={"area": area})

    repo.task("u/p/t")
    repo.task("u/p/other")
    repo.write("sql/first.sql", SQL)
    repo.write("hooks/last.py", "import limits")
    repo.write("hooks/limits.py", "MOST = 1")
    settings()
    repo.commit()
    return settings


def test_what_selects_the_task(repo, scripted):
    for change in (
        lambda: repo.write("sql/first.sql", f"{SQL}\n;SELECT 1"),
        lambda: repo.write("hooks/limits.py", "MOST = 2"),
        (repo.root / "hooks/limits.py").unlink,
        lambda: (repo.root / "sql/first.sql").unlink(),
        lambda: scripted(area="mart"),
    ):
        change()
        listed = repo.ci("list", "--changed", "--base", "HEAD").stdout
        assert "u/p/t" in listed and "u/p/other" not in listed
        repo.git("checkout", ".")


def test_an_export_carries_the_scripts_and_what_they_need(repo, scripted):
    result = repo.ci("export", "prefect", "--archive", "-t", "t", env={"CATALOG": "here"})
    out, files = result.out / "exports", {"sql/first.sql", "hooks/last.py", "hooks/limits.py"}
    assert files <= set(zipfile.ZipFile(out / "code.zip").namelist())
    assert files <= set(json.loads((out / "release.json").read_text())["packs"]["u/p/t"]["files"])
    assert 'ENVIRONMENT = ["CATALOG"]' in (out / "prefect/ubunye_u__p__t.py").read_text()
    found = repo.ci("export", "databricks", "-t", "t").finding("export-needs-environment")
    assert "CATALOG" in found["message"]
    refused = repo.ci("export", "spark-pipeline", "-t", "t")
    assert refused.code == 1 and "first.sql" in refused.finding("export-unsupported")["message"]


@pytest.mark.parametrize("text", [None, "SELECT {{ misspelt }}"])
def test_a_script_that_could_not_run_fails_check_and_export(repo, scripted, text):
    repo.write("sql/first.sql", text) if text else (repo.root / "sql/first.sql").unlink()
    repo.task("u/p/t", reads="s3a://elsewhere/orders")  # so that no Spark is started
    for command in (["check", "--base", "HEAD"], ["export", "airflow"]):
        assert "sql/first.sql" in repo.ci(*command).finding("invalid-script")["message"]


def test_check_runs_no_script_and_a_worker_sees_its_module(repo, tmp_path):
    repo.task("u/p/t")
    repo.write("hooks/last.py", "import mark")
    repo.write("hooks/mark.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    repo.settings(after=["hooks/last.py"])
    repo.commit()
    assert repo.ci("check", "--all").code == 0 and not (tmp_path / "ran").exists()
    (repo.ci("export", "airflow").out / "exports/release.json").rename(tmp_path / "release.json")
    run = ["run", "--release", tmp_path / "release.json"]
    assert "pack-differs" not in repo.ci(*run).rules and (tmp_path / "ran").exists()
    repo.write("hooks/mark.py", "")
    assert "hooks/mark.py" in repo.ci(*run).finding("pack-differs")["message"]


def test_the_sandboxs_dt_comes_before_the_commits_but_not_the_calls(repo):
    params = {"transform": {"params": {"day": "{{ dt }}"}}}
    repo.task("u/p/t", body="print(self.config['CONFIG']['transform'])", CONFIG=params)
    repo.settings(sandbox={"variables": {"dt": "2020-02-02"}})
    repo.commit()
    assert "2020-02-02" in repo.ci("check", "--all").stdout
    assert "2021-03-03" in repo.ci("check", "--all", "--dt", "2021-03-03").stdout
