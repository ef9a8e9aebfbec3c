"""A class-data archive for Spark's JVM, which saves it parsing 15,000 classes at every start.

Making one costs more than it saves in a single call. So the first JVM only lists its classes.
A later call that finds the list knows that the cache lasts, and makes the archive while it works.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import digest_of
from ubunye_ci.installer import cache, environments
from ubunye_ci.workers.spark import distribution
from ubunye_ci.workers.spark.tuning import QUICK_JAVA

_OPTIONS, _CLASS_PATH = "spark.driver.defaultJavaOptions", "spark.driver.extraClassPath"
_LIST, _ARCHIVE, _JARS = "classes.txt", "classes.jsa", "class-path.txt"


class ClassArchive:
    def __init__(self, conf: dict[str, str], more: Sequence[str], scratch: Path) -> None:
        """Puts the `more` jars on the class path in `conf`, and adds its options if they are ours."""
        self._listing: Path | None = None
        self._making: threading.Thread | None = None
        usable = conf.get(_OPTIONS) == QUICK_JAVA and _CLASS_PATH not in conf and os.name != "nt"
        if more:
            conf[_CLASS_PATH] = os.pathsep.join(more)
        if not (usable and environments.is_private()):
            return
        self._java = Path(os.environ["JAVA_HOME"], "bin/java").resolve()
        own = distribution.find(sys.executable, os.environ.get("SPARK_HOME")).folder
        self._jars = [*map(Path, more), *sorted(own.glob("*.jar"))]
        stamps = {str(path): int(path.stat().st_mtime) for path in (self._java, *self._jars)}
        self._key = digest_of(stamps)[-12:]
        if archive := cache.found(f"jvm-archive-{self._key}"):
            first = (archive / _JARS).read_text(encoding="utf-8").split(os.pathsep)
            conf[_CLASS_PATH] = os.pathsep.join(dict.fromkeys([*first, *more]))
            conf[_OPTIONS] += f' "-XX:SharedArchiveFile={archive / _ARCHIVE}" -Xlog:cds*=off'
        elif listed := cache.found(f"jvm-classes-{self._key}"):
            self._making = threading.Thread(target=self._make, args=[listed / _LIST], daemon=True)
            self._making.start()
        else:
            self._listing = scratch / _LIST
            conf[_OPTIONS] += f' "-XX:DumpLoadedClassList={self._listing}"'

    def finish(self) -> None:
        if self._making:
            self._making.join()
        # The list is worth keeping only from a JVM that got as far as running a query.
        text = self._listing.read_text() if self._listing and self._listing.exists() else ""
        if "/FileFormatWriter" in text:

            def keep(folder: Path) -> None:
                folder.mkdir(parents=True)
                (folder / _LIST).write_text(text[: text.rindex("\n") + 1])

            with suppress(Failure):
                cache.built(f"jvm-classes-{self._key}", keep)

    def _make(self, listed: Path) -> None:
        def dump(folder: Path) -> None:
            # If it fails, the folder stays empty: Java then starts as usual, and we do not retry.
            folder.mkdir(parents=True)
            class_path = _class_path(self._jars, listed)
            (folder / _JARS).write_text(class_path, encoding="utf-8")
            files = [
                f"-XX:SharedClassListFile={listed}",
                f"-XX:SharedArchiveFile={folder / _ARCHIVE}",
            ]
            command = [
                str(self._java),
                "-Xshare:dump",
                "-XX:+UseSerialGC",
                *files,
                "-cp",
                class_path,
            ]
            subprocess.run(
                command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )

        with suppress(Failure):
            cache.built(f"jvm-archive-{self._key}", dump)


def _class_path(jars: list[Path], listed: Path) -> str:
    """The jars that hold the listed classes. Java searches them in order, so the fullest lead.

    An archive fits one order of jars, so these also go before Spark's own `jars/*`.
    """
    wanted = {f"{line.partition(' ')[0]}.class" for line in listed.read_text().splitlines()}
    held = {}
    for jar in jars:
        with zipfile.ZipFile(jar) as archive:
            held[str(jar)] = len(wanted.intersection(archive.namelist()))
    return os.pathsep.join(sorted(filter(held.get, held), key=lambda jar: -held[jar]))
