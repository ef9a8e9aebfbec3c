"""What is asked of the engine for one attempt, and what comes back. Both travel as JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Job:
    run_id: str
    task_id: str
    folder: str
    #: Rendered, without its ORCHESTRATION section.
    config: dict[str, Any]
    variables: dict[str, Any]
    backend: str
    import_paths: list[str] = field(default_factory=list)
    orchestration: Any = None
    #: The Spark settings that a session can take; the rest belong to the worker's JVM.
    spark_conf: dict[str, str] = field(default_factory=dict)
    catalog: str | None = None
    schema: str | None = None
    #: Code that a remote Spark's Python workers may import.
    shipped: list[str] = field(default_factory=list)
    #: What names the batch for the engine's lease on this checkout; None takes no lease.
    lease: dict[str, Any] | None = None
    #: Takes the lease's place: `module:function(Appends, argument)`, a context manager.
    guard: tuple[str, Any] | None = None
    rerun: bool = False
    #: Only validate the config and import the transform.
    import_only: bool = False
    #: In place of the transform, pass on this many rows of each input.
    sample_rows: int | None = None
    #: In the sandbox: by path, the partition values (or globs) that reading it stands for.
    partitions: dict[str, dict[str, str]] = field(default_factory=dict)
    #: In the sandbox: input blocks that stand in for tables, by temporary view name.
    views: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def mode(self) -> str:
        return str(self.variables["mode"])


@dataclass
class Fault:
    rule: str
    message: str
    #: Where in the user's code, if it was there.
    file: str | None = None
    line: int | None = None
    #: Otherwise, the nested keys of config.yaml that it is about.
    keys: list[Any] = field(default_factory=list)


@dataclass
class Outcome:
    #: None when the worker did not live to write one.
    record: dict[str, Any] | None = None
    faults: list[Fault] = field(default_factory=list)
    #: Stopped from outside: by a cancel, a timeout or a kill.
    interrupted: bool = False
    #: Outputs that were begun, each with `written` or `unknown`.
    outputs: dict[str, str] = field(default_factory=dict)
    #: Values fetched for `secret://` references.
    secrets: list[str] = field(default_factory=list)
    #: The start and the end of what was printed, with the count of bytes left out between.
    log: tuple[str, int, str] = ("", 0, "")
    #: What a call, or a job's guard, gave back.
    value: Any = None
