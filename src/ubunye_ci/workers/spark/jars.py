"""The jars for a JVM: those that the user names, and ours for the connectors that they lack."""

from __future__ import annotations

import glob
import json
import os
import re
import sys
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.core.files import digest_of
from ubunye_ci.installer import cache as cached
from ubunye_ci.project import spark_settings
from ubunye_ci.workers.spark import connectors, distribution
from ubunye_ci.workers.spark.connectors import DELTA, Connector
from ubunye_ci.workers.spark.distribution import Distribution

#: By coordinates, the path and checksum of each jar that they need. bin/lock writes it.
LOCK = Path(cached.__file__).with_name("locks") / "jars.json"
_PACKAGES, _LIST = "spark.jars.packages", "jars.txt"
_FILES = ("spark.jars", "spark.driver.extraClassPath")
_COORDINATES = re.compile(r"[\w.-]+:[\w.-]+:[^\s:]+")
_unavailable: dict[str, Failure] = {}


class Jars:
    def __init__(
        self, spark: Distribution, conf: Mapping[str, str], environment: Mapping[str, str]
    ) -> None:
        self.spark, self.environment = spark, environment
        self.conf = spark_settings.with_launcher(conf, environment)
        #: What we add to the class path.
        self.files: list[str] = []
        self._added: list[Connector] = []
        packages = self._listed(_PACKAGES)
        if wrong := [one for one in packages if not _COORDINATES.fullmatch(one)]:
            raise UsageError(f"The package '{wrong[0]}' is not written as group:artifact:version.")
        #: Whether `files` holds the user's packages. Those of the launcher, settings for Ivy and
        #: versions that move are for Spark to follow at every start.
        self.has_packages = bool(packages) and not (
            _PACKAGES in spark_settings.with_launcher({}, environment)
            or "spark.jars.ivySettings" in self.conf
            or re.search(r"SNAPSHOT|latest\.|[+\[(]", self.conf[_PACKAGES])
        )
        if self.has_packages:
            self.files += self._fetched(packages, self._listed("spark.jars.excludes"), None)

    def add(self, connector: Connector) -> None:
        """Raises if our jars for it are needed and cannot be fetched."""
        if not self.has(connector):
            if not (coordinates := connector.coordinates(self.spark)):
                return
            self.files += self._fetched([coordinates], connector.excluded, connector)
        self._added.append(connector)

    def settings(self, conf: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
        """A JVM's settings, with those that its connectors need where the user has given none."""
        ours, key = connectors.settings(self._added, environment), "spark.sql.extensions"
        found = {name: value for name, value in ours.items() if name not in self.conf} | dict(conf)
        if key in ours:
            found[key] = ",".join(dict.fromkeys([*self._listed(key), ours[key]]))
        return {
            name: value
            for name, value in found.items()
            if not (name == _PACKAGES and self.has_packages)
        }

    def with_python(self) -> tuple[str, ...]:
        """Our jars that also hold a Python package, as Delta's does."""
        return tuple(file for file in self.files if _holds_python(file))

    def has(self, connector: Connector) -> bool:
        named = [*self._listed(_FILES[0]), *self._listed(_FILES[1], os.pathsep)]
        unresolved = [] if self.has_packages else self._listed(_PACKAGES)
        elsewhere = [one for one in named if re.match(r"(?!file:)\w\w+:", one)] + unresolved
        local = [re.sub(r"^file:(//)?", "", one) for one in named if one not in elsewhere]
        if not (connector.package or connector is DELTA):
            own = map(str, self.spark.folder.glob("*.jar"))
            return bool(elsewhere) or _hold([*self.files, *local, *own], connector.java_class)
        artifact = "delta-spark" if connector is DELTA else re.split("[:_]", connector.package)[1]
        by_name = [*elsewhere, *os.listdir(self.spark.folder)]
        return any(re.search(rf"(^|[/:]){artifact}[-_:]", one) for one in by_name) or _hold(
            [*self.files, *local], connector.java_class
        )

    def _listed(self, key: str, separator: str = ",") -> list[str]:
        return [one.strip() for one in self.conf.get(key, "").split(separator) if one.strip()]

    def _fetched(
        self, coordinates: Sequence[str], excluded: Collection[str], connector: Connector | None
    ) -> list[str]:
        label = re.sub(r"\W", "-", coordinates[0].split(":")[1])
        named = self._listed("spark.jars.repositories")
        # Two private repositories may hold different jars of one name.
        key = digest_of([coordinates, excluded, self.spark.version, *named])
        name = f"jars-{label}-{key[-12:]}"
        what = connector.name if connector else ", ".join(coordinates)

        def build(folder: Path) -> None:
            from ubunye_ci.workers.spark import maven, resolver

            folder.mkdir(parents=True)
            repositories = maven.Repositories(self.environment, named)
            locked = json.loads(LOCK.read_bytes()).get(coordinates[0]) if connector else None
            try:
                for path, checksum in (locked or {}).items():
                    if not repositories.fetch(path, folder / resolver.file_name(path), checksum):
                        raise maven.Unreachable(f"no repository has {path}")
                if not connector:
                    repositories.also_spark_packages()
                java = distribution.java_home(self.environment, self.spark)
                paths = locked or resolver.resolve(
                    coordinates, list(excluded), self.spark, java, repositories, folder
                )
            except maven.Unreachable as trouble:
                _unavailable[name] = Failure(
                    f"The jars for {what} are not in the cache and cannot be fetched: {trouble}. "
                    "Name a mirror in ~/.m2/settings.xml, or the files under spark.jars."
                )
                raise _unavailable[name] from None
            (folder / _LIST).write_text("\n".join(map(resolver.file_name, paths)))
            print(f"Fetched the jars for {what}", file=sys.stderr, flush=True)

        if name in _unavailable:
            raise _unavailable[name]
        folder = cached.built(name, build)
        return [str(folder / jar) for jar in (folder / _LIST).read_text().split()]


@cache
def _holds_python(jar: str) -> bool:
    return any(name.endswith(".py") for name in _names(jar))


def _hold(files: Collection[str], java_class: str) -> bool:
    wanted = f"{java_class.replace('.', '/')}.class"
    return any(
        wanted in _names(file) for pattern in files for file in glob.glob(pattern) or [pattern]
    )


@cache
def _names(jar: str) -> frozenset[str]:
    # The AWS SDK's jar lists 400,000 classes, and none that we look for.
    with suppress(OSError, zipfile.BadZipFile):
        if not re.search(r"bundle-[\d.]+\.jar$", jar):
            with zipfile.ZipFile(jar) as archive:
                return frozenset(archive.namelist())
    return frozenset()
