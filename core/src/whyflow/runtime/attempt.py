"""An attempt while it is at work, and the ways in which it can be cut short."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias

from whyflow.contracts.nodes import NodeType
from whyflow.contracts.store import LeaseLost, StoreError
from whyflow.expressions import Rendered
from whyflow.failures import Failure, FailureRecord
from whyflow.journal import events as ev
from whyflow.journal.units import Unit
from whyflow.runtime.links import Links
from whyflow.runtime.logs import Log
from whyflow.runtime.writer import Writer
from whyflow.secrets import KeyUnavailable
from whyflow.times import duration_text
from whyflow.workflow.definition import Effect, Retry

Stop: TypeAlias = Literal["timeout", "kill", "expire", "shutdown"]

DEFAULT_TIMEOUT = 86400.0


class Unwinding(BaseException):
    """Leaves a node's `run`. Not an `Exception`, so that its own handlers let it pass."""


class Suspend(Unwinding):
    def __init__(self, wait: ev.Wait) -> None:
        self.wait = wait


class Halted(Unwinding):
    """The run is ending, so no new operation may begin."""


class Interrupted(Unwinding):
    """This worker is going, or has lost the run. The next one takes it from here."""


class Attempt:
    """`over` is set once its end is recorded. A thread that is still in it can then record nothing.

    in_flight: the operations whose writes have left. failed_operation: the last failure that one raised.
    """

    def __init__(self, writer: Writer, unit: Unit, node: NodeType, links: Links) -> None:
        self.writer = writer
        self.unit = unit
        self.node = node
        self.links = links
        self.config: Any = None
        self.received: Rendered | None = None
        self.effect: Effect = "write"
        self.policy: Retry | None = None
        self.timeout = DEFAULT_TIMEOUT
        self.deadline = time.monotonic() + DEFAULT_TIMEOUT
        self.over = False
        self.log: Log | None = None
        self.in_flight: set[str] = set()
        self.failed_operation: tuple[Failure, str] | None = None
        self.stop: Stop | None = None
        self.stopped_at = 0.0
        self._callbacks: list[Callable[[], None]] = []
        self._stop_lock = threading.Lock()

    def record(self, event: ev.Event) -> None:
        self.writer.record(event, self.links.rules)

    @property
    def here(self) -> tuple[float, str, int | None]:
        """The first three fields of each of its events."""
        return self.writer.now(), self.unit.step.id, self.unit.item

    @contextlib.contextmanager
    def recording(self, *, commit: bool = False) -> Iterator[None]:
        """The lock, for the attempt's own thread."""
        with self.writer.lock:
            if self.over or self.writer.error is not None:
                raise Interrupted
            try:
                yield
                if commit:
                    self.writer.commit()
            except (StoreError, KeyUnavailable, LeaseLost) as error:
                # Not the step's fault, and nothing for the node to handle: the driver reports it.
                self.writer.error = error
                raise Interrupted from None

    def failure_record(self, failure: Failure) -> FailureRecord:
        return FailureRecord.of(failure, self.unit.step.id, self.unit.item, (self.unit.step.type,))

    def request_stop(self, stop: Stop) -> None:
        with self._stop_lock:
            if self.stop is not None:
                return
            self.stop, self.stopped_at = stop, time.monotonic()
            for callback in self._callbacks:
                with contextlib.suppress(Exception):
                    callback()

    @contextlib.contextmanager
    def on_stop(self, callback: Callable[[], None]) -> Iterator[None]:
        with self._stop_lock:
            self._callbacks.append(callback)
            already = self.stop is not None
        try:
            if already:
                callback()
            yield
        finally:
            with self._stop_lock:
                self._callbacks.remove(callback)

    def stop_error(self, *, done: bool = False) -> Failure | Interrupted:
        if self.stop == "shutdown":
            return Interrupted()
        if self.stop == "timeout":
            message = f"It did not end within its timeout of {duration_text(self.timeout)}."
            return Failure("timeout", message, stopped=True, done=done)
        by = next((stop.by for stop in self.writer.state.stops if stop.kind == "kill"), None)
        killed = f"{by} killed it." if by else "It was killed."
        message = (
            killed if self.stop == "kill" else "It was still at work after the run expired, and was killed."
        )
        return Failure("killed", message, stopped=True, retry="never", done=done)


def as_failure(error: BaseException) -> Failure:
    """Anything else that a plugin raises is a fault of its own, and says nothing of whether a write left."""
    if isinstance(error, Failure):
        return error
    import traceback

    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    return Failure("plugin_error", message, detail="".join(traceback.format_exception(error)))
