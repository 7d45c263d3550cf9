"""One transaction, and so one wait for the disk, for the changes of threads that commit at the same time."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence

from whyflow.contracts.store import Change, StoreError, StoreUnavailable, StoreUnwritable

# A thread that is interrupted may fail to wake the next.
_RECHECK_SECONDS = 0.1


class _Ticket:
    """A change in the line. `landed` is None until it has been dealt with. Its thread waits for `bell`."""

    landed: bool | None = None
    error: StoreError | None = None
    is_wanted = True

    def __init__(self, change: Change) -> None:
        self.change = change
        self.bell = threading.Lock()
        self.bell.acquire()


class SharedCommits:
    """A line of changes. Whoever gets the turn commits all that have gathered, so nobody waits for company.

    `together` commits what it can of some changes, and says of each whether it has.
    Their threads wake one after the other, since only one can run. The next commit begins once all of them
    have: a thread that overtook them could commit alone again and again, while they stood still.
    """

    def __init__(self, together: Callable[[Sequence[Change]], Sequence[bool]]) -> None:
        self._together = together
        self._line: deque[_Ticket] = deque()
        self._leaving: dict[_Ticket, None] = {}  # Dealt with, and their threads have yet to wake.
        self._turn = threading.Lock()

    def commit(self, change: Change) -> bool:
        """False if nothing of it was written. Its thread then commits it alone, and learns why."""
        if self._line or self._leaving or self._turn.locked():
            return self._commit_in_line(_Ticket(change))
        try:
            with self._turn:
                return self._together((change,))[0]
        finally:
            if self._line:
                self._wake_next()

    def _commit_in_line(self, ticket: _Ticket) -> bool:
        try:
            self._line.append(ticket)
            while ticket.landed is None:
                if self._may_begin():
                    with self._turn:
                        if ticket.landed is None:
                            self._commit_line()
                elif not ticket.bell.acquire(timeout=_RECHECK_SECONDS):
                    self._forget_unwanted()
        finally:
            ticket.is_wanted = False  # If its thread was interrupted, it is neither made nor waited for.
            self._leaving.pop(ticket, None)
            self._wake_next()
        if (error := ticket.error) is not None:
            raise type(error)(error.message, error.hint)
        return ticket.landed

    def _may_begin(self) -> bool:
        return not (self._leaving or self._turn.locked())

    def _wake_next(self) -> None:
        _wake_first(self._line if self._may_begin() else self._leaving)

    def _forget_unwanted(self) -> None:
        for ticket in list(self._leaving):
            if not ticket.is_wanted:
                self._leaving.pop(ticket, None)

    def _commit_line(self) -> None:
        tickets = [each for _ in range(len(self._line)) if (each := self._line.popleft()).is_wanted]
        outcomes: Sequence[bool] = [False] * len(tickets)
        try:
            outcomes = self._together([each.change for each in tickets])
        except (StoreUnavailable, StoreUnwritable) as error:
            _fail(tickets, error)
            raise
        except Exception:
            # The fault of one change must not become that of the others.
            if len(tickets) == 1:
                raise
        except BaseException:
            _fail(tickets, StoreUnavailable("A commit was interrupted, and may not have been made."))
            raise
        finally:
            self._leaving.update(dict.fromkeys(tickets))
            for ticket, landed in zip(tickets, outcomes, strict=True):
                ticket.landed = landed


def _wake_first(tickets: deque[_Ticket] | dict[_Ticket, None]) -> None:
    try:  # noqa: SIM105
        next(iter(tickets)).bell.release()
    except (StopIteration, RuntimeError):
        pass  # There is none, it has been woken already, or another thread has just come or gone.


def _fail(tickets: list[_Ticket], error: StoreError) -> None:
    for ticket in tickets:
        ticket.error = error
