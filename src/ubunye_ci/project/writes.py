"""What writing an output does to its destination, as the engine's writers would do it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from ubunye_ci.project import spark_settings
from ubunye_ci.project.tasks import Task


class Effect(Enum):
    """What becomes of a destination that holds rows already."""

    APPENDS = auto()
    REPLACES_ALL = auto()
    #: The partitions that the new rows fall in, or the rows that `replace_where` matches.
    REPLACES_SOME = auto()
    MERGES = auto()
    IGNORES = auto()
    #: `errorifexists`, or a mode that the engine does not know.
    FAILS = auto()


_EFFECTS = {
    "append": Effect.APPENDS,
    "overwrite": Effect.REPLACES_ALL,
    "overwrite_partitions": Effect.REPLACES_SOME,
    "merge": Effect.MERGES,
    "ignore": Effect.IGNORES,
}


@dataclass(frozen=True)
class Write:
    mode: str
    #: Empty for a database or a service, which is given no files.
    file_format: str
    effect: Effect
    partition_by: tuple[str, ...]
    #: These three are as configured, whether or not the mode and the backend use them.
    merge_keys: tuple[str, ...]
    replace_where: str
    dynamic_partitions: bool

    @property
    def changes_rows(self) -> bool:
        """Whether it may replace rows that an earlier write left."""
        return self.effect in (Effect.REPLACES_ALL, Effect.REPLACES_SOME, Effect.MERGES)


def of_task(task: Task) -> dict[str, Write]:
    return {name: of_output(task, name) for name in task.writes}


def of_output(task: Task, output: str) -> Write:
    block = task.blocks("outputs")[output]
    given = block["options"] if isinstance(block.get("options"), dict) else {}
    options = {str(key).lower(): value for key, value in given.items()}  # as Spark reads them
    mode = str(block.get("mode") or "append").strip().lower()
    file_format, partition_by = _file_format(block), _columns(block.get("partitionBy"))
    session = spark_settings.declared(task).get("spark.sql.sources.partitionOverwriteMode")
    dynamic = str(options.get("partitionoverwritemode", session)).lower() == "dynamic"
    effect = _EFFECTS.get(mode, Effect.FAILS)
    if effect is Effect.REPLACES_ALL and task.backend != "pandas":
        # `overwrite` hands Spark the options, but not `replace_where`. Spark drops a table that is
        # not Delta before it writes it again.
        is_delta = file_format == "delta"
        dropped = not is_delta and any(dataset.kind == "table" for dataset in task.writes[output])
        if (is_delta and options.get("replacewhere")) or (dynamic and partition_by and not dropped):
            effect = Effect.REPLACES_SOME
    return Write(
        mode,
        file_format,
        effect,
        partition_by,
        merge_keys=_columns(block.get("merge_keys") or given.get("merge_keys")),
        replace_where=str(block.get("replace_where") or options.get("replacewhere") or ""),
        dynamic_partitions=dynamic and bool(partition_by),
    )


def _file_format(block: dict[str, Any]) -> str:
    connector = str(block.get("format"))
    fixed = {"delta": "delta", "jdbc": "", "rest_api": ""}
    default = "delta" if connector == "unity" else "parquet"
    return fixed.get(connector, str(block.get("file_format") or default).lower())


def _columns(value: object) -> tuple[str, ...]:
    names = value if isinstance(value, list) else str(value or "").split(",")
    return tuple(filter(None, (str(name).strip() for name in names)))
