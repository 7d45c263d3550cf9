"""Taking in what was decided outside a run: by people, by its children, by the queue."""

from __future__ import annotations

from whyflow.contracts.store import ADMITTED
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.runtime.hiding import from_batch, veiled
from whyflow.runtime.ledger import can_resolve
from whyflow.runtime.writer import Writer


def take_signals(writer: Writer) -> None:
    """Record each unseen signal that still applies. Raises `KeyUnavailable`."""
    host, state = writer.host, writer.state
    for signal in host.store.signals([state.id]):
        if signal.key in writer.seen:
            continue
        if signal.key == ADMITTED:
            news: list[ev.Event] = [ev.RunAdmitted(writer.now())]
        else:
            news = [veiled(each) for each in from_batch(signal.batch, host.vault)]
        for event in (event for event in news if _applies(state, event)):
            if isinstance(event, ev.ChildEnded):
                writer.family.refresh()
            unit = unit_of(state, event)
            writer.record(event, unit.step.mask if unit else None)
        writer.seen.append(signal.key)


def _applies(state: RunState, event: ev.Event) -> bool:
    if isinstance(event, ev.EffectResolved):
        return event.entry in state.entries and can_resolve(state.entries[event.entry])
    if state.ended is not None:
        return False
    if isinstance(event, ev.RequestDecided):
        return event.request in state.requests and state.requests[event.request].open
    if isinstance(event, ev.ChildEnded):
        return event.run in state.children and state.children[event.run].ended is None
    return True


def unit_of(state: RunState, event: ev.Event) -> Unit | None:
    """The step or item that a signal is for."""
    if isinstance(event, ev.RequestDecided):
        return state.requests[event.request].unit
    if isinstance(event, ev.EffectResolved):
        return state.entries[event.entry].unit
    return state.children[event.run].unit if isinstance(event, ev.ChildEnded) else None
