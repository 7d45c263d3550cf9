"""Making an engine die at a chosen point, without ending the test's own process."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator
from typing import Any

from whyflow.contracts.context import Context
from whyflow.contracts.hooks import hookimpl
from whyflow.contracts.nodes import Outcome
from whyflow.contracts.store import Change, Claim, Claimed, Store, StoreError, StoreUnavailable
from whyflow.runtime.attempt import Interrupted


class Crash:
    """Counts the points that an engine passes, and strikes at the one numbered `at`.

    It is also the plugin that supplies the points before and after each node's work.
    """

    def __init__(self, at: int) -> None:
        self.where: str | None = None
        self.dead = False
        self._left = at
        self._working = 0
        self._changed = threading.Condition()

    def passes(self, where: str, *, fatal: bool = True) -> bool:
        with self._changed:
            self._left -= 1
            if self._left == 0:
                self.where, self.dead = where, fatal
            return not self.dead and self._left != 0

    @hookimpl(wrapper=True)
    def whyflow_execute_node(self, ctx: Context) -> Generator[None, Outcome, Outcome]:
        with self._changed:
            if not self.passes(f"before the work of {ctx.step}"):
                raise Interrupted
            self._working += 1
        try:
            return (yield)
        finally:
            with self._changed:
                self.passes(f"after the work of {ctx.step}")
                self._working -= 1
                self._changed.notify_all()

    def wait_for_threads(self) -> None:
        """A real death ends every thread. Here the others work on until they next need the store."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._working, 60):
                raise AssertionError("A node went on working for a minute after its engine had died.")


class CrashingStore:
    """Once the crash has struck, every use fails, as if the process were gone."""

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
        self._around("a commit", lambda: self._store.commit(change))
        if not self._crash.passes("at a commit whose reply was lost", fatal=False):
            raise _died() if self._crash.dead else StoreUnavailable("The reply was lost.")

    def claim(self, claim: Claim) -> list[Claimed]:
        with self._writing:
            if self._crash.dead:
                raise _died()
            claimed = self._store.claim(claim)
        if claimed and not self._crash.passes("after a claim"):
            raise _died()
        return claimed

    def _around(self, what: str, write: Callable[[], None]) -> None:
        with self._writing:
            if not self._crash.passes(f"before {what}"):
                raise _died()
            write()
        if not self._crash.passes(f"after {what}"):
            raise _died()


def _died() -> StoreError:
    return StoreError("The crash sweep ended this engine.")
