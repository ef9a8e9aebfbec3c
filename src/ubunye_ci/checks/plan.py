"""Planning what runs on each side: the affected tasks, and all that feeds them."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable
from pathlib import Path

from ubunye_ci.checks.inputs import InputResolver, Inputs
from ubunye_ci.checks.sandbox import Side
from ubunye_ci.checks.sandbox_run import SandboxRun
from ubunye_ci.core.errors import Failure
from ubunye_ci.project import datasets, tasks
from ubunye_ci.project.graph import DECLARED
from ubunye_ci.project.impact import Impact
from ubunye_ci.workers import specs
from ubunye_ci.workers.spark import defaults


class Plan:
    def __init__(
        self, head: Side, base: Side | None, impact: Impact | None, wanted: Collection[str]
    ) -> None:
        """Affected tasks run on each side; the others run once, for both."""
        self._head, self._base = head, base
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
                earlier = self._wire(
                    base, both, InputResolver(base, self.affected.__contains__, spare=head)
                )
            except Failure as failure:
                self.base_failure = str(failure)
        shared = [
            name for name in earlier if name not in self.affected and name in head.project.tasks
        ]
        wirings = self._wire(
            head, [*wanted, *shared], InputResolver(head, self.affected.__contains__)
        )
        self._plan(head, wirings, self.head, {})
        try:
            if base:
                own = {name: wiring for name, wiring in earlier.items() if name not in shared}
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
        for trial in self.base.values():
            for block in (
                feed.block for feed in trial.wiring.feeds if feed.block and not feed.is_live
            ):
                place = datasets.of_path(str(block.get("path", "/")), trial.task.request.workdir)
                if place.path.is_relative_to(base.root) and place.path not in touched:
                    twin = self._head.root / Path(*place.parts).relative_to(base.root)
                    block["path"] = str(twin)

    def _wire(self, side: Side, names: Iterable[str], wirer: InputResolver) -> dict[str, Inputs]:
        """These tasks and all that feeds them, in an order that they can run in."""
        found: dict[str, Inputs] = {}
        for name in (waiting := list(names)):
            if name not in found:
                found[name] = wirer.wire(side.project.tasks[name])
                waiting += self._feeders(side, name, found[name])
        return {name: found[name] for name in side.project.graph.order(found)}

    def _feeders(self, side: Side, name: str, wiring: Inputs) -> list[str]:
        project = side.project
        declared = [n for n, link in project.graph.upstream[name].items() if link == DECLARED]
        return sorted({*wiring.feeders, *declared})

    def _plan(
        self,
        side: Side,
        wirings: dict[str, Inputs],
        trials: dict[str, SandboxRun],
        shared: dict[str, SandboxRun],
    ) -> None:
        feeds = [feed for wiring in wirings.values() for feed in wiring.feeds if feed.block]
        workdir = side.project.request.workdir
        paths = {
            workdir / str(feed.block["path"]).partition("*")[0]
            for feed in feeds
            if feed.block and feed.block.get("path")
        }
        small = defaults.files_are_small(paths) and all(
            t.spec is None or t.spec.small or t.spec.backend != "spark" for t in shared.values()
        )
        for name, wiring in wirings.items():
            task = side.project.tasks[name]
            trial = trials[name] = SandboxRun(side, task, wiring, self.new_folder(), None)
            trial.sources = {
                n: trials.get(n) or shared[n] for n in self._feeders(side, name, wiring)
            }
            trial.only_imports = not wiring.runnable or any(
                s.only_imports for s in trial.sources.values()
            )
            trial.is_shared = name not in self.affected
            if tasks.schema_problems(task):
                trial.only_imports = False
            elif not trial.only_imports:
                specs.require_java([task])
                trial.spec, trial.needs = (
                    side.spec(task, live=wiring.live, small=small),
                    list(trial.sources.values()),
                )
            elif side is self._head:
                trial.spec = side.import_spec(task)

    def new_folder(self) -> Path:
        return self._head.folder.parent / "data" / str(next(self._numbers))
