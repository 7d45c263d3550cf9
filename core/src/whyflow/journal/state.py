"""The state of a run. Only `fold.apply` changes it."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import OrderedDict
from collections.abc import Iterator

from whyflow.failures import FailureRecord
from whyflow.items import Item, last_index
from whyflow.journal import events as ev
from whyflow.journal import jobs
from whyflow.journal.undos import Undoing
from whyflow.journal.units import Child, Entry, Frame, Halt, Phase, Reception, Request, Unit
from whyflow.values import Json
from whyflow.workflow.definition import Workflow
from whyflow.workflow.graph import graph_of

_NEEDS_A_MOVE = frozenset({"ready", "due", "woken", "settling"})
_NEXT = dict(itertools.pairwise(("pending", "ready", "due", "working", "settling", "ended")))


class RunState:
    """What a journal says, with indexes that keep the cost of each event constant.

    agenda: the units that `decide` has a move for, oldest first. closing: those whose move starts nothing.
    open: the steps that have begun and not ended, in groups too. waits, working: the units in those phases.
    steps: those at the top of the file, whose frame is `top`. frames: by group and item, every other frame.
    halts: rises when a group's halt reaches a unit that may have children.
    """

    # Without them, so many attributes would put each lookup of one, or of a method, on Python's slow path.
    __slots__ = (
        "__weakref__", "_expiries", "_limits", "_timer_order", "_timers", "active_seconds", "active_since",
        "admitted", "agenda", "asking", "blocked", "body", "call_groups", "callback_runs", "calls", "carried",
        "carried_keys", "checkpoints", "children", "closing", "consent", "cost", "covered", "crashes",
        "created", "doubt_changes", "doubts", "earlier_children", "ended", "entries", "events", "failure",
        "frames", "graph", "halt", "halts", "handed_over", "handled", "held", "id", "job", "keeps_time",
        "keeps_work", "open", "receptions", "requests", "restarts", "restored", "run_value", "started_at",
        "steps", "stops", "supplied", "top", "undoing", "wait_changes", "waits", "workflow", "working",
    )  # fmt: skip

    def __init__(self, workflow: Workflow, created: ev.RunCreated) -> None:
        self.workflow = workflow
        self.graph = graph_of(workflow)
        self.created = created
        self.id = created.id
        self.job = created.job or created.id
        self.events: list[ev.Event] = [created]
        self.run_value: Json = None  # Built on first use, since every expression can read it.

        self.admitted = not created.queued
        self.started_at: float | None = None
        self.body: ev.BodyEnded | None = None
        self.ended: ev.RunEnded | None = None
        self.held: ev.RunHeld | None = None
        self.restored = False  # It may have got further than its journal, and nobody has said otherwise.
        self.handed_over: ev.HandOver | None = None
        self.restarts: list[ev.RunRestarted] = []
        self.crashes = 0
        self.halt: Halt | None = "failure" if created.failure else None
        self.stops: list[ev.StopRequested] = []
        self.failure: FailureRecord | None = created.failure
        self.halts = 0

        self.frames: dict[str | None, dict[Item, Frame]] = {group: {} for group in workflow.inside}
        self.top = self.new_frame(None, None, created.at)
        self.steps = self.top.steps
        self.handled = self.top.handled
        self.agenda: OrderedDict[Unit, None] = OrderedDict()
        self.closing: OrderedDict[Unit, None] = OrderedDict()
        self.open: dict[Unit, None] = {}
        self.waits: dict[Unit, None] = {}
        self.wait_changes = 0
        self.asking = 0  # How many of the waits are for a person.
        self.blocked: dict[Unit, None] = {}  # The waits for another run's write.
        self.working: dict[Unit, None] = {}
        self._timers: list[tuple[float, int, Unit, ev.Wait]] = []
        self._expiries: list[tuple[float, int, Unit, ev.Wait]] = []  # Those of requests and events.
        self._limits: list[tuple[float, int, Unit]] = []  # When groups time out.
        self._timer_order = itertools.count()
        self.keeps_time = workflow.timeout is not None  # While it is false, nothing can fall due.

        self.entries: dict[str, Entry] = {}
        self.doubts: dict[str, Entry] = {}  # Those in doubt whose step or item has ended.
        self.doubt_changes = 0
        self.undoing: Undoing | None = None
        self.consent: tuple[str, ...] = ()
        self.requests: dict[str, Request] = {}
        self.receptions: dict[str, dict[Unit, Reception]] = {}  # By the event's id, until it is received.
        self.children: dict[str, Child] = {}
        self.calls: list[ev.CallLogged] = []
        self.call_groups: dict[str, int] = {}
        self.carried: dict[tuple[str, Item], ev.ResultCarried] = {}
        self.supplied: dict[tuple[str, Item], ev.OutputSupplied] = {}
        self.carried_keys: dict[str, str] = {}
        self.earlier_children: dict[str, str] = {}
        self.callback_runs: dict[str, str] = {}
        self.checkpoints: dict[str, ev.CheckpointCarried] = {}
        self.keeps_work = False  # Whether any of that is work that was done.
        self.covered: set[tuple[str, str]] = set()  # By run and slot, what the checkpoints hold.

        self.cost: float | None = 0.0
        self.active_seconds = 0.0
        self.active_since = 0.0

    @property
    def status(self) -> str:
        """As far as the journal knows: a run that is `running` here may have lost its worker."""
        if self.ended is not None:
            return self.ended.status
        if self.held is not None:
            return "held"
        if self.started_at is None:
            return "queued"
        if self.handed_over:
            return "interrupted"
        return "waiting" if self.waits and not (self.working or self.agenda) else "running"

    @property
    def deadline(self) -> float | None:
        """When it expires, unless it is on its way out. Time in the queue counts, but for a backfill."""
        if (timeout := self.workflow.timeout) is None or self.ended or self.body or self.is_reopened:
            return None
        since = self.started_at if self.created.trigger["kind"] == "backfill" else self.created.at
        return since + timeout if since and all(stop.kind == "cancel" for stop in self.stops) else None

    @property
    def is_reopened(self) -> bool:
        """Whether it has had its end, and goes on only to undo its writes."""
        return self.undoing is not None and self.undoing.reopened is not None

    @property
    def has_loose_ends(self) -> bool:
        """Whether a write in doubt or an undo needs a person, though no step waits for that."""
        return bool(self.doubts or (self.undoing and self.undoing.owed and self.created.mode == "live"))

    @property
    def next_timer(self) -> tuple[float, Unit] | None:
        # A slice, since the worker's thread asks without the lock.
        return (first[0][0], first[0][2]) if (first := self._timers[:1]) else None

    @property
    def next_expiry(self) -> tuple[float, Unit] | None:
        return (self._expiries[0][0], self._expiries[0][2]) if self._expiries else None

    @property
    def next_limit(self) -> tuple[float, Unit] | None:
        return (self._limits[0][0], self._limits[0][2]) if self._limits else None

    @property
    def awaits_resume(self) -> bool:
        return self.handed_over == "unattended" and self.ended is None

    @property
    def has_work(self) -> bool:
        """Whether it could move now, given somebody to run its steps."""
        if self.ended is not None or self.held is not None:
            return False
        return self.admitted if self.started_at is None else bool(self.agenda or self.working)

    @property
    def wake_at(self) -> float | None:
        """When time alone next gives it something to do."""
        if not self.keeps_time:
            return None
        timer, deadline = self._timers[0][0] if self._timers else None, self.deadline
        if self._limits:
            timer = min(self._limits[0][0], timer or math.inf)
        return timer if deadline is None else min(deadline, timer or deadline)

    def unit(self, step: str, item: Item) -> Unit:
        if (unit := self.steps.get(step)) is not None:
            if item is None:
                return unit
            if type(item) is int and unit.loop is not None:
                return unit.loop.units[item]
        unit, index = self.locate(step, item)
        if index is None:
            return unit
        assert unit.loop is not None
        return unit.loop.units[index]

    def locate(self, step: str, item: Item) -> tuple[Unit, int | None]:
        """The whole step at an address, and the index of its own item if the address has one."""
        if (unit := self.steps.get(step)) is not None and not isinstance(item, str):
            return unit, item
        if self.undoing is not None and (undo := self.undoing.units.get((step, item))) is not None:
            return undo, None
        frames = self.frames[self.workflow.by_id[step].group]
        if (frame := frames.get(item)) is not None:
            return frame.steps[step], None
        if item is None:
            raise KeyError(step)
        outer, index = last_index(item)
        return frames[outer].steps[step], index

    def find(self, step: str | None, item: Item) -> Unit | None:
        """The unit at an address that may be another run's, or whose turn may not have come."""
        try:
            unit, index = self.locate(step or "", item)
        except (KeyError, ValueError):
            return None
        if index is None:
            return unit
        return unit.loop.units[index] if unit.loop and 0 <= index < len(unit.loop.units) else None

    def units_of(self, step: str) -> list[Unit]:
        """A step as a whole, in each pass through its group."""
        return [frame.steps[step] for frame in self.frames[self.workflow.by_id[step].group].values()]

    def all_units(self) -> Iterator[Unit]:
        return (unit for step in self.steps.values() for unit in step.walk())

    def new_frame(self, owner: Unit | None, item: Item, at: float) -> Frame:
        group, waits_for = owner.step.id if owner else None, self.graph.waits_for
        steps = self.workflow.inside[group]
        frame = Frame(owner, item, at, {step.id: len(waits_for[step.id]) for step in steps})
        frame.steps = {step.id: Unit(step, frame, item) for step in steps}
        self.frames[group][item] = frame
        return frame

    def set_limit(self, group: Unit, at: float) -> None:
        self.keeps_time = True
        heapq.heappush(self._limits, (at, next(self._timer_order), group))

    def drop_limits(self) -> None:
        """Forget the timeouts of groups that have ended, or have had theirs."""
        limits = self._limits
        while limits and (limits[0][2].phase in ("ended", "undoing") or limits[0][2].timed_out):
            heapq.heappop(limits)

    def child_job(self, unit: Unit, key: str) -> str:
        key = key if unit.undo is None else f"{key} {self.id}"  # Each run's undo is other work.
        return jobs.child_job(self.job, unit.step.id, unit.item, len(unit.rounds) + 1, key)

    @property
    def cancelled_while_held(self) -> bool:
        return self.held is not None and any(stop.kind == "cancel" for stop in self.stops)

    def move(self, unit: Unit, phase: Phase, at: float, wait: ev.Wait | None = None) -> None:
        """Put a unit in a phase, and keep the indexes true."""
        if _NEXT.get(unit.phase) == phase and wait is None and unit.wait is None and unit.halt is None:
            self._move_on(unit, phase, at)
            return
        if unit.wait is not None:
            self._end_wait(unit)
        if unit.phase == "working":
            self._stop_work(unit, at)
        unit.phase = phase
        if wait is not None:
            self._begin_wait(unit, wait, at)
        elif phase == "working":
            self._start_work(unit, at)
        elif phase == "ended":
            for entry in unit.entries:
                self.review_doubt(entry)
        self.review(unit)

    def _move_on(self, unit: Unit, phase: Phase, at: float) -> None:
        """A move along the usual path, where it is known which indexes have the unit."""
        unit.phase = phase
        if phase == "ready":
            self.agenda[unit] = None
        elif phase == "working":
            del self.agenda[unit]
            self._start_work(unit, at)
        elif phase == "settling":
            self._stop_work(unit, at)
            self.agenda[unit] = self.closing[unit] = None
        elif phase == "ended":
            del self.agenda[unit], self.closing[unit]
            for entry in unit.entries:
                self.review_doubt(entry)

    def review_doubt(self, entry: Entry) -> None:
        if entry.state == "in_doubt" and entry.unit.phase == "ended":
            self.doubts[entry.slot] = entry
            self.doubt_changes += 1
        elif self.doubts.pop(entry.slot, None):
            self.doubt_changes += 1

    def review(self, unit: Unit) -> None:
        has_a_move = _has_a_move(unit)
        closes = has_a_move and _starts_nothing(unit)
        if has_a_move:
            self.agenda[unit] = None
        elif unit in self.agenda:
            del self.agenda[unit]
        if closes:
            self.closing[unit] = None
        elif unit in self.closing:
            del self.closing[unit]

    def _begin_wait(self, unit: Unit, wait: ev.Wait, at: float) -> None:
        unit.wait, unit.waiting_since = wait, at
        self.waits[unit] = None
        self.wait_changes += 1
        self.asking += wait.needs_person
        if wait.watches:
            self.blocked[unit] = None
        if wait.until is not None:
            timer = wait.until, next(self._timer_order), unit, wait
            self.keeps_time = True
            heapq.heappush(self._timers, timer)
            if wait.request or wait.event:
                heapq.heappush(self._expiries, timer)

    def _end_wait(self, unit: Unit) -> None:
        self.wait_changes += 1
        self.asking -= bool(unit.wait and unit.wait.needs_person)
        self.blocked.pop(unit, None)
        unit.wait = unit.waiting_since = None
        del self.waits[unit]
        for timers in (self._timers, self._expiries):
            while timers and timers[0][2].wait is not timers[0][3]:
                heapq.heappop(timers)

    def _start_work(self, unit: Unit, at: float) -> None:
        if not self.working:
            self.active_since = at
        self.working[unit] = None
        unit.attempts[-1].working_since = at

    def _stop_work(self, unit: Unit, at: float) -> None:
        attempt = unit.attempts[-1]
        if (since := attempt.working_since) and at > since:
            attempt.worked += at - since
        attempt.working_since = None
        del self.working[unit]
        if not self.working and at > self.active_since:
            self.active_seconds += at - self.active_since


def _has_a_move(unit: Unit) -> bool:
    if unit.wait is not None:
        # A halt ends a wait. A child is told to stop instead, and its step ends when it has.
        return unit.wait.look_is_due or (unit.halt is not None and unit.wait.kind != "child")
    if unit.phase == "looping" and unit.loop is not None:
        return not unit.loop.open or may_start_item(unit)
    if unit.phase == "grouping" and unit.inner is not None:
        return not unit.inner.open
    return unit.phase in _NEEDS_A_MOVE


def _starts_nothing(unit: Unit) -> bool:
    if unit.wait is not None and unit.owes_a_look:
        return False
    if unit.phase == "looping":
        return not may_start_item(unit)
    return unit.phase in ("settling", "grouping") or (unit.halt is not None and unit.phase != "woken")


def may_start_item(unit: Unit) -> bool:
    loop = unit.loop
    assert loop is not None
    gave_up = unit.halt is not None or loop.gave_up
    return not gave_up and len(loop.units) < len(loop.items) and len(loop.open) < unit.step.parallel
