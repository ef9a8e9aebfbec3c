"""What one call leaves alone of another's, and what it clears."""

import time

import pytest

WAITS = """\
import pathlib, time
pathlib.Path({started!r}).touch()
while not pathlib.Path({go!r}).exists():
    time.sleep(0.05)
"""


@pytest.fixture
def start_waiting(repo, tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    repo.task("u/p/t", body=WAITS.format(started=str(started), go=str(go)))
    repo.task("u/p/quick")
    repo.commit()

    def start(*arguments, env=None):
        call = repo.start(*arguments, "-t", "t", env=env)
        while not started.exists():
            assert call.poll() is None, call.communicate()
            time.sleep(0.05)
        return call, go

    yield start
    go.touch()


def test_a_second_call_with_the_same_result_folder_is_refused(repo, start_waiting):
    first, go = start_waiting("run")
    for arguments in (["run", "-t", "quick"], ["check", "--all"], ["run", "-t", "misspelt"]):
        second = repo.ci(*arguments)
        assert second.code == 2 and "Another call is writing its results" in second.text
    assert not (repo.root / "lake/quick").exists()
    go.touch()
    result = repo.finish(first)
    assert result.statuses == {"u/p/t": "passed"} and result.record("u/p/t")["status"] == "success"
    assert repo.ci("run", "-t", "quick").code == 0


@pytest.mark.parametrize("command", [["check", "--all"], ["run", "--temporary-out"]])
def test_only_a_killed_calls_temporary_folders_are_cleared(repo, tmp_path, start_waiting, command):
    (temporary := tmp_path / "tmp").mkdir()
    (theirs := temporary / "ubunye-ci-notes").mkdir()
    env = {"TMPDIR": str(temporary)}
    call, _ = start_waiting(*command, env=env)
    held = set(temporary.iterdir())
    assert repo.ci("run", "-t", "quick", "--out", "other", env=env).code == 0
    assert set(temporary.iterdir()) == held > {theirs}
    call.kill()
    call.communicate()
    assert repo.ci("run", "-t", "quick", env=env).code == 0
    assert list(temporary.iterdir()) == [theirs]
