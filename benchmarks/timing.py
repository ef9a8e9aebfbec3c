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


class Took(NamedTuple):
    seconds: float
    #: The most that the command and all its processes held at once.
    peak_bytes: int


def timed(commands, cwd, allow=(0,), **variables):
    """Run the commands one after another."""
    # Peers get compiled bytecode, as they would after `pip install`.
    environment = {
        k: v
        for k, v in os.environ.items()
        if k not in ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "CI")
    }
    environment.update(SPARK_LOCAL_IP="127.0.0.1", **variables)
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.25):
            with suppress(psutil.Error):
                held = sum(
                    child.memory_info().rss for child in psutil.Process().children(recursive=True)
                )
                peak[0] = max(peak[0], held)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    for command in commands:
        with tempfile.TemporaryFile("w+") as log:
            if (
                subprocess.call(command, cwd=cwd, env=environment, stdout=log, stderr=log)
                not in allow
            ):
                log.seek(0)
                raise SystemExit(f"{command} failed:\n{log.read()[-3000:]}")
    done.set()
    return Took(time.perf_counter() - started, peak[0])


def median(measure, repeats):
    return Took(*map(statistics.median_low, zip(*(measure() for _ in range(repeats)), strict=True)))
