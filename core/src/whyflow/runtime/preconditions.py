"""A check that holds in the very commit of an action.

Workflows, accounts and a job's retries are records that each change replaces on condition that they are as
it read them. So a check that is made between that reading and the commit holds in the commit too.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import attrs

from whyflow.contracts.store import Change, Conflict, Store
from whyflow.runtime import records

_GUARDED = frozenset(each.name for each in (records.HEADS, records.ACCOUNTS, records.LAST_RETRIES))

precondition: ContextVar[Callable[[], None] | None] = ContextVar("precondition", default=None)


@contextlib.contextmanager
def provided(check: Callable[[], None]) -> Iterator[None]:
    check()
    token = precondition.set(check)
    try:
        yield
    finally:
        precondition.reset(token)


def commit_provided(
    check: Callable[[], None], store: Store, change: Change, commit: Callable[[Change], None]
) -> None:
    """Commit a change, unless it is one to guard and `check` raises."""
    rows = (each.row for each in change.create)
    started = sorted({row.workflow for row in rows if row.mode == "live" and row.parent is None})
    if not started and not any(each.kind in _GUARDED for each in change.puts):
        return commit(change)
    while True:
        # A start doesn't change its workflow's record, so it is written back as it is.
        heads = {name: records.HEADS.read(store, name) for name in started}
        check()
        unchanged = [each.replace(each.value) for each in heads.values()]
        try:
            return commit(attrs.evolve(change, puts=[*unchanged, *change.puts]))
        except Conflict:
            if all(records.HEADS.get(store, name) == each.value for name, each in heads.items()):
                raise
