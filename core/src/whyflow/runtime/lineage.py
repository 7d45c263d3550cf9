"""A run and all its retries, however they descend from each other. They share a `root_id`.

The list of them outlives any one, so that a later retry knows when part of the record is gone.
"""

from __future__ import annotations

from whyflow.contracts.store import Put, RunQuery, RunRow, Store
from whyflow.journal.events import RunCreated


def joining(created: RunCreated) -> list[Put]:
    """The records that a new run is stored with."""
    if created.origin is None or created.origin.kind != "retry":
        return []
    key = f"{created.at:017.6f}-{created.id}"
    return [
        Put(f"retry:{created.origin.run}", key, created.id, run=created.id),
        Put(f"lineage:{created.root_id}", key, created.id),
    ]


def turn(store: Store, root: str, run: str) -> Put:
    """Read this before planning: storing it is a `Conflict` if another retry has begun since."""
    last = store.record("last-retry", root)
    return Put("last-retry", root, run, if_absent=last is None, if_value=last, run=run)


def members(store: Store, root: str) -> dict[str, RunRow | None]:
    """Oldest first. None for one that has been deleted."""
    ids = [root, *(run for _, run in store.records(f"lineage:{root}"))]
    return dict.fromkeys(ids) | {row.id: row for row in store.runs(RunQuery(ids=ids))}


def leftovers(store: Store, root: str) -> list[Put]:
    """What removes the list, once none of its runs is left."""
    records = store.records(f"lineage:{root}")
    if not records or any(members(store, root).values()):
        return []
    return [Put(f"lineage:{root}", key, None) for key, _ in records]
