"""Processes that wait for the next step of their run."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import attrs

from whyflow import structs

if TYPE_CHECKING:
    import socket
    import subprocess


_MOST = 32
_IDLE_SECONDS = 30.0
_ROUND = 0.1
_TIME_TO_EXIT = 2.0


@structs.define(eq=False)
class Started:
    """A process, the engine's end of its socket, and all that it was started with.

    release: frees whatever else serves it.
    may_print: once it has exited, whether anything that it left could still write to these pipes.
    """

    popen: subprocess.Popen[bytes]
    channel: socket.socket | None
    origin: object
    release: Callable[[], None] | None = None
    may_print: Callable[[Iterable[int]], bool] | None = None

    def close(self) -> None:
        for each in (self.channel, self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if each is not None:
                each.close()
        if self.release:
            self.release()


@structs.frozen
class _Idle:
    started: Started
    run_is_over: Callable[[], bool]
    since: float = attrs.Factory(time.monotonic)

    def is_due(self) -> bool:
        return self.run_is_over() or time.monotonic() > self.since + _IDLE_SECONDS


class KeptProcesses:
    """An engine's idle processes. Each is dismissed when its run ends, or after a while without use."""

    def __init__(self) -> None:
        self._idle: list[_Idle] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._sweeper: threading.Thread | None = None

    def take(self, origin: object) -> Started | None:
        with self._lock:
            for index, each in reversed(list(enumerate(self._idle))):
                if each.started.origin == origin and each.started.popen.poll() is None:
                    return self._idle.pop(index).started
        return None

    def put(self, started: Started, run_is_over: Callable[[], bool]) -> None:
        with self._lock:
            self._idle.append(_Idle(started, run_is_over))
            if self._sweeper is None:
                self._sweeper = threading.Thread(target=self._sweep, name="whyflow-kept", daemon=True)
                self._sweeper.start()

    def close(self) -> None:
        self._closed.set()
        if sweeper := self._sweeper:
            sweeper.join()

    def _sweep(self) -> None:
        while True:
            closed = self._closed.wait(_ROUND)
            with self._lock:
                if not self._idle:
                    self._sweeper = None
                    return
                staying = [] if closed else [each for each in self._idle if not each.is_due()][-_MOST:]
                leaving = [each.started for each in self._idle if each not in staying]
                self._idle = staying
            _dismiss(leaving)


def _dismiss(leaving: list[Started]) -> None:
    import subprocess

    from whyflow.processes import ending

    for each in leaving:
        each.close()
    deadline = time.monotonic() + _TIME_TO_EXIT
    for each in leaving:
        try:
            each.popen.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            ending.end([each.popen.pid])
            each.popen.wait()
