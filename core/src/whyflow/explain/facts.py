"""What is true of a run but stands in no journal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from whyflow import reports, structs


@structs.define
class Facts:
    """Times are seconds since the epoch, and None is unknown.

    status: the effective one; a running run whose worker is gone is `interrupted`.
    queue_position: counted from 1. ahead: the runs that have the places for which it queues.
    driver: `workers`, or whatever else the run belongs to.
    overslept: a run of the command line whose time to wake has passed, while nothing follows it.
    note, author, published_at: of the run's version. retries: the ids of later runs that continue it.
    lacks_labels, lacks_types: if no living worker fits it, its labels, and the node types that are missing.
    lacks_machine: the one that has its workspace, if no worker lives there.
    child_waits: the `waiting` entries of its descendants that need a person.
    child_doubts: if it ended without success, the writes of its descendants that are still in doubt.
    unread: by request, what people have decided for it or a descendant while that was held.
    """

    now: float
    status: str | None = None
    queue_position: int | None = None
    ahead: Sequence[str] = ()
    worker_alive: bool | None = None
    driver: str | None = None
    overslept: bool = False
    note: str | None = None
    author: str | None = None
    published_at: float | None = None
    live_version: int | None = None
    workflow_deleted_at: float | None = None
    retries: Sequence[str] = ()
    lacks_labels: Sequence[str] = ()
    lacks_types: Sequence[str] = ()
    lacks_machine: str | None = None
    child_waits: Sequence[reports.WaitReport] = ()
    child_doubts: Sequence[reports.DoubtReport] = ()
    unread: Mapping[str, Literal["decision", "vote"]] | None = None
