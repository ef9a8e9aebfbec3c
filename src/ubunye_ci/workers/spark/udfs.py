"""The Python processes in which Spark runs UDFs: each sees one task's code, and ends with it."""

from __future__ import annotations

import json
import os
import shutil
import signal
import sys
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError

from ubunye_ci.core.files import write_whole
from ubunye_ci.core.user_code import is_users
from ubunye_ci.engine.job import Job
from ubunye_ci.workers.spark import udf_daemon

_SETTING, _DAEMON = "spark.python.daemon.module", "ubunye_ci_udf_daemon"
# Spark keeps a daemon for each set of variables that a UDF has had, and never stops one.
_MOST_DAEMONS = 4


def code_archive(job: Job, scratch: Path) -> Path | None:
    """The task's code under the names it is imported by. The first folder on the path wins."""
    members: dict[str, Path] = {}
    for folder in filter(None, _user_folders()):
        for file in map(Path, job.shipped):
            if file.is_relative_to(folder):
                members.setdefault(file.relative_to(folder).as_posix(), file)
    if len(job.shipped) <= 1:  # transformations.py alone, whose functions travel by value
        return None
    path = scratch / f"code-{uuid.uuid4().hex}.zip"
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        # zipimport finds a package with no __init__.py only by its folder's entry.
        for folder in {p.as_posix() for name in members for p in Path(name).parents} - {"."}:
            archive.writestr(f"{folder}/", "")
        for name, file in members.items():
            archive.write(file, name)
    return path


def _user_folders() -> list[str]:
    return [os.path.abspath(p) for p in sys.path if is_users(os.path.join(os.path.abspath(p), ""))]


def install_daemon(scratch: Path) -> dict[str, str]:
    """Gives the variables with which Java finds it."""
    folder = scratch / _DAEMON
    write_whole(folder / udf_daemon.FOLDERS, "[]")
    shutil.copy(udf_daemon.__file__, folder / f"{_DAEMON}.py")
    paths = [str(folder), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


class Processes:
    def __init__(self, context: Any, scratch: Path) -> None:
        conf, note = context.getConf(), scratch / _DAEMON / udf_daemon.FOLDERS
        # Elsewhere it is not safe to fork once these libraries are loaded.
        forks = (
            sys.platform == "linux"
            and conf.get("spark.python.use.daemon", "true").lower() == "true"
        )
        local = context._jsc.sc().isLocal()
        self._note = note if note.exists() and forks and local and not conf.get(_SETTING) else None
        if self._note:
            context._jsc.sc().conf().set(_SETTING, _DAEMON)
        self._variables = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "1", **context.environment}
        #: The name of the task's code on a cluster's executors.
        self.shipped: str | None = None
        self._context, self._used = context, False

    @cached_property
    def _daemons(self) -> Any:
        kind = self._context._jvm.java.lang.Class.forName("org.apache.spark.SparkEnv")
        field = kind.getDeclaredField("pythonWorkers")
        field.setAccessible(True)
        return field.get(self._context._jsc.sc().env())

    def begin_task(self) -> dict[str, str]:
        """The context's `environment` for one task."""
        self.shipped = None
        return _Environment(self._variables, self)

    def python_path(self) -> list[str]:
        folders = [self.shipped] if self.shipped else _user_folders()
        if self._note and folders != json.loads(self._note.read_bytes()):
            write_whole(self._note, json.dumps(folders))
            with suppress(Py4JError):  # then `end_task` fails too, and the JVM is replaced
                self._end_idle()
        self._used = True
        return [str(self._note.parent)] if self._note else folders

    def end_task(self) -> None:
        self._end_idle()
        # One that was still busy would otherwise serve the next task. A daemon ignores the signal.
        for mark in self._note.parent.glob(f"*{udf_daemon.FORKED}") if self._note else ():
            mark.unlink()
            with suppress(ProcessLookupError):
                os.killpg(int(mark.stem), signal.SIGHUP)

    def _end_idle(self) -> None:
        """They hold a task's modules, and some 100 MB each. Only our own daemon is worth keeping."""
        if not self._used:
            return
        listed = self._daemons.values().toList()
        daemons = [listed.apply(index) for index in range(listed.size())]
        try:
            for daemon in daemons:
                while (idle := daemon.idleWorkers()).nonEmpty():
                    worker = idle.dequeue()
                    daemon.stopWorker(worker)
                    worker.stop()
            if self._note and len(daemons) <= _MOST_DAEMONS:
                return
        except Py4JError:
            pass  # before Spark 4 they can only be stopped with their daemon
        for daemon in daemons:
            daemon.stop()
        self._daemons.clear()


class _Environment(dict[str, str]):
    """Read as each UDF is made, so that it sees the task's own edits to sys.path."""

    def __init__(self, variables: Mapping[str, str], processes: Processes) -> None:
        super().__init__(variables)
        self._processes = processes

    def __getitem__(self, name: str) -> str:
        if name == "PYTHONPATH":
            return os.pathsep.join(filter(None, [*self._processes.python_path(), self.get(name)]))
        return super().__getitem__(name)
