"""A worker's Spark: one JVM for its whole life, and a fresh session for each task."""

from __future__ import annotations

import os
import sys
import uuid
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from ubunye_ci.engine.faults import is_users
from ubunye_ci.engine.job import Job
from ubunye_ci.running.quick_spark import ORDER_FREE, QUICK_JAVA, SLOW_CLASSES
from ubunye_ci.running.worker import java_names
from ubunye_ci.running.worker.class_archive import ClassArchive

_TIME_ZONE = "spark.sql.session.timeZone"


def start(conf: dict[str, str], scratch: Path, small: bool) -> Host:
    remote = conf.get("spark.remote") or os.environ.get("SPARK_REMOTE")
    if not remote:
        try:
            return JvmHost(conf, scratch, small)
        except Exception as error:
            if "JAVA_GATEWAY_EXITED" not in str(error):
                raise
            raise RuntimeError(
                "Java exited before Spark was up; the task's log has its reason. Spark 4 needs "
                "Java 17 or newer, and must be able to fetch every package and jar that is named."
            ) from error
    os.environ["SPARK_REMOTE"] = remote  # for a task's own getOrCreate()
    return ConnectHost(conf, scratch)


class Host:
    #: False once a task has left something that only a new JVM is free of.
    reusable = True

    def __init__(self, conf: dict[str, str], scratch: Path) -> None:
        self._scratch = scratch
        self._builder = SparkSession.builder.appName("ubunye-ci")
        # UTC, as in the engine, unless the launcher was told otherwise.
        zone = (
            {} if _TIME_ZONE in os.environ.get("PYSPARK_SUBMIT_ARGS", "") else {_TIME_ZONE: "UTC"}
        )
        for key, value in {**zone, **conf}.items():
            self._builder = self._builder.config(key, value)
        self.session: Any = None

    @contextmanager
    def fresh_session(self) -> Iterator[Any]:
        raise NotImplementedError

    def ship(self, job: Job) -> None:
        """Make the task's modules importable where its UDFs run."""

    @contextmanager
    def order_free(self) -> Iterator[None]:
        yield

    def each(self, work: Callable[[str], Any], items: Sequence[str]) -> Iterator[Any]:
        return map(work, items)

    def stop(self) -> None:
        """End the application properly, where anybody but us would notice."""

    def _archive(self, job: Job) -> Path | None:
        """The task's code under the names it is imported by. The first folder on the path wins."""
        members: dict[str, Path] = {}
        for folder in filter(None, _user_folders()):
            for file in map(Path, job.shipped):
                if file.is_relative_to(folder):
                    members.setdefault(file.relative_to(folder).as_posix(), file)
        if len(job.shipped) <= 1:  # transformations.py alone, whose functions travel by value
            return None
        path = self._scratch / f"code-{uuid.uuid4().hex}.zip"
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
            # zipimport finds a package with no __init__.py only by its folder's entry.
            for folder in {p.as_posix() for name in members for p in Path(name).parents} - {"."}:
                archive.writestr(f"{folder}/", "")
            for name, file in members.items():
                archive.write(file, name)
        return path


def _user_folders() -> list[str]:
    return [os.path.abspath(p) for p in sys.path if is_users(os.path.join(os.path.abspath(p), ""))]


class ConnectHost(Host):
    """Spark Connect keeps sessions, and the code added to them, apart by itself."""

    @contextmanager
    def fresh_session(self) -> Iterator[Any]:
        self.session = self._builder.getOrCreate()
        try:
            yield self.session
        finally:
            self.session.stop()

    def ship(self, job: Job) -> None:
        if archive := self._archive(job):
            self.session.addArtifacts(str(archive), pyfile=True)


class _UdfEnvironment(dict[str, str]):
    """Read as each UDF is made, so that it sees the task's own edits to sys.path."""

    shipped: str | None = None

    def __getitem__(self, name: str) -> str:
        if name == "PYTHONPATH":
            folders = [self.shipped] if self.shipped else _user_folders()
            return os.pathsep.join(filter(None, [*folders, self.get(name)]))
        return super().__getitem__(name)


def _start_context(options: dict[str, str]) -> None:
    """Start Spark's core while another thread initialises the slowest classes of Spark SQL.

    The thread ends before any other SQL class is touched, so their initialisers cannot deadlock.
    """
    SparkContext._ensure_initialized(conf=SparkConf().setAll(list(options.items())))
    java: Any = SparkContext._jvm

    def load() -> None:
        for name in SLOW_CLASSES:
            with suppress(Exception):  # another version of Spark has other classes
                java.java.lang.Class.forName(f"org.apache.spark.sql.{name}")

    with ThreadPoolExecutor() as aside:
        aside.submit(load)
        SparkContext.getOrCreate(SparkConf().setAll(list(options.items())))


class JvmHost(Host):
    def __init__(self, conf: dict[str, str], scratch: Path, small: bool) -> None:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LAUNCHER_OPTS", QUICK_JAVA)  # it only prints a command line
        java_names.remember()
        self._classes = ClassArchive(conf, scratch)
        super().__init__(conf, scratch)
        self._small, self._queried = small, False
        self._aside = ThreadPoolExecutor(1)
        self._aside.submit(int)  # starts its thread now, or it would pass for one that a task left
        if small:
            _start_context(self._builder._options)
        self._root = self._builder.getOrCreate()
        self._context = context = self._root.sparkContext
        self._jvm = context._jvm
        self._is_local = context.master.startswith("local")
        self._environment = {
            "PYTHONPATH": "",
            "PYTHONDONTWRITEBYTECODE": "1",
            **context.environment,
        }
        self._hadoop = context._jsc.hadoopConfiguration()
        self._shared = self._root._jsparkSession.sharedState()
        self._added = self._traces()

    @contextmanager
    def fresh_session(self) -> Iterator[Any]:
        session = self.session = self._root.newSession()
        self._activate(session)
        self._context.environment = _UdfEnvironment(self._environment)
        try:
            yield session
        finally:
            try:
                self._clean()
            except Exception:  # the task stopped Spark, or the JVM died
                self.reusable = False

    def ship(self, job: Job) -> None:
        if not self._is_local and (archive := self._archive(job)):
            # Not addPyFile: that would stay on the import path of every later task.
            self._context.addFile(str(archive))
            self._context.environment.shipped = archive.name
            self._added = self._traces()

    @contextmanager
    def order_free(self) -> Iterator[None]:
        conf = self.session._jsparkSession.conf()
        before = {key: conf.get(key) for key in ORDER_FREE} if self._small else {}
        for key in before:
            conf.set(key, ORDER_FREE[key])
        try:
            yield
        finally:
            for key, value in before.items():
                conf.set(key, value)

    def each(self, work: Callable[[str], Any], items: Sequence[str]) -> Iterator[Any]:
        """A small query keeps one core busy. The first runs alone, to initialise its classes."""
        if not (self._small and self._queried):
            self._queried = True
            return map(work, items)

        def in_session(item: str) -> Any:
            self._jvm.org.apache.spark.sql.SparkSession.setActiveSession(
                self.session._jsparkSession
            )
            return work(item)

        aside = [self._aside.submit(in_session, item) for item in items[1:]]
        return iter([work(items[0]), *(future.result() for future in aside)])

    def stop(self) -> None:
        conf = self._context.getConf()
        lasting = (
            conf.get("spark.eventLog.enabled", "") == "true"
            or conf.get("spark.sql.catalogImplementation", "") == "hive"
        )
        if lasting or not self._is_local:
            self._context.stop()
        self._classes.finish()

    def _activate(self, session: Any) -> None:
        """Make `getOrCreate` and `getActiveSession` in task code give the task's session."""
        SparkSession._instantiatedSession = SparkSession._activeSession = session
        java = self._jvm.org.apache.spark.sql.SparkSession
        java.setActiveSession(session._jsparkSession)
        java.setDefaultSession(session._jsparkSession)
        if legacy := sys.modules.get("pyspark.sql.context"):
            legacy.SQLContext._instantiatedContext = None

    def _clean(self) -> None:
        scala = self._context._jsc.sc()
        if scala.isStopped() or self._traces() != self._added:
            self.reusable = False
            return
        self._shared.cacheManager().clearCache()
        self._shared.globalTempViewManager().clear()
        scala.getLocalProperties().clear()

    def _traces(self) -> object:
        """What a task can add to the context and nothing can take away again."""
        scala = self._context._jsc.sc()
        added = (scala.listFiles(), scala.listJars(), scala.getCheckpointDir())
        return [item.hashCode() for item in (*added, self._hadoop.getPropsWithPrefix(""))]
