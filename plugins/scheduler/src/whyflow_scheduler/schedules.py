"""Which of a schedule's slots start a run: catch-up, overlap, and a clock that goes back."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator

import attrs

import whyflow
from whyflow_scheduler.config import Cron
from whyflow_scheduler.positions import Position
from whyflow_scheduler.times import cron_times, every_times
from whyflow_scheduler.watching import Watcher

MOST_QUEUED = 100
MOST_WHILE_DRAINING = 1000
_ON_TIME_SECONDS = 60.0


class Schedule(Watcher):
    """Its cursor is a `Position`. Each move is one commit with it, so of several daemons one makes it."""

    _idle = (math.inf, math.inf)
    """From when to when there is nothing to do, by the engine's clock."""

    def times(self, after: float) -> Iterator[float]:
        config = self.binding.config
        return cron_times(config, after) if isinstance(config, Cron) else every_times(config, after)

    def is_due(self) -> bool:
        return not self._idle[0] <= self.engine.now() < self._idle[1]

    def look(self) -> None:
        while not self.stop.is_set() and self._move(self.binding):
            pass

    def _move(self, binding: whyflow.Binding) -> bool:
        # The clock is read last, so that another daemon's move can't look like a clock that went back.
        cursor, now = self.engine.cursor(binding), self.engine.now()
        position = Position.of(cursor.value, binding.since, now)
        through, queue = position.through, position.queue
        if now < through - _ON_TIME_SECONDS and (moved := position.set_back(now, binding.since)) != position:
            self._record_jump(binding, through, now, cursor, moved)
            return True
        slots = self._latest_slots(through, now)
        busy = self._run_in_the_way(binding) if slots or queue else None
        if queue and busy is None:
            self._fire(binding, queue[0], cursor, attrs.evolve(position, queue=queue[1:]))
        elif not slots:
            self._idle = now, now if queue else next(self.times(through), math.inf)
            return False
        elif missed := slots[: len(slots) - _kept(binding, slots, now)]:
            text = self._missed_text(binding, through, missed)
            moved = attrs.evolve(position, through=missed[-1])
            self.engine.record_firing(binding, "missed", text, missed[-1], cursor=cursor.to(moved.value))
        elif busy is None:
            moved = attrs.evolve(
                position, through=slots[-1], queue=slots[1:], draining=_is_backlog(binding, slots, now)
            )
            self._fire(binding, slots[0], cursor, moved)
        else:
            draining = position.draining or _is_backlog(binding, slots, now)
            moved = attrs.evolve(position, through=slots[0], draining=draining)
            self._give_way(binding, slots[0], busy, cursor, moved)
        return True

    def _record_jump(
        self, binding: whyflow.Binding, reached: float, now: float, cursor: whyflow.Cursor, moved: Position
    ) -> None:
        upcoming = next(self.times(max(moved.through, now)), None)
        text = (
            f"The clock has gone back: it had reached {whyflow.time_text(reached)}, and now shows "
            f"{whyflow.time_text(now)}. No time fires twice"
            + ("." if upcoming is None else f", and the schedule goes on at {whyflow.time_text(upcoming)}.")
        )
        self.engine.record_firing(binding, "clock_jumped", text, cursor=cursor.to(moved.value))

    def _latest_slots(self, through: float, now: float) -> list[float]:
        """At most one more than can be queued. It looks back from now, so years of downtime cost little."""
        if next(self.times(through), math.inf) > now:
            return []
        span = 128.0
        while True:
            start = max(through, now - span)
            passed = itertools.takewhile(lambda slot: slot <= now, self.times(start))
            slots = collections.deque(passed, MOST_QUEUED + 1)
            if start == through or len(slots) > MOST_QUEUED:
                return list(slots)
            span *= 4

    def _run_in_the_way(self, binding: whyflow.Binding) -> str | None:
        matters = binding.enabled and binding.config.overlap != "allow"
        return self.engine.run_at_work(binding) if matters else None

    def _fire(
        self, binding: whyflow.Binding, slot: float, cursor: whyflow.Cursor, position: Position
    ) -> None:
        moved, when = cursor.to(position.spending(slot, self.times).value), whyflow.time_text(slot)
        if position.has_spent(slot):
            text = f"The time {when} had already come before the clock went back."
            self.engine.record_firing(binding, "duplicate", text, slot, cursor=moved)
        else:
            self.engine.fire(binding, {"scheduled_for": when}, scheduled_for=slot, cursor=moved)

    def _give_way(
        self, binding: whyflow.Binding, slot: float, busy: str, cursor: whyflow.Cursor, position: Position
    ) -> None:
        most = MOST_WHILE_DRAINING if position.draining else MOST_QUEUED
        # A run that stands in the way only because of a backlog must not cost a slot.
        if binding.config.overlap == "skip" and not position.draining:
            reason, text = "overlap", f"Run {busy} was still at work, and overlap is skip."
        elif len(position.queue) >= most:
            reason, text = "overlap", f"Run {busy} was still at work, and {most:,} more were queued."
        else:
            reason, text = "queued", f"It waits its turn, since run {busy} is at work."
        queued = attrs.evolve(position, queue=[*position.queue, slot])
        moved = queued if reason == "queued" else position.spending(slot, self.times)
        self.engine.record_firing(binding, reason, text, slot, run=busy, cursor=cursor.to(moved.value))

    def _missed_text(self, binding: whyflow.Binding, through: float, missed: list[float]) -> str:
        first, last = next(self.times(through)), missed[-1]
        if first == last:
            what = f"The time {whyflow.time_text(last)}"
        else:
            number = f"{len(missed)} " if first == missed[0] else ""
            what = f"The {number}times from {whyflow.time_text(first)} to {whyflow.time_text(last)}"
        limit = f", for the last {MOST_QUEUED} at most" if binding.config.catch_up == "all" else ""
        rule = f"catch_up is {binding.config.catch_up}{limit}" if binding.enabled else "it is disabled"
        return f"{what} passed while no scheduler could fire, and {rule}."


def _kept(binding: whyflow.Binding, slots: list[float], now: float) -> int:
    """How many of the slots that have come, counted from the latest, are still to fire."""
    if binding.config.catch_up == "none":
        return 0 if _is_late(slots[-1], now) else 1
    return min(len(slots), MOST_QUEUED) if binding.config.catch_up == "all" and binding.enabled else 1


def _is_backlog(binding: whyflow.Binding, slots: list[float], now: float) -> bool:
    return binding.config.catch_up == "all" and (len(slots) > 1 or _is_late(slots[0], now))


def _is_late(slot: float, now: float) -> bool:
    return now - slot > _ON_TIME_SECONDS
