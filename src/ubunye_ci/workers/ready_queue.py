"""Which steps may start, as others end."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence

from ubunye_ci.workers.protocol import Spec
from ubunye_ci.workers.steps import Step


class ReadyQueue:
    def __init__(self, steps: Sequence[Step]) -> None:
        """Steps outside `steps` that these wait for must be over already."""
        self._waiting = dict.fromkeys(steps, 0)
        self._next: dict[Step, list[Step]] = {step: [] for step in steps}
        #: Steps that may start, in the order they became free, by the worker they need.
        self.ready: dict[Spec, deque[Step]] = {}
        #: How many steps of each spec have not started.
        self.demand = Counter(step.spec for step in steps)
        self.left = len(steps)
        for step in steps:
            for earlier in {*step.needs, *step.follows} & self._next.keys():
                self._waiting[step] += 1
                self._next[earlier].append(step)
        self._free([step for step in steps if not self._waiting[step]])

    def take(self, spec: Spec) -> Step:
        step = self.ready[spec].popleft()
        if not self.ready[spec]:
            del self.ready[spec]
        self._leave(step)
        return step

    def finish(self, step: Step) -> None:
        self._free(self._after(step))

    def cancel(self) -> None:
        for step in list(self._waiting):
            self._leave(step)
            step.block(None)
            step.passed = False
            self.left -= 1
        self.ready.clear()

    def _after(self, step: Step) -> list[Step]:
        self.left -= 1
        waiting = [later for later in self._next[step] if later in self._waiting]
        for later in waiting:
            self._waiting[later] -= 1
        return [later for later in waiting if not self._waiting[later]]

    def _free(self, steps: list[Step]) -> None:
        for step in steps:
            cause = next((needed for needed in step.needs if not needed.passed), None)
            if step.spec and not cause:
                self.ready.setdefault(step.spec, deque()).append(step)
                continue
            self._leave(step)
            if cause:
                step.block(cause)
                step.passed = False
            else:
                step.begin()
            steps += self._after(step)

    def _leave(self, step: Step) -> None:
        del self._waiting[step]
        self.demand[step.spec] -= 1
