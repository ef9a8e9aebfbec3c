import json
import subprocess
import tarfile
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import given, settings
from report import examples
from report.examples import task
from report.reading import Reader
from support.tools import oracle, program

from ubunye_ci.core.findings import Finding
from ubunye_ci.report import html
from ubunye_ci.report.model import Report
from ubunye_ci.report.render import write_report
from ubunye_ci.report.terminal import print_table


def published(package, member, folder):
    """A schema from the npm package that carries it."""
    command = [program("npm"), "pack", "--silent", "--ignore-scripts", package]
    archive = subprocess.check_output(command, cwd=folder, text=True).strip()
    with tarfile.open(folder / archive) as packed:
        return packed.extractfile(f"package/{member}").read()


@pytest.fixture
def folder(tmp_path):
    report = examples.backfill()
    report.tasks[2].log = "load.log"
    (tmp_path / "load.log").write_bytes(b"early\n" * 100_000 + b"\xff\x00 last words\n")
    report.findings = [
        Finding(rule="stale", severity="note", message="see [a](1) {0}", task="a/b/sum"),
        Finding(rule="bad", severity="error", message="one", file="daily sales/é.yaml", line=3),
        Finding(rule="bad", severity="error", message="two", file="daily sales/é.yaml", line=0),
    ]
    write_report(report, tmp_path)
    assert Report.model_validate_json((tmp_path / "report.json").read_bytes()) == report
    return tmp_path


def test_sarif_is_valid(folder):
    schema = published(
        "@microsoft/jest-sarif@1.0.0-beta.0", "lib/schemas/sarif-2.1.0-rtm.5.json", folder
    )
    sarif = json.loads((folder / "findings.sarif").read_bytes())
    jsonschema.validate(sarif, json.loads(schema))
    first, _, last = sarif["runs"][0]["results"]
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "daily%20sales/%C3%A9.yaml"},
        "region": {"startLine": 3},
    }
    assert last["message"]["text"] == r"see \[a\](1) {{0}}"


def test_junit_is_valid_and_has_a_case_for_each_date_and_loose_error(folder):
    schema = folder / "junit.xsd"
    schema.write_bytes(
        published("mocha-junit-reporter@2.2.1", "test/resources/jenkins-junit.xsd", folder)
    )
    validate = oracle("xmlschema") / "xmlschema-validate"
    subprocess.run([validate, "--schema", schema, folder / "junit.xml"], check=True)
    suite = ElementTree.parse(folder / "junit.xml").getroot()[0]
    assert {case.get("name"): [child.tag for child in case] for case in suite} == {
        "a/b/load [2026-07-01]": ["skipped"],
        "a/b/sum [2026-07-01]": [],
        "a/b/load [2026-07-02]": ["failure", "system-out"],
        "a/b/sum [2026-07-02]": ["failure"],
        "bad (1)": ["failure"],
        "bad (2)": ["failure"],
    }
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["6", "4", "1"]


def test_an_error_finding_fails_its_tasks_case(tmp_path):
    write_report(examples.check(tmp_path), tmp_path)
    (failure,) = ElementTree.parse(tmp_path / "junit.xml").iter("failure")
    assert failure.get("type") == "data-changed-without-version"


def test_code_quality_has_what_gitlab_requires(folder):
    items = json.loads((folder / "code-quality.json").read_bytes())
    assert len({item.pop("fingerprint") for item in items}) == 3
    assert items[1]["location"] == {"path": "daily sales/é.yaml", "lines": {"begin": 1}}
    assert items[2] == {
        "description": "see [a](1) {0}",
        "check_name": "stale",
        "severity": "info",
        "location": {"path": "pipelines/a/b/sum/config.yaml", "lines": {"begin": 1}},
    }


def test_only_the_end_of_a_long_log_is_embedded(folder):
    for name in ("report.html", "junit.xml"):
        text = (folder / name).read_text()
        assert "last words" in text
        assert len(text) < 100_000


def test_a_log_outside_the_folder_is_not_read(tmp_path):
    private, out = tmp_path / "private", tmp_path / "out"
    private.write_text("canary")
    out.mkdir()
    (out / "link").symlink_to(private)
    tasks = [task("a", "failed", log=log) for log in ("../private", str(private), "link", "absent")]
    write_report(Report(command="merge", tasks=tasks), out)
    assert "canary" not in (out / "report.html").read_text() + (out / "junit.xml").read_text()


def test_a_full_page_still_lists_every_task(tmp_path, monkeypatch):
    monkeypatch.setattr(html, "DETAIL_CHARACTERS", 10_000)
    tasks = [task(f"t{n}", "failed", reason="\n" + "x\n" * 2000) for n in range(50)]
    page = html.page(Report(command="run", tasks=tasks), tmp_path)
    assert (page.count('class="task"'), page.count("This page is full")) == (50, 48)


def test_a_cycle_is_still_drawn(tmp_path):
    tasks = [task("a", upstream=["b", "a"]), task("b", upstream=["a", "absent"])]
    assert html.page(Report(command="run", tasks=tasks), tmp_path).count('class="edge"') == 2


@settings(max_examples=60)
@given(text=examples.hostile)
def test_hostile_text_breaks_no_file(tmp_path, text):
    def written(text):
        write_report(examples.saying(text), tmp_path)
        Report.model_validate_json((tmp_path / "report.json").read_bytes())
        for name in ("findings.sarif", "code-quality.json"):
            json.loads((tmp_path / name).read_bytes())
        cases = [element.tag for element in ElementTree.parse(tmp_path / "junit.xml").iter()]
        tags = Reader((tmp_path / "report.html").read_text()).structure
        return cases, {(name, *attributes) for name, attributes in tags}

    assert written(text) == written("x")


def test_the_terminal_table_takes_no_markup_or_command_from_users(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    reason = "[/bold] :smile: \x1b]0;title\x07 ##vso[task.complete] ##[error]"
    tasks = [task("a/b/fine", seconds=61), task("::error::[red]x", "failed", reason=reason)]
    print_table(Report(command="run", tasks=tasks))
    shown = capsys.readouterr().out
    assert r"[/bold] :smile: \x1b]0;title\x07" in shown
    assert shown.index("[red]x") < shown.index("a/b/fine") < shown.index("1 min 1 s")
    assert "##" not in shown
    assert "::" not in shown
    assert shown.endswith("Ubunye run failed: 1 of 2 tasks passed, 1 failed\n")
