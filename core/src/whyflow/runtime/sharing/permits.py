"""The places that one attempt takes on its connections, and what it makes of a refusal for speed."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from functools import partial

from whyflow import structs
from whyflow.contracts.store import StoreError
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal.units import Unit
from whyflow.runtime.attempts import operations
from whyflow.runtime.attempts.attempt import Attempt, Interrupted, Suspend
from whyflow.runtime.runs.writer import Writer
from whyflow.runtime.sharing.lines import Edit, Refusal, Ticket, WaitingLine, line_of, line_with
from whyflow.runtime.sharing.usage import (
    ARRIVAL_SECONDS,
    FIRST_ARRIVAL_SECONDS,
    PATIENCE_SECONDS,
    CallLimits,
    Slowdown,
)
from whyflow.times import duration_text
from whyflow.words import count

# A request that is refused this often in a row, while others pass, is refused for its own sake.
_MOST_FREE = 30
_LONGEST_ASKED = 3600.0
_POLL_SECONDS = 0.05
_FRESH_SECONDS = 0.25


@structs.define
class _Permit:
    """Leave to make one call. Unless it is `stored`, nothing limits the connection and nobody was asked."""

    id: str
    line: WaitingLine
    limits: CallLimits
    stored: bool
    arrival: float
    taken_at: float
    began: float | None = None


class Permits:
    """An attempt's permits, by the name of the connection. A permit is taken, then used, then given back."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._writer = attempt.writer
        self._host = attempt.writer.host
        self._taken: dict[str, _Permit] = {}
        self._in_use: set[str] = set()
        attempt.resources.closers.append(self.close)

    def take_all(self) -> ev.Wait | None:
        """For a step that is itself one call on each of its connections. It takes all or none."""
        for name in sorted(self._attempt.resources.opened):
            if wait := self._take(name):
                self.close()
                return wait
        return None

    def begin_all(self) -> None:
        with self._through_faults():
            for name, permit in self._taken.items():
                self._begin(name, permit)

    def end_all(self, failure: Failure | None) -> None:
        with contextlib.suppress(StoreError):
            while self._taken:
                self._give_back(self._taken.popitem()[1], failure)

    def close(self) -> None:
        """A place that can't be given back now is taken for lost by whoever next finds no room."""
        while self._taken:
            with contextlib.suppress(StoreError):
                self._give_back(self._taken.popitem()[1], None, judged=False)

    @contextlib.contextmanager
    def permit(self, name: str) -> Iterator[None]:
        """Within an operation, which a replay comes back to: a wait frees the thread."""
        if name in self._taken or name in self._in_use:
            yield
            return
        with self._through_faults():
            wait = self._take(name)
        if wait is not None:
            with self._attempt.recording():
                operations.begin(self._attempt, waits=True)
            raise Suspend(wait)
        try:
            yield
        finally:
            if unused := self._taken.pop(name, None):
                with contextlib.suppress(StoreError):
                    self._give_back(unused, None)

    @contextlib.contextmanager
    def call(self, name: str) -> Iterator[None]:
        """Around one call. Without a permit in hand it waits on its thread, as a replay could repeat work."""
        if name in self._in_use:
            yield
            return
        with self._through_faults():
            while name not in self._taken:
                self._sit_out(self._take(name))
            self._begin(name, self._taken[name])
        permit, failure, judged = self._taken.pop(name), None, False
        self._in_use.add(name)
        try:
            yield
            judged = True
        except Failure as error:
            failure, judged = error, True
            raise
        finally:
            self._in_use.discard(name)
            # The call has been made, and its result must not be lost for this.
            with contextlib.suppress(StoreError):
                self._give_back(permit, failure, judged=judged)

    @contextlib.contextmanager
    def _through_faults(self) -> Iterator[None]:
        """A fault of the database is not the step's."""
        try:
            yield
        except StoreError as error:
            self._writer.error = self._writer.error or error
            raise Interrupted from None

    def _take(self, name: str) -> ev.Wait | None:
        identity, definition = self._attempt.resources.opened[name]
        line = line_of(self._host, identity)
        limits = CallLimits(definition.rate, definition.at_once)
        stored = bool(limits) or not line.is_calm()
        arrival = ARRIVAL_SECONDS if line.passed_at else FIRST_ARRIVAL_SECONDS
        permit = _Permit(os.urandom(8).hex(), line, limits, stored, arrival, self._writer.now())
        if (wait := self._ask(name, permit)) is None:
            self._taken[name] = permit
        return wait

    def _ask(self, name: str, permit: _Permit) -> ev.Wait | None:
        writer, unit = self._writer, self._attempt.unit
        permit.line.taken.add(permit.id)
        if not permit.stored:
            return None
        writer.called.discard((unit.step.id, unit.item))
        permit.taken_at = writer.now()
        try:
            writer.store_run()
            refusal = permit.line.take(
                permit.id,
                _ticket(writer, unit),
                writer.row.fence,
                writer.holder.id,
                permit.limits,
                permit.arrival,
            )
        except BaseException:
            permit.line.taken.discard(permit.id)
            raise
        if refusal is None:
            return None
        permit.line.taken.discard(permit.id)
        return _wait(name, permit, refusal)

    def _sit_out(self, wait: ev.Wait | None) -> None:
        attempt, clock = self._attempt, self._host.clock
        address = attempt.unit.step.id, attempt.unit.item
        while wait and wait.until and clock.now() < wait.until and address not in self._writer.called:
            if attempt.is_overdue(time.monotonic()):
                attempt.request_stop("timeout")
            if attempt.stop is not None:
                error = attempt.stop_error()
                if isinstance(error, Failure):
                    error.sent = False
                raise error
            if wait.reason == "at_once" or not clock.skip_to(wait.until):
                time.sleep(_POLL_SECONDS)

    def _begin(self, name: str, permit: _Permit) -> None:
        """A commit lies between taking a permit and using it. If that was slow, the rate must know."""
        if (
            permit.began is None
            and permit.limits.rate
            and self._writer.now() > permit.taken_at + _FRESH_SECONDS
        ):
            while wait := self._ask(name, permit):
                self._sit_out(wait)
        permit.began = permit.began or self._writer.now()

    def _give_back(self, permit: _Permit, failure: Failure | None, *, judged: bool = True) -> None:
        line, now = permit.line, self._writer.now()
        judged &= permit.began is not None
        refused = failure if judged and failure and failure.too_fast else None
        passed = judged and (failure is None or (failure.sent is True and not refused))
        if passed:
            line.passed_at = now

        def act(edit: Edit) -> bool:
            edit.usage.leave(
                permit.id, None if permit.began is None else min(now, permit.began + permit.arrival)
            )
            if passed and edit.usage.slowdown:
                edit.usage.slowdown.note_pass(now)
            return refused is not None and self._slow_down(edit, permit, refused)

        try:
            free = line.change(act, permit.limits) if permit.stored or refused else False
            if free and refused:
                refused.retry = "free"
        finally:
            line.taken.discard(permit.id)

    def _slow_down(self, edit: Edit, permit: _Permit, failure: Failure) -> bool:
        """Whether the refusal costs no attempt: it is the crowd's doing, and there is hope that it passes."""
        attempt, usage, now = self._attempt, edit.usage, edit.now
        passed_at = max(permit.line.passed_at, usage.slowdown.passed_at if usage.slowdown else 0.0)
        crowded = usage.slowdown is not None or len(permit.line.taken) > 1
        earlier = _refusals_in_a_row(attempt.unit, failure.code)
        hopeful = now < passed_at + PATIENCE_SECONDS or (crowded and not earlier)
        free = hopeful and earlier < _MOST_FREE and failure.retry != "never" and failure.sent is not None
        if free or usage.slowdown is None:
            policy = attempt.unit.step.retry or attempt.policy
            most = _LONGEST_ASKED if free or policy is None else policy.max_delay
            usage.slowdown = usage.slowdown or Slowdown(now)
            usage.slowdown.passed_at = passed_at
            asked = None if failure.retry_after is None else min(failure.retry_after, most)
            usage.slowdown.note_refusal(now, permit.taken_at, asked)
        return free


def _ticket(writer: Writer, unit: Unit) -> Ticket:
    """Its rank is when it began or last called, which the journal says, and so it lasts through a wait."""
    times = [unit.started_at or 0.0]
    for attempt in unit.attempts[-1:]:
        calls = (each for each in reversed(attempt.extras) if isinstance(each, ev.CallLogged))
        times.append((attempt.ended or next(calls, attempt.started)).at)
    return Ticket(writer.state.id, unit.step.id, unit.item, max(times))


def _refusals_in_a_row(unit: Unit, code: str) -> int:
    """By its attempts, or by the calls within the present one."""
    ends = (each.ended for each in reversed(unit.attempts[:-1]))
    attempts = (end and end.failure and end.failure.code for end in ends)
    calls = (each.failure for each in reversed(unit.attempts[-1].extras) if isinstance(each, ev.CallLogged))
    same = partial(itertools.takewhile, lambda each: each == code)
    return max(len(list(same(attempts))), len(list(same(calls))))


def _wait(name: str, permit: _Permit, refusal: Refusal) -> ev.Wait:
    reason, rate, limit = refusal.room.reason, permit.limits.rate, None
    if reason == "rate" and rate:
        limit = f"{count(rate.calls, 'call')} in {duration_text(rate.seconds)}"
    elif reason == "at_once":
        limit = f"{count(permit.limits.at_once or 0, 'call')} at once"
    line, other = permit.line.id, refusal.other_run
    return ev.Wait("timer", reason, refusal.until, run=other, connection=name, line=line, limit=limit)


def leave_line(writer: Writer, unit: Unit, line: str) -> None:
    """For a unit that waits in a line, and is about to be stopped."""
    line_with(writer.host, line).leave(_ticket(writer, unit))
