"""Warm workers, and handing steps to them."""

from __future__ import annotations

import itertools
import os
import queue
import signal
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from ubunye_ci.core import temporary
from ubunye_ci.engine.job import Fault, Outcome
from ubunye_ci.workers.process import Events, Process
from ubunye_ci.workers.protocol import Reply, Spec
from ubunye_ci.workers.ready_queue import ReadyQueue
from ubunye_ci.workers.steps import Step

# A runner kills the job 10 s after it cancels it, and the records must be written by then.
_INTERRUPT_SECONDS = 4
_EXIT_SECONDS = 60
_START_SECONDS = 1800
_EXTRA_WORKER_SECONDS = 0.9
_CLUSTER_SECONDS = 20
# A second JVM costs as much as several small tasks, so it waits for one that is not small.
# By whether the JVM has run a task before: the first is slow whatever its size.
_SECOND_JVM_SECONDS = {False: 30, True: 10}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Use it in a `with`: on the way out no process is left, whatever happened."""

    in_process, session = False, None

    def __init__(
        self, jobs: int | None = None, tick: Callable[[list[Step]], None] | None = None
    ) -> None:
        """`tick` is given the steps at work, at least once a second."""
        self._jobs, self._eager, self._tick = jobs or max(2, cores()), bool(jobs), tick
        self._workers: list[Process] = []
        self._events: Events = queue.SimpleQueue()
        self._unfit: dict[Spec, Outcome] = {}
        self._numbers = itertools.count()
        self._queue = ReadyQueue([])
        self.cancelled = False

    def __enter__(self) -> Pool:
        self._held = ExitStack()
        self._scratch = self._held.enter_context(temporary.folder())
        signals = [getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")]
        self._handlers = {
            number: signal.signal(number, self._signal) for number in filter(None, signals)
        }
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            for worker in self._workers:
                worker.step = None
                worker.stop(
                    0 if not worker.ready else _INTERRUPT_SECONDS if error else _EXIT_SECONDS
                )
            while self._workers:
                self._wait()
        finally:
            for worker in self._workers:
                worker.kill()
            self._held.close()
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
        if self.cancelled and not error:
            raise KeyboardInterrupt

    def run(self, steps: Sequence[Step]) -> None:
        """Return when each step has ended or been blocked."""
        self._queue = waiting = ReadyQueue(steps)
        while waiting.left:
            if self.cancelled:
                waiting.cancel()
            self._dispatch()
            self._free_clusters()
            if waiting.left:
                self._wait()

    def prepare(self, specs: Iterable[Spec | None]) -> None:
        """Start workers for the first of these specs now, while the caller does other work."""
        for spec in list(dict.fromkeys(filter(None, specs)))[: self._jobs]:
            if not spec.holds and all(worker.spec != spec for worker in self._workers):
                self._start(spec)

    def _start(self, spec: Spec) -> Process:
        worker = Process(spec, self._events, self._scratch / str(next(self._numbers)))
        self._workers.append(worker)
        return worker

    def _signal(self, *_: object) -> None:
        self.cancelled = True
        self._events.put(None)

    def _dispatch(self) -> None:
        waiting = self._queue
        while not self.cancelled and sum(1 for w in self._workers if w.step) < self._jobs:
            idle = {worker.spec: worker for worker in reversed(self._idle())}
            spec = next((s for s in waiting.ready if s in idle or s in self._unfit), None)
            spec = spec or next(filter(self._may_start, waiting.ready), None)
            if spec is None:
                return
            step = waiting.take(spec)
            if not (work := step.begin()):
                waiting.finish(step)
            elif spec in self._unfit:
                self._end(step, self._unfit[spec])
            else:
                (idle.get(spec) or self._start(spec)).give(step, work)

    def _worth_another(self, spec: Spec) -> bool:
        """Whether the workers of this kind will be busy for longer than one takes to start."""
        same = [worker for worker in self._workers if worker.spec == spec]
        on_spark = spec.backend == "spark"
        if same and on_spark and spec.single:
            return False
        wanted = self._eager if on_spark else len(self._workers) < self._jobs
        if wanted or any(worker.kill_at for worker in same):
            return True
        now = time.monotonic()
        return all(
            w.since
            and now - w.since > (_SECOND_JVM_SECONDS[w.used] if on_spark else _EXTRA_WORKER_SECONDS)
            for w in same
        )

    def _may_start(self, spec: Spec) -> bool:
        """Whether to start another worker now, having told idle ones in the way to stop."""
        if not self._worth_another(spec):
            return False
        holders = [worker for worker in self._workers if spec.holds & worker.spec.holds]
        idle = self._idle()
        spare = sorted(self._spare(), key=lambda w: self._queue.demand[w.spec])
        for worker in [w for w in holders if w in idle] + spare[: max(0, len(idle) - self._jobs)]:
            worker.stop(_EXIT_SECONDS)
        return not holders

    def _idle(self) -> list[Process]:
        return [w for w in self._workers if not w.step and w.kill_at is None]

    def _spare(self) -> list[Process]:
        """The idle workers that hold no tables which a later step may need."""
        return [w for w in self._idle() if not (w.spec.single and self._queue.demand[w.spec])]

    def _free_clusters(self) -> None:
        """A task that takes long on a cluster may be waiting for an idle JVM's executors."""
        began = time.monotonic() - _CLUSTER_SECONDS
        slow = {w.spec.cluster for w in self._workers if w.step and (w.since or w.started) < began}
        for worker in self._spare():
            if worker.spec.cluster in slow - {""}:
                worker.stop(_EXIT_SECONDS)

    def _wait(self) -> None:
        with suppress(queue.Empty):
            if event := self._events.get(timeout=min([1.0, *self._enforce_limits()])):
                worker, said = event
                self._exited(worker, said) if isinstance(said, int) else self._replied(worker, said)
        if self._tick:
            self._tick([worker.step for worker in self._workers if worker.step])

    def _enforce_limits(self) -> list[float]:
        """Stop and kill what is due. Gives the seconds until each next deadline."""
        now, waits = time.monotonic(), []
        for worker in self._workers:
            step = worker.step
            if step and not worker.fault:
                if self.cancelled:
                    worker.fault = Fault("cancelled", "The job was cancelled while this task ran.")
                elif step.timeout and worker.since and now - worker.since >= step.timeout:
                    message = (
                        f"The task ran past its timeout of {step.timeout:g} s and was stopped. "
                        "Raise the timeout in ubunye-ci.yaml if it needs longer."
                    )
                    worker.fault = Fault("timeout", message)
                elif not worker.ready and now - worker.started > _START_SECONDS:
                    worker.fault = Fault(
                        "worker-failed", f"The worker did not start in {_START_SECONDS} s."
                    )
                if worker.fault:
                    worker.stop(_INTERRUPT_SECONDS)
            if worker.kill_at is not None:
                if self.cancelled:
                    worker.kill_at = min(worker.kill_at, now + _INTERRUPT_SECONDS)
                if now >= worker.kill_at:
                    worker.kill()
                else:
                    waits.append(worker.kill_at - now)
        return waits

    def _replied(self, worker: Process, reply: Reply) -> None:
        outcome = reply.outcome
        if reply.kind == "ready":
            worker.ready, worker.since = True, time.monotonic() if worker.step else None
        elif reply.kind == "unfit":
            worker.fault = worker.fault or outcome.faults[0]
        elif reply.kind == "progress":
            worker.partial = outcome
        else:
            worker.used = True
            if outcome.faults and worker.fault:
                outcome.interrupted, place = True, outcome.faults[0]
                outcome.faults = [replace(worker.fault, file=place.file, line=place.line)]
            if not reply.reusable:
                worker.stop(_EXIT_SECONDS)
            self._release(worker, outcome)

    def _exited(self, worker: Process, code: int) -> None:
        self._workers.remove(worker)
        outcome = worker.partial
        outcome.faults, outcome.log = [worker.fault or _death(code)], worker.last_words
        outcome.interrupted = worker.ready or self.cancelled or not worker.fault
        if not worker.ready and worker.step and worker.fault:
            self._unfit[worker.spec] = outcome
        worker.kill_at = 0
        self._release(worker, outcome)

    def _release(self, worker: Process, outcome: Outcome) -> None:
        step, worker.step, worker.since = worker.step, None, None
        if step:
            self._end(step, outcome, worker)

    def _end(self, step: Step, outcome: Outcome, worker: Process | None = None) -> None:
        if not (more := step.end(outcome)):
            self._queue.finish(step)
        elif worker and worker.kill_at is None:
            worker.give(step, more)
        else:
            assert step.spec
            self._start(step.spec).give(step, more)


def _death(code: int) -> Fault:
    if code >= 0:
        return Fault(
            "worker-died", f"The task's process exited with code {code} before the task finished."
        )
    name = next((number.name for number in signal.Signals if number == -code), f"signal {-code}")
    hint = (
        " The usual cause is running out of memory: lower --jobs, or use a larger runner."
        if name == "SIGKILL"
        else ""
    )
    return Fault("worker-died", f"The task's process was killed by {name}.{hint}")
