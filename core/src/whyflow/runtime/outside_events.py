"""Events from outside: facts under a key, and the waits that they end.

A key has one record, and both sides replace it on condition that it hasn't changed. A wait does so as it
enters itself, and an event as it signals the waits that it has found. So of two that race, one starts over
and sees the other, and no crash can come between an event and its wake-ups.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from whyflow import structs
from whyflow.contracts.store import Change, Conflict, Put, RunQuery, RunRow, Signal
from whyflow.failures import Invalid, Problem, Refused
from whyflow.journal import events as ev
from whyflow.journal.codec import dumps
from whyflow.runtime import records
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.records import EventKey, EventWaiter
from whyflow.runtime.redaction.event_split import Split, to_batch
from whyflow.schemas import faults
from whyflow.values import Json

KEPT_SECONDS = 30 * 86400.0
ID_LENGTH = 32
_PAGE = 500


@structs.frozen
class Payload:
    """An event's data, what people may see of it, and the texts in it that hold a secret."""

    true: Json
    shown: Json
    secrets: Sequence[str] = ()


@structs.frozen
class Delivery:
    """What became of an event. `key` has the one that counts, and `woken` the runs that waited for it."""

    first: bool
    key: EventKey
    woken: Sequence[RunRow] = ()


def event_id(project: str | None, key: str) -> str:
    if not key.strip():
        raise Refused("The key of an event is empty.", "Name what it is about, such as paid:INV-1.")
    return digest(dumps([project, key]))[:ID_LENGTH]


def deliver(
    host: Host, id: str, payload: Payload, by: str, mark: str, puts: Callable[[], list[Put]] = list
) -> Delivery:
    """Store an event and wake its waits, unless its key has one. `mark` tells its sender's own from others.

    Raises `Invalid` if steps expect it, and it fits the schema of none.
    """
    while True:
        stored, now = records.EVENT_KEYS.read(host.store, id), host.clock.now()
        if stored.value is not None and stored.value.has_event(now):
            return Delivery(stored.value.mark == mark, stored.value)
        waiters = records.EVENT_WAITERS.of(id).items(host.store)
        rows = _unfinished(host, {each.run for _, each in waiters})
        waiting = [each for _, each in waiters if each.run in rows and (each.until or now) >= now]
        _check_fit(host, payload.true, waiting)
        key = EventKey(mark, now + KEPT_SECONDS, now, by)
        data = records.EVENT_DATA.put(id, host.vault.seal(_stored(payload)))
        answered = [records.EVENT_WAITERS.of(id).put(name, None) for name, _ in waiters]
        woken = [rows[run] for run in dict.fromkeys(each.run for each in waiting if each.until is not None)]
        news = ev.EventAnnounced(now, id)
        batch = to_batch([Split(news, news)], host.vault)
        signals = [Signal(row.id, f"event:{id}:{now}", batch) for row in woken]
        with contextlib.suppress(Conflict):
            host.store.commit(Change(signals=signals, puts=[stored.replace(key), data, *answered, *puts()]))
            host.wake()
            return Delivery(True, key, woken)


def find_or_wait(host: Host, id: str, name: str, waiter: EventWaiter) -> tuple[EventKey, Payload] | None:
    """The event of a key. If it has none yet, the waiter's run is sure to be signalled when it comes."""
    assert waiter.until is not None
    while True:
        stored, now = records.EVENT_KEYS.read(host.store, id), host.clock.now()
        key = stored.value
        # A run that is taken up late may still get an event that housekeeping hasn't come to.
        if key is not None and key.has_event(min(now, waiter.since)):
            if sealed := records.EVENT_DATA.get(host.store, id):
                return key, _loaded(host.vault.unseal(sealed))
        elif now >= waiter.until:
            return None
        waited_for = EventKey(new_id(), max(waiter.until, key.kept_until if key else 0))
        puts = [stored.replace(waited_for), expected(id, name, waiter)]
        with contextlib.suppress(Conflict):
            host.store.commit(Change(puts=puts))
            return None


def expected(id: str, name: str, waiter: EventWaiter) -> Put:
    """What has an event checked against the schema of a step that has yet to wait for it."""
    return records.EVENT_WAITERS.of(id).put(name, waiter, run=waiter.run)


def cleared(host: Host, id: str) -> list[Put]:
    """What leaves a key without its event. The key's record changes, so a sender at work starts over."""
    free = EventKey(new_id(), host.clock.now() + KEPT_SECONDS)
    return [records.EVENT_KEYS.put(id, free), records.EVENT_DATA.put(id, None)]


def sealed_schema(host: Host, true: Json, shown: Json) -> str | None:
    return None if true is None else host.vault.seal([true, shown])


def misfits(data: Json, schema: Json, shown_schema: Json) -> list[str]:
    """How data fails a schema, in words that quote only what may be seen of the schema."""
    if schema is None or not faults(schema, data, formats=True):
        return []
    as_shown = faults(shown_schema, data, under=("data",), formats=True)
    return [fault.message for fault in as_shown] or ["The data doesn't fit the schema."]


def forget_old(host: Host) -> None:
    """Delete the events that are past their time, and the keys that nobody waits for any more."""
    past = None
    while page := records.EVENT_KEYS.items(host.store, past=past, limit=_PAGE):
        now, past = host.clock.now(), page[-1][0]
        for id in (id for id, key in page if key.kept_until < now):
            stored = records.EVENT_KEYS.read(host.store, id)
            if stored.value is not None and stored.value.kept_until < now:
                with contextlib.suppress(Conflict):
                    host.store.commit(Change(puts=[stored.replace(None), records.EVENT_DATA.put(id, None)]))


def _unfinished(host: Host, runs: set[str]) -> dict[str, RunRow]:
    return {row.id: row for row in host.store.runs(RunQuery(ids=sorted(runs), ended=False))} if runs else {}


def _check_fit(host: Host, data: Json, waiters: list[EventWaiter]) -> None:
    messages: list[str] = []
    for waiter in waiters:
        if waiter.schema is None or not (messages := misfits(data, *host.vault.unseal(waiter.schema))):
            return
    if messages:
        raise Invalid([Problem("event_invalid", message) for message in messages])


def _stored(payload: Payload) -> Json:
    if payload.shown is payload.true:
        return [payload.true]
    return [payload.true, payload.shown, list(payload.secrets)]


def _loaded(stored: Json) -> Payload:
    return Payload(*stored) if len(stored) > 1 else Payload(stored[0], stored[0])
