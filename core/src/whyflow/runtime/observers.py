"""The queues from which observers are told what has been committed."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

import attrs

from whyflow import structs
from whyflow.contracts.nodes import LedgerEntry
from whyflow.items import item_fields
from whyflow.journal.codec import event_to_json
from whyflow.journal.events import Event
from whyflow.registry import Registry
from whyflow.runtime.store_retry import patiently
from whyflow.runtime.workers.pool import Pool
from whyflow.values import Json, as_json

MOST_UNTOLD = 10_000
_LOOK_SECONDS = 0.05

# A run's id, and one of its events or ledger entries as people see it.
Notice: TypeAlias = tuple[str, Event | LedgerEntry]


@structs.define
class _Queue:
    """What is untold of one tree of runs."""

    notices: deque[Notice] = attrs.Factory(deque)
    told: threading.Event = attrs.Factory(lambda: threading.Event())


class Observers:
    """The plugins that observe events and the ledger. One thread at a time tells them of a tree of runs.

    Nothing is dropped: while too much is untold, new attempts wait. Once `hurried`, nobody waits.
    """

    def __init__(self, registry: Registry, pool: Pool, hurried: Callable[[], bool]) -> None:
        self.of_events = registry.implements("whyflow_observe_event")
        self.of_entries = registry.implements("whyflow_log_effect")
        self._registry = registry
        self._pool = pool
        self._hurried = hurried
        self._queues: dict[str, _Queue] = {}
        self._untold = 0
        self._room = threading.Event()
        self._lock = threading.Lock()

    def post(self, tree: str, notices: list[Notice]) -> None:
        if not notices:
            return
        with self._lock:
            if is_new := tree not in self._queues:
                self._queues[tree] = _Queue()
            self._queues[tree].notices += notices
            self._untold += len(notices)
            if self._untold >= MOST_UNTOLD:
                self._room.clear()
        if is_new:
            self._pool.submit(lambda: patiently(self._tell_all, tree))

    def _tell_all(self, tree: str) -> None:
        queue = self._queues[tree]
        while not queue.told.is_set():
            self._tell(*queue.notices.popleft())
            with self._lock:
                self._untold -= 1
                if self._untold == MOST_UNTOLD - 1:
                    self._room.set()
                if not queue.notices:
                    self._queues.pop(tree).told.set()

    def _tell(self, run: str, news: Event | LedgerEntry) -> None:
        if isinstance(news, LedgerEntry):
            self._registry.tell("whyflow_log_effect", entry=news)
        else:
            # A copy, so that an observer can't change what later steps read.
            self._registry.tell("whyflow_observe_event", run=run, event=_for_observers(news))

    def wait_for_room(self) -> None:
        if self._untold >= MOST_UNTOLD:
            self._wait(self._room)

    def wait_until_told(self, tree: str | None = None) -> None:
        """Of all that one tree has committed, or by default every tree."""
        for name, queue in list(self._queues.items()):
            if tree in (None, name):
                self._wait(queue.told)

    def _wait(self, event: threading.Event) -> None:
        while not (self._hurried() or event.wait(_LOOK_SECONDS)):
            pass


def _for_observers(event: Event) -> Json:
    told = as_json(event_to_json(event))
    return told | item_fields(told["item"]) if "item" in told else told
