"""Errands: the plugin code that a run's next move waits for, and the turn that is lent out meanwhile."""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING

from whyflow.journal.units import Unit

if TYPE_CHECKING:
    from whyflow.runtime.attempts.attempt import Attempt

# Quick errands are done in order and share a commit. Past this, the run goes on without them.
_LOAN_SECONDS = 0.02


class Errand:
    """Plugin code to call for one unit, or with None for the run, which makes no other move meanwhile."""

    def __init__(self, unit: Unit | None) -> None:
        self.unit = unit
        self.began = time.monotonic()

    def run(self) -> None:
        """Without the lock. It records nothing and never raises."""
        raise NotImplementedError

    def is_moot(self, now: float) -> bool:
        """Whether to stop waiting for `run`. `now` is by the monotonic clock."""
        raise NotImplementedError

    def finish(self) -> Attempt | Errand | None:
        """Under the lock, once `run` has returned or is moot: record the outcome, and give what follows."""
        raise NotImplementedError


class Turn:
    """The right to decide for a run. It is free, taken by one thread, or lent while that does an errand."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lent_for: dict[Errand, bool] = {}
        self._first_lent: float | None = None
        self.is_taken = self._lock.locked

    def take(self) -> bool:
        return self._lock.acquire(False)

    def give_up(self) -> None:
        self._first_lent = None
        self._lock.release()

    def lend_for(self, errand: Errand) -> bool:
        """Run the errand. False if the turn was recalled meanwhile, and is no longer this thread's."""
        self._first_lent = self._first_lent or errand.began
        self._lent_for[errand] = True
        errand.run()
        return self._lent_for.pop(errand, False)

    def recall(self, now: float) -> bool:
        """Take the turn from a thread whose errands are slow. Whichever of the two pops the loan has it."""
        if (since := self._first_lent) is None or now < since + _LOAN_SECONDS:
            return False
        return any(self._lent_for.pop(errand, False) for errand in list(self._lent_for))
