"""The CPU time that a seed is charged with."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from numba.core.event import Event, Listener, install_listener


class TrainingClock(Listener):
    """This thread's CPU time, from ``seconds`` on.

    It stands still while Numba compiles or loads a kernel. Only a worker's first job would pay for that, and its
    curve against time would start late.
    """

    def __init__(self, seconds: float = 0.0) -> None:
        self._seconds, self._since, self._holds, self._thread = seconds, 0.0, 1, threading.get_ident()

    @property
    def seconds(self) -> float:
        return self._seconds + (0.0 if self._holds else time.thread_time() - self._since)

    @contextmanager
    def running(self) -> Iterator[None]:
        with install_listener("numba:compiler_lock", self), self._held(-1):
            yield

    def stopped(self) -> AbstractContextManager[None]:
        return self._held(1)

    def on_start(self, event: Event) -> None:
        self._hold(1)

    def on_end(self, event: Event) -> None:
        self._hold(-1)

    @contextmanager
    def _held(self, change: int) -> Iterator[None]:
        self._hold(change)
        try:
            yield
        finally:
            self._hold(-change)

    def _hold(self, change: int) -> None:
        if threading.get_ident() == self._thread:  # Numba tells every listener of every thread's work.
            self._seconds, self._since, self._holds = self.seconds, time.thread_time(), self._holds + change
