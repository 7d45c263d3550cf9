"""A clock for tests."""

from __future__ import annotations

import time

from whyflow.runtime.host import Clock
from whyflow.times import parse_duration


class FakeClock(Clock):
    """A clock that runs like the real one, but jumps over any wait that a followed run has nothing to do in.

    `ahead` is how many seconds it has gained.
    """

    awaits_events = False

    def __init__(self) -> None:
        self.ahead = 0.0

    def now(self) -> float:
        return time.time() + self.ahead

    def advance(self, duration: str) -> None:
        self.ahead += parse_duration(duration)

    def skip_to(self, moment: float) -> bool:
        self.ahead += max(0.0, moment - self.now())
        return True
