import re

import pytest
from hypothesis import given, settings
from report import examples
from report.examples import task
from report.reading import read_markdown

from ubunye_ci.core.findings import Finding
from ubunye_ci.report.markdown import is_quiet, markdown
from ubunye_ci.report.model import DataDiff, Report, SampleRow

LINK = "https://example.com/artifacts/1"


def rendered(report, limit=65_536):
    return markdown(report, limit=limit, link=LINK)


def test_the_verdict_counts_what_was_checked():
    tasks = [task(status, status) for status in ("passed", "failed", "blocked", "unchecked")]
    tasks += [task("gone", "removed"), task("feed", why="upstream")]
    assert rendered(Report(command="check", tasks=tasks)).startswith(
        "### ❌ Ubunye check failed: checked 2 of 4 tasks, 1 failed, 1 blocked, 1 unchecked, 1 rem"
    )


def test_a_check_gives_verdict_table_graph_and_detail_in_order(tmp_path):
    report = examples.check(tmp_path)
    report.head_commit = "aaaaaaa1"
    text = rendered(report)
    marks = ["checked 3 of 3", "commit `aaaaaaa` · checkout `9f2c41d`", LINK, "| Task |"]
    marks += ["config.yaml:2", "```mermaid", "n1 --> n2", "<details>", "`loaded_at`", "| Sample |"]
    marks += ["retries 2 -&gt; 0", "```diff"]
    assert [text.index(mark) for mark in marks] == sorted(map(text.index, marks))


def test_a_backfill_is_a_grid_and_a_death_lists_each_output():
    rows = read_markdown(rendered(examples.backfill())).rows
    assert rows[:3] == [
        ["Task", "2026-07-01", "2026-07-02"],
        ["a/b/load", "⏭️", "❌ 1,200"],
        ["a/b/sum", "✅ 1,200", "⛔"],
    ]
    assert rows[4][-1] == "The worker was killed; outputs: 1 written, 1 unknown"
    assert rows[-1] == ["audit", "s3://lake/audit", "unknown"]


def test_a_task_that_ran_but_broke_a_rule_says_so_in_its_row(tmp_path):
    titles, priced, other, *_ = read_markdown(rendered(examples.check(tmp_path))).rows
    assert [row[titles.index("Errors")] for row in (priced, other)] == ["1", ""]


def test_an_incomparable_output_shows_no_counts():
    diff = DataDiff(output="x", base_rows=1, head_rows=5, added=4, incomparable="its rows vary")
    text = rendered(Report(command="check", tasks=[task("a", diffs=[diff])]))
    assert "Cannot be compared: its rows vary" in text
    assert "added" not in text
    assert "output changed" not in text


def test_quiet_means_nothing_affected_and_nothing_wrong():
    def quiet(severity, *tasks):
        finding = Finding(rule="r", severity=severity, message="m")
        return is_quiet(Report(command="check", findings=[finding], tasks=list(tasks)))

    assert quiet("note", task("a", why="upstream"))
    assert not any([quiet("warning"), quiet("error"), quiet("note", task("a", "removed"))])


@pytest.fixture(scope="module")
def wide():
    names = [f"列{number}" for number in range(30)]
    sample = SampleRow(base=["é" * 900] * 30, head=["😀" * 900] * 30, changed=[29])
    diff = DataDiff(output="x", changed=1, sample_columns=names, samples=[sample] * 3)
    tasks = [task(f"a/b/t{n}", diffs=[diff], upstream=[f"a/b/t{n - 1}"]) for n in range(199)]
    return Report(command="check", tasks=[*tasks, task("a/b/last", "failed", reason="the cause")])


@pytest.mark.parametrize("limit", [1000, 5000, 65_536, 150_000])
def test_a_long_report_loses_whole_rows_and_keeps_what_matters(wide, limit):
    text = rendered(wide, limit)
    assert limit * 0.7 < len(text.encode()) <= limit
    for needed in ("checked 200 of 200", "the cause", LINK, "Shortened to fit, by "):
        assert needed in text
    assert set(text.splitlines()[:-1]) <= set(rendered(wide, 10**8).splitlines())
    assert text.count("<details") == text.count("</details>")
    assert text.count("```") % 2 == 0


@pytest.mark.parametrize("limit", [0, 6, 150, 300])
def test_no_limit_is_passed(wide, limit):
    assert len(rendered(wide, limit).encode()) <= limit


@pytest.mark.parametrize(
    "cell", ["a|b", "a\\|b", "`a` ``", "</details>", "@octocat", " *a* ", "&lt;"]
)
def test_a_cell_shows_literally(cell):
    assert ["changed", cell, f"old → {cell}"] in read_markdown(rendered(examples.saying(cell))).rows


def test_a_newline_stays_in_its_cell():
    rows = read_markdown(rendered(examples.saying("a\nb"))).rows
    assert ["changed", r"a\nb", r"old → a\nb"] in rows


@settings(max_examples=150)
@given(examples.hostile)
def test_hostile_text_stays_text(text):
    raw = rendered(examples.saying(text))
    page = read_markdown(raw)
    plain = read_markdown(rendered(examples.saying("x")))
    assert [len(row) for row in page.rows] == [len(row) for row in plain.rows]
    assert page.structure == plain.structure
    assert not re.search(r"[@#!~$&<`]|%\w|GH-\d|://|www\.|:\w+:", page.outside_code)
    assert not re.search(r"##vso|##\[|<!--|\r|\x1b|^\s*(/|::)", raw, re.MULTILINE)
    for label in re.findall(r"^  n\d+\[(.*)\]$", raw, re.MULTILINE):
        assert re.fullmatch(r'"\S+ ([\w /.-]|#\d+;)*"', label)
