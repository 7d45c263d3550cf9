"""Waiting out an outage of the database on behalf of a run."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from whyflow.contracts.store import (
    Change,
    Put,
    RunQuery,
    Store,
    StoreError,
    StoreUnavailable,
    StoreUnwritable,
)
from whyflow.runtime.preconditions import commit_provided, precondition
from whyflow.runtime.request_marks import marking

T = TypeVar("T")

# A result in hand is worth waiting for: giving up would put its write in doubt.
_PATIENCE_SECONDS = 300.0
# Everyone who waits has tried again within this time.
_QUIET_SECONDS = 1.0
_READS = ("signals", "journal", "journal_part", "runs", "record", "records")

_patient = ContextVar("patient", default=False)
log = logging.getLogger("whyflow")


def patiently(task: Callable[..., None], *arguments: object) -> None:
    """Do work on behalf of a run, in which the store's reads wait out an outage."""
    token = _patient.set(True)
    try:
        task(*arguments)
    finally:
        _patient.reset(token)


def store_new_run(store: Store, change: Change) -> None:
    """Commit a change that creates a person's run. They are waiting, and are told of an outage at once."""
    token = _patient.set(False)
    try:
        store.commit(change)
    except StoreUnavailable:
        # If only the reply was lost, an error would have them start the run a second time.
        if not store.runs(RunQuery(ids=[change.create[0].row.id])):
            raise
    finally:
        _patient.reset(token)


class Patience:
    """How long an engine waits for its database.

    A command waits some minutes for one that doesn't answer. An engine with `workers` also waits for one that
    is full or read-only, and until it is stopped: nobody is there to tell, and its scripts are at work.
    """

    def __init__(self, hurried: Callable[[], bool], grace: float) -> None:
        self.workers: set[Callable[[], bool]] = set()  # Each says whether it is stopping.
        self._hurried = hurried
        self._grace = grace
        self._failed_at: float | None = None

    def retrying(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except (StoreUnavailable, StoreUnwritable) as fault:
            return self.outlast(fault, action)

    def outlast(self, fault: StoreError, action: Callable[[], T]) -> T:
        """Try again what has just failed, or raise its fault once there is no patience left."""
        since, pause = time.monotonic(), 0.1
        while True:
            if not all(stopping() for stopping in tuple(self.workers)):
                since = time.monotonic()
            if time.monotonic() - since >= self._seconds_for(fault) or self._hurried():
                raise fault
            self.note_fault(fault)
            time.sleep(pause)
            pause = min(0.5, pause * 1.2)
            try:
                return action()
            except (StoreUnavailable, StoreUnwritable) as error:
                fault = error

    def _seconds_for(self, error: StoreError) -> float:
        if self.workers:
            return max(self._grace, _QUIET_SECONDS)
        return _PATIENCE_SECONDS if isinstance(error, StoreUnavailable) else 0.0

    def note_fault(self, error: StoreError) -> None:
        if self._failed_at is None and self.workers:
            log.error("%s The worker keeps trying.", error.message)
        self._failed_at = time.monotonic() if self.workers else None

    def note_answer(self) -> None:
        """A full disk still answers reads, so one answer doesn't say that the fault is over."""
        if self._failed_at is not None and time.monotonic() > self._failed_at + _QUIET_SECONDS:
            self._failed_at = None
            log.info("The database is back.")


class RetryingStore:
    """A store that repeats what is safe to repeat in work done `patiently`. A person is told at once."""

    def __init__(self, store: Store, patience: Patience) -> None:
        self._store = store
        self._patience = patience
        for name in _READS:
            if hasattr(store, name):
                setattr(self, name, self._patient(name))
        self._put = self._patient("commit")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def commit(self, change: Change) -> None:
        # The writer sees to its own appends. All else that a run commits is a record with a condition.
        if change.append is not None:
            self._store.commit(change)
        elif mark := marking.get():
            mark.commit(change, self._put_if_expected)
        else:
            self._put_if_expected(change)

    def _put_if_expected(self, change: Change) -> None:
        if check := precondition.get():
            commit_provided(check, self._store, change, self._put)
        else:
            self._put(change)

    def delete_runs(self, runs: Sequence[str], puts: Sequence[Put] = ()) -> int:
        if mark := marking.get():
            return mark.along_with(lambda marks: self._store.delete_runs(runs, [*puts, *marks]))
        return self._store.delete_runs(runs, puts)

    def _patient(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            try:
                return getattr(self._store, name)(*arguments, **options)
            except (StoreUnavailable, StoreUnwritable):
                if not _patient.get():
                    raise
            return self._patience.retrying(lambda: getattr(self._store, name)(*arguments, **options))

        return call
