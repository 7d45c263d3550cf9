"""Knowing, without a round trip, that a run has no signals.

Each commit of a run also tells whether it has any, and a "no" stands for a moment from when that commit was
sent. Whoever sends a signal waits out the same moment before returning. So, exactly as if the database were
asked each time, a signal whose commit has returned is seen by every process. No clocks are compared.
When a "no" has run out, one question renews it for all the runs that are moving here.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Sequence

# All who share a database must agree on this.
MOMENT_SECONDS = 0.005
_MOST_RUNS = 1024
# For so long after its last commit, a run counts as moving.
_MOVING_SECONDS = 0.25


class Quiet:
    """What is known of runs that have no signals. `signalled` asks which of some runs have any."""

    def __init__(self, signalled: Callable[[list[str]], Collection[str]]) -> None:
        self._signalled = signalled
        self._until: dict[str, float] = {}
        self._moved_at: dict[str, float] = {}
        self._asking = threading.Lock()

    def note(self, run: str, asked_at: float) -> None:
        """A commit that was sent after `asked_at`, by the monotonic clock, found no signal."""
        self.watch(run)
        self._until[run] = asked_at + MOMENT_SECONDS

    def watch(self, run: str) -> None:
        """Only for a run that waits for no slot: whoever gives it one doesn't wait out the moment."""
        if len(self._moved_at) > _MOST_RUNS:
            self._until, self._moved_at = {}, {}
        self._moved_at[run] = time.monotonic()

    def forget(self, run: str) -> None:
        self._moved_at.pop(run, None)
        self._until.pop(run, None)

    def holds_for(self, runs: Sequence[str]) -> bool:
        """False if they may have signals."""
        began = time.monotonic()
        if self._held_at(began, runs):
            return True
        if not all(self._moved_at.get(run, 0.0) > began - _MOVING_SECONDS for run in runs):
            return False
        # In an outage, each is to find out by itself, and not one after the other.
        if not self._asking.acquire(timeout=_MOVING_SECONDS):
            return False
        try:
            return self._held_at(began, runs) or self._renew().issuperset(runs)
        finally:
            self._asking.release()

    def _held_at(self, moment: float, runs: Sequence[str]) -> bool:
        return all(moment < self._until.get(run, 0.0) for run in runs)

    def _renew(self) -> set[str]:
        asked_at = time.monotonic()
        moving = [run for run, at in self._moved_at.copy().items() if at > asked_at - _MOVING_SECONDS]
        quiet = set(moving).difference(self._signalled(moving))
        self._until.update(dict.fromkeys(quiet, asked_at + MOMENT_SECONDS))
        return quiet

    def outlast(self) -> None:
        """Wait until all that any process has noted so far has run out."""
        time.sleep(MOMENT_SECONDS * 1.1)
