"""The local catalog: a Hive metastore in Derby files, with its tables beside it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ubunye_ci.core.files import write_whole
from ubunye_ci.engine.job import Job
from ubunye_ci.installer import cache
from ubunye_ci.workers.protocol import Spec, Work
from ubunye_ci.workers.spark import table_names
from ubunye_ci.workers.spark.name_patches import NamePatches

_LOCATIONS = {"DBS": "DB_LOCATION_URI", "SDS": "LOCATION", "SERDE_PARAMS": "PARAM_VALUE"}
_held: dict[Path, Any] = {}


def open_folder(folder: Path, java: Any) -> None:
    """Wait for the catalog, which one JVM can have open, and keep it until this process ends."""
    write_whole(folder / ".gitignore", "*\n")
    if folder not in _held:
        _held[folder] = cache.locked(str(folder / "lock"))
        _held[folder].__enter__()
    java.java.lang.System.setProperty("derby.stream.error.file", str(folder / "derby.log"))
    was = folder / "location"
    if was.exists() and (old := was.read_text("utf-8")) != str(folder):
        _move(old, str(folder), java)
    write_whole(was, str(folder))


def _move(old: str, new: str, java: Any) -> None:
    """Hive keeps whole paths, so a copy of the project would write into the original's tables."""
    if not Path(new, "metastore").exists():
        return
    old, new = (java.org.apache.hadoop.fs.Path(f"file:{path}/").toString() for path in (old, new))
    connection = java.java.sql.DriverManager.getConnection(f"jdbc:derby:{new[5:]}/metastore")
    for table, column in _LOCATIONS.items():
        text = f"CAST({column} AS VARCHAR(4000))"
        update = connection.prepareStatement(
            f"UPDATE {table} SET {column} = CAST(? AS VARCHAR(4000)) || SUBSTR({text}, ?) "
            f"WHERE LOCATE(CAST(? AS VARCHAR(4000)), {text}) = 1"
        )
        update.setString(1, new)
        update.setInt(2, len(old) + 1)
        update.setString(3, f"{old}/")
        update.executeUpdate()
    connection.close()


@contextmanager
def serving(spark: Any, spec: Spec, work: Work) -> Iterator[None]:
    """Wraps one piece of work. Where there is no local catalog, it may still refuse new tables."""
    refuses = isinstance(work, Job) and work.tables_vanish
    with ExitStack() as patches:
        if spark is not None and (spec.catalog or refuses):
            NamePatches(spark, may_create=not refuses).apply(patches)
        yield


def explained(message: str, spec: Spec, job: Job) -> str:
    """Spark's message about a table, in the user's own names and with the remedy."""
    if spec.catalog or job.tables_vanish:
        return table_names.as_written(message)
    if "REQUIRES_SINGLE_PART_NAMESPACE" not in message:
        return message
    if job.lease is None and not spec.single:
        return (
            f"{message}\nThe sandbox serves a task's inputs, but no table that its code reads by "
            "itself. Declare the table as an input in config.yaml."
        )
    return (
        f"{message}\nSpark has no catalog of that name. Define it with spark.sql.catalog.NAME or, "
        "to keep tables on this machine, set `spark: {catalog: local}` in ubunye-ci.yaml."
    )
