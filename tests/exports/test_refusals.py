"""What an export must not take in, replace or pass over."""

import pytest
from support.exports import files_in

TASK = "a/b/c"
TOKEN = "ghp_DUMMY1234" + "a" * 27
URL = f"git+https://{TOKEN}@github.com/a/x.git"


@pytest.fixture(autouse=True)
def _task(repo):
    repo.task(TASK)


@pytest.mark.parametrize(
    "flags",
    [
        ["--install", URL],
        ["--requirements", URL],
        ["--requirements", "./index.txt", "--archive"],
        ["--var", f"x={TOKEN}"],
        ["--var", "h=Bearer DUMMY1234abcdefghijk"],
    ],
)
def test_a_credential_under_a_plain_name_is_refused(repo, export, flags):
    repo.write("index.txt", "--extra-index-url https://u:DUMMY1234@h.example/simple\nsix\n")
    result = export("airflow", *flags)
    assert (result.code, "secret-in-export" in result.rules) == (1, True)
    assert "DUMMY1234" not in result.text + str(files_in(result.out))


def test_a_placeholder_and_plain_words_are_no_credentials(repo, export):
    repo.write("index.txt", "--extra-index-url https://u:${TOKEN}@h.example/simple\nsix\n")
    flags = ["--requirements", "./index.txt", "--archive", "--var", "x=basic internationalisation"]
    assert export("airflow", *flags).code == 0


def test_this_machines_mode_and_date_are_not_the_jobs(export, monkeypatch):
    plain = files_in(export("airflow").out / "exports")
    monkeypatch.setenv("UBUNYE_MODE", "PROD")
    monkeypatch.setenv("UBUNYE_DT", "2026-07-01..2026-07-03")
    result = export("airflow")
    assert files_in(result.out / "exports") == plain
    assert "export-ignored-variable" in result.rules


@pytest.mark.parametrize(
    ("target", "name", "text", "code"),
    [
        ("airflow", "x.py", "mine = 1\n", 2),
        ("airflow", "x.py", "\n", 0),
        ("airflow", "x.py", "# Written by `ubunye export airflow`. Runs on Airflow\n", 0),
        ("databricks", "x.json", '{"name": "mine"}', 2),
        ("databricks", "x.json", '{"python_file": "dbfs:/libs/run_ubunye.py"}', 0),
    ],
)
def test_only_a_generated_or_empty_file_is_replaced(repo, export, target, name, text, code):
    path = repo.write(f"jobs/{name}", text)
    assert export(target, "-o", path).code == code
    assert (path.read_text() == text) == bool(code)
    assert export(target, "-o", path, "--mode", "PROD").code == code


@pytest.mark.parametrize(
    ("store", "backend", "warned"),
    [
        ("records", "pandas", True),
        ("ops.records", "pandas", True),
        ("ops.records", "spark", False),
        ("/mnt/records", "pandas", False),
        ("s3://acme/records", "pandas", False),
    ],
)
def test_a_store_that_would_not_last_is_a_warning(export, store, backend, warned):
    result = export("airflow", "--run-records", store, "--backend", backend)
    assert ("export-no-record-store" in result.rules) == warned


@pytest.mark.parametrize(("kind", "warned"), [("airflow", False), ("databricks", True)])
def test_a_bundle_is_partial_only_without_a_job_of_its_own(repo, export, kind, warned):
    repo.task(TASK, ORCHESTRATION={"type": "databricks"})
    repo.task("a/b/broken", ORCHESTRATION={"type": kind, "schedule": "never"})
    assert ("export-partial-bundle" in export().rules) == warned


@pytest.mark.parametrize(("end", "code"), [("2026-07-12", 1), ("2026-07-13", 0)])
def test_a_job_cannot_end_before_it_starts(repo, export, end, code):
    section = {"type": "airflow", "start_date": "2026-07-13T09:00:00Z", "end_date": end}
    repo.task(TASK, ORCHESTRATION=section)
    assert export().code == code


def test_verify_names_a_file_once(export):
    assert (
        export("airflow", "-o", "x.py", "--verify")
        .finding("export-missing")["message"]
        .startswith("This file is missing")
    )
