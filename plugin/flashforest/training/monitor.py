"""Carries progress out of the jobs, and a request to stop into them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from flashforest.support.progress import Listener


class Stopped(Exception):
    """Ends a job once another has failed, or the user has pressed Ctrl-C."""


class Monitor:
    def __init__(
        self, listener: Listener | None = None, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self.clock = clock
        self._listener, self._lock = listener, threading.Lock()
        self._stage, self._done, self._total = "", 0.0, 0.0
        self.stopped = False

    def begin(self, stage: str, total: float) -> None:
        self._stage, self._done, self._total = stage, 0.0, total
        self.advance(0)

    def advance(self, amount: float) -> None:
        if self.stopped:
            raise Stopped
        if self._listener:
            with self._lock:
                self._done += amount
                self._listener(self._stage, self._done, self._total)

    def __reduce__(self) -> tuple[Any, ...]:
        return Monitor, ()  # A job in another process runs unwatched.
