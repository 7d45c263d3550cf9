"""Bounds on what one evaluation may build and visit. A short expression can ask for endless work."""

from __future__ import annotations

from whyflow.expressions.faults import Fault, too_large
from whyflow.expressions.scope import MAX_SIZE
from whyflow.values import Json, fits

# Work is counted in characters built. Visiting an element costs as much as this many.
_PER_ELEMENT = 16
_WORK_PER_SIZE = 16


class Budget:
    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._left = _WORK_PER_SIZE * max(max_size, MAX_SIZE)

    def allow(self, size: int) -> None:
        """Refuse a value of this size before it is built."""
        if size > self._max_size:
            raise too_large(self._max_size)

    def allow_value(self, value: Json) -> None:
        if not fits(value, self._max_size):
            raise too_large(self._max_size)

    def visit(self, elements: int) -> None:
        self._spend(elements * _PER_ELEMENT)

    def scan(self, length: int) -> None:
        """Count a pass over a text or a list that costs next to nothing for each member."""
        self._spend(length)

    def passed(self, value: Json) -> None:
        """Count one pass over a value that a function reads or builds."""
        if isinstance(value, str):
            self.scan(len(value))
        elif isinstance(value, list | dict):
            self.visit(len(value))

    def _spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            fix = "Work on less data at a time, or do this in a script."
            raise Fault("limit_exceeded", "The expression needs more work than one expression may do.", fix)
