"""Which other runs count on a write, so that only a person may have it undone.

An undo is committed as begun before it looks for them, and a retry is stored before it looks for undos.
So of two that race, the later sees the other. For a business key, the two meet at its record.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

import attrs

from whyflow.contracts.store import Store
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.undos import Undo
from whyflow.journal.units import Entry, Unit
from whyflow.runtime import records
from whyflow.runtime.effects import business_keys
from whyflow.runtime.effects.relatives import Members
from whyflow.runtime.records import KeyRecord
from whyflow.runtime.runs.writer import Writer
from whyflow.words import listing


def line_of(state: RunState, others: Members) -> list[str]:
    """A run, and those that it is a retry of. They have been superseded, and count on nothing."""
    by_id, line = {each.id: each for each in others.states}, [state.id]
    origin = state.created.origin
    while origin is not None and origin.kind == "retry":
        line.append(origin.run)
        origin = by_id[origin.run].created.origin if origin.run in by_id else None
    return line


def consent_name(run: str, reversal: ev.Reversal, user: str) -> str:
    return f"{run}/{reversal.slot} {user}"


def reusers(state: RunState, reversal: ev.Reversal, others: Members, askers: Collection[str]) -> list[str]:
    """The related runs that have kept this work. For work that it kept itself, its maker looks."""
    candidates = () if reversal.kept else (each for each in others.states if each.id not in askers)
    return [each.id for each in candidates if _reuses(each, state.id, reversal)]


def _reuses(other: RunState, maker: str, reversal: ev.Reversal) -> bool:
    carried, entry = other.carried.get((reversal.step, reversal.item)), other.entries.get(reversal.slot)
    if (carried is not None and carried.run == maker) or (maker, reversal.slot) in other.covered:
        return True
    if entry is not None and entry.state == "deduplicated" and entry.started.run == maker:
        return True
    may_yet = other.ended is None and other.earlier_children.get(reversal.slot) == reversal.run
    return reversal.run is not None and (may_yet or reversal.run in other.children)


def keyed_entries(owner: Unit, reversal: ev.Reversal) -> list[Entry]:
    """Those whose business keys stand for this work."""
    keyed = (each for each in owner.entries if each.started.key_hash and each.state == "done")
    return [each for each in keyed if each.slot == reversal.slot or each.stands_for_step]


def key_users(store: Store, state: RunState, reversal: ev.Reversal) -> Iterator[str]:
    """For a plan to undo a whole run: the other runs that skipped their write for this one."""
    for entry in keyed_entries(state.unit(reversal.step, reversal.item), reversal):
        record = business_keys.find(store, entry.started.key_hash or "")
        if record is not None and (record.run, record.slot) == (state.id, entry.slot):
            yield from (run for run, _ in record.users if run != state.id)


def guarded(writer: Writer, undo: Undo, start: Callable[[], bool]) -> bool:
    """Under the lock, start an attempt at an undo. Raises `write_relied_on` without a person's consent."""
    state, started = writer.state, undo.sweep.started
    writer.commit()
    _check(state, undo, reusers(state, undo.reversal, writer.other_members(recheck=True), started.askers))
    for entry in keyed_entries(undo.owner, undo.reversal):
        while not _take_key(writer, undo, entry):
            pass
    return start()


def _take_key(writer: Writer, undo: Undo, entry: Entry) -> bool:
    """From now on, a step with this key waits to see how the undo ends. False if the record has changed."""
    stored = records.BUSINESS_KEYS.read(writer.host.store, entry.started.key_hash or "")
    record = stored.value
    if record is None or (record.run, record.slot, record.state) != (writer.state.id, entry.slot, "done"):
        return True
    _check(writer.state, undo, _still_using(writer.state, undo, record))
    return writer.reserve(stored.replace(attrs.evolve(record, state="undoing", sought=True)))


def _still_using(state: RunState, undo: Undo, record: KeyRecord) -> list[str]:
    """A step of the same run doesn't count if it is undone too."""
    assert state.undoing is not None
    swept, whole = state.undoing.swept, undo.sweep.group is None and not undo.sweep.started.kept

    def goes_too(slot: str) -> bool:
        groups = state.entries[slot].unit.enclosing() if slot in state.entries else ()
        return whole or any(each in swept or each.whole in swept for each in groups)

    return [run for run, slot in record.users if run != state.id or not goes_too(slot)]


def _check(state: RunState, undo: Undo, users: list[str]) -> None:
    consent = undo.sweep.consent
    unasked = [each for each in users if consent_name(state.id, undo.reversal, each) not in consent]
    if undo.sweep.started.by is not None:
        unasked = [each for each in unasked if each != state.id]
    if unasked:
        runs = list(dict.fromkeys(unasked))
        who = f"Run {runs[0]} has" if len(runs) == 1 else f"Runs {listing(runs, most=3)} have"
        message = f"{who} reused this write, or relied on it."
        raise Failure("write_relied_on", message, sent=False, retry="never")
