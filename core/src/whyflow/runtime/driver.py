"""Drives one leased run: decide, commit, act.

No thread belongs to a run. Whichever one finishes an attempt records it, decides, commits, and runs the
next attempt itself, so a chain of steps changes threads not once. Attempts that finish during a commit
leave their results, and share the next.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from whyflow.contracts.store import Claimed, Holder, RunRow
from whyflow.journal import events as ev
from whyflow.journal.decide import Launch, decide
from whyflow.runtime import executing, keys, recovery
from whyflow.runtime.attempt import Attempt, Stop
from whyflow.runtime.executing import Result
from whyflow.runtime.host import Host
from whyflow.runtime.inbox import take_signals
from whyflow.runtime.preparing import prepare
from whyflow.runtime.recovery import CannotContinue
from whyflow.runtime.writer import Writer
from whyflow.secrets import KeyUnavailable

_ABANDON_SECONDS = 5.0
_LOG_SECONDS = 0.2
_MOST_PENDING = 2000


class Driver:
    """`released` is set once the lease is given up or lost; `error` if that was by a fault.

    `on_rest` is called when it has run out of things to do for now. `tick` and `poke` never block.
    """

    def __init__(
        self, host: Host, row: RunRow, holder: Holder, on_rest: Callable[[], None], draining: bool
    ) -> None:
        self._draining = draining
        self.host = host
        self.row = row
        self.holder = holder
        self.writer: Writer | None = None
        self.attempts: dict[Attempt, None] = {}
        self.released = False
        self.error: BaseException | None = None
        self.wake_at: float | None = None
        self._on_rest = on_rest
        self._jobs: deque[Callable[[], None]] = deque()
        self._advancing = threading.Lock()
        self._letting_go = False
        self._halts_passed_on: object = (None, 0)
        self._logs_due = 0.0
        self._keys_due = 0.0

    @property
    def resting(self) -> bool:
        # In this order, since work moves from attempts to jobs to the lock's holder and back to attempts.
        return not (self.attempts or self._jobs or self._advancing.locked() or self.attempts)

    def begin(self, writer: Writer) -> None:
        """Drive a run that was created with the lease."""
        self.writer = writer
        self.poke()

    def take_up(
        self, claimed: Claimed, known: Writer | None, first: Callable[[Writer], None] | None = None
    ) -> None:
        """Drive a run that was claimed. `first` may record what a person wants of a held one."""
        self.poke(partial(self._take_up, claimed, known, first))

    def _take_up(
        self, claimed: Claimed, known: Writer | None, first: Callable[[Writer], None] | None
    ) -> None:
        writer = self.writer = recovery.open_writer(self.host, self.row, self.holder, known)
        with writer.lock:
            recovery.note_restart(writer, claimed)
            if first is not None:
                first(writer)
            if writer.state.held is None and writer.state.ended is None:
                recovery.recover(writer)
                recovery.check_crashes(writer.state)
                self._look_at_keys()

    def let_go(self) -> None:
        """Release the lease as soon as no attempt is under way."""
        if not self._letting_go:
            self._letting_go = True
            self.poke()

    def poke(self, job: Callable[[], None] = lambda: None) -> None:
        self._jobs.append(job)
        if not self._advancing.locked():
            self.host.pool.submit(lambda: self._work(self._advance()))

    def _work(self, attempt: Attempt | None) -> None:
        while attempt is not None:
            self._jobs.append(partial(self._conclude, attempt, executing.execute(attempt)))
            attempt = self._advance()

    def _conclude(self, attempt: Attempt, result: Result) -> None:
        with attempt.writer.lock:
            executing.conclude(attempt, result)
        self.attempts.pop(attempt, None)

    def _advance(self) -> Attempt | None:
        """Do the jobs, unless another thread is at it. Returns an attempt for this thread to run."""
        mine = None
        while self._jobs and self._advancing.acquire(blocking=False):
            try:
                launched = self._guarded_turn()
            finally:
                self._advancing.release()
            if mine is not None:
                launched.append(mine)
            mine = launched.pop() if launched and not self._jobs else None
            for attempt in launched:
                self.host.pool.submit(partial(self._work, attempt))
        if self.released or not self.attempts:
            self._on_rest()
        return mine

    def _guarded_turn(self) -> list[Attempt]:
        if self.released:
            self._jobs.clear()
            return []
        try:
            try:
                return self._turn()
            except KeyUnavailable as error:
                if self.writer is None or self.writer.error is not None or self.attempts:
                    raise
                raise CannotContinue(
                    f"It needs values that are sealed. {error.message}", error.hint
                ) from None
        except CannotContinue as why:
            self._hold(why)
        except BaseException as error:
            self.fail(error)
        return []

    def _hold(self, why: CannotContinue) -> None:
        try:
            recovery.hold(self.writer or recovery.blind_writer(self.host, self.row, self.holder), why)
            self.released = True
        except BaseException as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        """The lease is lost, or can't be used. What is under way is ended, as a successor would end it."""
        self.error, self.released = self.error or error, True
        if self.writer is not None:
            self.writer.error = self.writer.error or error
        self.stop_attempts("shutdown")

    def stop_attempts(self, stop: Stop) -> None:
        for attempt in list(self.attempts):
            attempt.request_stop(stop)

    def _turn(self) -> list[Attempt]:
        for _ in range(len(self._jobs)):
            self._jobs.popleft()()
        writer = self.writer
        assert writer is not None
        with writer.lock:
            # Read before every decision, so that nothing starts once `cancel` has returned.
            take_signals(writer)
            launched = self._decide(writer)
            self._pass_on_halts(writer)
            self._commit(writer)
            self.wake_at = writer.state.wake_at
        return launched

    def _decide(self, writer: Writer) -> list[Attempt]:
        launched = []
        draining = self._draining or self.host.stops > 0
        while (move := decide(writer.view, writer.now(), draining=draining)) is not None:
            if not isinstance(move, Launch):
                self._record(writer, move)
            elif attempt := prepare(writer, move.unit):
                launched.append(attempt)
                self.attempts[attempt] = None
            if len(writer.pending) > _MOST_PENDING:
                self._jobs.append(lambda: None)
                break
        return launched

    def _record(self, writer: Writer, event: ev.Event) -> None:
        step = getattr(event, "step", None)
        writer.record(event, writer.state.steps[step].step.mask if step else None)
        if isinstance(event, ev.StepEnded) and writer.state.entries:
            executing.close_own_entry(writer, writer.state.unit(event.step, event.item))

    def _pass_on_halts(self, writer: Writer) -> None:
        state = writer.state
        if (halts := (state.halt, len(state.stops))) == self._halts_passed_on:
            return
        self._halts_passed_on = halts
        recovery.stop_children(writer, state.stops[-1] if state.stops else None)
        for attempt in self.attempts:
            if attempt.unit.halt == "kill":
                attempt.request_stop("kill")

    def _commit(self, writer: Writer) -> None:
        state = writer.state
        leaving = self._letting_go or self.host.stops > 0
        release = not (self.attempts or self._jobs) and (
            leaving or state.ended is not None or state.held is not None
        )
        if release and state.status == "running" and not self._draining:
            writer.record(ev.RunHandedOver(writer.now()))
        writer.commit(release=release)
        self.released = release

    def tick(self) -> None:
        """Act on the passing of time."""
        writer = self.writer
        if writer is None or self.released:
            return
        now, moment = time.monotonic(), writer.now()
        for attempt in list(self.attempts):
            self._watch(attempt, now, moment)
        if self.wake_at is not None and self.wake_at <= moment and not self.host.stops:
            self.wake_at = None
            self.poke()
        if now >= self._logs_due and (
            writer.pending or any(each.log and each.log.has_news for each in list(self.attempts))
        ):
            self._logs_due = now + _LOG_SECONDS
            self.poke(self._take_logs)
        if writer.state.blocked and now >= self._keys_due:
            self._keys_due = now + _LOG_SECONDS
            self.poke(self._look_at_keys)

    def _watch(self, attempt: Attempt, now: float, moment: float) -> None:
        if attempt.stop is not None:
            if now > attempt.stopped_at + _ABANDON_SECONDS:
                self.poke(partial(self._conclude, attempt, executing.abandoned(attempt)))
        elif now >= attempt.deadline + 0.05:
            # The margin lets a node that watches its own deadline say what it was doing.
            attempt.request_stop("timeout")
        elif attempt.unit.halt is not None and not attempt.unit.step.final:
            expired = next((stop.at for stop in attempt.writer.state.stops if stop.kind == "expire"), None)
            if expired is not None and moment >= expired + self.host.settings.grace:
                attempt.request_stop("expire")

    def _take_logs(self) -> None:
        for attempt in self.attempts:
            with attempt.writer.lock:
                for event in attempt.log.take(attempt.writer.now()) if attempt.log else ():
                    attempt.writer.record(event)

    def _look_at_keys(self) -> None:
        writer = self.writer
        assert writer is not None
        with writer.lock:
            for unit in list(writer.state.blocked):
                if unit.wait is not None and keys.has_changed(self.host.store, unit.wait):
                    writer.record(ev.StepWoke(writer.now(), unit.step.id, unit.item))
