"""Knowing, without a round trip, that a run has no signals.

Each commit of a run also tells whether it has any, and a "no" stands for a moment from when that commit was
sent. Whoever sends a signal waits out the same moment before returning. So, exactly as if the database were
asked each time, a signal whose commit has returned is seen by every process. No clocks are compared.
"""

from __future__ import annotations

import time

# All who share a database must agree on this.
MOMENT_SECONDS = 0.005
_MOST_RUNS = 1024


class Quiet:
    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    def note(self, run: str, asked_at: float) -> None:
        """A statement that was sent after `asked_at`, by the monotonic clock, found no signal."""
        if len(self._until) > _MOST_RUNS:
            self._until.clear()
        self._until[run] = asked_at + MOMENT_SECONDS

    def holds_for(self, run: str) -> bool:
        return time.monotonic() < self._until.get(run, 0.0)

    def outlast(self) -> None:
        """Wait until all that any process has noted so far has run out."""
        time.sleep(MOMENT_SECONDS * 1.1)
