"""Records that say which services are alive, for `status` and for commands that wait for a worker."""

from __future__ import annotations

import contextlib
import time

from whyflow.contracts.store import Change, Put, StoreError
from whyflow.runtime.host import Host
from whyflow.runtime.records import HEARTBEATS
from whyflow.runtime.workers.machine import machine_of
from whyflow.runtime.workers.process_lock import process_of
from whyflow.values import Json

_STALE_SECONDS = 3600
LABEL = "label:"
MACHINE = "machine:"


def abilities(host: Host) -> frozenset[str]:
    """What this process has, in the words of a run's `needs`."""
    words = [*host.registry.node_types, *(LABEL + each for each in host.settings.labels)]
    # A home that can't be written to has no workspaces either.
    with contextlib.suppress(OSError):
        words.append(MACHINE + machine_of(host.home))
    return frozenset(words)


class Heartbeat:
    """The record by which one service shows that it is alive."""

    def __init__(self, host: Host, name: str, holder: str) -> None:
        import socket

        self._host = host
        self._key = f"{name}:{holder}"
        self._facts: dict[str, Json] = {"service": name, "holder": holder, "machine": socket.gethostname()}
        self._facts["schedules"] = name in host.registry.services and host.registry.services[name].schedules
        if name == "worker":
            self._facts["has"] = sorted(abilities(host))
        self._since = time.time()
        self._due = 0.0
        self._beat_at = 0.0

    def beat(self) -> None:
        store, lease = self._host.store, self._host.settings.lease
        # After a jump of the clock, the last beat looks stale at once.
        if time.monotonic() < self._due and abs(time.time() - self._beat_at) < lease / 2:
            return
        now = store.now()
        alive = HEARTBEATS.put(
            self._key, self._facts | {"since": self._since, "at": now, "until": now + lease}
        )
        store.commit(Change(puts=[*self._removals(now), alive]))
        self._host.steadiness.note_beat(now)
        self._due, self._beat_at = time.monotonic() + lease / 3, time.time()

    def _removals(self, now: float) -> list[Put]:
        found = HEARTBEATS.items(self._host.store)
        stale = (key for key, value in found if value["until"] < now - _STALE_SECONDS)
        return [HEARTBEATS.put(key, None) for key in stale]

    def close(self) -> None:
        self._host.steadiness.note_beat(None)
        with contextlib.suppress(StoreError):
            self._host.store.commit(Change(puts=[HEARTBEATS.put(self._key, None)]))


def live_services(host: Host) -> list[dict[str, Json]]:
    found = HEARTBEATS.values(host.store)
    now = host.store.now() if found else 0
    fresh = (each for each in found if each["until"] > now and not _is_ahead(each, now))
    return [each for each in fresh if not host.process_lock.is_dead(each["holder"])]


def _is_ahead(beat: dict[str, Json], now: float) -> bool:
    """Whether the clock has gone back by more than a lease since, and no beat has followed."""
    return "at" in beat and beat["at"] - now > beat["until"] - beat["at"]


def lost_ahead(host: Host, holders: set[str], now: float) -> list[str]:
    """The holders whose daemon died while the clock was ahead, so that their leases would outlast it."""
    beats = HEARTBEATS.values(host.store) if holders else []
    gone = {process_of(each["holder"]) for each in beats if _is_ahead(each, now)}
    return [holder for holder in holders if process_of(holder) in gone]
