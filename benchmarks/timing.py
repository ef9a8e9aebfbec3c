"""Wall time and peak memory of whole commands."""

import os
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

REPEATS = int(os.environ.get("REPEATS", "3"))


class Took(NamedTuple):
    seconds: float
    #: The most that the command and all its processes held at once; 0 if it was too brief to see.
    peak_bytes: int


def watched(work):
    """Time a function that starts processes."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.25):
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peak[0] = max(peak[0], sum(child.memory_info().rss for child in children))

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    try:
        work()
        return Took(time.perf_counter() - started, peak[0])
    finally:
        done.set()


def timed(commands, cwd, allow=(0,), **variables):
    """Run the commands one after another."""
    # Peers get compiled bytecode, as they would after `pip install`.
    dropped = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "CI")
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    environment.update(SPARK_LOCAL_IP="127.0.0.1", **variables)

    def work():
        for command in commands:
            with tempfile.TemporaryFile("w+") as log:
                code = subprocess.call(command, cwd=cwd, env=environment, stdout=log, stderr=log)
                if code not in allow:
                    log.seek(0)
                    raise SystemExit(f"{command} failed:\n{log.read()[-3000:]}")

    return watched(work)


def in_turns(measures, repeats=REPEATS):
    """The median of each named measure. Taking turns shares the machine's drift between them."""
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(repeats)]
    return {name: median([one[name] for one in rounds]) for name in measures}


def median(times):
    return Took(*map(statistics.median_low, zip(*times, strict=True)))
