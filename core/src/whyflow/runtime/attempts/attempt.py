"""An attempt while it is at work, and the ways in which it can be cut short."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from whyflow.contracts.nodes import NodeType
from whyflow.contracts.store import LeaseLost, StoreError
from whyflow.expressions import Rendered
from whyflow.failures import Failure, FailureRecord
from whyflow.items import Item
from whyflow.journal import events as ev
from whyflow.journal.units import Unit
from whyflow.runtime.attempts.resources import Resources
from whyflow.runtime.errors import without_key
from whyflow.runtime.runs import explainers
from whyflow.runtime.runs.writer import Writer
from whyflow.secrets import KeyUnavailable
from whyflow.times import duration_text
from whyflow.workflow.definition import Effect, Retry

if TYPE_CHECKING:
    from whyflow.runtime.attempts.early import EarlyProcess
    from whyflow.runtime.attempts.logs import Log
    from whyflow.runtime.sharing.permits import Permits

Stop: TypeAlias = Literal["timeout", "kill", "expire", "shutdown"]

DEFAULT_TIMEOUT = 86400.0


class Unwinding(BaseException):
    """A way out of a node's `run`. Not an `Exception`, so that its own handlers let it pass."""


class Suspend(Unwinding):
    """The way out for a wait, after which the attempt is replayed."""

    def __init__(self, wait: ev.Wait) -> None:
        self.wait = wait


class Halted(Unwinding):
    """The way out when the run is ending, so that no new operation begins."""


class Interrupted(Unwinding):
    """The way out when this worker is going, or has lost the run. The next one takes it from here."""


class Attempt:
    """One try at running a unit, from its preparation to its recorded end.

    over: that end is recorded, so a thread that is still in it can record nothing.
    in_flight: the operations whose writes have left. failed_operation: the last failure that one raised.
    reached: within a checkpoint, the operations met so far. past_checkpoint: it left the last one whole.
    serves: the attempt for which this one asks a reconciler. explained: a failure, and the words for it.
    child_output: what the node last got from a child, if parts of that are hidden.
    """

    _began = 0.0
    serves: Attempt | None = None
    explained: tuple[Failure, explainers.Words] | None = None
    reached: set[str] | None = None
    child_output: ev.Veiled | None = None
    scripts: dict[str, str] | None = None  # The digests of the files that it names.
    read_only: Path | None = None  # The copy of its project's files.
    early: EarlyProcess | None = None
    past_checkpoint = False
    returned = False  # Its node's `run` has, so nothing more of it can leave.

    def __init__(self, writer: Writer, unit: Unit, node: NodeType, resources: Resources) -> None:
        self.writer = writer
        self.unit = unit
        self.node = node
        self.resources = resources
        self.config: Any = None
        self.configured = False  # A config may be null.
        self.received: Rendered | None = None
        self.effect: Effect = "write"
        self.policy: Retry | None = None
        self.timeout = DEFAULT_TIMEOUT
        self.deadline = math.inf
        self.over = False
        self.log: Log | None = None
        self.permits: Permits | None = None
        self.is_new = True  # It is no replay of work that has begun.
        self.in_flight: set[str] = set()
        self.failed_operation: tuple[Failure, str] | None = None
        self.stop: Stop | None = None
        self.stopped_at = 0.0
        self._callbacks: list[Callable[[], None]] = []
        self._stop_lock = threading.Lock()

    def start_clock(self) -> None:
        """As its preparation begins. A replay has what time its earlier work left."""
        unit, declared = self.unit, self.node.timeout
        self._began = time.monotonic() - (unit.attempts[-1].worked if unit.phase == "woken" else 0.0)
        self.timeout = unit.step.timeout or (None if callable(declared) else declared) or DEFAULT_TIMEOUT
        self.deadline = self._began + self.timeout

    def set_timeout(self, seconds: float | None) -> None:
        self.timeout = seconds or DEFAULT_TIMEOUT
        self.deadline = self._began + self.timeout

    def check_room(self, *, done: bool = False) -> None:
        """Raises `limit_exceeded` in a run that holds too much. Its `finally` must still be able to run."""
        if not self.unit.step.final:
            self.writer.view.footprint.check(self.writer.view.limits.run_size, done=done)

    def shared(self) -> Permits:
        """Its permits, which only an attempt that uses a connection comes to have."""
        if self.permits is None:
            from whyflow.runtime.sharing.permits import Permits

            self.permits = Permits(self)
        return self.permits

    def permit_for(self, connection: str | None) -> contextlib.AbstractContextManager[None]:
        known = connection is not None and connection in self.resources.opened
        return self.shared().permit(str(connection)) if known else contextlib.nullcontext()

    def call_on(self, connection: str | None) -> contextlib.AbstractContextManager[None]:
        known = connection is not None and connection in self.resources.opened
        return self.shared().call(str(connection)) if known else contextlib.nullcontext()

    def record(self, event: ev.Event) -> None:
        self.writer.record(event, self.resources.rules)

    @property
    def here(self) -> tuple[float, str, Item]:
        """The first three fields of each of its events."""
        return self.writer.now(), self.unit.step.id, self.unit.item

    @contextlib.contextmanager
    def recording(self, *, commit: bool = False) -> Iterator[None]:
        """The lock, for the attempt's own thread."""
        with self.writer.lock:
            if (self.serves or self).over or self.writer.error is not None:
                raise Interrupted
            try:
                yield
                if commit:
                    self.writer.commit()
            except (StoreError, KeyUnavailable, LeaseLost) as error:
                raise self._way_out(error) from None

    def _way_out(self, error: Exception) -> Unwinding:
        """Not the step's fault, and nothing for the node to handle: the driver sees to it."""
        if isinstance(error, KeyUnavailable) and self.writer.error is None:
            self.writer.obstacle = without_key(error)
            return self.handing_over()
        self.writer.error = error
        return Interrupted()

    def handing_over(self) -> Suspend:
        """A wait that is over at once, so that whoever drives the run next replays the attempt."""
        return Suspend(ev.Wait("timer", "hand_over", self.writer.now()))

    def explain(self, failure: Failure) -> None:
        """Ask the explainers, without the lock, about a failure that is about to be recorded."""
        registry = self.writer.host.registry
        if registry.implements("whyflow_explain_failure"):
            self.explained = None
            self.explained = failure, explainers.ask(registry, self.failure_record(failure))

    def failure_record(self, failure: Failure) -> FailureRecord:
        record = FailureRecord.of(failure, self.unit.step.id, self.unit.item, (self.unit.step.type,))
        explained, words = self.explained or (None, explainers.NO_WORDS)
        registry = self.writer.host.registry
        return explainers.worded_failure(record, registry, words) if explained is failure else record

    def is_overdue(self, now: float) -> bool:
        # The margin lets a node that watches its own deadline say what it was doing.
        return now >= self.deadline + 0.05

    def due_stop(self, now: float) -> Stop | None:
        """Why it must stop by now, which is by the monotonic clock."""
        if self.is_overdue(now) or self.unit.halt == "timeout":
            return "timeout"
        if self.unit.halt == "kill":
            return "kill"
        if self.unit.halt is None or self.unit.step.final:
            return None
        writer = self.writer
        expired = next((stop.at for stop in writer.state.stops if stop.kind == "expire"), math.inf)
        return "expire" if writer.now() >= expired + writer.host.settings.grace else None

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
        return self.stop_failure(done=done)

    def stop_failure(self, *, done: bool = False) -> Failure:
        if self.stop == "timeout":
            message = f"It did not end within its timeout of {duration_text(self.timeout)}."
            if group := next((each for each in self.unit.enclosing() if each.timed_out), None):
                message = f"It was still at work when {group.step.id} timed out."
                fix = f"If it only needs longer, raise the timeout of {group.step.id}."
                return Failure("timeout", message, fix=fix, stopped=True, done=done)
            return Failure("timeout", message, stopped=True, done=done)
        return Failure("killed", self._why_killed(), stopped=True, retry="never", done=done)

    def _why_killed(self) -> str:
        if self.stop == "expire":
            return "It was still at work after the run expired, and was killed."
        by = next((stop.by for stop in self.writer.state.stops if stop.kind == "kill"), None)
        return f"{by} killed it." if by else "It was killed."


def as_failure(error: BaseException) -> Failure:
    """Anything else that a plugin raises is a fault of its own, and says nothing of whether a write left."""
    if isinstance(error, Failure):
        return error
    import traceback

    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    return Failure("plugin_error", message, detail="".join(traceback.format_exception(error)))
