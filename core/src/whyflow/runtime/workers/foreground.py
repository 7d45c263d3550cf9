"""Following a run in the foreground, and driving it and its relatives if they belong to the command."""

from __future__ import annotations

import time
from collections.abc import Sequence

import attrs

from whyflow.contracts.store import Claim, LeaseLost, RunQuery, RunRow, StoreUnavailable
from whyflow.journal.state import RunState
from whyflow.runtime.runs.driver import Driver, Opening
from whyflow.runtime.runs.replay import Reader
from whyflow.runtime.runs.writer import Writer
from whyflow.runtime.workers import stalls
from whyflow.runtime.workers.stalls import Stall, is_driven
from whyflow.runtime.workers.worker import TICK_SECONDS, Worker

# While a person is needed, a command still sees a timer through if it is this near.
_SOON = 5.0
_OUTAGE_SECONDS = 60.0


class Follower:
    """A command's watch over a run and its relatives.

    With `by_hand`, it drives even runs that belong to the workers.
    `finisher` is the run's writer, if the run ended here: it knows all that the store could tell.
    """

    def __init__(self, worker: Worker, row: RunRow, by_hand: bool = False) -> None:
        self.finisher: Writer | None = None
        self._worker = worker
        self._host = worker.host
        self._row = row
        self._readers: dict[str, Reader] = {}
        self._by_hand = by_hand
        self._asked: set[str] = set()  # Other trees, whose runs undo writes for this one.
        self._drives = by_hand or row.driver == "command"
        self._look_at = time.monotonic() + TICK_SECONDS

    def attend(self, opening: Opening | None = None) -> None:
        """Lease the run even if nothing is due, so that others can tell that somebody is driving it."""
        worker = self._worker
        claim = Claim(holder=worker.holder, run=self._row.id, dead=worker.dead_among([self._row]))
        worker.claim(claim, opening)

    def follow(self) -> Stall | None:
        """Until the run and its relatives have ended, or can't go on."""
        try:
            stall = self._follow()
        except KeyboardInterrupt:
            self._worker.stop()
            self.let_go()
            raise
        self._host.observers.wait_until_told(self._row.tree)
        return stall

    def glance(self) -> Stall | None:
        """Why the run can't go on by itself, if so. Nothing is claimed."""
        rows = self._unfinished()
        if any(row.driver == "command" for row in rows) and not any(is_driven(self._host, r) for r in rows):
            return stalls.asking(rows) or Stall("stopped", self._row.id)
        return self._assess(rows)[1]

    def _follow(self) -> Stall | None:
        own, answered_at = self._worker.drivers.get(self._row.id), time.monotonic()
        woken = not self._worker.drivers or self._worker.sleep(TICK_SECONDS)
        while not self._worker.stopping:
            try:
                over, stall = self._round(woken)
                answered_at = time.monotonic()
            except StoreUnavailable:
                never_stored = own and own.error and own.writer and not own.writer.stored
                if never_stored or time.monotonic() > answered_at + _OUTAGE_SECONDS:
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
            self._worker.tend(woken=self._worker.sleep(TICK_SECONDS))
            self._collect()

    def _collect(self) -> list[Driver]:
        """The drivers that have released their runs. A fault, other than a takeover, is raised."""
        gone = self._worker.collect()
        for driver in gone:
            if driver.error is not None and not isinstance(driver.error, LeaseLost):
                raise driver.error
        return [driver for driver in gone if driver.error is None]

    def _ended_alone(self, driver: Driver) -> bool:
        """Whether the run has ended here, and has no relative to see to."""
        writer = driver.writer
        if writer is None or writer.error is not None or driver.row.id != self._row.id:
            return False
        return writer.state.ended is not None and self._row.parent is None and not writer.state.children

    def _is_at_work_alone(self) -> bool:
        """Whether the run is moving here, and has no relative that could be waiting for a driver."""
        driver = self._worker.drivers.get(self._row.id)
        if driver is None or driver.writer is None or driver.released or driver.resting:
            return False
        return self._row.parent is None and not (driver.writer.state.children or self._asked)

    def _round(self, woken: bool) -> tuple[bool, Stall | None]:
        """Whether following is over, and if the run isn't, why."""
        worker = self._worker
        if ended := next(filter(self._ended_alone, self._collect()), None):
            self.finisher = None if ended.writer is None or ended.writer.winding_down else ended.writer
            return True, None
        worker.tend(woken=woken)
        if not woken and time.monotonic() < self._look_at:
            return False, None
        self._look_at = time.monotonic() + TICK_SECONDS
        if self._is_at_work_alone():
            return False, None
        if self._claim(()) or not worker.resting or any(each.released for each in worker.drivers.values()):
            return False, None
        rows = self._unfinished()
        if (dead := worker.dead_among(rows)) and self._claim(dead):
            return False, None
        return self._assess(rows)

    def _unfinished(self) -> list[RunRow]:
        store = self._host.store
        rows = [
            row
            for tree in (self._row.tree, *self._asked)
            for row in store.runs(RunQuery(tree=tree, ended=False))
        ]
        if asked := stalls.asked_to_undo(rows):
            self._asked |= {row.tree for row in store.runs(RunQuery(ids=asked))} - {self._row.tree}
        return rows

    def _claim(self, dead: Sequence[str]) -> bool:
        worker = self._worker
        at_work = sum(not driver.resting for driver in worker.drivers.values())
        room = self._host.settings.runs_at_once - at_work
        if not self._drives or room <= 0:
            return False
        claim = Claim(
            holder=worker.holder,
            tree=self._row.tree,
            driver=None if self._by_hand else "command",
            due=self._host.clock.now(),
            dead=dead,
            limit=room,
        )
        others = (attrs.evolve(claim, tree=tree, driver=None) for tree in self._asked)
        return any(map(worker.claim, (claim, *others)))

    def _assess(self, rows: list[RunRow]) -> tuple[bool, Stall | None]:
        host, now = self._host, self._host.clock.now()
        if not rows or not (self._drives or any(row.id == self._row.id for row in rows)):
            return True, None
        self._drives = self._by_hand or any(row.driver == "command" for row in rows)
        active = [row for row in rows if row.progress.status != "held"]
        busy = [row for row in active if self._is_due(row, now)]
        if not self._drives and (stranded := stalls.stranded(host, rows, busy)):
            asking = None if busy else stalls.asking(rows)
            return True, asking or Stall("no_worker", stranded.id)
        if busy:
            return False, None
        stall = stalls.asking(rows) or stalls.behind(host, rows)
        if stall is None and not host.clock.awaits_events:
            stall = stalls.listening(rows)
        timers = self._timers(active) if stall or self._drives else []
        if stall and not any(moment <= now + _SOON for moment in timers):
            return True, stall
        if timers and self._drives:
            self._skip_ahead(active)
        return False, None

    def _timers(self, rows: list[RunRow]) -> list[float]:
        timed = {row.id: row for row in rows if row.progress.wake_at is not None}
        self._readers = {run: reader for run, reader in self._readers.items() if run in timed}
        return [moment for row in timed.values() for moment in stalls.timers(self._state_of(row))]

    def _state_of(self, row: RunRow) -> RunState:
        driver = self._worker.drivers.get(row.id)
        if driver is not None and driver.writer is not None:
            return driver.writer.state
        if (reader := self._readers.get(row.id)) is None:
            reader = self._readers[row.id] = Reader(self._host, row, light=True)
        elif reader.length < row.length:
            reader.refresh()
        return reader.state

    def _skip_ahead(self, rows: list[RunRow]) -> None:
        wakes = [row.progress.wake_at for row in rows if row.progress.wake_at is not None]
        if wakes and self._host.clock.skip_to(min(wakes)):
            self._worker.wake()

    def _is_due(self, row: RunRow, now: float) -> bool:
        wake_at, driver = row.progress.wake_at, self._worker.drivers.get(row.id)
        if driver is not None and wake_at != 0:
            wake_at = driver.wake_at  # The row's may only say when to look at a business key again.
        return wake_at is not None and wake_at <= now
