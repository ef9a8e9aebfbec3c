"""Capturing the first rows of a live input as a fixture."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from typing import Any

from ubunye_ci.checks import fixtures
from ubunye_ci.checks.sandbox_run import parquet
from ubunye_ci.core import temporary
from ubunye_ci.core.errors import UsageError, did_you_mean
from ubunye_ci.core.files import write_whole
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.project import spark_settings
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import FIXTURES, Packs
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers import specs
from ubunye_ci.workers.steps import Step


def sources(
    project: Project, task: Task, names: Collection[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each fixture's name with the block that reads it: for the named inputs, or all that need one."""
    blocks, packs = task.blocks("inputs"), Packs(project)
    for name in names:
        if name not in blocks:
            hint = did_you_mean(name, blocks) or f" It has: {', '.join(blocks)}."
            raise UsageError(f"{task.id} has no input '{name}'.{hint}")
    for name, block in blocks.items():
        read = task.reads[name]
        served = [d for d in read if packs.data(d) or project.graph.written_by_others(task, d)]
        if name not in names and (names or (read and served == read)):
            continue
        if block.get("format") == "binary":
            raise UsageError(
                f"'{name}' reads whole files. Copy a few into {task.path}/{FIXTURES}/{name}/."
            )
        if block.get("sql") and block["format"] != "jdbc" and all(p.kind == "table" for p in read):
            # Its tables, not its result, so that the query itself is checked.
            wanted = read if names else [dataset for dataset in read if dataset not in served]
            yield from (
                (p.text, {"format": "hive", "sql": f"SELECT * FROM {p.text}"}) for p in wanted
            )
        else:
            yield name, block


class FixtureCapture(Step):
    def __init__(self, task: Task, name: str, block: dict[str, Any], rows: int) -> None:
        self.task, self._block, self._rows = task, block, rows
        self.title, self.spec = name, specs.for_run([task])[task.id]
        self.path = task.folder / FIXTURES / f"{fixtures.file_stem(name)}.parquet"
        self.outcome, self._held = Outcome(), ExitStack()

    def begin(self) -> Job:
        self._folder = self._held.enter_context(temporary.folder())
        job = specs.job(self.task, spark_settings.split(spark_settings.of_task(self.task))[1])
        target = parquet((self._folder / "rows").as_uri(), mode="overwrite")
        job.config["CONFIG"] = {"inputs": {"rows": self._block}, "outputs": {"rows": target}}
        job.sample_rows = self._rows
        return job

    def end(self, outcome: Outcome) -> None:
        # A limit leaves Spark one partition, so there is one file.
        written = next(self._folder.glob("rows/[!._]*.parquet"), None)
        self.outcome, self.passed = outcome, written is not None and not outcome.faults
        if self.passed and written:
            write_whole(self.path, written.read_bytes())
        self._held.close()
