"""Relayed text never acts as a command, and what we mean as one arrives whole."""

import contextlib
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from runners import azure

from ubunye_ci.core.findings import Finding
from ubunye_ci.report.model import Report

PIECES = [
    "::",
    "error::x",
    "endgroup::",
    "##[",
    "##vso[",
    "##VSO",
    "#",
    "vso[",
    "task.complete]",
    "\x1b[0K",
    "\x1b",
    "\x00",
]
PIECES += [
    "section_end:1:a",
    "\r",
    "\n",
    " ",
    "%0A",
    "%AZP25",
    ";",
    ",",
    "]",
    "\x9b",
    "\x85",
    "\ud800",
    "é",
    "/",
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def printed(platform, text):
    with contextlib.redirect_stdout(io.StringIO()) as log:
        platform.line(text)
        platform.group(text, text)
        place = {"task": text, "file": text, "snippet": text}
        platform.annotate(
            Finding.model_construct(rule="r", severity="error", message=text, **place), Path()
        )
    return log.getvalue()


def obeyed_by_github(log):
    """The runner's rules: `::name` after spaces or `##[name]` anywhere, unless stopped."""
    stopped, names = None, []
    for line in re.split("\r\n?|\n", log):
        found = re.match(r"\s*::([^ :]*).*?::(.*)", line) or re.search(r"##\[(\w*)(.*)", line)
        if found and stopped:
            stopped = None if found[1] == stopped else stopped
        elif found and found[1] == "stop-commands":
            stopped = found[2]
        elif found:
            names.append(found[1])
    return names


def test_hostile_text_gives_only_our_own_commands(enter):
    github, gitlab, agent, terminal = map(enter, ["github", "gitlab", "azure", None])

    @given(hostile)
    def holds(text):
        assert obeyed_by_github(printed(github, text)) == ["group", "endgroup", "error"]
        marks = re.findall(r"(?i)##(vso\S*|\[\w*)", printed(agent, text))
        assert marks == ["[group", "[endgroup", "vso[task.logissue"]
        assert re.findall("[\x1b\r\x9b]", printed(gitlab, text)) == list("\x1b\r\x1b" * 2)
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800]", printed(terminal, text))

    holds()


def test_a_github_annotation_is_escaped(enter, capsys):
    finding = Finding(rule="r", severity="note", message="100%\nsure", file="a,b:c.py", line=3)
    enter("github").annotate(finding, Path())
    assert capsys.readouterr().out == "::notice file=a%2Cb%3Ac.py,line=3,title=r::100%25%0Asure\n"


@pytest.mark.slow
def test_azures_own_parser_reads_an_issue_back(enter, capsys):
    finding = Finding(
        rule="r", severity="warning", message="100%0A\nsure; ]", file="a;b]%.py", line=3
    )
    enter("azure").annotate(finding, Path())
    place = {"type": "warning", "sourcepath": finding.file, "linenumber": "3", "code": "r"}
    assert azure.commands(capsys.readouterr().out) == [("task.logissue", place, finding.message)]


def test_outputs_keep_names_intact_and_the_matrix_within_its_limits(enter, tmp_path):
    platform = enter("github")
    platform.offer_tasks(["a/b/café", "a/b/daily sales\nstatus=passed"], 1000)
    platform.offer_tasks([], 0)
    values = re.findall(r"(?m)^\w+<<(\w+)\n(.*)\n\1$", (tmp_path / "output").read_text())
    tasks, large, none, least = (json.loads(value) for _, value in values)
    assert (tasks, none) == (["a/b/café", "a/b/daily sales\nstatus=passed"], [])
    assert (large["shard"][-1], least) == ("256/256", {"shard": ["1/1"]})


def test_a_dotenv_report_stays_within_its_size_and_never_empties_the_tasks(enter, tmp_path, capsys):
    platform = enter("gitlab")
    platform.offer_tasks([f"shop/raw/task_{number}" for number in range(500)], 500)
    platform.publish(Report(command="run"), tmp_path, comment=False)
    report = (tmp_path / "outputs.env").read_bytes()
    assert len(report) < 5000 and b"UBUNYE_TASKS=too-long" in report and b'"200/200"' in report
    assert "Read report.json instead" in capsys.readouterr().out


def test_a_chosen_artifact_name_is_safe_on_an_azure_retry(enter, capsys):
    for attempt in "12":
        enter("azure", UBUNYE_CI_INPUT_ARTIFACT_NAME="nightly", SYSTEM_JOBATTEMPT=attempt).begin(
            "run"
        )
    assert re.findall(r"=artifact-name;.*?\](.*)", capsys.readouterr().out) == [
        "nightly",
        "nightly-attempt-1.2",
    ]
