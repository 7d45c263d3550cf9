"""Deleting the artifacts that nobody holds any more, and what crashes have left half made."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import TypeVar

from whyflow.contracts.store import Change, Conflict, RunQuery, Store
from whyflow.runtime import records
from whyflow.runtime.artifacts import uploads
from whyflow.runtime.artifacts.library import Library

T = TypeVar("T")

KEY_PREFIX = "key-"
_PAGE = 500
# For uploads, and for a run that is about to be stored.
_PATIENCE_SECONDS = 86400


def sweep(library: Library) -> None:
    store, held = library.store, set[str]()
    for holds in _pages(store, records.ARTIFACT_HOLDS):
        owners = {key.split("/")[1] for key, _ in holds}
        runs = {row.id for row in store.runs(RunQuery(ids=sorted(owners)))}
        for key, since in holds:
            hash, owner, *_ = key.split("/")
            if owner in runs or _lasts(store, owner, since):
                held.add(hash)
            else:
                _drop(store, key, since)
    for contents in _pages(store, records.ARTIFACT_CONTENTS):
        for hash, _content in contents:
            if hash not in held:
                library.delete_unless_held(hash)
    for drafts in _pages(store, records.ARTIFACT_DRAFTS):
        for blob, owner in drafts:
            if not _may_be_writing(store, owner):
                library.discard(blob)


def _lasts(store: Store, owner: str, since: float) -> bool:
    if owner.startswith(KEY_PREFIX):
        record = records.BUSINESS_KEYS.get(store, owner.removeprefix(KEY_PREFIX))
        return record is not None and record.state != "undone"
    return time.time() - since < _PATIENCE_SECONDS


def _drop(store: Store, key: str, since: float) -> None:
    """Unless it has been taken anew meanwhile."""
    hold = records.ARTIFACT_HOLDS.read(store, key)
    if hold.value == since:
        with contextlib.suppress(Conflict):
            store.commit(Change(puts=[hold.replace(None)]))


def _may_be_writing(store: Store, owner: str) -> bool:
    if owner.startswith(uploads.PREFIX):
        return time.time() - int(owner.split("-")[1]) < _PATIENCE_SECONDS
    return bool(owner and store.runs(RunQuery(ids=[owner], ended=False)))


def _pages(store: Store, kind: records.RecordKind[T]) -> Iterator[list[tuple[str, T]]]:
    past = None
    while page := kind.items(store, past=past, limit=_PAGE):
        yield page
        past = page[-1][0]
