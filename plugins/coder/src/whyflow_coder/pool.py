"""A connection's keys and logins: which one to use, and which setbacks cost a retry."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import attrs

import whyflow
from whyflow import Failure
from whyflow_coder import logins
from whyflow_coder.config import AcpConnection

T = TypeVar("T")

_LONGEST_WAIT = 60.0
# Free attempts in a row, after which each costs a retry again.
_FREE_WAITS = 10
_FREE_REFRESHES = 2


@attrs.frozen
class Seat:
    """One way to sign in. `id` is the same for the same key or login, in any connection."""

    id: str
    label: str
    env: dict[str, str] = attrs.Factory(dict)
    login: Path | None = None


class Pool:
    """Making one may wait, if the attempt before this one found every seat resting."""

    def __init__(
        self, connection: AcpConnection, ctx: whyflow.Context, remark: Callable[[str], None]
    ) -> None:
        self._connection, self._ctx, self._remark = connection, ctx, remark
        self._before = ctx.remember(f"setback {ctx.attempt - 1}", dict) if ctx.attempt > 1 else {}
        if until := self._before.get("until"):
            ctx.sleep_until(f"rest {ctx.attempt - 1}", until)

    def note_progress(self) -> None:
        self._before = self._before | {"in_a_row": 0}

    def with_any_seat(self, work: Callable[[Seat], T]) -> T:
        """`work` goes on where it was when it is called again."""
        seats, refused, limited = _seats(self._connection), dict[str, Failure](), None
        for seat in (each for each in seats if not self._rest_left(each)):
            login = self._login(seat)
            try:
                return work(seat)
            except Failure as failure:
                if failure.code == "coder_rate_limited":
                    self._rest(seat, limited := failure)
                elif failure.code == "coder_auth_failed":
                    self._end_if_refreshed(failure, self._login(seat) != login)
                    refused[seat.id] = failure
                else:
                    raise
                if len(seats) > 1:
                    what = "met a rate limit" if failure is limited else "was refused"
                    self._remark(f"{seat.label} of the connection {self._connection.name} {what}.")
        if usable := [seat for seat in seats if seat.id not in refused]:
            raise self._all_resting(min(map(self._rest_left, usable)), limited)
        raise refused[seats[-1].id]

    def _login(self, seat: Seat) -> dict[str, bytes]:
        return logins.contents(self._connection, seat.login) if seat.login else {}

    def _end_if_refreshed(self, failure: Failure, login_changed: bool) -> None:
        """The next attempt reads the secret or the login again."""
        fresh = self._ctx.connection(self._connection.name)
        if login_changed or (isinstance(fresh, AcpConnection) and fresh.config != self._connection.config):
            failure.retry = "free" if self._in_a_row("refreshed") <= _FREE_REFRESHES else "yes"
            self._leave("refreshed")
            raise failure

    def _rest_left(self, seat: Seat) -> float:
        return max(0.0, self._connection.rests.get(seat.id, 0.0) - self._ctx.now())

    def _rest(self, seat: Seat, failure: Failure) -> None:
        seconds = failure.retry_after or min(2.0 ** self._in_a_row("limited"), _LONGEST_WAIT)
        self._connection.rests[seat.id] = self._ctx.now() + seconds

    def _all_resting(self, seconds: float, limited: Failure | None) -> Failure:
        message = f"Every key and login of the connection {self._connection.name} rests after a rate limit."
        failure = limited or Failure("coder_rate_limited", message, fix="Add more, or retry later.")
        failure.retry_after = min(seconds, _LONGEST_WAIT)
        if self._before.get("kind") == "limited" and self._in_a_row("limited") <= 1 + _FREE_WAITS:
            # The engine starts a free attempt at once, so that attempt does the waiting.
            failure.retry = "free"
        self._leave("limited", self._ctx.now() + failure.retry_after if failure.retry == "free" else None)
        return failure

    def _in_a_row(self, kind: str) -> int:
        return int(self._before["in_a_row"]) + 1 if self._before.get("kind") == kind else 1

    def _leave(self, kind: str, until: float | None = None) -> None:
        setback = {"kind": kind, "in_a_row": self._in_a_row(kind), "until": until}
        self._ctx.remember(f"setback {self._ctx.attempt}", lambda: setback)


def _seats(connection: AcpConnection) -> list[Seat]:
    config = connection.config
    keys = [{name: key} for name, listed in config.keys.items() for key in listed]
    folders = [logins.folder_of(connection, each) for each in config.logins]
    return [
        *(Seat(str(each), f"Login {number}", login=each) for number, each in enumerate(folders, 1)),
        *(Seat(_id(each), f"Key {number}", each) for number, each in enumerate(keys, 1)),
    ] or [Seat(_id([config.command, config.env]), "The key")]


def _id(value: whyflow.Json) -> str:
    return hashlib.sha256(whyflow.json_text(value, ascii=True).encode()).hexdigest()
