"""Starting a worker's process, if possible before the project has loaded.

A worker's imports take longer than loading a project does, so `run` guesses its first worker from
the flags and ubunye-ci.yaml. A wrong guess is never given work.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.core import git
from ubunye_ci.core.errors import Failure
from ubunye_ci.installer import environments, requirements
from ubunye_ci.project import settings

#: Variables that no import reads, so a worker is told them once it has started.
TOLD_LATER = ("SPARK_LOCAL_IP", "SPARK_LOCAL_DIRS", "JAVA_HOME")

_Started = subprocess.Popen[bytes]
_early: dict[object, _Started] = {}


def launch(
    python: str, backend: str, workdir: str, environment: Mapping[str, str], *, early: bool = False
) -> _Started:
    variables = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
    variables.update(item for item in environment.items() if item[0] not in TOLD_LATER)
    kind = (python, backend, workdir, frozenset(variables.items()))
    process = _early.pop(kind, None) or subprocess.Popen(
        [*environments.command(python, "ubunye_ci.workers"), backend],
        cwd=workdir,
        env=variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,  # so that one signal reaches all it starts, and Ctrl-C none
    )
    if early:
        _early[kind] = process
    return process


def kill(process: _Started) -> None:
    if os.name == "nt":
        subprocess.run(["taskkill", "/f", "/t", "/pid", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def head_start(backend: str | None, folders: Sequence[str], named: Sequence[str]) -> Iterator[None]:
    """`named` are the requirements that the call gives."""
    platforms.enter()  # takes the CI's token out of the environment
    with suppress(Failure, OSError):  # loading the project meets the same fault, and reports it
        _guess(backend, Path(next(iter(folders), ".")).resolve(), named)
    try:
        yield
    finally:
        while _early:
            with _early.popitem()[1] as unused:
                kill(unused)


def _guess(backend: str | None, pipelines: Path, named: Sequence[str]) -> None:
    workdir = Path.cwd()
    path = settings.locate(pipelines, git.find_root(pipelines) or workdir)
    file = settings.read(path, path.name) if path else None
    values = file.values if file else settings.Settings()
    backend = (backend or values.backend or settings.DEFAULT_BACKEND).lower()
    wanted = requirements.parse(values.requirements, file.folder) if file else []
    wanted = list(dict.fromkeys([*wanted, *requirements.parse(named, workdir)]))
    if backend not in ("pandas", "spark"):
        return
    python = sys.executable
    if wanted or environments.is_private():
        locks = [environments.lock_file(name) for name in ("base", backend)]
        if not (folder := environments.found(locks, wanted, workdir)):
            return  # a guess is no reason to install anything
        python = str(environments.python_of(folder))
    launch(python, backend, str(workdir), values.environment_over(os.environ), early=True)
