"""The worker, which claims, renews, wakes and releases the runs of one holder."""

from __future__ import annotations

import time
from queue import Empty, SimpleQueue
from typing import Self

from whyflow.contracts.store import Claim, Claimed, Holder, LeaseLost, RunRow
from whyflow.runtime.host import Host
from whyflow.runtime.runs.create import PendingRun
from whyflow.runtime.runs.driver import Driver, Opening, Role
from whyflow.runtime.runs.writer import Writer
from whyflow.runtime.workers.kept_states import KeptStates

TICK_SECONDS = 0.05


class Worker:
    """The keeper of one holder's leases, and of the drivers of those runs.

    It is used from one thread, which never waits for a run's lock, so that leases are always renewed.
    One that is `visiting` starts nothing: it only brings the runs that it claims up to date.
    """

    def __init__(self, host: Host, *, visiting: bool = False) -> None:
        self._role: Role = "visit" if visiting else "drive"
        self.host = host
        self.holder = Holder(host.process_lock.enter(), host.settings.lease)
        self.drivers: dict[str, Driver] = {}
        self._alarm: SimpleQueue[None] = SimpleQueue()
        self._known = KeptStates()
        self._renewed = time.monotonic(), time.time()
        self._listen_at = time.monotonic() + TICK_SECONDS
        self._stopped = False
        self._stop_at: float | None = None
        self._left_leases = False
        host.alarms.add(self._alarm)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After an error it may hold a lease that it never heard of, as when a claim's reply was lost.
        self._left_leases |= kind is not None
        for driver in self.drivers.values():
            if not driver.released:
                driver.fail(LeaseLost())
            self._left_leases |= driver.error is not None
        self.host.alarms.discard(self._alarm)
        self.host.process_lock.leave(self.holder.id, left_leases=self._left_leases)

    def stop(self) -> None:
        """Like a first stop of the engine, for this worker alone."""
        self._stopped = True

    @property
    def stopping(self) -> bool:
        return self._stopped or self.host.stops > 0

    def wake(self) -> None:
        self._alarm.put(None)

    def sleep(self, seconds: float) -> bool:
        """Until something happens, or for so long. True if something did."""
        try:
            self._alarm.get(timeout=max(0.0, seconds))
        except Empty:
            return False
        while not self._alarm.empty():
            self._alarm.get_nowait()
        return True

    @property
    def resting(self) -> bool:
        return all(driver.resting for driver in self.drivers.values())

    def adopt(self, pending: PendingRun, *, stored: bool) -> None:
        """Drive a new run. One that isn't `stored` yet is stored by its first commit."""
        row = pending.row
        row.fence = 1
        writer = Writer(self.host, row, self.holder, pending.view, 1)
        if stored:
            pending.run_tree.stored(pending.puts)
        else:
            writer.begin_with(pending.splits)
        self._add(row).begin(writer)

    def claim(self, claim: Claim, opening: Opening | None = None, role: Role | None = None) -> list[Claimed]:
        claimed = self.host.store.claim(claim)
        for each in claimed:
            if (lapsed := self.drivers.get(each.row.id)) is not None and not lapsed.released:
                lapsed.fail(LeaseLost())
            self._add(each.row, role).take_up(each, self._known.take(each.row.id), opening)
        return claimed

    def dead_among(self, rows: list[RunRow]) -> list[str]:
        holders = {row.holder for row in rows if row.holder and row.leased}
        return [holder for holder in holders if self.host.process_lock.is_dead(holder)]

    def _add(self, row: RunRow, role: Role | None = None) -> Driver:
        driver = self.drivers[row.id] = Driver(self.host, row, self.holder, self.wake, role or self._role)
        return driver

    def collect(self) -> list[Driver]:
        """The drivers that have given up their runs since the last call."""
        gone = [driver for driver in self.drivers.values() if driver.released]
        for driver in gone:
            self._forget(driver)
        return gone

    def _forget(self, driver: Driver) -> None:
        del self.drivers[driver.row.id]
        self._left_leases |= driver.error is not None
        writer = driver.writer
        if writer is None or driver.error or writer.error or writer.state.ended or writer.state.held:
            return
        self._known.keep(writer)

    def tend(self, *, woken: bool = False) -> None:
        """One round of care for the runs that it drives."""
        if not self.drivers:
            return
        now = time.monotonic()
        self._heed_stops(now)
        for driver in self.drivers.values():
            driver.tick()
        # The monotonic clock stands still while the machine sleeps or its clock is set, and leases don't.
        if max(now - self._renewed[0], abs(time.time() - self._renewed[1])) >= self.holder.seconds / 4:
            self._renew()
        if woken or now >= self._listen_at:
            self._listen_at = now + TICK_SECONDS
            runs = [run for run, driver in self.drivers.items() if not driver.released]
            for run in {signal.run for signal in self.host.store.signals(runs)} if runs else ():
                self.drivers[run].poke()

    def _heed_stops(self, now: float) -> None:
        if not self.stopping:
            return
        self._stop_at = self._stop_at or now + self.host.settings.grace
        for driver in self.drivers.values():
            driver.wind_down()
            if self.host.stops > 1 or now >= self._stop_at:
                driver.stop_attempts("shutdown")

    def _renew(self) -> None:
        began = time.monotonic(), time.time()
        stored = {run: each for run, each in self.drivers.items() if not each.writer or each.writer.stored}
        kept = set(self.host.store.renew(self.holder, list(stored)))
        self._renewed = began
        for run, driver in stored.items():
            # One that has no attempts finds out by its next commit, and may just be releasing the lease.
            if run not in kept and driver.attempts and not driver.released:
                driver.fail(LeaseLost())
            elif run not in kept:
                driver.let_go()
