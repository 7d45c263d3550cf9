"""Following a run in the foreground, and driving it and its relatives if they belong to the command."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from typing import Literal

import attrs

from whyflow.contracts.store import Claim, LeaseLost, RunQuery, RunRow, StoreUnavailable
from whyflow.runtime.host import Host
from whyflow.runtime.service import worker_alive
from whyflow.runtime.worker import TICK_SECONDS, Worker
from whyflow.runtime.writer import Writer
from whyflow.times import parse_time
from whyflow.values import Json

# While a person is needed, a command still sees a timer through if it is this near.
_SOON = 5.0
_OUTAGE_SECONDS = 60.0


@attrs.frozen
class Stall:
    """Why a run can't go on by itself. `run` is the one to look at."""

    reason: Literal["needs_person", "held", "no_worker", "behind", "stopped"]
    run: str


class Follower:
    """With `by_hand`, it drives even runs that belong to the workers."""

    def __init__(self, worker: Worker, row: RunRow, by_hand: bool = False) -> None:
        self._worker = worker
        self._host = worker.host
        self._row = row
        self._by_hand = by_hand
        self._drives = by_hand or row.driver == "command"
        self._look_at = time.monotonic() + TICK_SECONDS

    def attend(self, first: Callable[[Writer], None] | None = None) -> bool:
        """Lease the run even if nothing is due, so that others can tell that somebody is driving it."""
        worker = self._worker
        return bool(
            worker.claim(
                Claim(holder=worker.holder, run=self._row.id, dead=worker.dead_among([self._row])), first
            )
        )

    def follow(self) -> Stall | None:
        """Until the run and its relatives have ended, or can't go on."""
        try:
            return self._follow()
        except KeyboardInterrupt:
            self._host.stop()
            self.let_go()
            self._host.stops = 0
            raise

    def _follow(self) -> Stall | None:
        woken, answered_at = not self._worker.drivers, time.monotonic()
        while not self._host.stops:
            try:
                over, stall = self._round(woken)
                answered_at = time.monotonic()
            except StoreUnavailable:
                if time.monotonic() > answered_at + _OUTAGE_SECONDS:
                    raise
                over, stall = False, None
            if over and not self._worker.drivers:
                return stall
            if over:
                # Something may come up as the leases are released, so the next round looks again.
                self.let_go()
            woken = over or self._worker.sleep(TICK_SECONDS)
        self.let_go()
        return Stall("stopped", self._row.id)

    def let_go(self) -> None:
        while self._worker.drivers:
            for driver in self._worker.drivers.values():
                driver.let_go()
            self._tend(self._worker.sleep(TICK_SECONDS))

    def _tend(self, woken: bool) -> bool:
        """True if the run has ended here, and no relative is left to see to."""
        alone = False
        for driver in self._worker.tend(woken=woken):
            if driver.error is not None and not isinstance(driver.error, LeaseLost):
                raise driver.error
            if driver.error is None and driver.writer and driver.row.id == self._row.id:
                state = driver.writer.state
                alone = state.ended is not None and self._row.parent is None and not state.children
        return alone

    def _round(self, woken: bool) -> tuple[bool, Stall | None]:
        worker = self._worker
        if self._tend(woken):
            return True, None
        if not woken and time.monotonic() < self._look_at:
            return False, None
        self._look_at = time.monotonic() + TICK_SECONDS
        if self._drives and self._claim(()):
            return False, None
        if not worker.resting or any(driver.released for driver in worker.drivers.values()):
            return False, None
        rows = self._host.store.runs(RunQuery(tree=self._row.tree, ended=False))
        if self._drives and (dead := worker.dead_among(rows)) and self._claim(dead):
            return False, None
        return self._assess(rows)

    def _claim(self, dead: Sequence[str]) -> bool:
        worker = self._worker
        room = self._host.settings.runs_at_once - sum(
            not driver.resting for driver in worker.drivers.values()
        )
        claim = Claim(
            holder=worker.holder, tree=self._row.tree, due=self._host.clock.now(), dead=dead, limit=room
        )
        return room > 0 and bool(worker.claim(claim))

    def _assess(self, rows: list[RunRow]) -> tuple[bool, Stall | None]:
        host, now = self._host, self._host.clock.now()
        if not rows or not (self._drives or any(row.id == self._row.id for row in rows)):
            return True, None
        self._drives = self._by_hand or rows[0].driver == "command"
        active = [row for row in rows if row.progress.status != "held"]
        busy = any(self._is_due(row, now) for row in active)
        if not self._drives and not any(is_driven(host, row) for row in rows) and not worker_alive(host):
            asking = None if busy else _asking(rows)
            return True, asking or Stall("no_worker", self._row.id)
        if busy:
            return False, None
        timers = [moment for row in active for moment in _timers(row)]
        if (stall := _asking(rows) or self._behind(rows)) and not any(
            moment <= now + _SOON for moment in timers
        ):
            return True, stall
        wakes = [row.progress.wake_at for row in active if row.progress.wake_at is not None]
        if timers and wakes and self._drives and host.clock.skip_to(min(wakes)):
            self._worker.wake()
        return False, None

    def _is_due(self, row: RunRow, now: float) -> bool:
        wake_at, driver = row.progress.wake_at, self._worker.drivers.get(row.id)
        if driver is not None and wake_at != 0:
            wake_at = driver.wake_at  # The row's may only say when to look at a business key again.
        return wake_at is not None and wake_at <= now

    def _behind(self, rows: list[RunRow]) -> Stall | None:
        """A run that this one queues behind, or that has its business key, and that nobody is driving."""
        store = self._host.store
        for row in rows:
            if row.slot == "queued":
                ahead = store.runs(RunQuery(workflow=row.workflow, slot="held"))
                if ahead and not any(self._will_move(other) for other in ahead):
                    return Stall("behind", ahead[-1].id)
            holders = {wait["other_run"] for wait in _waits(row) if wait["kind"] == "in_doubt"} - {None}
            for other in store.runs(RunQuery(ids=list(holders), ended=False)) if holders else ():
                if other.tree != self._row.tree and not self._will_move(other):
                    return Stall("behind", other.id)
        return None

    def _will_move(self, row: RunRow) -> bool:
        relatives = self._host.store.runs(RunQuery(tree=row.tree, ended=False))
        if not relatives or (
            row.tree != self._row.tree and any(is_driven(self._host, each) for each in relatives)
        ):
            return True
        if row.tree == self._row.tree:
            return not _asking(relatives)
        return row.driver == "workers" and not _asking(relatives) and worker_alive(self._host)


def is_driven(host: Host, row: RunRow) -> bool:
    return row.leased and row.holder is not None and not host.presence.is_dead(row.holder)


def _asking(rows: list[RunRow]) -> Stall | None:
    for row in rows:
        if row.progress.needs_person:
            return Stall("held" if row.progress.status == "held" else "needs_person", row.id)
    return None


def _timers(row: RunRow) -> list[float]:
    return [parse_time(wait["until"]) for wait in _waits(row) if wait["kind"] == "timer"]


def _waits(row: RunRow) -> list[Json]:
    return json.loads(row.progress.summary)["waiting"] or []
