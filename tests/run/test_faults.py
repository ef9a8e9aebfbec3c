"""Cancels and kills at seeded moments. FAULT_TRIALS sets how many."""

import hashlib
import json
import os
import random
import signal
import subprocess
import sys
import time
import uuid

import psutil
import pytest
from support.tools import ROOT, program, unavailable

TRIALS = int(os.environ.get("FAULT_TRIALS", "16"))
FAULTS = ("SIGINT", "SIGTERM", "SIGKILL", "worker")
WORK = """
import subprocess, time
subprocess.Popen(["sleep", "600"])
time.sleep(0.15)
"""


def marked(mark):
    """The live processes that descend from a call, wherever they were re-parented."""
    found = psutil.process_iter(["environ", "status", "cmdline"])
    return [
        p
        for p in found
        if (p.info["environ"] or {}).get("MARK") == mark and p.info["status"] != "zombie"
    ]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("seed", range(TRIALS))
def test_no_false_green_no_orphan_and_no_half_written_file(repo, seed):
    chance, fault, mark = random.Random(seed), FAULTS[seed % len(FAULTS)], uuid.uuid4().hex
    for chain in "ab":
        for step in range(3):
            reads = f"lake/{chain}{step - 1}" if step else "data/orders.csv"
            repo.task(f"u/p/{chain}{step}", reads=reads, body=WORK)
    call = repo.start("run", env={"MARK": mark})
    # Some trials strike while the workers start, and most while tasks run.
    trigger = "ubunye-out/records" if chance.random() < 0.3 else "lake"
    wait_for(lambda: (repo.root / trigger).exists() or call.poll() is not None)
    time.sleep(chance.uniform(0, 0.5))
    if fault == "worker":
        for worker in [p for p in marked(mark) if "ubunye_ci.workers" in p.info["cmdline"]][:1]:
            os.kill(worker.pid, signal.SIGKILL)
    else:
        call.send_signal(getattr(signal, fault))
    result = repo.finish(call)
    wait_for(lambda: not marked(mark), 20)

    assert "Traceback" not in result.stderr
    succeeded = set()
    for path in [*result.out.rglob("records/**/*.json"), *repo.root.rglob("lineage/**/*.json")]:
        record = json.loads(path.read_text())
        assert record["status"] in ("success", "interrupted"), record["error"]
        if record["status"] == "success":
            succeeded.add(record["task_path"])
            assert len(repo.rows(f"lake/{record['task_name']}")) == 3
        if (digest := path.with_suffix(".sha256")).exists():
            assert digest.read_text().split()[0] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert result.code != 0 or len(succeeded) == 6
    if (result.out / "report.json").exists():
        assert {name for name, status in result.statuses.items() if status == "passed"} == succeeded
        assert result.report["status"] == "failed" or len(succeeded) == 6
    else:
        assert fault == "SIGKILL"


def test_a_task_that_ignores_the_cancel_is_killed_in_time_and_recorded(repo):
    body = (
        "import pathlib, signal, time\nsignal.signal(2, signal.SIG_IGN)\n"
        "pathlib.Path('began').touch()\ntime.sleep(600)"
    )
    repo.task("u/p/stubborn", body=body)
    repo.task("u/p/next", reads="lake/stubborn")
    call = repo.start("run")
    wait_for((repo.root / "began").exists)
    call.send_signal(signal.SIGINT)
    result = repo.finish(call)
    assert (result.code, result.record("u/p/stubborn")["status"]) == (1, "interrupted")
    assert result.statuses == {"u/p/stubborn": "failed", "u/p/next": "unchecked"}
    assert "cancelled" in result.record("u/p/stubborn")["error"]


def test_running_out_of_memory_fails_that_task_alone(repo):
    body = "import resource\nresource.setrlimit(resource.RLIMIT_AS, (1 << 28, -1))\nhoard = bytearray(1 << 33)"
    repo.task("u/p/a_greedy", body=body)
    repo.task("u/p/b_modest")
    result = repo.ci("run", "--jobs", "1")
    assert result.statuses == {"u/p/a_greedy": "failed", "u/p/b_modest": "passed"}


@pytest.mark.parametrize("seed", range(TRIALS // 4))
def test_a_stopped_check_or_export_is_not_green_and_leaves_nothing(repo, tmp_path, seed):
    chance, fault, mark = random.Random(seed), FAULTS[seed % 3], uuid.uuid4().hex
    command = ["check", "--base", "HEAD"] if seed % 2 else ["export", "-o", "lake/jobs"]
    repo.commit()
    count = 4 if seed % 2 else 150
    for number in range(count):
        repo.task(f"u/p/t{number}", body=WORK, ORCHESTRATION={"type": "airflow"})
    (tmp_path / "tmp").mkdir()
    call = repo.start(*command, env={"MARK": mark, "TMPDIR": str(tmp_path / "tmp")})
    wait_for(lambda: (repo.root / "ubunye-out").exists() or call.poll() is not None)
    time.sleep(chance.uniform(0, 1.5 if seed % 2 else 0.1))
    call.send_signal(getattr(signal, fault))
    result = repo.finish(call)
    wait_for(lambda: not marked(mark), 20)

    assert "Traceback" not in result.stderr
    jobs = list(repo.root.glob("lake/jobs/*/*.py"))
    assert len({job.read_text().count("\n") for job in jobs}) <= 1  # each is whole
    if (result.out / "report.json").exists() and result.report["status"] == "passed":
        assert list(result.statuses.values()) == ["passed"] * count
        assert len(jobs) == (0 if seed % 2 else count)
    else:
        assert result.code != 0
    assert fault == "SIGKILL" or not os.listdir(tmp_path / "tmp")


@pytest.mark.parametrize("command", ["run", "export", "check"])
def test_a_full_disk_is_never_green_and_leaves_no_half_file(repo, tmp_path, command):
    repo.commit()
    repo.task("u/p/t", ORCHESTRATION={"type": "airflow"})
    disk = tmp_path / "disk"
    disk.mkdir()
    # The mount lives in a namespace of its own, so it goes when the shell does.
    script = 'mount -t tmpfs -o size=12k none "$0" || exit 99; "$@"; echo "exit $?"; find "$0"'
    arguments = [command, "--out", disk / "out", *["--base", "HEAD"] * (command == "check")]
    call = [sys.executable, ROOT / "src/ubunye_ci/installer/start.py", "ubunye_ci", *arguments]
    alone = [program("unshare"), "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    done = subprocess.run(
        [*alone, "sh", "-c", script, disk, *call], cwd=repo.root, capture_output=True, text=True
    )
    if done.returncode:
        unavailable(f"a small disk cannot be mounted here: {done.stderr}")
    assert "exit 1" in done.stdout
    assert "No space left" in done.stdout
    assert "Traceback" not in done.stderr
    assert ".partial" not in done.stdout.partition("exit 1")[2]
