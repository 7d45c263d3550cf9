"""The mark that a keyed request leaves in the same commit as its first change.

Of all the copies of a request, only one can add the mark, and so only one changes anything.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TypeVar

import attrs

from whyflow.contracts.store import Change, Conflict, Put, Store
from whyflow.runtime import records
from whyflow.runtime.records import KeyedRequest

T = TypeVar("T")

_MOST_RUNS = 20
# Files are stored ahead of what uses them, and count for nothing until then.
_PREPARATIONS = frozenset(
    each.name for each in (records.ARTIFACT_CONTENTS, records.ARTIFACT_HOLDS, records.ARTIFACT_DRAFTS)
)

marking: ContextVar[RequestMark | None] = ContextVar("marking", default=None)


class Superseded(Exception):
    """Another copy of the request has acted. Nothing was written."""


class RequestMark:
    """One copy's claim to a request's key. `made` says that it has been stored."""

    def __init__(self, store: Store, key: str, request: KeyedRequest) -> None:
        self._store = store
        self._key = key
        self.request = request
        self.made = False

    def commit(self, change: Change, commit: Callable[[Change], None]) -> None:
        started = [each.row.id for each in change.create if each.row.parent is None]
        told = [each.run for each in change.signals]
        prepares = not change.hand_over and all(each.kind in _PREPARATIONS for each in change.puts)
        if not (started or told) and (self.made or prepares):
            return commit(change)
        request = attrs.evolve(
            self.request,
            started=[*self.request.started, *started][-_MOST_RUNS:],
            told=[*self.request.told, *told][-_MOST_RUNS:],
        )
        return self.along_with(lambda puts: commit(attrs.evolve(change, puts=[*change.puts, *puts])), request)

    def along_with(self, write: Callable[[Sequence[Put]], T], request: KeyedRequest | None = None) -> T:
        """Make a write that takes the mark into its transaction."""
        request = request or self.request
        try:
            return write([records.REQUESTS.put(self._key, request, if_absent=not self.made)])
        except Conflict:
            if self.is_superseded():
                raise Superseded from None
            raise
        finally:
            # Read back, since a write may find nothing to do, or succeed and lose its reply.
            self.is_superseded()

    def is_superseded(self) -> bool:
        stored = records.REQUESTS.get(self._store, self._key)
        if stored is not None and stored.holder == self.request.holder:
            self.request, self.made = stored, True
        return stored is not None and not self.made
