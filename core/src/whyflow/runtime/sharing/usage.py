"""How much of a connection is in use, and how many more calls may begin. Nothing here reads a clock."""

from __future__ import annotations

import math
from typing import Literal, TypeAlias

import attrs

from whyflow import structs
from whyflow.journal.decide import SKEW_SECONDS
from whyflow.workflow.definition import Rate

Reason: TypeAlias = Literal["rate", "at_once", "slowed"]

ARRIVAL_SECONDS, FIRST_ARRIVAL_SECONDS = 1.0, 15.0
"""A call that is still unanswered is taken to have arrived this long after it began.

A process's first calls also load libraries, connect and fetch tokens.
"""

PATIENCE_SECONDS = 300.0
"""A slowdown lasts this long after the last refusal, and a call that passed gives hope for as long."""

# Calls that end at nearly the same time share an entry, so a rate of any size has about this many.
_ENTRIES = 100
_FIRST_GAP, _LEAST_GAP, _LONGEST_GAP = 0.1, 0.005, 60.0
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
_RECOVERY = 0.97
# Waking takes time. So that it isn't added to each gap, calls may make up for this much.
_CATCH_UP_SECONDS = 0.25
_PLENTY = 1 << 30


@structs.frozen
class CallLimits:
    rate: Rate | None = None
    at_once: int | None = None

    def __bool__(self) -> bool:
        return self.rate is not None or self.at_once is not None


@structs.frozen
class Room:
    """How many calls may begin now, what holds back the next, and until when if that is known."""

    calls: int
    reason: Reason = "rate"
    until: float | None = None


@structs.define
class CallPlace:
    """A call that is under way, for as long as its run has this fence, or without a run until it `expires`.

    counts_until: when it stops counting against the rate. occupies: it counts against `at_once`.
    """

    run: str
    fence: int
    holder: str
    counts_until: float
    occupies: bool
    expires: float | None = None


@structs.define
class Slowdown:
    """The pace after the other side has said that calls come too fast.

    A refusal doubles the `gap` between calls, and each call that passes shortens it a little. While none
    passes, the quota is spent and the pace is not to blame, so the `pause` after a refusal doubles instead.
    """

    refused_at: float
    next_at: float = 0.0
    gap: float = _FIRST_GAP
    pause: float = _FIRST_PAUSE
    passed_at: float = 0.0

    def is_over(self, now: float) -> bool:
        return self.gap < _LEAST_GAP or now > max(self.refused_at + PATIENCE_SECONDS, self.next_at + self.gap)

    def room(self, now: float) -> Room:
        spare = min(now - self.next_at, _CATCH_UP_SECONDS)
        calls = math.floor(spare / self.gap) + 1 if spare >= 0 else 0
        return Room(calls, "slowed", now - spare + calls * self.gap)

    def note_start(self, now: float) -> None:
        self.next_at = max(self.next_at, now - _CATCH_UP_SECONDS) + self.gap

    def note_pass(self, now: float) -> None:
        self.passed_at, self.gap = now, self.gap * _RECOVERY

    def note_refusal(self, now: float, permitted: float, asked: float | None) -> None:
        """A call that was permitted before the last refusal says nothing of the pace since."""
        if permitted > self.refused_at:
            if self.passed_at > self.refused_at:
                self.gap, self.pause = min(self.gap * 2, _LONGEST_GAP), _FIRST_PAUSE
            else:
                self.pause = min(self.pause * 2, _LONGEST_PAUSE)
            self.refused_at = now
        self.next_at = max(self.next_at, now + max(self.gap, self.pause if asked is None else asked))


@structs.define
class Traffic:
    """The one record of a connection. Each change to it, or to its line, replaces it whole.

    spent: how many ended calls count against the rate until each time. limits: those of its latest user.
    """

    changes: int = 0
    changed_at: float = 0.0
    limits: CallLimits = CallLimits()
    places: dict[str, CallPlace] = attrs.Factory(dict)
    spent: list[tuple[float, int]] = attrs.Factory(list)
    slowdown: Slowdown | None = None

    def advance(self, now: float) -> None:
        """Forget what no longer counts."""
        if (setback := self.changed_at - now) > SKEW_SECONDS:
            self._move_back(setback)
        self.changes, self.changed_at = self.changes + 1, now
        self.spent = [each for each in self.spent if each[0] > now]
        self.places = {
            id: each for id, each in self.places.items() if each.occupies or each.counts_until > now
        }
        for id in [id for id, each in self.places.items() if each.expires and each.expires <= now]:
            self.evict(id)
        if self.slowdown and self.slowdown.is_over(now):
            self.slowdown = None

    def _move_back(self, seconds: float) -> None:
        self.spent, self.slowdown = [(until - seconds, calls) for until, calls in self.spent], None
        for place in self.places.values():
            place.counts_until -= seconds
            place.expires = place.expires and place.expires - seconds

    def occupied(self) -> dict[str, CallPlace]:
        return {id: place for id, place in self.places.items() if place.occupies}

    def room(self, now: float) -> Room:
        """By the tightest limit. Of two that leave the same room, it is the one that lasts longer."""
        rooms = [Room(_PLENTY)]
        if self.limits.at_once:
            rooms.append(Room(max(0, self.limits.at_once - len(self.occupied())), "at_once"))
        if self.limits.rate:
            rooms.append(self._room_by_rate(self.limits.rate, now))
        if self.slowdown:
            rooms.append(self.slowdown.room(now))
        return min(rooms, key=lambda room: (room.calls, -(room.until or math.inf)))

    def _room_by_rate(self, rate: Rate, now: float) -> Room:
        under_way = [(each.counts_until, 1) for each in self.places.values() if each.counts_until > now]
        counted = sorted(self.spent + under_way)
        free = lacking = rate.calls - sum(calls for _, calls in counted)
        for until, calls in counted:
            if (lacking := lacking + calls) > 0:
                return Room(max(0, free), "rate", until)
        return Room(free, "rate", now + rate.seconds)

    def enter(self, id: str, run: str, fence: int, holder: str, now: float, arrival: float) -> None:
        if self.limits:
            self.places[id] = CallPlace(run, fence, holder, 0.0, self.limits.at_once is not None)
            self.restart(id, now + arrival)
        if self.slowdown:
            self.slowdown.note_start(now)

    def restart(self, id: str, arrives_by: float) -> None:
        if rate := self.limits.rate:
            self.places[id].counts_until = arrives_by + rate.seconds

    def leave(self, id: str, arrived_by: float | None) -> None:
        """A call counts from the latest time at which it can have arrived, so no delay bunches calls up."""
        if self.places.pop(id, None) and arrived_by is not None and (rate := self.limits.rate):
            grain = rate.seconds / _ENTRIES
            self._spend(math.ceil((arrived_by + rate.seconds) / grain) * grain)

    def evict(self, id: str) -> None:
        self._spend(self.places.pop(id).counts_until)

    def _spend(self, until: float) -> None:
        spent = dict(self.spent)
        self.spent = list((spent | {until: spent.get(until, 0) + 1}).items())
