"""What is asked of the engine for one attempt, and what comes back."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from ubunye_ci.engine.outputs import Outputs

WriteState = Literal["written", "not written", "unknown"]


class WriteGuard(Protocol):
    def __call__(self, outputs: Outputs) -> AbstractContextManager[Callable[[], None]]:
        """Wraps the transform and the writes, and gives the function that writes the outputs."""


@dataclass
class Script:
    file: str
    #: Each rendered statement of a .sql file, after the line that it starts on. None for Python.
    statements: list[tuple[int, str]] | None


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
    #: Its Python files, where they are known.
    code: list[str] = field(default_factory=list)
    #: Those that a remote Spark's Python workers may import.
    shipped: list[str] = field(default_factory=list)
    #: What names the batch for the engine's lease on this checkout; None takes no lease.
    lease: dict[str, Any] | None = None
    guard: WriteGuard | None = None
    rerun: bool = False
    before: list[Script] = field(default_factory=list)
    after: list[Script] = field(default_factory=list)
    #: The outputs that are Delta tables.
    delta: list[str] = field(default_factory=list)
    #: Who runs it, for people to read in a ledger or a commit. It holds no secret.
    about: dict[str, Any] = field(default_factory=dict)
    #: Its catalog will not outlast the machine, so it must make no table there.
    tables_vanish: bool = False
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
    #: Lines for the user to copy.
    snippet: str | None = None


@dataclass
class Outcome:
    #: None when the worker did not live to write one.
    record: dict[str, Any] | None = None
    faults: list[Fault] = field(default_factory=list)
    warnings: list[Fault] = field(default_factory=list)
    #: Stopped from outside: by a cancel, a timeout or a kill.
    interrupted: bool = False
    #: The outputs that this attempt began.
    outputs: dict[str, WriteState] = field(default_factory=dict)
    #: The outputs as other attempts at the batch left them.
    earlier: dict[str, WriteState] = field(default_factory=dict)
    #: The outputs that a person must settle if they stay unknown; the store and key to do it by.
    claimed: list[str] = field(default_factory=list)
    ledger: tuple[str, str] = ("", "")
    #: For each Delta output that was written, the record's `delta`.
    versions: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Values fetched for `secret://` references.
    secrets: list[str] = field(default_factory=list)
    #: The start and the end of what was printed, with the count of bytes left out between.
    log: tuple[str, int, str] = ("", 0, "")
    #: What a `FunctionCall` returned.
    value: Any = None
