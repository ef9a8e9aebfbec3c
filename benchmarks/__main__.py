"""Print the speed tables: `bin/test --run python -m benchmarks [WORD...]`.

With words, only the tables and rows whose names hold one of them are measured.
"""

import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import action, diff, projects, setting_up, shortcuts, work
from benchmarks.projects import chains, fan, line
from benchmarks.timing import REPEATS, Took

#: By name: the backend, and how to make the project.
SHAPES = {
    "12 Spark tasks": ("spark", chains, 12),
    "200 pandas tasks": ("pandas", chains, 200),
    "12 Delta tasks": ("spark", chains, 12, 2000, "delta", projects.ANY_CODE),
    "one Spark task": ("spark", chains, 1),
    "one pandas task": ("pandas", chains, 1),
    "200 pandas tasks, each in a copy": ("pandas", chains, 200, 2000, "parquet", projects.ANY_CODE),
    "12 Spark tasks, each in a copy": ("spark", chains, 12, 2000, "parquet", projects.ANY_CODE),
    "a chain of 50 pandas tasks": ("pandas", line, 50),
    "a fan-out of 50 pandas tasks": ("pandas", fan, 50),
    "a chain of 20 Spark tasks": ("spark", line, 20),
    "6 Spark tasks with Python UDFs": ("spark", fan, 6, projects.UDF),
    "4 pandas tasks on 5 million rows": ("pandas", chains, 4, 5_000_000),
    "4 Spark tasks on 5 million rows": ("spark", chains, 4, 5_000_000),
}


class Goal(NamedTuple):
    text: str
    holds: Callable[[dict[str, Took]], bool]


def faster(**ratios):
    def holds(times):
        return all(times[p].seconds >= n * times["ours"].seconds for p, n in ratios.items())

    return Goal("; ".join(f"{ratio}x" for ratio in ratios.values()), holds)


def within(seconds):
    return Goal(f"{seconds} s", lambda times: times["ours"].seconds <= seconds)


def _leaner(times):
    return times["ours"].peak_bytes * 2 <= times["datacompy"].peak_bytes


LEAN = Goal("3x, half the memory", lambda t: faster(datacompy=3).holds(t) and _leaner(t))
LINEAR = Goal("at most 11 times as long", faster(**{"200 tasks": 1 / 11}).holds)


def tables(folder):
    """Each table's title and rows. A row is its name, how to measure it and its goal, if any."""

    @cache
    def project(shape, *size):
        return shape(Path(tempfile.mkdtemp(dir=folder)), *size)

    def run(name, goal=None):
        backend, *shape = SHAPES[name]
        repeats = 1 if "Spark tasks on 5" in name else REPEATS
        return (
            f"Run {name}",
            lambda: work.running(
                project(*shape), backend, repeats, per_task=bool(goal) and "Delta" not in name
            ),
            goal,
        )

    def job(name):
        backend, *shape = SHAPES[name]
        return f"A job with {name}", lambda: action.running(project(*shape), backend, 1), None

    def on_200(measure, *arguments):
        return lambda: measure(project(chains, 200), *arguments)

    set_up = cache(partial(setting_up.measure, folder / "set-up"))
    goals = [
        run("12 Spark tasks", faster(command=10, loop=2)),
        run("12 Delta tasks", faster(loop=2)),
        run("200 pandas tasks", faster(command=30, loop=3)),
        run("one Spark task", faster(command=2)),
        ("Export 200 tasks", on_200(work.exporting), faster(command=50)),
        ("Check 6 of 200 pandas tasks", on_200(work.checking, "pandas"), faster(engine=5)),
        ("Check 6 of 200 Spark tasks", on_200(work.checking, "spark"), faster(engine=5)),
        ("Check 0 of 200 tasks", on_200(work.alone, "check", "--base", "main"), within(1)),
        ("Diff 5 million rows", diff.measure, LEAN),
        ("Cold set-up for export", lambda: set_up("")["cold"], faster(pip=3)),
        ("Cold set-up for pandas", lambda: set_up("pandas")["cold"], faster(pip=4)),
        ("Cold set-up for Spark", lambda: set_up("spark")["cold"], faster(pip=1.6)),
        ("Set-up for Spark from the cache", lambda: set_up("spark")["cached"], faster(pip=20)),
        ("`--help`", on_200(work.alone, "--help"), within(0.15)),
        ("`list` of 200 tasks", on_200(work.alone, "list"), within(1)),
        (
            "Run 2,000 pandas tasks",
            lambda: work.growing(project(chains, 200), project(chains, 2000)),
            LINEAR,
        ),
    ]
    return {
        "Against the goals": goals,
        "Other shapes": list(map(run, list(SHAPES)[4:])),
        "Shortcuts": [
            (name, partial(shortcuts.measure, name, folder), None) for name in shortcuts.SHORTCUTS
        ],
        "Through the action": [job(name) for name in SHAPES if not re.search("Delta|copy", name)],
    }


def described(took):
    memory = f", {took.peak_bytes / 1e9:.2f} GB" if took.peak_bytes else ""
    return f"{took.seconds:.{2 if took.seconds < 10 else 1}f} s{memory}"


def cells(name, times, goal):
    peers = {peer: took for peer, took in times.items() if peer != "ours"}
    return [
        name,
        described(times["ours"]),
        "; ".join(f"{peer} {described(took)}" for peer, took in peers.items()),
        "; ".join(f"{took.seconds / times['ours'].seconds:.3g}x" for took in peers.values()),
        *([f"{goal.text}: {'met' if goal.holds(times) else '**missed**'}"] if goal else []),
    ]


def main(words):
    def wanted(name):
        return not words or any(word.lower() in name.lower() for word in words)

    def show(row):
        print("|", " | ".join(row), "|", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        chosen = {
            title: [row for row in rows if wanted(title) or wanted(row[0])]
            for title, rows in tables(Path(folder)).items()
        }
        if not any(chosen.values()):
            sys.exit(f"No row's name holds {' or '.join(words)}. docs/speed.md lists them.")
        for title, rows in filter(lambda table: table[1], chosen.items()):
            heads = ["Work", "Ours", "Peer", "Peer's time over ours", *["Goal"] * bool(rows[0][2])]
            print(f"\n## {title}\n")
            show(heads)
            show(["---"] * len(heads))
            for name, measure, goal in rows:
                show(cells(name, measure(), goal))


main(sys.argv[1:])
