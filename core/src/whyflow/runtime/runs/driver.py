"""The driver of one leased run: decide, commit, act.

No thread belongs to a run. Whichever one finishes an attempt takes the turn: it records the result, decides,
prepares the next attempt without the lock, commits it all, and runs that attempt. So a chain of steps changes
threads not once. Attempts that finish during a turn leave their results, and share the next commit.
"""

from __future__ import annotations

import enum
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeAlias

from whyflow import lazy
from whyflow.contracts.store import Claimed, Holder, RunQuery, RunRow
from whyflow.journal import events as ev
from whyflow.journal.decide import is_occupied, set_ahead
from whyflow.journal.units import Unit
from whyflow.runtime import accounts
from whyflow.runtime.attempts import execution
from whyflow.runtime.attempts.attempt import Attempt, Stop
from whyflow.runtime.attempts.execution import Result
from whyflow.runtime.errors import CannotContinue, without_key
from whyflow.runtime.host import Host
from whyflow.runtime.runs.errands import Errand, Turn
from whyflow.runtime.runs.explainers import Wording
from whyflow.runtime.runs.moves import MOST_PENDING, make_moves
from whyflow.runtime.runs.signals import take_signals
from whyflow.runtime.runs.writer import Writer, is_pressing
from whyflow.runtime.store_retry import patiently
from whyflow.secrets import KeyUnavailable

if TYPE_CHECKING:
    from whyflow.runtime.effects import admission
    from whyflow.runtime.runs import recovery
else:
    admission = lazy.module("whyflow.runtime.effects.admission")
    recovery = lazy.module("whyflow.runtime.runs.recovery")

# Records what a person wants of a held run, as soon as that is taken up.
Opening: TypeAlias = Callable[[Writer], None]

_ABANDON_SECONDS = 5.0
_CHORE_SECONDS = 0.2
# For so long, a look for signals will do for a decision. The look after a commit is never left out.
_FRESH_SECONDS = 0.001
_STALL_SECONDS = 0.1


class State(enum.IntEnum):
    """How near a driver is to giving up its run. It only moves down this list."""

    DRIVING = enum.auto()
    LETTING_GO = enum.auto()  # It releases the lease as soon as nothing is under way.
    WINDING_DOWN = enum.auto()  # It starts nothing new either, and hands the run on.
    RELEASED = enum.auto()  # The lease is given up or lost.


# A member is slow to look up on its class, and each step looks at the state several times.
DRIVING, LETTING_GO, WINDING_DOWN, RELEASED = State

# What a run was leased for. visit: to bring it up to date, and start nothing.
# tend: the same by a daemon that won't drive it, and so leaves even a crash's remains to whoever does.
# settle: it had ended, and is to take in what people have said of its doubts.
Role: TypeAlias = Literal["drive", "visit", "tend", "settle"]


class _TurnRecalled(Exception):
    """The way out of a turn for a thread that came back late from an errand."""


class Driver:
    """What moves one leased run. `error` is the fault, if any, by which it was released.

    `on_rest` is called when it has run out of things to do for now. The worker's thread calls the public
    methods, which never wait for the run's lock. All else belongs to the thread that has the turn.
    """

    def __init__(
        self, host: Host, row: RunRow, holder: Holder, on_rest: Callable[[], None], role: Role
    ) -> None:
        self.host = host
        self.row = row
        self.holder = holder
        self.state = LETTING_GO if role == "tend" else DRIVING
        self.writer: Writer | None = None
        self.attempts: dict[Attempt, None] = {}
        self.error: BaseException | None = None
        self.wake_at: float | None = None
        self._on_rest = on_rest
        self._role: Role = role if row.progress.ended_at is None else "settle"
        self._state_lock = threading.Lock()
        self._turn = Turn()
        self._jobs: deque[Callable[[], None]] = deque()
        self._errands: dict[Unit | None, Errand] = {}
        self._unsent: deque[Errand] = deque()  # The errands that no thread has begun.
        self._uncommitted: list[Attempt] = []  # The attempts that begin after the next commit.
        self._wordings: dict[Unit | None, Wording] = {}
        self._halts_passed_on: object = (None, 0, 0)
        self._chores_due = time.monotonic() + _CHORE_SECONDS
        self._heard_at = -math.inf  # When the last look for signals began.

    @property
    def released(self) -> bool:
        return self.state is RELEASED

    @property
    def tending(self) -> bool:
        return self._role == "tend"

    @property
    def resting(self) -> bool:
        # In this order, since work moves from those under way to jobs, to the turn, and back.
        return not (self._under_way or self._jobs or self._turn.is_taken() or self._under_way)

    @property
    def _under_way(self) -> bool:
        return bool(self._errands or self.attempts)

    def _move_to(self, state: State) -> bool:
        with self._state_lock:
            before, self.state = self.state, max(self.state, state)
        return before < state

    def begin(self, writer: Writer) -> None:
        """Drive a run that was created with the lease."""
        self.writer = writer
        self.poke()

    def take_up(self, claimed: Claimed, known: Writer | None, opening: Opening | None = None) -> None:
        """Drive a run that was claimed."""
        self.poke(partial(self._take_up, claimed, known, opening))

    def _take_up(self, claimed: Claimed, known: Writer | None, opening: Opening | None) -> None:
        """It needs no lock: no attempt has the writer yet."""
        writer = self.writer = recovery.open_writer(
            self.host, claimed, self.holder, known, self._role == "drive"
        )
        recovery.note_restart(writer, claimed, drives=self._role == "drive")
        if opening is not None:
            opening(writer)
        if writer.state.held is None and writer.state.ended is None:
            if not self.tending:
                recovery.check_crashes(writer)
                for each in recovery.recoveries(writer):
                    self._send(each)
            admission.wake_unblocked(writer)

    def let_go(self) -> None:
        if self._move_to(LETTING_GO):
            self.poke()

    def wind_down(self) -> None:
        if self._move_to(WINDING_DOWN):
            self.poke()

    def fail(self, error: BaseException) -> None:
        """The lease is lost, or can't be used. What is under way is ended, as a successor would end it."""
        self.error = self.error or error
        self._move_to(RELEASED)
        if self.writer is not None:
            self.writer.error = self.writer.error or error
        self.stop_attempts("shutdown")

    def stop_attempts(self, stop: Stop) -> None:
        for attempt in list(self.attempts):
            attempt.request_stop(stop)

    # Taking turns between threads

    def poke(self, job: Callable[[], None] = lambda: None) -> None:
        self._heard_at = -math.inf
        self._jobs.append(job)
        if not self._turn.is_taken():
            self._submit(lambda: self._work(self._advance()))

    def _submit(self, task: Callable[..., None], *arguments: object) -> None:
        self.host.pool.submit(partial(patiently, task, *arguments))

    def _work(self, attempt: Attempt | None) -> None:
        while attempt is not None:
            self._jobs.append(partial(self._conclude, attempt, execution.execute(attempt)))
            writer, attempt = attempt.writer, self._advance()
            if writer.started_ahead:
                writer.dismiss_started_ahead()

    def _run_apart(self, errand: Errand) -> None:
        errand.run()
        self._jobs.append(partial(self._finish, errand))
        self._work(self._advance())

    def _take_over(self) -> None:
        """Go on with a turn that was recalled. More errands may be slow, so each now gets a thread."""
        self._work(self._advance(recalled=True))

    def _conclude(self, attempt: Attempt, result: Result) -> None:
        with attempt.writer.lock:
            execution.conclude(attempt, result)
        self.attempts.pop(attempt, None)

    def _advance(self, *, recalled: bool = False) -> Attempt | None:
        """Do the jobs, unless another thread is at it. Returns an attempt for this thread to run."""
        mine = None
        while recalled or (self._jobs and self._turn.take()):
            if mine is not None:
                self._submit(self._work, mine)
            try:
                launched = self._guarded_turn(apart=recalled)
                self._turn.give_up()
            except _TurnRecalled:
                launched = []
            recalled = False
            mine = launched.pop() if launched and not self._jobs else None
            for attempt in launched:
                self._submit(self._work, attempt)
        if self.state is RELEASED or not self.attempts:
            self._on_rest()
        return mine

    def _guarded_turn(self, apart: bool) -> list[Attempt]:
        if self.state is RELEASED:
            self._jobs.clear()
            self._drop_uncommitted()
            return []
        try:
            return self._one_turn(apart)
        except _TurnRecalled:
            raise
        except KeyUnavailable as error:
            if self.writer is not None:
                # Something could not be sealed, so what it has recorded can't be committed whole.
                self.writer.error = error
            self._hold(without_key(error))
        except CannotContinue as why:
            self._hold(why)
        except BaseException as error:
            self.fail(error)
        self._drop_uncommitted()
        return []

    def _drop_uncommitted(self) -> None:
        """They will never run, and a place that one has on a connection would be lost to everyone."""
        while self._uncommitted:
            self._uncommitted.pop().resources.close()

    def _hold(self, why: CannotContinue) -> None:
        if self._role == "settle":
            # It can't be held, and if it were released its unseen signal would have it claimed at once.
            self.fail(why)
            return
        self.stop_attempts("shutdown")
        # Whoever only looks in must not hold a run which its own driver may well be able to continue.
        passing_by = self.tending or (self._role == "visit" and self.row.driver == "workers")
        if why.code == accounts.INACTIVE and self.writer is not None:
            # It is the same for every driver. If it was enabled while steps finished, the run is just let go.
            passing_by = self.host.accounts.obstacle(self.writer.state) is None
        try:
            recovery.leave(self._sound_writer(), None if passing_by else why)
            self._move_to(RELEASED)
        except BaseException as error:
            self.fail(error)

    def _sound_writer(self) -> Writer:
        if self.writer is not None and self.writer.error is None:
            return self.writer
        if self.writer is not None:
            self.writer.store_run()
        return recovery.blind_writer(self.host, self.row, self.holder)

    # One turn

    def _one_turn(self, apart: bool) -> list[Attempt]:
        for _ in range(len(self._jobs)):
            self._jobs.popleft()()
        writer = self.writer
        assert writer is not None
        if self._unsent:
            self._do_errands(apart)
        with writer.lock:
            self._listen(writer)
        while True:
            with writer.lock:
                self._decide(writer)
                if not self._unsent:
                    return self._end_turn(writer)
            self._do_errands(apart)

    def _listen(self, writer: Writer) -> None:
        """Before every decision, so that it is made on the latest news."""
        if time.monotonic() > self._heard_at + _FRESH_SECONDS:
            self._take_signals(writer)
        if writer.seen:
            self._check_owner()
        writer.winding_down = self.state >= WINDING_DOWN

    def _take_signals(self, writer: Writer) -> None:
        self._heard_at = time.monotonic()
        take_signals(writer)

    def _do_errands(self, apart: bool) -> None:
        while self._unsent:
            errand = self._unsent.popleft()
            if apart:
                self._submit(self._run_apart, errand)
            elif self._turn.lend_for(errand):
                self._finish(errand)
            else:
                self._jobs.append(partial(self._finish, errand))
                raise _TurnRecalled

    def _finish(self, errand: Errand) -> None:
        """The first call counts: the thread of an errand that was moot may still come back."""
        writer = self.writer
        assert writer is not None
        if self._errands.get(errand.unit) is errand:
            with writer.lock:
                if time.monotonic() > errand.began + _FRESH_SECONDS:
                    self._listen(writer)
                following = errand.finish()
                del self._errands[errand.unit]
                if isinstance(following, Attempt):
                    self.attempts[following] = None
                    self._uncommitted.append(following)
                elif following is not None:
                    self._send(following)

    def _send(self, errand: Errand) -> None:
        self._errands[errand.unit] = errand
        self._unsent.append(errand)

    def _end_turn(self, writer: Writer) -> list[Attempt]:
        launched = self._uncommitted
        state = writer.state
        if state.halt or state.halts or state.stops:
            self._pass_on_halts(writer)
        began = time.monotonic()
        self._commit(writer)
        self.wake_at = state.wake_at
        if state.entries:
            launched = self._confirmed(writer, launched)
        launched = self._still_wanted(writer, launched) if launched else launched
        if launched and time.monotonic() > began + _STALL_SECONDS:
            # A successor may have taken in a stop meanwhile, and so have left none to be found.
            writer.check_not_taken_over()
        self._uncommitted = []
        return launched

    def _still_wanted(self, writer: Writer, launched: list[Attempt]) -> list[Attempt]:
        """A commit can take as long as an outage, and nothing starts once `cancel` has returned."""
        self._take_signals(writer)
        # A stop may also have been taken in before the commit, while a later attempt was being prepared.
        if not (writer.seen or writer.state.stops):
            return launched
        self._jobs.append(lambda: None)
        for attempt in launched:
            if attempt.unit.halt and attempt.is_new:
                execution.call_off(attempt)
                del self.attempts[attempt]
        return [each for each in launched if not each.over]

    def _confirmed(self, writer: Writer, launched: list[Attempt]) -> list[Attempt]:
        """The attempts whose writes no related run entered at the same moment."""
        own = {writer.state.entries.get(each.unit.slot()): each for each in launched}
        if overtaken := admission.overtaken(writer, filter(None, own)):
            for entry in overtaken:
                execution.withdraw(own[entry], entry)
                del self.attempts[own[entry]]
            # The other run must see this before they are judged again, or each would wait for the other.
            writer.commit()
            self._jobs.append(lambda: None)
        return [each for each in launched if not each.over]

    def _decide(self, writer: Writer) -> None:
        """Record moves until there are no more, or one needs an errand."""
        errands = self._errands
        if self._unsent or None in errands or is_occupied(writer.state):
            return
        # A test's order must not depend on which plugin is slow.
        room = 1 if errands and writer.state.created.mode == "test" else self.host.settings.steps_at_once
        has_room = len(self.attempts) + len(errands) < room and self._role in ("drive", "settle")
        if (errand := make_moves(writer, errands, self._wordings, has_room)) is not None:
            self._send(errand)
        elif len(writer.pending) > MOST_PENDING:
            self._jobs.append(lambda: None)

    def _pass_on_halts(self, writer: Writer) -> None:
        state = writer.state
        if (halts := (state.halt, len(state.stops), state.halts)) == self._halts_passed_on:
            return
        self._halts_passed_on = halts
        recovery.stop_children(writer, state.stops[-1] if state.stops else None)
        for attempt in self.attempts:
            if attempt.unit.halt == "kill":
                # The node's own callbacks end its work.
                self._submit(attempt.request_stop, "kill")

    def _commit(self, writer: Writer) -> None:
        if self.attempts or self._errands or self._jobs:
            writer.commit()
            return
        if writer.obstacle is not None:
            raise writer.obstacle
        state = writer.state
        release = self.state is not DRIVING or writer.leaving or bool(state.ended or state.held)
        if release and (reason := self._hand_over_reason(writer)) and reason != state.handed_over:
            writer.record(ev.RunHandedOver(writer.now(), reason))
        writer.commit(release=release)
        if release:
            self._move_to(RELEASED)

    def _hand_over_reason(self, writer: Writer) -> ev.HandOver | None:
        state = writer.state
        if not self.tending:
            return "stopped" if state.status == "running" and self._role == "drive" else None
        if self.row.driver == "command":
            return "unattended" if state.has_work else None
        return "full" if state.status == "running" and not is_pressing(state) else None

    def _check_owner(self) -> None:
        """A command gives up a run that has been handed to the workers."""
        if self.row.driver == "workers" or self._role != "drive":
            return
        if self.host.store.runs(RunQuery(ids=[self.row.id], driver="workers")):
            self.wind_down()

    # The passing of time

    def tick(self) -> None:
        writer = self.writer
        if writer is None or self.released:
            return
        now, moment = time.monotonic(), writer.now() - self.host.steadiness.lead()
        for attempt in list(self.attempts):
            self._watch(attempt, now)
        if self._turn.recall(now):
            self._submit(self._take_over)
        for errand in list(self._errands.values()):
            if errand.is_moot(now):
                self.poke(partial(self._finish, errand))
        if self.wake_at is not None and self.wake_at <= moment and not writer.leaving:
            self.wake_at = None
            self.poke()
        if now >= self._chores_due:
            self._chores_due = now + _CHORE_SECONDS
            self._do_chores(writer)

    def _watch(self, attempt: Attempt, now: float) -> None:
        if attempt.stop is None:
            if stop := attempt.due_stop(now):
                attempt.request_stop(stop)
        elif now > attempt.stopped_at + _ABANDON_SECONDS:
            self.poke(partial(self._conclude, attempt, execution.abandoned(attempt)))

    def _do_chores(self, writer: Writer) -> None:
        if writer.pending or any(each.log and each.log.has_news for each in list(self.attempts)):
            self.poke(self._take_logs)
        if writer.state.blocked:
            self.poke(partial(admission.wake_unblocked, writer))
        if (timer := writer.state.next_timer) and set_ahead(timer[1], writer.now()):
            self.poke()
        self._check_owner()

    def _take_logs(self) -> None:
        for attempt in self.attempts:
            with attempt.writer.lock:
                for event in attempt.log.take(attempt.writer.now()) if attempt.log else ():
                    attempt.writer.record(event)
