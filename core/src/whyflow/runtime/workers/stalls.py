"""Telling from the rows of unfinished runs why they can't go on by themselves."""

from __future__ import annotations

from typing import Literal

from whyflow import structs
from whyflow.contracts.store import RunQuery, RunRow
from whyflow.explain.briefs import read_summary
from whyflow.journal.state import RunState
from whyflow.runtime.host import Host
from whyflow.runtime.workers.fitting import has_worker
from whyflow.values import Json


@structs.frozen
class Stall:
    """Why a run can't go on by itself. `run` is the one to look at."""

    reason: Literal["needs_person", "held", "no_worker", "behind", "stopped", "event"]
    run: str


def is_driven(host: Host, row: RunRow) -> bool:
    return row.leased and row.holder is not None and not host.process_lock.is_dead(row.holder)


def is_asking(row: RunRow) -> bool:
    """Whether it can't go on without a person. A doubt that an ended step left behind holds nothing up."""
    if not row.progress.needs_person:
        return False
    return row.progress.status == "held" or any(wait["needs_person"] for wait in _waits(row))


def asking(rows: list[RunRow]) -> Stall | None:
    for row in rows:
        if is_asking(row):
            return Stall("held" if row.progress.status == "held" else "needs_person", row.id)
    return None


def listening(rows: list[RunRow]) -> Stall | None:
    found = (row for row in rows if any(wait["kind"] == "event" for wait in _waits(row)))
    return next((Stall("event", row.id) for row in found), None)


def stranded(host: Host, rows: list[RunRow], due: list[RunRow]) -> RunRow | None:
    """A run that fits no living worker, if none of these can move without it."""
    if any(is_driven(host, row) for row in rows):
        return None
    parents = {row.parent for row in rows}
    next_up = due or [row for row in rows if row.id not in parents]
    kinds = {row.needs: row for row in next_up}.values()
    return None if any(has_worker(host, row) for row in kinds) else next_up[-1]


def behind(host: Host, rows: list[RunRow]) -> Stall | None:
    """A run that nobody is driving, and that one of these queues behind or that has its business key."""
    for row in rows:
        ahead = slot_holders(host, row)
        if ahead and not any(_will_move(host, other, row.tree) for other in ahead):
            return Stall("behind", ahead[-1].id)
        for other in _key_holders(host, row):
            if other.tree != row.tree and not _will_move(host, other, row.tree):
                return Stall("behind", other.id)
    return None


def slot_holders(host: Host, row: RunRow) -> list[RunRow]:
    """The runs that a run queues behind."""
    if row.slot != "queued":
        return []
    # A backfill's run also waits for the days before it, which may stand in any queue.
    queue = None if row.parallel else row.queue
    return host.store.runs(RunQuery(workflow=row.workflow, queue=queue, slot="held"))


def _key_holders(host: Host, row: RunRow) -> list[RunRow]:
    holders = {wait["other_run"] for wait in _waits(row) if wait["kind"] == "in_doubt"} - {None}
    return host.store.runs(RunQuery(ids=list(holders), ended=False)) if holders else []


def _will_move(host: Host, row: RunRow, followed_tree: str) -> bool:
    relatives = host.store.runs(RunQuery(tree=row.tree, ended=False))
    if row.tree == followed_tree:
        return not asking(relatives)
    if not relatives or any(is_driven(host, each) for each in relatives):
        return True
    return row.driver == "workers" and not asking(relatives) and has_worker(host, row)


def asked_to_undo(rows: list[RunRow]) -> list[str]:
    waiting = (row for row in rows if row.progress.status == "waiting")
    return [wait["child"] for row in waiting for wait in _waits(row) if wait["reason"] == "undo"]


def timers(state: RunState) -> list[float]:
    waits = [unit.wait for unit in list(state.waits)]
    return [
        wait.until
        for wait in waits
        if wait and (wait.kind == "timer" or wait.reason == "verify") and wait.until is not None
    ]


def _waits(row: RunRow) -> list[Json]:
    return read_summary(row.progress.summary)["waiting"]
