"""Running the planned trials, and again where their outputs differ."""

from __future__ import annotations

import math
import shutil
from collections.abc import Collection

from ubunye_ci.checks.plan import Plan
from ubunye_ci.checks.sandbox import Side
from ubunye_ci.checks.sandbox_run import SandboxRun
from ubunye_ci.workers.pool import Pool


class Reruns:
    def __init__(self, plan: Plan, head: Side, base: Side | None, pool: Pool) -> None:
        self._plan, self._head, self._base, self._pool = plan, head, base, pool
        self._snapshot = head.folder / "scratch-before"

    def first(self) -> None:
        plan = self._plan
        shared = [trial for name, trial in plan.head.items() if name not in plan.affected]
        own = [*plan.base.values(), *(t for name, t in plan.head.items() if name in plan.affected)]
        self._pool.run(shared)
        # What the shared tasks left in their scratch folder, such as a model, feeds both sides.
        shutil.copytree(self._head.scratch, self._snapshot, symlinks=True)
        if self._base:
            self._base.reset_scratch(self._snapshot)
        self._pool.run(own)

    def repeat(self, names: Collection[str]) -> dict[SandboxRun, SandboxRun]:
        """Run these tasks, and the affected ones that feed them, once more on each side."""
        plan = self._plan
        again: dict[SandboxRun, SandboxRun] = {}
        for trials in (plan.base, plan.head):
            needed = {t for name in names for t in (trials[name], *trials[name].ancestors())}
            for first in (t for t in trials.values() if t in needed and t.task.id in plan.affected):
                second = again[first] = SandboxRun(
                    first.side, first.task, first.wiring, plan.new_folder(), first.spec
                )
                second.sources = {
                    name: again.get(source, source) for name, source in first.sources.items()
                }
                second.needs = list(second.sources.values())
                second.not_before = math.floor(first.ended) + 1.01  # a clock may tick in seconds
        for side in {trial.side for trial in again}:
            side.reset_scratch(self._snapshot)
        self._pool.run(list(again.values()))
        return again
