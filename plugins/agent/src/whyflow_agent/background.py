"""An event loop for a connection's async client. Unlike a blocking call, a coroutine can be ended at once."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import whyflow

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

T = TypeVar("T")


class Background:
    """Its thread starts on first use. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stack = contextlib.ExitStack()
        self._portal: BlockingPortal | None = None

    def run(self, work: Callable[[], Awaitable[T]], timeout: float, ctx: whyflow.Context | None = None) -> T:
        """Raises `TimeoutError` after `timeout` seconds, or whatever a stop of the attempt demands."""
        from concurrent.futures import CancelledError

        future = self._started().start_task_soon(work)

        def cancel() -> None:
            future.cancel()

        try:
            with ctx.on_stop(cancel) if ctx else contextlib.nullcontext():
                return future.result(min(timeout, threading.TIMEOUT_MAX))
        except CancelledError:
            if ctx:
                ctx.raise_if_stopped()
            raise
        finally:
            cancel()

    def close(self, last: Callable[[], Awaitable[None]]) -> None:
        """If the loop was ever started, run `last` on it and end it."""
        with self._lock, self._stack:
            portal, self._portal = self._portal, None
            if portal is not None:
                self._stack.callback(portal.call, portal.stop, True)
                portal.call(last)

    def _started(self) -> BlockingPortal:
        from anyio.from_thread import start_blocking_portal

        with self._lock:
            if self._portal is None:
                self._portal = self._stack.enter_context(start_blocking_portal())
            return self._portal
