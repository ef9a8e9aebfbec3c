"""What runs on each side: the affected tasks and their upstream, and again where outputs differ."""

from __future__ import annotations

import itertools
import math
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from ubunye_ci.checks.inputs import InputResolver, Inputs
from ubunye_ci.checks.sandbox import Side
from ubunye_ci.checks.sandbox_run import SandboxRun
from ubunye_ci.core.errors import Failure
from ubunye_ci.project import datasets, tasks
from ubunye_ci.project.graph import DECLARED
from ubunye_ci.project.impact import Impact
from ubunye_ci.workers.pool import Pool
from ubunye_ci.workers.spark import defaults
from ubunye_ci.workers.spark.needs import needs_of


class Plan:
    def __init__(
        self, head: Side, base: Side | None, impact: Impact | None, wanted: Collection[str]
    ) -> None:
        """Affected tasks run on each side; the others run once, for both."""
        self._head, self._base, self._snapshot = head, base, head.folder / "scratch-before"
        self.affected = {*impact.reached, *impact.removed} if impact else set()
        renamed = impact.renamed if impact else {}
        self._numbers = itertools.count()
        self.head: dict[str, SandboxRun] = {}
        self.base: dict[str, SandboxRun] = {}
        #: Why the base as a whole cannot run.
        self.base_failure: str | None = None
        earlier: dict[str, Inputs] = {}
        if base:
            try:
                former = (renamed.get(name, name) for name in wanted if name in self.affected)
                both = [name for name in former if name in base.project.tasks]
                earlier = self._resolve(base, both, fallback=head)
            except Failure as failure:
                self.base_failure = str(failure)
        shared = [
            name for name in earlier if name not in self.affected and name in head.project.tasks
        ]
        self._plan(head, self._resolve(head, [*wanted, *shared]), self.head, {})
        try:
            if base:
                own = {name: inputs for name, inputs in earlier.items() if name not in shared}
                self._plan(base, own, self.base, {name: self.head[name] for name in shared})
        except Failure as failure:
            self.base, self.base_failure = {}, str(failure)
        for new, old in renamed.items():
            if old in self.base:
                self.base[new] = self.base.pop(old)
        if base and impact:
            self._share_inputs(base, impact.change.paths)

    def _share_inputs(self, base: Side, changed: Collection[str]) -> None:
        """Have the base read unchanged files from the head's copy: rows may hold a file's path."""
        touched = {
            base.root / part for name in map(Path, changed) for part in (name, *name.parents)
        }
        for run in self.base.values():
            for block in (s.block for s in run.inputs.all_sources if s.block and not s.is_live):
                dataset = datasets.of_path(str(block.get("path", "/")), run.task.request.workdir)
                if dataset.path.is_relative_to(base.root) and dataset.path not in touched:
                    twin = self._head.root / Path(*dataset.parts).relative_to(base.root)
                    block["path"] = str(twin)

    def _resolve(
        self, side: Side, names: Iterable[str], fallback: Side | None = None
    ) -> dict[str, Inputs]:
        """These tasks and all that feeds them, in an order that they can run in."""
        resolver, found = InputResolver(side, self.affected.__contains__, fallback), {}
        for name in (waiting := list(names)):
            if name not in found:
                found[name] = resolver.resolve(side.project.tasks[name])
                waiting += self._upstream(side, name, found[name])
        return {name: found[name] for name in side.project.graph.order(found)}

    def _upstream(self, side: Side, name: str, inputs: Inputs) -> list[str]:
        project = side.project
        declared = [n for n, link in project.graph.upstream[name].items() if link == DECLARED]
        return sorted({*inputs.upstream, *declared})

    def _plan(
        self,
        side: Side,
        resolved: dict[str, Inputs],
        runs: dict[str, SandboxRun],
        shared: dict[str, SandboxRun],
    ) -> None:
        blocks = [s.block for inputs in resolved.values() for s in inputs.all_sources if s.block]
        workdir = side.project.request.workdir
        paths = {workdir / str(b["path"]).partition("*")[0] for b in blocks if b.get("path")}
        small = defaults.files_are_small(paths) and all(
            t.spec is None or t.spec.small or t.spec.backend != "spark" for t in shared.values()
        )
        needs = {}
        for live in {inputs.live for inputs in resolved.values()}:
            alike = [name for name, inputs in resolved.items() if inputs.live == live]
            blocks = [s.block for name in alike for s in resolved[name].all_sources if s.block]
            users = [side.project.tasks[name] for name in alike]
            needs[live] = needs_of(users, blocks, tables=live, small=small and not live)
        for name, inputs in resolved.items():
            task = side.project.tasks[name]
            run = runs[name] = SandboxRun(side, task, inputs, self._new_folder(), None)
            run.sources = {n: runs.get(n) or shared[n] for n in self._upstream(side, name, inputs)}
            run.only_imports = not inputs.runnable or any(
                s.only_imports for s in run.sources.values()
            )
            run.is_shared = name not in self.affected
            if tasks.schema_problems(task):
                run.only_imports = False
            elif not run.only_imports:
                run.spec = side.spec(task, needs[inputs.live])
                run.needs = list(run.sources.values())
            elif side is self._head:
                run.spec = side.import_spec(task)

    def _new_folder(self) -> Path:
        return self._head.folder.parent / "data" / str(next(self._numbers))

    def run(self, pool: Pool) -> None:
        shared = [run for name, run in self.head.items() if name not in self.affected]
        own = [*self.base.values(), *(t for name, t in self.head.items() if name in self.affected)]
        pool.run(shared)
        # What the shared tasks left in their scratch folder, such as a model, feeds both sides.
        shutil.copytree(self._head.scratch, self._snapshot, symlinks=True)
        if self._base:
            self._base.reset_scratch(self._snapshot)
        pool.run(own)

    def repeat(self, pool: Pool, names: Collection[str]) -> dict[SandboxRun, SandboxRun]:
        """Run these tasks, and the affected ones that feed them, once more on each side."""
        again: dict[SandboxRun, SandboxRun] = {}
        for runs in (self.base, self.head):
            needed = {t for name in names for t in (runs[name], *runs[name].ancestors())}
            for first in (t for t in runs.values() if t in needed and t.task.id in self.affected):
                second = again[first] = SandboxRun(
                    first.side, first.task, first.inputs, self._new_folder(), first.spec
                )
                second.sources = {
                    name: again.get(source, source) for name, source in first.sources.items()
                }
                second.needs = list(second.sources.values())
                second.not_before = math.floor(first.ended) + 1.01  # a clock may tick in seconds
        for side in {run.side for run in again}:
            side.reset_scratch(self._snapshot)
        pool.run(list(again.values()))
        return again
