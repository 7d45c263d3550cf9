"""Taking in what was decided outside a run: by people, by its children, by the queue."""

from __future__ import annotations

from whyflow.contracts.store import ADMITTED, Signal
from whyflow.journal import events as ev
from whyflow.journal.codec import loads
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.runtime import accounts
from whyflow.runtime.errors import without_key
from whyflow.runtime.redaction.event_split import from_batch, veiled
from whyflow.runtime.runs.writer import Writer
from whyflow.secrets import KeyUnavailable

CALLED = "called:"
"""The start of the key of a signal that calls a unit from a connection's line. A JSON list follows."""


def take_signals(writer: Writer) -> None:
    """Record each unseen signal that still applies. One that can't be unsealed stays, and holds the run."""
    for signal in writer.host.store.signals([writer.state.id]) if writer.stored else ():
        if signal.key not in writer.seen:
            try:
                _take(writer, signal)
            except KeyUnavailable as error:
                writer.obstacle = without_key(error)
    if writer.state.created.project is not None:
        writer.obstacle = writer.obstacle or writer.host.accounts.obstacle(writer.state)


def _take(writer: Writer, signal: Signal) -> None:
    if signal.key.startswith(accounts.SIGNAL):
        writer.host.accounts.forget(writer.state)
    for event in _news(writer, signal):
        if _applies(writer.state, event):
            if event.DATA:
                # Its sender may have learned of more to hide.
                writer.run_tree.refresh()
            unit = unit_of(writer.state, event)
            writer.record(event, unit.step.mask if unit else None)
    writer.seen.append(signal.key)


def _news(writer: Writer, signal: Signal) -> list[ev.Event]:
    if signal.key == ADMITTED:
        return [ev.RunAdmitted(writer.now())]
    if signal.key.startswith(CALLED):
        step, item, _ = loads(signal.key.removeprefix(CALLED))
        writer.called.add((step, item))
        unit = next((each for each in writer.state.waits if (each.step.id, each.item) == (step, item)), None)
        return answer_call(writer, unit) if unit else []
    return [veiled(each) for each in from_batch(signal.batch, writer.host.vault)]


def answer_call(writer: Writer, unit: Unit) -> list[ev.Event]:
    """What wakes a unit in a connection's line that has been called, perhaps before its wait was recorded."""
    address = unit.step.id, unit.item
    is_called = unit.wait and unit.wait.line and not unit.halt and address in writer.called
    return [ev.StepWoke(writer.now(), *address)] if is_called else []


def _applies(state: RunState, event: ev.Event) -> bool:
    if isinstance(event, ev.EffectResolved):
        entry = state.entries.get(event.entry)
        return entry is not None and entry.can_resolve and event.doubt in (None, entry.doubt(state.id))
    if isinstance(event, ev.ConflictKept):
        return True
    if state.ended is not None:
        return False
    if isinstance(event, ev.RequestDecided | ev.RequestVoted):
        return event.request in state.requests and state.requests[event.request].open
    if isinstance(event, ev.UndoAnswered):
        unit = state.find(event.step, event.item)
        return bool(unit and unit.undo and unit.undo.under_way and unit.undo.request == event.request)
    if isinstance(event, ev.ChildEnded):
        return event.run in state.children and state.children[event.run].ended is None
    return True


def unit_of(state: RunState, event: ev.Event) -> Unit | None:
    """The step or item that a signal is for."""
    if isinstance(event, ev.RequestDecided | ev.RequestVoted):
        return state.requests[event.request].unit
    if isinstance(event, ev.EffectResolved):
        return state.entries[event.entry].unit
    if isinstance(event, ev.ConflictKept):
        return state.unit(event.step, event.item)
    return state.children[event.run].unit if isinstance(event, ev.ChildEnded) else None
