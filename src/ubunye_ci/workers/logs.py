"""What a task printed, kept within a fixed size however much it prints."""

from __future__ import annotations

import threading

from ubunye_ci.core.secrets import Redactor

#: Of each task's output, this much of the start and of the end is kept.
KEPT_BYTES = 500_000
# Kept beyond a cut until secrets are masked, so that no cut leaves half of one.
_MARGIN = 16_384


class Capture:
    """Fed by one thread and emptied by another."""

    def __init__(self, end_mark: bytes) -> None:
        self._end_mark = end_mark
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self._recent = b""

    def feed(self, chunk: bytes) -> None:
        size = KEPT_BYTES + _MARGIN
        with self._lock:
            room = size - len(self._head)
            self._head += chunk[:room]
            self._tail += chunk[room:]
            if (excess := len(self._tail) - size) > 0:
                del self._tail[:excess]
                self._dropped += excess
        if self._end_mark in self._recent + chunk:
            self._recent = b""
            self._ended.set()
        else:
            self._recent = (self._recent + chunk)[-len(self._end_mark) :]

    def close(self) -> None:
        self._ended.set()

    def take(self, wait: float) -> tuple[str, int, str]:
        """All since the last take, once the worker's end mark has come through the pipe."""
        self._ended.wait(wait)
        with self._lock:
            self._ended.clear()
            parts = (
                (self._head, self._tail)
                if self._dropped
                else (self._head + self._tail, bytearray())
            )
            head, tail = (
                part.replace(self._end_mark, b"").decode(errors="replace") for part in parts
            )
            taken = (head, self._dropped, tail)
            self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        return taken


def readable(log: tuple[str, int, str], redactor: Redactor) -> str:
    head, dropped, tail = log
    if not dropped:
        return redactor.text(head)
    gap = f"\n[about {dropped + 2 * _MARGIN:,} bytes left out]\n"
    return redactor.text(head)[:-_MARGIN] + gap + redactor.text(tail)[_MARGIN:]
