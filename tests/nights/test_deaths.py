import json
import os
import signal

from nights.week import LOAD, count, here
from support.repos import target

DAY = ("--dt", "2026-07-01")


def states(done):
    return {output["name"]: output["state"] for output in done.task(LOAD)["outputs"]}


def three_outputs(week, service):
    first, last = (target(str(week.home / name), "append") for name in "ac")
    week.task(a=first, b=service.output, c=last, body="open('../pid', 'w').write(str(os.getpid()))")
    return lambda: [count(week.home / "a"), len(service.rows), count(week.home / "c")]


def test_a_death_in_mid_write_is_reported_settled_and_finished(week, service):
    counts = three_outputs(week, service)
    service.on_rows = lambda: os.kill(int((week.home / "pid").read_text()), signal.SIGKILL)
    killed = week.run(*DAY)
    service.on_rows = lambda: None
    retry = week.run(*DAY, "--rerun", "--in-process")
    for done in (killed, retry):
        assert done.code == 1
        assert states(done) == {"a": "written", "b": "unknown", "c": "not written"}
    assert killed.finding("batch-unknown")["snippet"] == retry.finding("batch-unknown")["snippet"]
    assert counts() == [3, 3, 0]

    settled = week.settle(retry, "--written")
    assert settled.code == 0 and "'b' is written" in settled.stdout
    last = week.run(*DAY)
    assert (last.code, counts()) == (0, [3, 3, 3])
    assert "settled by" in last.finding("batch-partly-done")["message"]
    assert [output["row_count"] for output in last.record(LOAD)["outputs"]] == [None, None, 3]
    events = [json.loads(path.read_text()) for path in (week.home / "store").rglob("*.event")]
    (who,) = [event["changes"]["settled"] for event in events if "settled" in event["changes"]]
    assert who["run_by"] and who["at"]


def test_a_failed_write_takes_back_files_and_asks_about_the_rest(week, service, call):
    counts = three_outputs(week, service)
    service.status = 400
    failed = week.run(*DAY, "--in-process")
    assert states(failed) == {"a": "not written", "b": "unknown", "c": "not written"}
    assert counts() == [0, 0, 0]
    start = failed.finding("batch-unknown")["snippet"].split()[1:5]
    for wrong, said in ([], "Say of b"), (["--written", "bb"], "Did you mean 'b'"):
        refused = here(week.repo, *start, *wrong)
        assert refused.code == 2 and said in refused.text
    week.settle(failed, "--not-written")
    service.status = 200
    assert (call(DAY[1]), counts()) == ("passed", [3, 3, 3])


def test_a_death_before_the_write_needs_no_settling(week, call):
    week.task(body="if os.environ.get('EARLY'): die([])")
    assert week.run(*DAY, EARLY="1").code == -signal.SIGKILL
    assert (call(DAY[1]), week.count()) == ("passed", 3)


def test_the_checkout_that_died_takes_back_its_own_files(week, call):
    runner = week.checkout()
    assert week.run(*DAY, on=runner, DIE="1").code == -signal.SIGKILL
    assert "'result' is unknown" in call(DAY[1]) and week.count() == 3
    assert (call(DAY[1], on=runner), week.count()) == ("passed", 3)
    assert "already appended" in call(DAY[1])


def test_the_checkout_that_died_leaves_what_was_settled_as_written(week, call):
    runner = week.checkout()
    week.run(*DAY, on=runner, DIE="1")
    week.settle(week.run(*DAY, "--in-process"), "--written")
    assert "already appended" in call(DAY[1], on=runner) and week.count() == 3
