"""The command's end of one worker process."""

from __future__ import annotations

import os
import pickle
import queue
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from ubunye_ci.engine.job import Fault, Outcome
from ubunye_ci.workers import protocol, spawn
from ubunye_ci.workers.logs import Capture
from ubunye_ci.workers.protocol import Reply, Setup, Spec, Work
from ubunye_ci.workers.steps import Step

#: A worker with its reply or its exit code. None only wakes the reader.
Events = queue.SimpleQueue[tuple["Process", Reply | int] | None]


class Process:
    def __init__(self, spec: Spec, events: Events, scratch: Path) -> None:
        self.spec, self._events = spec, events
        self.step: Step | None = None
        #: When its step's own work began; None while the worker is still starting.
        self.since: float | None = None
        self.ready, self.used, self.started = False, False, time.monotonic()
        #: When to kill it, once it has been told to stop.
        self.kill_at: float | None = None
        #: Why it was stopped, or could not start.
        self.fault: Fault | None = None
        #: What it has said of its step so far.
        self.partial = Outcome()
        #: What it printed after its last reply, once it has exited.
        self.last_words = self.partial.log
        self._may_send = threading.Event()
        mark = f"\0{uuid.uuid4().hex}\0".encode()
        self._log = Capture(mark)
        scratch.mkdir()
        environment = dict(spec.environment)
        if spec.backend == "spark":
            environment.setdefault("SPARK_LOCAL_DIRS", str(scratch))
        self._process = spawn.launch(spec.python, spec.backend, spec.workdir, environment)
        self._outbox: queue.SimpleQueue[Setup | Work | None] = queue.SimpleQueue()
        later = {name: environment[name] for name in spawn.TOLD_LATER if name in environment}
        self._outbox.put(Setup(later, spec, str(scratch), mark))
        self._listener = _thread(self._listen)
        for work in (self._send, self._read_log, self._await_exit):
            _thread(work)

    def give(self, step: Step, work: Work) -> None:
        self.step, self.partial = step, Outcome()
        self.since = time.monotonic() if self.ready else None
        self._outbox.put(work)

    def stop(self, seconds: float) -> None:
        """Close its input, which interrupts any work, and set the time to kill it."""
        if self.kill_at is None:
            self.kill_at = time.monotonic() + seconds
            self._outbox.put(None)
            self._may_send.set()

    def kill(self) -> None:
        spawn.kill(self._process)

    def _send(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while (message := self._outbox.get()) is not None:
                request = pickle.dumps(message)
                pipe.write(b"%d\n%b" % (len(request), request))
                pipe.flush()
                # Work waits, so that what libraries print as they start is in no task's log.
                self._may_send.wait()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                try:
                    reply = protocol.decode(line)
                except ValueError:  # printed as Python started, or cut off by a kill
                    self._log.feed(line)
                    continue
                if reply.kind in ("ready", "done"):
                    reply.outcome.log = self._log.take(10)
                if reply.kind == "ready":
                    self._may_send.set()
                self._events.put((self, reply))

    def _read_log(self) -> None:
        assert self._process.stderr
        with self._process.stderr as pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                self._log.feed(chunk)
        self._log.close()

    def _await_exit(self) -> None:
        code = self._process.wait()
        self.kill()
        self._outbox.put(None)
        self._may_send.set()
        self._listener.join(2)
        self.last_words = self._log.take(0.3 if self.step else 0)
        self._events.put((self, code))


def _thread(work: Any) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
