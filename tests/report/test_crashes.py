"""A crash of ours leaves a red report. The crashes here are simulated."""

import json

import pytest

from ubunye_ci import cli, platforms

SECRET = "canary-Zq81x"


@pytest.mark.parametrize(
    "place",
    [
        "ubunye_ci.project.loading.load",
        "ubunye_ci.exports.build.make",
        "ubunye_ci.report.render.junit",
        "ubunye_ci.platforms.base.Platform.publish",
    ],
)
def test_a_crash_replaces_the_last_calls_passing_report(repo, monkeypatch, capsys, place):
    def crash(*_, **__):
        raise IndexError(SECRET)

    repo.task("u/p/t")
    monkeypatch.chdir(repo.root)
    monkeypatch.setenv("DB_PASSWORD", SECRET)
    platforms.enter.cache_clear()
    assert cli.invoke(["export", "airflow"]) == 0
    monkeypatch.setattr(place, crash)
    assert cli.invoke(["export", "airflow"]) == 1
    text = (repo.root / "ubunye-out/report.json").read_text()
    report, shown = json.loads(text), "".join(capsys.readouterr())
    assert (report["status"], report["findings"][-1]["rule"]) == ("failed", "internal-error")
    assert "in crash" in report["findings"][-1]["snippet"]
    assert "crashed" in shown and "crashed" in (repo.root / "ubunye-out/summary.md").read_text()
    assert SECRET not in text + shown
