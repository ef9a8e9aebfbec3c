"""Time release ids, `trace` and `evidence`: bin/test --run python benchmarks/tracing.py"""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import timedelta
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "src"), str(ROOT / "tests")]

from evidence import made  # noqa: E402
from support.repos import Repo  # noqa: E402

from ubunye_ci.core.secrets import Redactor  # noqa: E402
from ubunye_ci.evidence import release  # noqa: E402
from ubunye_ci.project.packs import Packs  # noqa: E402
from ubunye_ci.records.record import files_of  # noqa: E402

TASKS, DEPTH, RECORDS = 200, 4, 100_000


def timed(title, work):
    started = time.process_time()
    work()
    print(f"{title}: {time.process_time() - started:.2f} s of CPU", flush=True)


def command(repo, *arguments):
    start = [sys.executable, ROOT / "src/ubunye_ci/installer/start.py", "ubunye_ci"]
    process = subprocess.Popen([*start, *arguments], cwd=repo.root, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    seconds, size = used.ru_utime + used.ru_stime, used.ru_maxrss >> 10
    print(f"{' '.join(arguments)}: {seconds:.1f} s of CPU, {size} MiB", flush=True)


def chains(repo, count):
    for n in range(count):
        reads = f"lake/t{n - 1:04}" if n % DEPTH else "data/orders.csv"
        repo.task(f"shop/step{n % DEPTH}/t{n:04}", reads, header=f"# {n}")
    repo.commit()
    project = made.project(repo.root)
    timed(f"release id of {count} tasks", lambda: release.build(project, Packs(project)))


with tempfile.TemporaryDirectory() as folder:
    chains(Repo(Path(folder, "large")), 2000)
    repo = Repo(Path(folder, "repo"))
    chains(repo, TASKS)
    deployed = made.deploy(repo)
    result = repo.ci("run", "--release", deployed, env=made.airflow())
    day = [result.record(task) for task in sorted(result.statuses)]
    observer = made.Observer(deployed)
    files = [files_of(record, finished=True) for record in day]
    timed(f"evidence of a run of {TASKS}", lambda: observer.conclude(files, result.out, Redactor()))
    print(f"a record has {len(json.dumps(day[0], indent=2)):,} bytes")
    for n in range(RECORDS):
        started = made.START + timedelta(minutes=n)
        times = {"started_at": started.isoformat(), "ended_at": started.isoformat()}
        made.keep(Path(folder, "store"), {**day[n % TASKS], **times, "run_id": str(uuid.uuid4())})
    store = "--run-records=../store"
    command(repo, "trace", "lake/t0003", store)
    command(repo, "trace", "lake/t0003", "--upstream", store)
    command(repo, "trace", "lake/t0000", "--downstream", store)
    command(repo, "trace", "lake", store)
    since = (made.START + timedelta(minutes=RECORDS - 20_000)).isoformat()
    command(repo, "evidence", "../store", "--release=../release.json", f"--since={since}")
