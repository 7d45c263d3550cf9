"""Threads for attempts."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 10.0


class Pool:
    """A pool that gives each task a thread as soon as it can, and lets idle threads go.

    While tasks wait, one thread is always on its way to them, and it calls the next before it starts work. So
    slow tasks all run at once, while quick ones are done by a few threads, which spares waking the rest.

    The standard executor won't do: it joins its threads at exit, and an attempt that ignores its
    timeout has to be left behind.
    """

    def __init__(self) -> None:
        self._tasks: deque[Callable[[], None]] = deque()
        self._bell: SimpleQueue[bool] = SimpleQueue()
        self._idle = 0
        self._called = False
        self._lock = threading.Lock()

    def submit(self, task: Callable[[], None]) -> None:
        self._tasks.append(task)
        if not self._called:
            self._call_one()

    def _call_one(self) -> None:
        with self._lock:
            if self._called or not self._tasks:
                return
            self._called = True
        if self._take_idle():
            self._bell.put(True)
            return
        try:
            threading.Thread(target=self._serve, name="whyflow-attempt", daemon=True).start()
        except BaseException:
            self._called = False
            raise

    def _take_idle(self) -> bool:
        with self._lock:
            found = self._idle > 0
            self._idle -= found
            return found

    def _serve(self) -> None:
        while True:
            self._called = False
            while (task := self._next()) is not None:
                if self._tasks and not self._called:
                    # If the system has no more threads, the rest wait for one of those that there are.
                    with contextlib.suppress(RuntimeError):
                        self._call_one()
                task()
            if not self._wait_for_call():
                return

    def _next(self) -> Callable[[], None] | None:
        """Without a task, the thread counts as idle."""
        with self._lock:
            if self._tasks:
                return self._tasks.popleft()
            self._idle += 1
            return None

    def _wait_for_call(self) -> bool:
        while True:
            try:
                return self._bell.get(timeout=_IDLE_SECONDS)
            except Empty:
                if self._take_idle():
                    return False

    def close(self) -> None:
        while self._take_idle():
            self._bell.put(False)
