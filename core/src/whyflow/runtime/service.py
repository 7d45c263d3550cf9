"""The worker service: drives the runs that belong to the workers."""

from __future__ import annotations

import contextlib
import json
import logging
import socket
import threading
import time

from whyflow.contracts.store import Change, Claim, LeaseLost, Put, RunQuery, StoreError
from whyflow.journal.codec import dumps
from whyflow.runtime.driver import Driver
from whyflow.runtime.host import Host
from whyflow.runtime.worker import TICK_SECONDS, Worker
from whyflow.values import Json

_PULSE = "service"
_IDLE_SECONDS = 1.0
# Keeping a run through a wait this short is cheaper than releasing and claiming it.
_SHORT_WAIT = 0.25

log = logging.getLogger("whyflow")


class Pulse:
    """A record that says a service is alive, for `status` and for commands that wait for a worker."""

    def __init__(self, host: Host, name: str, holder: str) -> None:
        self._host = host
        self._key = f"{name}:{holder}"
        self._facts = {
            "service": name,
            "holder": holder,
            "machine": socket.gethostname(),
            "since": time.time(),
        }
        self._due = 0.0

    def beat(self) -> None:
        if time.monotonic() >= self._due:
            store, lease = self._host.store, self._host.settings.lease
            now = store.now()
            stale = [
                Put(_PULSE, key, None)
                for key, value in store.records(_PULSE)
                if json.loads(value)["until"] < now - 3600
            ]
            store.commit(
                Change(puts=[*stale, Put(_PULSE, self._key, dumps(self._facts | {"until": now + lease}))])
            )
            self._due = time.monotonic() + lease / 3

    def close(self) -> None:
        with contextlib.suppress(StoreError):
            self._host.store.commit(Change(puts=[Put(_PULSE, self._key, None)]))


def live_services(host: Host) -> list[dict[str, Json]]:
    found = [json.loads(value) for _, value in host.store.records(_PULSE)]
    now = host.store.now() if found else 0
    return [each for each in found if each["until"] > now and not host.presence.is_dead(each["holder"])]


def worker_alive(host: Host) -> bool:
    return any(each["service"] == "worker" for each in live_services(host))


def work(host: Host, stop: threading.Event) -> None:
    """Until `stop` is set and every run has been handed on. It outlives an outage of the database."""
    with Worker(host) as worker:
        _Service(worker, stop).run()


class _Service:
    def __init__(self, worker: Worker, stop: threading.Event) -> None:
        self._worker = worker
        self._host = worker.host
        self._stop = stop
        self._search_at = 0.0
        self._next_wake: float | None = None
        self._outage = False

    def run(self) -> None:
        unwatch = self._host.store.watch(self._worker.wake)
        woken = True
        try:
            while not (self._stopping() and not self._worker.drivers):
                woken = self._worker.sleep(self._guarded_round(woken))
        finally:
            unwatch()

    def _stopping(self) -> bool:
        if self._stop.is_set() and not self._host.stops:
            self._host.stop()
        return self._host.stops > 0

    def _guarded_round(self, woken: bool) -> float:
        try:
            pause = self._round(woken)
        except StoreError as error:
            if not self._outage:
                log.error("%s The worker keeps trying.", error.message)
            self._outage = True
            return 0.25
        if self._outage:
            log.info("The database is back.")
        self._outage = False
        return pause

    def _round(self, woken: bool) -> float:
        worker, now = self._worker, self._host.clock.now()
        for driver in worker.tend(woken=woken):
            self._report(driver)
        for driver in worker.drivers.values():
            if driver.resting and (driver.wake_at is None or driver.wake_at > now + _SHORT_WAIT):
                driver.let_go()
        if self._stopping():
            return TICK_SECONDS if worker.drivers else 0
        due = self._next_wake is not None and self._next_wake <= now
        if woken or due or time.monotonic() >= self._search_at:
            self._claim(now)
        pause = TICK_SECONDS if worker.drivers else _IDLE_SECONDS
        return pause if self._next_wake is None else min(pause, max(0.005, self._next_wake - now))

    def _claim(self, now: float) -> None:
        worker, store, dead = self._worker, self._host.store, []
        if time.monotonic() >= self._search_at:
            self._search_at = time.monotonic() + _IDLE_SECONDS
            dead = worker.dead_among(store.runs(RunQuery(statuses=["running"], driver="workers")))
        room = self._host.settings.runs_at_once - len(worker.drivers)
        self._next_wake = None
        if (
            room > 0
            and len(
                worker.claim(Claim(holder=worker.holder, driver="workers", due=now, dead=dead, limit=room))
            )
            < room
        ):
            self._next_wake = store.next_wake()

    def _report(self, driver: Driver) -> None:
        row, error = driver.row, driver.error
        if isinstance(error, LeaseLost):
            log.warning("Run %s of %s was taken over by another worker.", row.id, row.workflow)
        elif error is not None:
            # Its lease lapses and it is claimed again; if that keeps happening, it is held.
            cause = error.message if isinstance(error, StoreError) else repr(error)
            log.error("Run %s of %s was dropped: %s", row.id, row.workflow, cause)
        elif driver.writer is None or driver.writer.state.status != "waiting" or driver.writer.state.asking:
            summary = json.loads(row.progress.summary)
            log.info(
                "Run %s of %s: %s. %s", row.id, row.workflow, summary["status"], summary.get("why") or ""
            )
