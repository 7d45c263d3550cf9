"""Keeps the runs that people are looking at in memory, so that a request reads only their newest events."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import attrs

import whyflow

_KEPT = 12


@attrs.define
class _Kept:
    lock: threading.Lock = attrs.Factory(threading.Lock)
    watch: whyflow.Watch | None = None


class Watches:
    def __init__(self, engine: whyflow.Engine) -> None:
        self._engine = engine
        self._kept: dict[str, _Kept] = {}
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def of(self, run: str) -> Iterator[whyflow.Watch]:
        """An up-to-date watch, for this thread alone until the block ends."""
        with self._lock:
            kept = self._kept[run] = self._kept.pop(run, _Kept())
            if len(self._kept) > _KEPT:
                del self._kept[next(iter(self._kept))]
        with kept.lock:
            if kept.watch is None:
                kept.watch = self._engine.watch(run)
            else:
                kept.watch.refresh()
            yield kept.watch
