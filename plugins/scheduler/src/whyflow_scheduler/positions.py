"""How far a schedule has got, as its cursor keeps it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import attrs

import whyflow

_MOST_SPANS = 50
# The start of 2026. A clock that shows less has been reset, as by a flat battery, and is not followed.
_EARLIEST = 1_767_225_600.0


@attrs.frozen
class Position:
    """A schedule's place in time.

    through: the last slot dealt with. queue: those that wait their turn.
    draining: slots are behind time because `catch_up: all` brought a backlog.
    spent: the first and last slot of each unbroken span that has fired or been skipped, in order. Missed
        slots lie between the spans, so they can still fire if it turns out that the clock was wrong.
    waits_for: the `through` that a clock which went back has yet to reach, once that has been recorded.
    ahead: the time of a publish or enabling that the clock has since gone back from.
    """

    through: float
    queue: list[float]
    spent: list[list[float]]
    draining: bool = False
    waits_for: float | None = None
    ahead: float | None = None

    @classmethod
    def of(cls, stored: whyflow.Json, since: float, now: float) -> Position:
        if stored is None:
            return cls(since, [], [])
        # 0.1 kept only `through` and `queue`.
        spent = [] if stored["queue"] else [[stored["through"]] * 2]
        is_ahead = now < since and stored.get("ahead") == since
        through = stored["through"] if is_ahead else max(stored["through"], since)
        return cls(**{"spent": spent, **stored, "through": through})

    @property
    def value(self) -> whyflow.Json:
        return attrs.asdict(self)

    def has_spent(self, slot: float) -> bool:
        return any(first <= slot <= last for first, last in self.spent)

    def spending(self, slot: float, times: Callable[[float], Iterator[float]]) -> Position:
        if self.has_spent(slot):
            return self
        before = [span for span in self.spent if span[0] < slot]
        after = self.spent[len(before) :]
        first = before.pop()[0] if before and next(times(before[-1][1]), None) == slot else slot
        spent = [*before, [first, slot], *after]
        if len(spent) > _MOST_SPANS:
            spent[:2] = [[spent[0][0], spent[1][1]]]
        return attrs.evolve(self, spent=spent)

    def set_back(self, now: float, since: float) -> Position:
        """Where to go on from, now that the clock shows a time before `through`."""
        through, ahead = self.through, self.ahead
        if now >= min(since, _EARLIEST):
            ahead = since if now < since else ahead
            ends = (last for first, last in self.spent if first <= now)
            through = max([min(since, now), *ends, *(slot for slot in self.queue if slot <= now)])
        queue = [slot for slot in self.queue if slot <= through]
        waits_for = through if through > now else None
        return attrs.evolve(self, through=through, queue=queue, waits_for=waits_for, ahead=ahead)
