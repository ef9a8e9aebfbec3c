"""A worker for the backend that its argument names.

It reads requests from standard input and replies on standard output. Everything that tasks print,
on either stream, goes to what was standard error.
"""

from __future__ import annotations

import atexit
import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from ubunye_ci.engine.job import Fault, Outcome
from ubunye_ci.workers import isolation
from ubunye_ci.workers.protocol import Reply, Setup

#: How long an interrupted task gets to take back its appends.
GRACE_SECONDS = 3


class Worker:
    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._replies = os.fdopen(os.dup(1), "wb")
        self._log = os.dup(2)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._busy = True

    def serve(self) -> None:
        atexit.register(_end)  # first in, so the last to run
        signal.signal(signal.SIGINT, self._interrupt)
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._warm()
        except KeyboardInterrupt:
            return
        except Exception as error:
            message = f"The worker could not start: {str(error) or repr(error)}"
            self._reply(Reply("unfit", Outcome(faults=[Fault("worker-failed", message)])))
            return
        self._finish(Reply("ready"))
        with suppress(KeyboardInterrupt):
            while work := self._next():
                self._busy = True
                self._finish(self._server.answer(work))
        with suppress(Exception):
            self._server.stop()

    def _warm(self) -> None:
        gc.disable()
        from ubunye_ci.engine import compat

        compat.require()
        from ubunye_ci.workers import serving

        self._server = serving.Server(sys.argv.pop(), self._reply)
        self._setup: Setup = self._next()
        os.environ.update(self._setup.variables)
        self._server.start(self._setup)
        gc.freeze()  # what is loaded by now lives for good, so never scan it again
        gc.enable()

    def _next(self) -> Any:
        """Unpickled here and not as it arrives, since that may import modules."""
        request = self._inbox.get()
        return request and pickle.loads(request)

    def _finish(self, reply: Reply) -> None:
        self._busy = False
        isolation.flush()
        os.write(self._log, self._setup.end_of_log)
        self._reply(reply)

    def _reply(self, reply: Reply) -> None:
        with suppress(OSError):  # the command is gone, and `_listen` is ending this process
            self._replies.write(reply.encode())
            self._replies.flush()

    def _interrupt(self, *_: object) -> None:
        if self._busy:
            raise KeyboardInterrupt

    def _listen(self) -> None:
        while size := self._requests.readline():
            self._inbox.put(self._requests.read(int(size)))
        self._inbox.put(None)
        if self._busy:
            # The command cancelled the task or was itself killed. Nothing may outlive it.
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(GRACE_SECONDS)
            _end()


def _end() -> None:
    """End this process and all it started, without Python's slow unloading of every module."""
    gc.collect()  # closes the files that tasks left open
    isolation.flush()
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    Worker().serve()
