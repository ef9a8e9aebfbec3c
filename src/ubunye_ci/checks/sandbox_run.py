"""One run of one task in the sandbox."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ubunye_ci.checks.inputs import Inputs, InputSource
from ubunye_ci.checks.sandbox import Side
from ubunye_ci.core.findings import Finding
from ubunye_ci.engine.job import Job, Outcome
from ubunye_ci.project import datasets, lfs, spark_settings
from ubunye_ci.project.tasks import Task
from ubunye_ci.workers import specs
from ubunye_ci.workers.protocol import Spec
from ubunye_ci.workers.steps import Step

_WITHHELD = "may quote live data, so it is left out. Pass --samples to see it."
#: The faults whose words are all our own.
_QUOTE_NOTHING = ("timeout", "worker-died", "worker-failed", "invalid-config", "cancelled")


class SandboxRun(Step):
    """A task that lacks an input is only imported, and does not pass."""

    def __init__(
        self, side: Side, task: Task, inputs: Inputs, folder: Path, spec: Spec | None
    ) -> None:
        self.side, self.task, self.inputs, self.folder, self.spec = side, task, inputs, folder, spec
        self.title, self.timeout = f"{task.id} ({side.name})", task.settings.timeout
        #: The runs whose outputs it reads, by task id.
        self.sources: Mapping[str, SandboxRun] = {}
        self.only_imports = False
        self.lfs_pointers: list[Finding] = []
        #: The change does not reach it, so this one run serves both sides.
        self.is_shared = False
        self.outcome: Outcome | None = None
        self.blocked_by: SandboxRun | None = None
        self.ended = 0.0
        #: It must not start before this time.
        self.not_before = 0.0

    def begin(self) -> Job | None:
        for name, source in {**self.inputs.by_name, **self.inputs.views}.items():
            if path := (source.block or {}).get("path"):
                read = datasets.of_path(str(path), self.side.workdir)
                most = lfs.MOST_FILES if source.is_live else None  # the copy holds no lake
                self.lfs_pointers += lfs.problems(self.side.project, self.task, name, read, most)
        if self.spec is None or self.lfs_pointers:
            self.passed = False
            return None
        task, live = self.task, self.inputs.live
        conf = self.side.spark_conf(task, live=live)
        job = specs.job(task, spark_settings.split(conf)[1])
        job.catalog, job.schema = (job.catalog, job.schema) if live else (None, None)
        job.import_only = self.only_imports
        outputs = {name: parquet(self.output(name), mode="overwrite") for name in task.writes}
        inputs = {name: parquet(self.folder) for name in task.reads}
        if not self.only_imports:
            time.sleep(max(0, self.not_before - time.time()))
            inputs, job.views = (
                {name: self._block(source, job) for name, source in sources.items()}
                for sources in (self.inputs.by_name, self.inputs.views)
            )
        job.config["CONFIG"] = {**job.config["CONFIG"], "inputs": inputs, "outputs": outputs}
        return job

    def end(self, outcome: Outcome) -> None:
        if self.reads_live_data and not (self.side.access.samples or self.only_imports):
            _withhold_cells(outcome)
        self.outcome, self.ended = outcome, time.time()
        self.passed = not outcome.faults and not self.only_imports

    def block(self, cause: Step | None) -> None:
        self.blocked_by = cause if isinstance(cause, SandboxRun) else None

    @property
    def first_failure(self) -> SandboxRun:
        """This run, or the one upstream that kept it from starting."""
        run = self
        while run.blocked_by:
            run = run.blocked_by
        return run

    @property
    def record(self) -> dict[str, Any]:
        return (self.outcome and self.outcome.record) or {}

    @property
    def hashes(self) -> dict[str, str | None]:
        return {output["name"]: output["data_hash"] for output in self.record["outputs"]}

    @property
    def reads_live_data(self) -> bool:
        """Whether it, or anything that feeds it, read from outside the repository."""
        return any(run.inputs.live for run in (self, *self.ancestors()))

    def ancestors(self) -> list[SandboxRun]:
        found = dict.fromkeys(self.sources.values())
        for run in (waiting := list(found)):
            new = [source for source in run.sources.values() if source not in found]
            found.update(dict.fromkeys(new))
            waiting += new
        return list(found)

    def output(self, name: str) -> Path:
        # Numbered, since an output's name may be any text.
        return self.folder / f"output-{list(self.task.writes).index(name)}"

    def files(self, name: str) -> list[Path]:
        return sorted(self.output(name).glob("[!._]*.parquet")) if name in self.task.writes else []

    def _block(self, source: InputSource, job: Job) -> dict[str, Any]:
        if source.block:
            return source.block
        union = self.folder / f"input-{self.inputs.all_sources.index(source)}"
        for number, each in enumerate(source.outputs):
            # Spark turns `name=value` folders into columns, as it would with the real layout.
            folder = union.joinpath(*(part for part in each.below if "=" in part))
            folder.mkdir(parents=True, exist_ok=True)
            for file in self.sources[each.task].files(each.output):
                if not (link := folder / f"{number}-{file.name}").exists():
                    os.link(file, link)
        if source.partition:
            job.partitions[str(union)] = source.partition
        merged = len(source.outputs) > 1 and self.task.backend == "spark"
        return parquet(union, options={"mergeSchema": "true"} if merged else {})


def _withhold_cells(outcome: Outcome) -> None:
    """Drop all text that the task or the engine wrote: no cell can be told from other words."""
    results = (outcome.record or {}).get("expectations") or []
    for result in results:
        if result.get("detail"):
            result["detail"] = f"it is broken. The detail {_WITHHELD}".rstrip(".")
    broken = ", ".join(r["rule"] for r in results if not r["passed"] and r["severity"] == "fail")
    for fault in (fault for fault in outcome.faults if fault.rule not in _QUOTE_NOTHING):
        kind = re.match(r"[A-Z]\w*(Error|Exception)(?=:|$)", fault.message)
        what = f"Expectation {broken}" if broken else kind[0] if kind else "The task failed"
        fault.message, fault.snippet = f"{what}: the message {_WITHHELD}", None
    outcome.log = (f"The log {_WITHHELD}" if outcome.log[0].strip() else "", 0, "")


def parquet(path: Path | str, **more: Any) -> dict[str, Any]:
    return {"format": "s3", "path": str(path), "file_format": "parquet", **more}
