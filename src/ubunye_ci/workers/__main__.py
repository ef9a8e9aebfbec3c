"""A worker for the backend that its argument names.

It reads its settings and then requests from standard input, one JSON object a line.
Everything that tasks print, on either stream, goes to what was standard error.
"""

from __future__ import annotations

import atexit
import gc
import json
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

OLDEST_ENGINE = (0, 8)
#: How long an interrupted task gets to take back its appends.
GRACE_SECONDS = 3


class Worker:
    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "w", encoding="ascii")
        self._log = os.dup(2)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._inbox: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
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
            self._tell("unfit", str(error) or repr(error))
            return
        self._busy = False
        self._tell("ready", None)
        while request := self._inbox.get():
            self._busy = True
            answer = self._server.answer(request)
            self._busy = False
            _flush()
            os.write(self._log, self._spec["end_of_log"].encode())
            self._tell("done", answer)
        with suppress(Exception):
            self._server.stop()

    def _warm(self) -> None:
        from importlib.metadata import version

        engine = version("ubunye-engine")
        if tuple(map(int, engine.split(".")[:2])) < OLDEST_ENGINE:
            raise RuntimeError(
                f"ubunye-engine {engine} is too old: ubunye-ci needs 0.8.0 or newer. "
                "Raise or remove its pin in the requirements."
            )
        gc.disable()
        from ubunye_ci.workers import serving

        self._server = serving.Server(sys.argv.pop(), self._tell)
        self._spec = self._inbox.get() or {}
        os.environ.update(self._spec["variables"])
        self._server.start(self._spec)
        gc.freeze()  # what is loaded by now lives for good, so never scan it again
        gc.enable()

    def _tell(self, kind: str, value: object) -> None:
        with suppress(OSError):  # the command is gone, and `_listen` is ending this process
            self._answers.write(json.dumps([kind, value], default=str) + "\n")
            self._answers.flush()

    def _interrupt(self, *_: object) -> None:
        if self._busy:
            raise KeyboardInterrupt

    def _listen(self) -> None:
        for line in self._requests:
            self._inbox.put(json.loads(line))
        self._inbox.put(None)
        if self._busy:
            # The command cancelled the task or was itself killed. Nothing may outlive it.
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(GRACE_SECONDS)
            _end()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def _end() -> None:
    """End this process and all it started, without Python's slow unloading of every module."""
    gc.collect()  # closes the files that tasks left open
    _flush()
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    Worker().serve()
