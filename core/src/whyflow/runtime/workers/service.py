"""The worker service: drives the runs that belong to the workers."""

from __future__ import annotations

import logging
import threading
import time
import traceback

from whyflow.contracts.store import Claim, LeaseLost, RunQuery, StoreError
from whyflow.explain.briefs import read_summary
from whyflow.failures import Refused
from whyflow.runtime.host import Host
from whyflow.runtime.runs.driver import Driver
from whyflow.runtime.workers.heartbeat import abilities, lost_ahead
from whyflow.runtime.workers.tending import Tender
from whyflow.runtime.workers.worker import TICK_SECONDS, Worker

_IDLE_SECONDS = 1.0
# Keeping a run through a wait this short is cheaper than releasing and claiming it.
_SHORT_WAIT = 0.25
# For each run at work. Even the shortest takes longer, so the worker doesn't fall idle meanwhile.
_GATHER_SECONDS = 0.001
_MOST_GATHERED = 20

log = logging.getLogger("whyflow")


def work(host: Host, stop: threading.Event) -> None:
    """Until `stop` is set and every run has been handed on. It outlives any fault of the database."""
    with Worker(host) as worker:
        host.process_lock.sign(worker.holder.id)
        _Service(worker, stop).run()


class _Service:
    """The loop of a worker in the daemon."""

    def __init__(self, worker: Worker, stop: threading.Event) -> None:
        self._worker = worker
        self._host = worker.host
        self._stop = stop
        self._search_at = 0.0
        self._dead: list[str] = []
        self._next_wake: float | None = None
        self._has = abilities(worker.host)
        self._tender = Tender(worker, self._has)

    def run(self) -> None:
        unwatch = self._host.store.watch(self._worker.wake)
        woken = True
        self._host.patience.workers.add(self._stopping)
        try:
            while not (self._stopping() and not self._worker.drivers):
                pause = self._guarded_round(woken)
                woken = self._worker.sleep(pause - self._gather(pause) if woken else pause)
        finally:
            self._host.patience.workers.discard(self._stopping)
            unwatch()

    def _gather(self, most: float) -> float:
        """While it is busy anyway, let news gather, so that one claim takes many runs. Gives the time."""
        at_work = sum(not driver.resting for driver in self._worker.drivers.values())
        if at_work < 2:
            return 0.0
        time.sleep(seconds := min(most, _GATHER_SECONDS * min(at_work, _MOST_GATHERED)))
        return seconds

    def _stopping(self) -> bool:
        if self._stop.is_set():
            self._worker.stop()
        return self._worker.stopping

    def _guarded_round(self, woken: bool) -> float:
        try:
            pause = self._round(woken)
        except StoreError as error:
            self._host.patience.note_fault(error)
            return 0.25
        self._host.patience.note_answer()
        return pause

    def _round(self, woken: bool) -> float:
        worker, now = self._worker, self._host.clock.now() - self._host.steadiness.lead()
        for driver in worker.collect():
            _report(driver)
        worker.tend(woken=woken)
        for driver in worker.drivers.values():
            if driver.resting and (driver.wake_at is None or driver.wake_at > now + _SHORT_WAIT):
                driver.let_go()
        if self._stopping():
            return TICK_SECONDS if worker.drivers else 0
        due = self._next_wake is not None and self._next_wake <= now
        searching = time.monotonic() >= self._search_at
        lapsed = searching and self._look_for_the_dead()
        if woken or due or searching:
            self._claim(now, lapsed)
        self._tender.tend(now, full=self._room() <= 0)
        pause = TICK_SECONDS if worker.drivers else _IDLE_SECONDS
        return pause if self._next_wake is None else min(pause, max(0.005, self._next_wake - now))

    def _room(self) -> int:
        return self._host.settings.runs_at_once - sum(
            not each.tending for each in self._worker.drivers.values()
        )

    def _claim(self, now: float, lapsed: bool) -> None:
        worker, room = self._worker, self._room()
        self._next_wake = None
        claim = Claim(
            holder=worker.holder,
            driver="workers",
            due=now,
            dead=self._dead,
            limit=room,
            lapsed=lapsed,
            has=self._has,
        )
        if room > 0 and len(worker.claim(claim)) < room:
            self._next_wake = self._host.store.next_wake(self._has)

    def _look_for_the_dead(self) -> bool:
        """Workers that died with any run in hand, and commands that died while they drove one by hand.

        Returns whether a lease that has lapsed shows a death too.
        """
        host, worker = self._host, self._worker
        self._search_at = time.monotonic() + _IDLE_SECONDS
        running = host.store.runs(RunQuery(statuses=["running"], driver="workers"))
        self._dead = [*host.process_lock.dead_signers(), *worker.dead_among(running)]
        if not host.steadiness.trusts_leases(now := host.store.now()):
            return False
        self._dead += lost_ahead(
            host, {row.holder for row in running if row.holder} - {worker.holder.id}, now
        )
        return True


def _report(driver: Driver) -> None:
    row, error = driver.row, driver.error
    if isinstance(error, LeaseLost):
        log.warning("Run %s of %s was taken over by another worker.", row.id, row.workflow)
    elif error is not None:
        # Its lease lapses and it is claimed again; if that keeps happening, it is held.
        log.error("Run %s of %s was dropped: %s", row.id, row.workflow, _cause(error))
    elif log.isEnabledFor(logging.INFO) and _has_news(driver):
        summary = read_summary(row.progress.summary)
        log.info("Run %s of %s: %s. %s", row.id, row.workflow, summary["status"], summary["why"] or "")


def _cause(error: BaseException) -> str:
    """Where an unforeseen error arose, but not its text, which may quote the run's true values."""
    if isinstance(error, Refused):
        return error.message
    places = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return " at ".join([type(error).__name__, *places[-1:]])


def _has_news(driver: Driver) -> bool:
    writer = driver.writer
    if writer is None or writer.error is not None:
        return True
    # A run that waits for a business key is looked at again and again, mostly in vain.
    moved = writer.length > driver.row.length
    return moved and (writer.state.status != "waiting" or writer.state.asking > 0)
