"""The line of those who wait for a connection, which all workers keep together in the store.

Whoever takes or frees a place calls the next in line with a signal. Each also looks again by itself after a
while, so neither a crash nor a run that never comes holds the others up for long.
"""

from __future__ import annotations

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import attrs

from whyflow import structs
from whyflow.contracts.store import Batch, Change, Conflict, Put, RunQuery, Signal
from whyflow.journal.codec import dumps, loads
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.host import Host
from whyflow.runtime.records import RecordKind, in_time
from whyflow.runtime.runs.signals import CALLED
from whyflow.runtime.sharing.usage import PATIENCE_SECONDS, CallLimits, CallPlace, Room, Slowdown, Traffic
from whyflow.runtime.workers.process_lock import process_of
from whyflow.values import Json
from whyflow.workflow.definition import Rate

T = TypeVar("T")

# How many of the first in line are looked at, and so can be called at once.
_FRONT = 32
# Whoever is this late for a turn is passed over, and keeps its rank for when it comes.
_LATE_SECONDS = 5.0
# One that isn't called looks again after half the time that it has waited, within these bounds: the first in
# line, each run's first at the front, and the rest.
_LOOKS_OF_FIRST, _LOOKS_AT_FRONT, _LOOKS = (5.0, 15.0), (5.0, 60.0), (60.0, 600.0)
_NEARLY = 0.05
_MOST_LINES = 1024
# How long a process trusts that a connection without limits isn't slowed.
_CALM_SECONDS = 0.5


@structs.frozen
class Ticket:
    """A step or item in line. `since` is its rank, and `due` the time by which it will look again."""

    run: str
    step: str
    item: Json
    since: float
    due: float = 0.0

    @property
    def key(self) -> str:
        return f"{in_time(self.since)} {self.run} {dumps([self.step, self.item])}"


@structs.frozen
class Refusal:
    """Why there is no place yet, when to look again, and a run that has one."""

    room: Room
    until: float
    other_run: str | None


def _usage(text: str) -> Traffic:
    data = loads(text)
    rate, slowdown = data["limits"]["rate"], data["slowdown"]
    data["limits"] = CallLimits(rate and Rate(**rate), data["limits"]["at_once"])
    data["places"] = {id: CallPlace(**place) for id, place in data["places"].items()}
    data["spent"], data["slowdown"] = list(map(tuple, data["spent"])), slowdown and Slowdown(**slowdown)
    return Traffic(**data)


_USAGE = RecordKind("usage", _usage, lambda usage: dumps(attrs.asdict(usage)))
_TICKETS = RecordKind("ticket:", lambda text: Ticket(**loads(text)), lambda each: dumps(attrs.asdict(each)))


class WaitingLine:
    """One connection as this process sees it.

    taken: the ids of the places that its attempts have. passed_at: when one of its calls last got through.
    """

    def __init__(self, host: Host, id: str) -> None:
        self.id = id
        self.taken: set[str] = set()
        self.passed_at = 0.0
        self.used_at = time.monotonic()
        self._host = host
        self._lock = threading.Lock()  # Spares this process's threads the conflicts.
        self._calm_at: float | None = None

    def is_calm(self) -> bool:
        """Whether nobody has been told to slow down, as of a moment ago."""
        now = self._host.clock.now()
        if self._calm_at is None or abs(now - self._calm_at) > _CALM_SECONDS:
            self._note(_USAGE.get(self._host.store, self.id) or Traffic(), now)
        return self._calm_at is not None

    def _note(self, usage: Traffic, now: float) -> None:
        self._calm_at = now if usage.slowdown is None or usage.slowdown.is_over(now) else None

    def take(
        self, id: str, ticket: Ticket, fence: int, holder: str, limits: CallLimits, arrival: float
    ) -> Refusal | None:
        """Take a place, or else stand in line. A place that is taken already is timed from now."""

        def act(edit: Edit) -> Refusal | None:
            if id in edit.usage.places:
                edit.usage.restart(id, edit.now + arrival)
                return None
            self.evict_the_lost(edit.usage, holder)
            room, ahead = edit.usage.room(edit.now), edit.ahead_of(ticket)
            if len(ahead) < min(room.calls, _FRONT):
                edit.remove(ticket)
                edit.usage.enter(id, ticket.run, fence, holder, edit.now, arrival)
                return None
            until = _next_look(ticket, ahead, room, edit.now)
            edit.add(attrs.evolve(ticket, due=until))
            others = (each.run for each in edit.usage.occupied().values() if each.run not in (ticket.run, ""))
            return Refusal(room, until, next(others, None) if room.reason == "at_once" else None)

        return self.change(act, limits)

    def evict_the_lost(self, usage: Traffic, asking: str | None) -> None:
        """A place goes with its run's lease, so it needs no renewing."""
        host, places = self._host, usage.occupied()
        if usage.limits.at_once is None or len(places) < usage.limits.at_once:
            return
        places = {id: place for id, place in places.items() if place.run}
        ours = {id for id, each in places.items() if asking and process_of(each.holder) == process_of(asking)}
        for id in ours - self.taken:
            usage.evict(id)  # Giving it back met a fault.
        if not (theirs := {id: place for id, place in places.items() if id not in ours}):
            return
        rows = {row.id: row for row in host.store.runs(RunQuery(ids=[each.run for each in theirs.values()]))}
        for id, place in theirs.items():
            row = rows.get(place.run)
            if (
                row is None
                or (row.fence, row.holder) != (place.fence, place.holder)
                or host.process_lock.is_dead(place.holder)
                or (not row.leased and host.steadiness.trusts_leases(host.store.now()))
            ):
                usage.evict(id)

    def leave(self, ticket: Ticket) -> None:
        """For a step that was stopped as it waited. Most likely the rest of its run is leaving too."""
        self.change(lambda edit: edit.remove(ticket), None, uncalled=ticket.run)

    def change(self, act: Callable[[Edit], T], limits: CallLimits | None, uncalled: str | None = None) -> T:
        """Commit an edit, with the calls that follow from it. `act` is repeated if another came first."""
        with self._lock:
            while True:
                edit = Edit(self._host, self.id, limits)
                result = act(edit)
                edit.call_next(uncalled)
                try:
                    edit.commit()
                except Conflict:
                    continue
                self._note(edit.usage, edit.now)
                return result


def line_of(host: Host, identity: Json) -> WaitingLine:
    return line_with(host, digest(dumps(identity))[:32])


def line_with(host: Host, id: str) -> WaitingLine:
    """An address may come from an input, so lines that are long out of use are forgotten."""
    if (line := host.lines.get(id)) is None:
        for old in list(host.lines.values()) if len(host.lines) > _MOST_LINES else ():
            if not old.taken and old.used_at < time.monotonic() - PATIENCE_SECONDS:
                host.lines.pop(old.id, None)
        line = host.lines.setdefault(id, WaitingLine(host, id))
    line.used_at = time.monotonic()
    return line


def _next_look(ticket: Ticket, ahead: list[Ticket], room: Room, now: float) -> float:
    first = len(ahead) == room.calls
    if first and room.until is not None:
        return room.until
    leads = len(ahead) < _FRONT and all(each.run != ticket.run for each in ahead)
    soonest, latest = _LOOKS_OF_FIRST if first else _LOOKS_AT_FRONT if leads else _LOOKS
    return max(room.until or now, now) + min(max((now - ticket.since) / 2, soonest), latest)


class Edit:
    """A connection's usage and the front of its line, as they were read and are to be."""

    def __init__(self, host: Host, id: str, limits: CallLimits | None) -> None:
        self._host = host
        self._tickets = _TICKETS.of(id)
        self._stored = _USAGE.read(host.store, id)
        self._puts: dict[str, Put] = {}
        self._signals: list[Signal] = []
        self.now = host.clock.now()
        self.usage = self._stored.value or Traffic()
        self.usage.advance(self.now)
        self.usage.limits = self.usage.limits if limits is None else limits
        self._front = {each.key: each for each in itertools.islice(self._present(), _FRONT + 1)}

    def _present(self) -> Iterator[Ticket]:
        """The tickets in order. A run that missed one turn would most likely miss its others too."""
        absent: set[str] = set()
        past = None
        while True:
            page = self._tickets.items(self._host.store, past=past, limit=_FRONT + 1)
            for past, ticket in page:
                if ticket.run in absent or self.now > ticket.due + _LATE_SECONDS:
                    absent.add(ticket.run)
                    self._puts[past] = self._tickets.put(past, None)
                else:
                    yield ticket
            if len(page) <= _FRONT:
                return

    def ahead_of(self, ticket: Ticket) -> list[Ticket]:
        own = ticket.key
        return [each for key, each in self._front.items() if key < own]

    def add(self, ticket: Ticket) -> None:
        self._front[ticket.key] = ticket
        self._puts[ticket.key] = self._tickets.put(ticket.key, ticket, run=ticket.run)

    def remove(self, ticket: Ticket) -> None:
        self._front.pop(ticket.key, None)
        self._puts[ticket.key] = self._tickets.put(ticket.key, None)

    def call_next(self, uncalled: str | None) -> None:
        """Those for whom there is room, and the one behind them if it would sleep past its turn."""
        room = self.usage.room(self.now)
        for rank, (_, ticket) in enumerate(sorted(self._front.items())[: min(room.calls + 1, _FRONT)]):
            turn = self.now if rank < room.calls else room.until or self.now + _LOOKS_OF_FIRST[1]
            if ticket.due > turn + _NEARLY and ticket.run != uncalled:
                self.add(attrs.evolve(ticket, due=self.now))
                key = f"{CALLED}{dumps([ticket.step, ticket.item, os.urandom(6).hex()])}"
                self._signals.append(Signal(ticket.run, key, Batch("")))

    def commit(self) -> None:
        puts = [self._stored.replace(self.usage), *self._puts.values()]
        self._host.store.commit(Change(signals=self._signals, puts=puts))
        if self._signals:
            self._host.wake()
