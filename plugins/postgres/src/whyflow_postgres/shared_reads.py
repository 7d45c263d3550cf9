"""One round trip for threads that ask the same thing at the same time."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable

from whyflow.storage import Row

# Past this, as in an outage, each is to find out by itself, and not one after the other.
_WAIT_SECONDS = 0.2


class _Read:
    """One round trip. `rows` stays None if it fails."""

    rows: list[Row] | None = None

    def __init__(self) -> None:
        self.under_way = threading.Lock()
        self.under_way.acquire()

    def wait(self) -> None:
        if self.under_way.acquire(timeout=_WAIT_SECONDS):
            self.under_way.release()


class SharedReads:
    """Those who ask while a read is under way share the next one, so no answer is older than its question."""

    def __init__(self) -> None:
        self._begun: dict[Hashable, _Read] = {}
        self._next: dict[Hashable, _Read] = {}

    def read(self, question: Hashable, ask: Callable[[], list[Row]]) -> list[Row]:
        mine = _Read()
        if (shared := self._next.setdefault(question, mine)) is not mine:
            shared.wait()
            return ask() if shared.rows is None else list(shared.rows)
        try:
            try:
                if (before := self._begun.get(question)) is not None:
                    before.wait()
                self._begun[question] = mine
            finally:
                del self._next[question]
            mine.rows = ask()
            return list(mine.rows)
        finally:
            self._begun.pop(question, None)
            mine.under_way.release()
