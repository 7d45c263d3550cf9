"""A business key whose agent or child made some of its writes, and then failed.

The key is free for a retry, whose ledger knows of those writes. Any other run would make them again.
"""

from __future__ import annotations

from collections.abc import Iterable

from whyflow.contracts.store import RunQuery
from whyflow.failures import Failure
from whyflow.journal.carry import step_of
from whyflow.journal.state import RunState
from whyflow.journal.units import Child, Entry
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.host import Host
from whyflow.runtime.records import KeyRecord
from whyflow.runtime.runs.replay import Reader


def check_not_half_done(attempt: Attempt, record: KeyRecord) -> None:
    """Raises `key_half_done` if writes stand under this key that the attempt's job doesn't know of."""
    for run, slot in reversed(record.half_done):
        state = _state_of(attempt.writer.host, run)
        if state is None or (not _is_same_work(attempt, state, slot) and _left_writes(attempt, state, slot)):
            message = f"Run {run} made some of its writes under the key {record.key}, and didn't finish."
            raise Failure("key_half_done", message, sent=False, retry="never")


def _state_of(host: Host, run: str) -> RunState | None:
    """None if it has been pruned, and then nothing says that its writes are gone."""
    rows = host.store.runs(RunQuery(ids=[run]))
    return Reader(host, rows[0], light=True).state if rows else None


def _is_same_work(attempt: Attempt, state: RunState, slot: str) -> bool:
    own = attempt.writer.state
    if state.id == own.id:
        return slot == attempt.unit.slot()
    return state.job == own.job and step_of(slot) == step_of(attempt.unit.slot())


def _left_writes(attempt: Attempt, state: RunState, slot: str) -> bool:
    unit = state.entries[slot].unit
    return _any_stands(attempt.writer.host, unit.entries, unit.children)


def _any_stands(host: Host, entries: Iterable[Entry], children: Iterable[Child]) -> bool:
    """One with a business key of its own is safe from a repeat."""
    if any(each.may_have_arrived and not (each.stands_for_step or each.started.key_hash) for each in entries):
        return True
    below = (_state_of(host, child.started.run) for child in children)
    return any(
        state is None or _any_stands(host, state.entries.values(), state.children.values()) for state in below
    )
