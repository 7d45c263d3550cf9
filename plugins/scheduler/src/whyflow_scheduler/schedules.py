"""Which of a schedule's slots start a run: catch-up and overlap."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator

import whyflow
from whyflow_scheduler.config import Cron
from whyflow_scheduler.times import cron_times, every_times
from whyflow_scheduler.watching import Watcher

MOST_QUEUED = 100
_ON_TIME_SECONDS = 60.0


class Schedule(Watcher):
    """Its cursor is `{through, queue}`: the last slot dealt with, and those that wait their turn.

    Each move is one commit with the cursor, so of several daemons only one makes it.
    """

    due = -math.inf
    """When to look next, by the engine's clock."""

    def times(self, after: float) -> Iterator[float]:
        config = self.binding.config
        return cron_times(config, after) if isinstance(config, Cron) else every_times(config, after)

    def look(self) -> None:
        while not self.stop.is_set() and self._move(self.binding):
            pass

    def _move(self, binding: whyflow.Binding) -> bool:
        cursor, now = self.engine.cursor(binding), self.engine.now()
        state = cursor.value or {"through": binding.since, "queue": []}
        through, queue = max(state["through"], binding.since), state["queue"]
        slots = self._latest_slots(through, now)
        busy = self._run_in_the_way(binding) if slots or queue else None
        if queue and busy is None:
            self._fire(binding, queue[0], cursor.to({"through": through, "queue": queue[1:]}))
        elif not slots:
            self.due = now if queue else next(self.times(through), math.inf)
            return False
        elif missed := slots[: len(slots) - _kept(binding, slots, now)]:
            text = self._missed_text(binding, through, missed)
            moved = cursor.to({"through": missed[-1], "queue": queue})
            self.engine.record_firing(binding, "missed", text, missed[-1], cursor=moved)
        elif busy is None:
            self._fire(binding, slots[0], cursor.to({"through": slots[-1], "queue": slots[1:]}))
        else:
            self._give_way(binding, slots, busy, cursor, queue)
        return True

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

    def _fire(self, binding: whyflow.Binding, slot: float, cursor: whyflow.Cursor) -> None:
        self.engine.fire(
            binding, {"scheduled_for": whyflow.time_text(slot)}, scheduled_for=slot, cursor=cursor
        )

    def _give_way(
        self,
        binding: whyflow.Binding,
        slots: list[float],
        busy: str,
        cursor: whyflow.Cursor,
        queue: list[float],
    ) -> None:
        slot, config = slots[0], binding.config
        # Slots from downtime come all at once, and skipping them for that would undo `catch_up: all`.
        caught_up = config.catch_up == "all" and (len(slots) > 1 or _is_late(slot, self.engine.now()))
        if config.overlap == "skip" and not caught_up:
            reason, text = "overlap", f"Run {busy} was still at work, and overlap is skip."
        elif len(queue) >= MOST_QUEUED:
            reason, text = "overlap", f"Run {busy} was still at work, and {MOST_QUEUED} more were queued."
        else:
            reason, text, queue = "queued", f"It waits its turn, since run {busy} is at work.", [*queue, slot]
        moved = cursor.to({"through": slot, "queue": queue})
        self.engine.record_firing(binding, reason, text, slot, run=busy, cursor=moved)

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


def _is_late(slot: float, now: float) -> bool:
    return now - slot > _ON_TIME_SECONDS
