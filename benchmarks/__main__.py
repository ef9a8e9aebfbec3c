"""Print the speed table: `bin/test --run python -m benchmarks [WORD...]`.

With words, only the rows whose names hold one of them are measured.
"""

import os
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks import diff, projects, setting_up, work
from benchmarks.timing import Took, timed

REPEATS = int(os.environ.get("REPEATS", "3"))


def rows(folder):
    """Each row's name, and how to measure it."""

    @cache
    def project(shape, *size):
        return shape(Path(tempfile.mkdtemp(dir=folder)), *size)

    def run(backend, shape, *size, per_task=False):
        return lambda: work.running(
            project(shape, *size), backend, REPEATS if per_task else 1, per_task
        )

    def alone(tasks, *arguments):
        return lambda: work.alone(project(projects.chains, tasks), REPEATS, *arguments)

    def compare():
        row = diff.measure(repeats=REPEATS)[0]
        return Took(row.seconds, row.peak_bytes), {
            "datacompy": Took(row.peer_seconds, row.peer_peak_bytes)
        }

    @cache
    def set_up(extra):
        return setting_up.measure(folder / f"set-up-{extra}", extra)

    def ready(extra, cached=False):
        return lambda: (set_up(extra)[cached], {"pip": set_up(extra)[2]})

    def scale():
        command = [[*work.OURS, "run", "--backend", "pandas"]]
        small, large = (
            timed(command, project(projects.chains, tasks).root) for tasks in (200, 2000)
        )
        return large, {"200 tasks": small}

    chains = projects.chains
    return {
        "Run 12 Spark tasks": run("spark", chains, 12, per_task=True),
        "Run 200 pandas tasks": run("pandas", chains, 200, per_task=True),
        "Run one Spark task": run("spark", chains, 1, per_task=True),
        "Run one pandas task": run("pandas", chains, 1, per_task=True),
        "Run a chain of 50 pandas tasks": run("pandas", projects.line, 50),
        "Run a fan-out of 50 pandas tasks": run("pandas", projects.fan, 50),
        "Run 6 Spark tasks with Python UDFs": run("spark", projects.fan, 6, projects.UDF),
        "Run 4 pandas tasks on 5 million rows": run("pandas", chains, 4, 5_000_000),
        "Run 4 Spark tasks on 5 million rows": run("spark", chains, 4, 5_000_000),
        "Run 2,000 pandas tasks": scale,
        "Action under act, 200 pandas tasks": lambda: work.through_the_action(
            project(chains, 200), "pandas"
        ),
        "Action under act, 12 Spark tasks": lambda: work.through_the_action(
            project(chains, 12), "spark"
        ),
        "Export 200 tasks": lambda: work.exporting(project(chains, 200), REPEATS),
        "Check 6 of 200 pandas tasks": lambda: work.checking(
            project(chains, 200), "pandas", REPEATS
        ),
        "Check 6 of 200 Spark tasks": lambda: work.checking(project(chains, 200), "spark", REPEATS),
        "Check 0 of 200 tasks": alone(200, "check", "--base", "main"),
        "Diff 5 million rows": compare,
        "Cold set-up for export": ready(""),
        "Cold set-up for pandas": ready("pandas"),
        "Cold set-up for Spark": ready("spark"),
        "Set-up for Spark from the cache": ready("spark", cached=True),
        "`--help`": alone(1, "--help"),
        "`list` of 200 tasks": alone(200, "list"),
    }


def described(took):
    memory = f", {took.peak_bytes / 1e9:.2f} GB" if took.peak_bytes else ""
    return f"{took.seconds:.{2 if took.seconds < 10 else 1}f} s{memory}"


def main(words):
    print("| Work | Ours | Peer | Peer's time over ours |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, measure in rows(Path(folder)).items():
            if not words or any(word.lower() in name.lower() for word in words):
                ours, peers = measure()
                times = "; ".join(f"{peer} {described(took)}" for peer, took in peers.items())
                ratios = "; ".join(f"{took.seconds / ours.seconds:.3g}x" for took in peers.values())
                print(f"| {name} | {described(ours)} | {times} | {ratios} |", flush=True)


main(sys.argv[1:])
