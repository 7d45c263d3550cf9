"""One transaction, and so one wait for the disk, for the changes of threads that commit at the same time."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence

from whyflow.contracts.store import Change, StoreError, StoreUnavailable, StoreUnwritable

_RECHECK_SECONDS = 0.1


class _Ticket:
    """A change in the line. `landed` is None until a thread has taken it."""

    landed: bool | None = None
    error: StoreError | None = None
    is_wanted = True

    def __init__(self, change: Change) -> None:
        self.change = change


class SharedCommits:
    """A line of changes. Whoever gets the turn commits all that have gathered, so nobody waits for company.

    `together` commits what it can of some changes, and says of each whether it has.
    """

    def __init__(self, together: Callable[[Sequence[Change]], Sequence[bool]]) -> None:
        self._together = together
        self._line: deque[_Ticket] = deque()
        self._leaving: set[_Ticket] = set()  # Those that are dealt with, and whose threads have yet to wake.
        self._turn = threading.Condition()

    def commit(self, change: Change) -> bool:
        """False if nothing of it was written. Its thread then commits it alone, and learns why."""
        self._line.append(ticket := _Ticket(change))
        try:
            with self._turn:
                # A thread that overtook them could commit alone again and again, while they stood still.
                while self._leaving and ticket.landed is None:
                    self._turn.wait(_RECHECK_SECONDS)
                    self._leaving = {each for each in self._leaving if each.is_wanted}
                try:
                    if ticket.landed is None:
                        self._commit_line()
                finally:
                    self._leaving.discard(ticket)
                    if self._leaving or self._line:
                        self._turn.notify()
        finally:
            ticket.is_wanted = False  # If its thread was interrupted, it is neither made nor waited for.
        if (error := ticket.error) is not None:
            raise type(error)(error.message, error.hint)
        return bool(ticket.landed)

    def _commit_line(self) -> None:
        tickets = [each for _ in range(len(self._line)) if (each := self._line.popleft()).is_wanted]
        self._leaving = set(tickets)
        try:
            outcomes = self._together([each.change for each in tickets])
        except (StoreUnavailable, StoreUnwritable) as error:
            _fail(tickets, error)
            raise
        except Exception:
            if len(tickets) == 1:
                raise
            # The fault of one change must not become that of the others.
            outcomes = [False] * len(tickets)
        except BaseException:
            _fail(tickets, StoreUnavailable("A commit was interrupted, and may not have been made."))
            raise
        for ticket, landed in zip(tickets, outcomes, strict=True):
            ticket.landed = landed


def _fail(tickets: list[_Ticket], error: StoreError) -> None:
    for ticket in tickets:
        ticket.landed, ticket.error = False, error
