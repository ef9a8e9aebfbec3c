"""A worker's Spark: one JVM for its whole life, and a fresh session for each task."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from py4j.finalizer import ThreadSafeFinalizer
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from ubunye_ci.engine import hashing
from ubunye_ci.engine.job import Job
from ubunye_ci.workers import isolation
from ubunye_ci.workers.protocol import Spec
from ubunye_ci.workers.spark import java_names, local_catalog, udfs
from ubunye_ci.workers.spark.class_archive import ClassArchive
from ubunye_ci.workers.spark.tuning import ORDER_FREE, QUICK_JAVA, QUIET_LOGGERS, SLOW_CLASSES

_TIME_ZONE = "spark.sql.session.timeZone"


def start(spec: Spec, scratch: Path, meanwhile: Callable[[], None]) -> Host:
    """`meanwhile` is called while Java starts."""
    conf = dict(spec.conf)
    remote = conf.get("spark.remote") or os.environ.get("SPARK_REMOTE")
    if not remote:
        try:
            return JvmHost(spec, scratch, meanwhile)
        except Exception as error:
            if "JAVA_GATEWAY_EXITED" not in str(error):
                raise
            raise RuntimeError(
                "Java exited before Spark was up; the task's log has its reason. Look at "
                "the JVM's options, and at every package and jar that is named."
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

    @contextmanager
    def from_copy(self) -> Iterator[None]:
        """Wraps the work of a copy of the process that made this host."""
        yield

    def ship(self, job: Job) -> None:
        """Make the task's modules importable where its UDFs run."""

    @contextmanager
    def order_free(self) -> Iterator[None]:
        yield

    def stop(self) -> None:
        """End the application properly, where anybody but us would notice."""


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
        if archive := udfs.code_archive(job, self._scratch):
            self.session.addArtifacts(str(archive), pyfile=True)


def _start_context(options: list[tuple[str, str]]) -> None:
    """Start Spark's core while another thread initialises the slowest classes of Spark SQL.

    The thread ends before any other SQL class is touched, so their initialisers cannot deadlock.
    """
    java: Any = SparkContext._jvm

    def load() -> None:
        for name in SLOW_CLASSES:
            with suppress(Exception):  # another version of Spark has other classes
                java.java.lang.Class.forName(f"org.apache.spark.sql.{name}")

    with ThreadPoolExecutor() as aside:
        aside.submit(load)
        SparkContext.getOrCreate(SparkConf().setAll(options))


def _cancel_jobs_before(interrupt: Any, context: SparkContext) -> None:
    """pyspark's own handler asks over the connection that is busy waiting, and so fails."""

    def handle(*arguments: object) -> None:
        # py4j would log the interruption with a traceback of its own.
        logging.root.addFilter(lambda entry: "while sending command" not in str(entry.msg))
        cancelling = threading.Thread(target=context.cancelAllJobs, daemon=True)
        cancelling.start()
        cancelling.join(1)
        interrupt(*arguments)

    signal.signal(signal.SIGINT, handle)


class JvmHost(Host):
    def __init__(self, spec: Spec, scratch: Path, meanwhile: Callable[[], None]) -> None:
        conf, small = dict(spec.conf), spec.small
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LAUNCHER_OPTS", QUICK_JAVA)  # it only prints a command line
        # Java leaves folders and libraries there, which nothing else removes after a kill.
        theirs = os.environ.get("SPARK_SUBMIT_OPTS", "")
        os.environ["SPARK_SUBMIT_OPTS"] = f'-Djava.io.tmpdir="{scratch}" {theirs}'
        java_names.remember()
        self._classes = ClassArchive(conf, spec.jars, scratch)
        super().__init__(conf, scratch)
        self._small = small
        options, interrupt = list(self._builder._options.items()), signal.getsignal(signal.SIGINT)
        variables = udfs.install_daemon(scratch) if small else {}
        with isolation.variables(variables), ThreadPoolExecutor() as aside:
            java = aside.submit(SparkContext._ensure_initialized, conf=SparkConf().setAll(options))
            meanwhile()
        java.result()
        if small:
            hashing.add_few_rows_here()
            _start_context(options)
        self._root = self._builder.getOrCreate()
        self._context = context = self._root.sparkContext
        _cancel_jobs_before(interrupt, context)
        self._jvm = context._jvm
        for logger, level in QUIET_LOGGERS.items():
            log4j = self._jvm.org.apache.logging.log4j
            log4j.core.config.Configurator.setLevel(logger, log4j.Level.toLevel(level))
        if spec.catalog:
            local_catalog.open_folder(Path(spec.catalog), self._jvm)
        self._is_local = context._jsc.sc().isLocal()
        self._udfs = udfs.Processes(context, scratch)
        self._hadoop = context._jsc.hadoopConfiguration()
        self._shared = self._root._jsparkSession.sharedState()
        self._interrupt = interrupt

    @contextmanager
    def from_copy(self) -> Iterator[None]:
        """A copy has the connection to Java, but none of the threads that served it."""
        ThreadSafeFinalizer.lock = threading.RLock()
        first, path = self._context, sys.path[:]
        # Nothing else frees the Java objects that the copy refers to when it ends.
        objects = first._gateway.java_gateway_server.getGateway().getBindings().keySet()
        before = self._jvm.java.util.HashSet(objects)
        # A new Python context around the same Java one gets accumulators of its own.
        SparkContext._active_spark_context = None
        self._context = self._root._sc = SparkContext(conf=first.getConf(), jsc=first._jsc)
        sys.path[:] = path
        _cancel_jobs_before(self._interrupt, self._context)
        yield
        if self.reusable:
            objects.retainAll(before)

    @contextmanager
    def fresh_session(self) -> Iterator[Any]:
        self._added = self._traces()
        session = self.session = self._root.newSession()
        self._activate(session)
        self._context.environment = self._udfs.begin_task()
        try:
            yield session
        finally:
            try:
                self._clean()
            except Exception:  # the task stopped Spark, or the JVM died
                self.reusable = False

    def ship(self, job: Job) -> None:
        if not self._is_local and (archive := udfs.code_archive(job, self._scratch)):
            # Not addPyFile: that would stay on the import path of every later task.
            self._context.addFile(str(archive))
            self._udfs.shipped = archive.name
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
        self._udfs.end_task()
        self._shared.cacheManager().clearCache()
        self._shared.globalTempViewManager().clear()
        scala.getLocalProperties().clear()

    def _traces(self) -> object:
        """What a task can change in the JVM for all later sessions."""
        scala = self._context._jsc.sc()
        added = (scala.listFiles(), scala.listJars(), scala.getCheckpointDir())
        util = self._jvm.java.util
        defaults = (util.TimeZone.getDefault(), util.Locale.getDefault())
        return [one.hashCode() for one in (*added, *defaults, self._hadoop.getPropsWithPrefix(""))]
