"""What each shortcut earns on its own best case, against a copy of the source that lacks it."""

import shutil
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks import projects, work
from benchmarks.projects import chains, fan, line
from benchmarks.timing import REPEATS, in_turns, timed

#: By name: the file and the edit that switches it off; then the backend and the project.
SHORTCUTS = {
    "Guessing the first worker": (
        ("workers/spawn.py", "        _guess(", "        0 and _guess("),
        ("pandas", chains, 1),
    ),
    "Diffing during the wait for the clock": (
        ("checks/check.py", "in comparisons.values() if small]", "in ()]"),
        ("pandas", chains, 8),
    ),
    "The class archive": (
        ("workers/spark/class_archive.py", "if not (usable", "if not (False and usable"),
        ("spark", chains, 1),
    ),
    "Remembering Java names": (
        ("workers/spark/host.py", "java_names.remember()", "pass"),
        ("spark", fan, 5, projects.WIDE),
    ),
    "One daemon for all UDFs": (
        (
            "workers/spark/host.py",
            "install_daemon(scratch) if small",
            "install_daemon(scratch) if 0",
        ),
        ("spark", fan, 6, projects.UDF),
    ),
    "Hashing equal rows once": (
        ("engine/hashing.py", 'cached.get(key or "")', "None"),
        ("pandas", line, 6, 1_000_000),
    ),
}


def measure(name, folder):
    (file, old, new), (backend, shape, *size) = SHORTCUTS[name]
    python, launcher = work.OURS
    copy = Path(tempfile.mkdtemp(dir=folder))
    for part in ("bin", "src"):
        shutil.copytree(launcher.parents[1] / part, copy / part)
    source = copy / "src/ubunye_ci" / file
    assert old in source.read_text(), f"{file} no longer holds {old}"
    source.write_text(source.read_text().replace(old, new))
    project, arguments = shape(copy / "project", *size), ["run", "--backend", backend]
    if checking := file.startswith("checks/"):
        for task in project.tasks[1::4]:
            project.code(task, projects.REPRICE)
        arguments = ["check", "--base", "main", "--backend", backend]

    rounds, turns = REPEATS * (3 if backend == "pandas" and len(size) == 1 else 1), count(1)

    def call(command):
        work.fresh(project)
        if checking:  # it waits for the clock's next second, so each round starts at another point
            time.sleep((next(turns) // 2 / rounds - time.time()) % 1)
        return timed([[python, command, *arguments]], project.root, allow=(int(checking),))

    work.set_up(backend)
    calls = {"ours": partial(call, launcher), "without": partial(call, copy / "bin/ubunye-ci")}
    calls["without"]()  # compiles the copy
    return in_turns(calls, rounds)
