"""The data diff beside datacompy on Polars: `bin/test --run python benchmarks/diff.py [ROWS]`.

Each tool runs in a new process, imports and reading included, and both must find the same rows.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from ubunye_ci.installer import environments

ROOT = Path(__file__).resolve().parents[1]
ROWS = 5_000_000

# Shuffled rows, of which the head drops 0.1%, adds 0.1% and reprices 1%.
MAKE = """
import sys, duckdb
rows = int(sys.argv[1])
sides = [(sys.argv[2], 0, "0", 1), (sys.argv[3], rows // 1000, "(i % 100 = 0)::INT", 2)]
for path, shift, raised, seed in sides:
    duckdb.connect(config={"memory_limit": "4GB", "temp_directory": path + ".tmp"}).execute(f'''
        SET enable_progress_bar = false;
        COPY (SELECT i AS order_id, (hash(i, 1) % 500000)::BIGINT AS customer_id,
                     'sku-' || hash(i, 2) % 20000 AS sku, 'region-' || hash(i, 3) % 12 AS region,
                     (1 + hash(i, 4) % 9)::INT AS quantity,
                     hash(i, 5) % 100000 / 100 + {raised} AS total,
                     nullif(hash(i, 6) % 30, 0) / 100 AS discount,
                     TIMESTAMP '2026-01-01' + to_seconds(hash(i, 7) % 30000000) AS ordered_at
              FROM range({shift}, {rows + shift}) t(i) ORDER BY hash(i + {seed * rows})
        ) TO '{path}' ''')
"""
OURS = """
import pathlib, sys
from ubunye_ci.checks.diff import compare
base, head = ([pathlib.Path(name)] for name in sys.argv[1:])
diff = compare("orders", base, head, keys=[["order_id"]], samples=True)
print([diff.added, diff.removed, diff.changed])
"""
PEER = """
import sys, datacompy, polars
found = datacompy.PolarsCompare(*map(polars.read_parquet, sys.argv[1:]), join_columns="order_id")
found.report()
changed = len(found.intersect_rows) - found.count_matching_rows()
print([len(found.df2_unq_rows), len(found.df1_unq_rows), changed])
"""


class Row(NamedTuple):
    name: str
    seconds: float
    peak_bytes: int
    peer_seconds: float
    peer_peak_bytes: int


class Usage(NamedTuple):
    wall: float
    cpu: float
    peak_bytes: int


def _timed(python: str | Path, script: str, sides: list[str], rows: int) -> Usage:
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "src")}
    started = time.perf_counter()
    command = [python, "-c", script, *sides]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    moved = rows // 1000
    expected = [moved, moved, sum(1 for i in range(0, rows, 100) if i >= moved)]
    if status or json.loads(printed) != expected:
        raise SystemExit(f"{python} found {printed!r}, not {expected}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)


def _medians(tools: list[tuple[str | Path, str]], rows: int, repeats: int) -> list[Usage]:
    with tempfile.TemporaryDirectory() as folder:
        sides = [f"{folder}/base.parquet", f"{folder}/head.parquet"]
        subprocess.run([sys.executable, "-c", MAKE, str(rows), *sides], check=True)
        rounds = [[_timed(*tool, sides, rows) for tool in tools] for _ in range(repeats)]
    return [
        Usage(*map(statistics.median_low, zip(*runs, strict=True)))
        for runs in zip(*rounds, strict=True)
    ]


def measure(rows: int = ROWS, repeats: int = 3) -> list[Row]:
    """Median wall time, and median processor time, which other work on the machine moves less."""
    peer = environments.python_of(environments.ensure([ROOT / "tests/oracles/datacompy.txt"]))
    ours, theirs = _medians([(sys.executable, OURS), (peer, PEER)], rows, repeats)
    name = f"Diff {rows:,} rows"
    return [
        Row(name, ours.wall, ours.peak_bytes, theirs.wall, theirs.peak_bytes),
        Row(f"{name}, CPU time", ours.cpu, ours.peak_bytes, theirs.cpu, theirs.peak_bytes),
    ]


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else ROWS
    if size > 2 * ROWS:
        # datacompy holds everything in memory, so it sits this one out.
        (used,) = _medians([(sys.executable, OURS)], size, 1)
        print(f"{used.wall:.1f} s, {used.cpu:.1f} s of CPU, {used.peak_bytes / 1e9:.2f} GB")
    else:
        for row in measure(size):
            print(
                f"{row.name}: {row.seconds:.2f} s, {row.peak_bytes / 1e9:.2f} GB; datacompy "
                f"{row.peer_seconds:.2f} s, {row.peer_peak_bytes / 1e9:.2f} GB; "
                f"{row.peer_seconds / row.seconds:.1f}x"
            )
