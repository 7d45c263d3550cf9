"""Keeping time for the runs that nobody drives: a full worker's, a terminal's, and those that fit none."""

from __future__ import annotations

import time
from collections import deque

from whyflow.contracts.store import Claim, RunQuery, RunRow, Signal
from whyflow.explain.briefs import read_summary
from whyflow.journal.decide import SKEW_SECONDS
from whyflow.runtime.runs.driver import Role
from whyflow.runtime.runs.writer import PRESSING
from whyflow.runtime.workers.fitting import has_worker
from whyflow.runtime.workers.stalls import is_driven
from whyflow.runtime.workers.worker import Worker
from whyflow.times import parse_time

# Beyond `runs_at_once`: how many runs are brought up to date at once, and how many pressing ones are driven.
_TENDED = 8
_RESERVE = 32
_LOOK_SECONDS = 0.5
# A look that changed nothing, as for want of a plugin, is repeated this rarely.
_AGAIN_SECONDS = 30.0


class Tender:
    """What records deadlines, expiries and news on time, where no step can start."""

    def __init__(self, worker: Worker, has: frozenset[str]) -> None:
        self._has = has
        self._worker = worker
        self._host = worker.host
        self._queue: deque[RunRow] = deque()
        self._tried: dict[str, tuple[object, float]] = {}
        self._look_at = 0.0
        self._setbacks = -1
        self._set_ahead: list[str] = []

    def tend(self, now: float, *, full: bool) -> None:
        if not self._queue and time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_SECONDS
            self._queue.extend(self._urgent(now, full))
        drivers = self._worker.drivers
        while self._queue and sum(each.tending for each in drivers.values()) < _TENDED:
            row = self._queue.popleft()
            if not self._claim(row, "drive" if self._is_pressing(row) else "tend"):
                self._tried.pop(row.id, None)
        self._wake_those_set_ahead()

    def _is_pressing(self, row: RunRow) -> bool:
        return row.driver == "workers" and row.progress.urgent_at == PRESSING and self._fits(row)

    def _fits(self, row: RunRow) -> bool:
        return self._has.issuperset(row.needs.split())

    def _is_left_to_us(self, row: RunRow, now: float, full: bool) -> bool:
        if row.driver == "command":
            return True
        if self._fits(row):
            return full
        urgent_at = row.progress.urgent_at
        return urgent_at is not None and PRESSING < urgent_at <= now and not has_worker(self._host, row)

    def _claim(self, row: RunRow, role: Role) -> bool:
        worker = self._worker
        at_work = sum(not each.tending for each in worker.drivers.values())
        if row.id in worker.drivers or (
            role == "drive" and at_work >= self._host.settings.runs_at_once + _RESERVE
        ):
            return False
        dead = worker.dead_among([row])
        lapsed = row.holder is not None and self._host.steadiness.trusts_leases(self._host.store.now())
        claim = Claim(holder=worker.holder, run=row.id, driver=row.driver, dead=dead, lapsed=lapsed)
        return bool(worker.claim(claim, role=role))

    def _urgent(self, now: float, full: bool) -> list[RunRow]:
        store = self._host.store
        rows = store.runs(RunQuery(urgent=now, ended=False))
        rows = [row for row in rows if self._is_left_to_us(row, now, full)]
        rows = [row for row in rows if row.progress.status != "held" and not is_driven(self._host, row)]
        news: dict[str, list[Signal]] = {row.id: [] for row in rows}
        for signal in store.signals(list(news)) if news else ():
            news[signal.run].append(signal)
        self._tried = {run: tried for run, tried in self._tried.items() if run in news}
        return [
            row
            for row in reversed(rows)
            if self._is_ours(row, news[row.id], now) and self._is_new(row, news[row.id])
        ]

    def _is_ours(self, row: RunRow, news: list[Signal], now: float) -> bool:
        if row.driver == "workers":
            return True
        is_due = row.progress.urgent_at is not None and row.progress.urgent_at <= now
        # A person's decision is exclusive, and their command goes on to take it in.
        if not is_due and all(signal.exclusive for signal in news):
            return False
        relatives = self._host.store.runs(RunQuery(tree=row.tree, ended=False))
        followed = (each for each in relatives if each.holder != self._worker.holder.id)
        return not any(is_driven(self._host, each) for each in followed)

    def _is_new(self, row: RunRow, news: list[Signal]) -> bool:
        standing = row.length, row.progress.urgent_at, [signal.key for signal in news]
        before, again_at = self._tried.get(row.id, (None, 0.0))
        if standing == before and time.monotonic() < again_at:
            return False
        self._tried[row.id] = standing, time.monotonic() + _AGAIN_SECONDS
        return True

    def _wake_those_set_ahead(self) -> None:
        """At the start, and once the clock has gone back: timers that were set while it was ahead."""
        host, worker = self._host, self._worker
        if (setbacks := host.steadiness.setbacks) != self._setbacks:
            rows = host.store.runs(RunQuery(statuses=["waiting"], driver="workers"))
            ahead = host.clock.now() + SKEW_SECONDS
            timed = (row for row in rows if (row.progress.wake_at or 0) > ahead)
            self._set_ahead = [row.id for row in timed if _updated_at(row) > ahead and self._fits(row)]
            self._setbacks = setbacks
        while self._set_ahead and len(worker.drivers) < host.settings.runs_at_once:
            worker.claim(Claim(holder=worker.holder, run=self._set_ahead[-1], lapsed=False))
            self._set_ahead.pop()


def _updated_at(row: RunRow) -> float:
    return parse_time(read_summary(row.progress.summary)["updated_at"])
