"""The rules of the ledger that don't depend on who makes the write."""

from __future__ import annotations

import hashlib
from typing import Literal

from whyflow.contracts.nodes import LedgerEntry
from whyflow.explain import recorded
from whyflow.failures import Failure
from whyflow.items import index_of, path_of
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Unit
from whyflow.registry import Registry
from whyflow.values import Json


def entry_changed_by(state: RunState, event: ev.Event) -> Entry:
    if isinstance(event, ev.EffectResolved):
        return state.entries[event.entry]
    assert isinstance(event, ev.EffectStarted | ev.EffectEnded)
    return state.entries[state.unit(event.step, event.item).slot(event.operation)]


def ledger_entry(state: RunState, entry: Entry) -> LedgerEntry:
    started = entry.started
    sent = recorded.sent(state, entry, recorded.Repeats())
    return _for_hooks(state, entry.unit, started.connector, started.key, sent, entry.state)


def _for_hooks(
    state: RunState, unit: Unit, connector: str, key: str, sent: Json, standing: str
) -> LedgerEntry:
    step = unit.step
    return LedgerEntry(
        state.id,
        state.workflow.name,
        step.id,
        index_of(unit.item),
        step.type,
        connector,
        key,
        sent,
        standing,
        item_path=tuple(path_of(unit.item)),
    )


def default_key(state: RunState, slot: str) -> str:
    return f"{state.id}-{hashlib.blake2s(slot.encode(errors='replace'), digest_size=10).hexdigest()}"


def kept_key(state: RunState, slot: str) -> str | None:
    """A write keeps its key through attempts and restarts, and through a retry if it was left in doubt."""
    entry = state.entries.get(slot)
    return state.carried_keys.get(slot) if entry is None else str(entry.started.key)


def key_for(
    registry: Registry, state: RunState, unit: Unit, operation: str, connector: str, sent: Json
) -> str:
    """Without the lock, since it may ask plugins."""
    slot = unit.slot(operation)
    if (kept := kept_key(state, slot)) is not None:
        return kept
    key = default_key(state, slot)
    if not registry.implements("whyflow_idempotency_key"):
        return key
    # Not `Registry.first`: if the hook fails, a write with some other key could be a duplicate.
    new = _for_hooks(state, unit, connector, key, sent, "new")
    return str(registry.manager.hook.whyflow_idempotency_key(entry=new) or key)


def state_after(entry: Entry, failure: Failure | None) -> Literal["done", "failed", "in_doubt"]:
    if failure is None or failure.done:
        return "done"
    return "in_doubt" if failure.sent is None or entry.unanswered else "failed"
