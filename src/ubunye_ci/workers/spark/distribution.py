"""The Spark that an environment holds, and a Java that it runs on."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.core.errors import Failure

#: The Javas that each Spark's documentation names. Those in between run it too.
_JAVAS = {"3.5": (8, 11, 17), "4.0": (17, 21), "4.1": (17, 21)}
_NEWEST = (17, 21, 25)


@dataclass(frozen=True)
class Distribution:
    #: Its own jars.
    folder: Path
    version: str
    scala: str
    hadoop: str

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])


@cache
def find(python: str, spark_home: str | None) -> Distribution:
    if spark_home:
        home = Path(spark_home)
    elif python == sys.executable:
        package = importlib.util.find_spec("pyspark")
        home = Path(str(package and package.origin)).parent
    else:
        environment = Path(python).parents[1]
        home = next(environment.glob("[Ll]ib/**/site-packages")) / "pyspark"
    names = " ".join(jar.name for jar in (home / "jars").glob("*.jar"))
    core = re.search(r"\bspark-core_([\d.]+)-(\S+)\.jar", names)
    hadoop = re.search(r"\bhadoop-(?:client-api|common)-(\d\S+)\.jar", names)
    if not core:
        raise Failure(f"{home} holds no Spark: its jars are missing. Mend or unset SPARK_HOME.")
    return Distribution(home / "jars", core[2], core[1], hadoop[1] if hadoop else "")


def java_home(environment: Mapping[str, str], spark: Distribution | None = None) -> Path:
    """The first Java on this machine that suits the Spark; without one, any Java."""
    suits = _JAVAS.get(spark.minor, _NEWEST) if spark else _NEWEST
    seen = []
    for home in _homes(environment):
        version = _version(home)
        if version and (not spark or suits[0] <= version <= suits[-1]):
            return home
        seen.append(f"{home} is Java {version}" if version else f"{home} holds no Java that runs")
    wanted = f"{', '.join(map(str, suits[:-1]))} or {suits[-1]}"
    raise Failure(
        f"Spark {f'{spark.version} ' if spark else ''}needs Java {wanted}, and "
        f"{'; '.join(dict.fromkeys(seen)) or 'there is none in JAVA_HOME or on PATH'}. "
        "Install one and set JAVA_HOME, or use --backend pandas."
    )


def _homes(environment: Mapping[str, str]) -> Iterator[Path]:
    # Hosted runners name each Java that they have, as in JAVA_HOME_17_X64.
    runners = sorted(name for name in environment if re.fullmatch(r"JAVA_HOME_\d+_\w+", name))
    yield from (Path(environment[n]) for n in ("JAVA_HOME", *runners) if environment.get(n))
    path = environment.get("PATH", "")
    if not shutil.which("java", path=path):
        platforms.enter().provide_java()
    for folder in path.split(os.pathsep):
        if folder and (java := shutil.which("java", path=folder)):
            yield Path(java).resolve().parents[1]


@cache
def _version(home: Path) -> int | None:
    if not (java := shutil.which("java", path=home / "bin")):
        return None
    if (home / "release").is_file():
        said = (home / "release").read_text(errors="replace")
    else:  # a version manager's script, or the `java` of macOS that only says there is none
        said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'(?:JAVA_VERSION=|version )"(?:1\.)?(\d+)', said)
    return int(found[1]) if found else None
