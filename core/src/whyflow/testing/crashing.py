"""Simulated crashes: an engine dies at a chosen point, and the test's own process goes on."""

from __future__ import annotations

import json
import threading
from collections import Counter
from collections.abc import Generator, Hashable, Sequence
from typing import Any

from whyflow.contracts.context import Context
from whyflow.contracts.hooks import hookimpl
from whyflow.contracts.nodes import Outcome
from whyflow.contracts.store import Change, Claim, Claimed, Store, StoreError, StoreUnavailable
from whyflow.runtime.attempts.attempt import Interrupted


class Crash:
    """A crash that strikes at the first point that isn't among those `tried`, and adds it to them.

    A point goes by what happens there, not by its number: which events share a commit varies with the
    timing of threads, and counting would skip some. This is also the plugin that supplies the points
    before and after each node's work.
    """

    def __init__(self, tried: set[Hashable]) -> None:
        self.where: str | None = None
        self.dead = False
        self._tried = tried
        self._passed: Counter[Hashable] = Counter()
        self._working = 0
        self._changed = threading.Condition()

    def passes(self, where: str, happenings: Sequence[Hashable] = ("",), *, fatal: bool = True) -> bool:
        with self._changed:
            if self.where is not None:
                return not self.dead
            points = {self._point(where, each) for each in happenings}
            if points <= self._tried:
                return True
            self._tried |= points
            self.where, self.dead = where, fatal
            return False

    def _point(self, where: str, happening: Hashable) -> Hashable:
        self._passed[where, happening] += 1
        return where, happening, self._passed[where, happening]

    @hookimpl(wrapper=True)
    def whyflow_execute_node(self, ctx: Context) -> Generator[None, Outcome, Outcome]:
        with self._changed:
            if not self.passes(f"before the work of {ctx.step}", [ctx.item]):
                raise Interrupted
            self._working += 1
        try:
            return (yield)
        finally:
            with self._changed:
                self.passes(f"after the work of {ctx.step}", [ctx.item])
                self._working -= 1
                self._changed.notify_all()

    def wait_for_threads(self) -> None:
        """A real death ends every thread. Here the others work on until they next need the store."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._working, 60):
                raise AssertionError("A node went on working for a minute after its engine had died.")


class CrashingStore:
    """A store whose every use fails once the crash has struck, as if the process were gone."""

    def __init__(self, store: Store, crash: Crash) -> None:
        self._store = store
        self._crash = crash
        # A commit that is under way on another thread must not land after the successor has begun.
        self._writing = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        if self._crash.dead:
            raise _died()
        return getattr(self._store, name)

    def close(self) -> None:
        with self._writing:
            self._store.close()

    def commit(self, change: Change) -> None:
        happenings = _happenings(change)
        with self._writing:
            if not self._crash.passes("before a commit", happenings):
                raise _died()
            self._store.commit(change)
        if not self._crash.passes("after a commit", happenings):
            raise _died()
        if not self._crash.passes("at a commit whose reply was lost", happenings, fatal=False):
            raise _died() if self._crash.dead else StoreUnavailable("The reply was lost.")

    def claim(self, claim: Claim) -> list[Claimed]:
        with self._writing:
            if self._crash.dead:
                raise _died()
            claimed = self._store.claim(claim)
        if claimed and not self._crash.passes("after a claim"):
            raise _died()
        return claimed


def _happenings(change: Change) -> list[Hashable]:
    batch = change.append.batch if change.append else None
    if change.append is None and change.create and '"step_started"' in change.create[0].batch.data:
        batch = change.create[0].batch  # A run can be stored by its first step's commit.
    if batch is None:
        return [(bool(change.append), bool(change.create), bool(change.signals), bool(change.puts))]
    return [(event["type"], event.get("step"), event.get("item")) for event in json.loads(batch.data)]


def _died() -> StoreError:
    return StoreError("The crash sweep ended this engine.")
