"""Threads for attempts."""

from __future__ import annotations

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 10.0
_THREAD_NAME = "whyflow-attempt"


def in_pool() -> bool:
    return threading.current_thread().name == _THREAD_NAME


class Pool:
    """Starts a thread whenever none is idle, and lets idle ones go.

    The standard executor won't do: it joins its threads at exit, and an attempt that ignores its
    timeout has to be left behind.
    """

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = 0
        self._lock = threading.Lock()

    def submit(self, task: Callable[[], None]) -> None:
        if not self._take_idle():
            threading.Thread(target=self._serve, name=_THREAD_NAME, daemon=True).start()
        self._tasks.put(task)

    def _take_idle(self) -> bool:
        with self._lock:
            found = self._idle > 0
            self._idle -= found
            return found

    def _serve(self) -> None:
        while (task := self._next()) is not None:
            task()
            del task
            with self._lock:
                self._idle += 1

    def _next(self) -> Callable[[], None] | None:
        while True:
            try:
                return self._tasks.get(timeout=_IDLE_SECONDS)
            except Empty:
                if self._take_idle():
                    return None

    def close(self) -> None:
        while self._take_idle():
            self._tasks.put(None)
