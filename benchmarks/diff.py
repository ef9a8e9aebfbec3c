"""The data diff beside datacompy on Polars. `python -m benchmarks.diff ROWS` times ours alone.

Each tool runs in a new process, imports and reading included, and both must find the same rows.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.timing import REPEATS, Took, in_turns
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


def _timed(python, script, sides, rows):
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
    return Took(wall, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def _compared(tools, rows, repeats):
    with tempfile.TemporaryDirectory() as folder:
        sides = [f"{folder}/base.parquet", f"{folder}/head.parquet"]
        subprocess.run([sys.executable, "-c", MAKE, str(rows), *sides], check=True)
        measures = {name: partial(_timed, *tool, sides, rows) for name, tool in tools.items()}
        return in_turns(measures, repeats)


def measure():
    peer = environments.python_of(environments.ensure([ROOT / "tests/oracles/datacompy.txt"]))
    return _compared({"ours": (sys.executable, OURS), "datacompy": (peer, PEER)}, ROWS, REPEATS)


if __name__ == "__main__":
    took = _compared({"ours": (sys.executable, OURS)}, int(sys.argv[1]), 1)["ours"]
    print(f"{took.seconds:.1f} s, {took.peak_bytes / 1e9:.2f} GB")
