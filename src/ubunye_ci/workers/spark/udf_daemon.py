"""Spark's daemon for Python UDFs, with the slow imports done once for all tasks.

It is copied out of this package and run by Spark, so it imports nothing of ours.
"""

import importlib
import json
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

#: Beside the copy: the import path of the task that is running.
FOLDERS = "import-path.json"
#: Ends the name of a file there that a daemon which has forked names after its process id.
FORKED = ".forked"


def _join_task(daemon: int) -> None:
    if os.getppid() != daemon:
        return  # a UDF's own child
    sys.path[1:1] = json.loads(Path(__file__).with_name(FOLDERS).read_bytes())
    if random := sys.modules.get("numpy.random"):
        random.seed()  # or every partition would draw the same numbers


if __name__ == "__main__":
    if os.path.dirname(os.environ.get("SPARK_HOME", "")) in sys.path:
        # The same pyspark is installed, and compiled, which Spark's zip of it is not.
        sys.path[:] = [entry for entry in sys.path if not entry.endswith("pyspark.zip")]
    from pyspark import daemon

    for name in ("pyspark.worker", "pandas", "pyarrow"):
        with suppress(Exception):
            importlib.import_module(name)
    os.register_at_fork(
        before=Path(__file__).with_name(f"{os.getpid()}{FORKED}").touch,
        after_in_child=partial(_join_task, os.getpid()),
    )
    daemon.manager()
