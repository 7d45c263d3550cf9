"""An attempt's wait for an event from outside, and its sending of one."""

from __future__ import annotations

from whyflow.explain.wording import one_line
from whyflow.failures import Failure, Invalid, Refused
from whyflow.journal import events as ev
from whyflow.journal.callbacks import own_key
from whyflow.journal.units import Reception
from whyflow.runtime import callback_addresses, outside_events
from whyflow.runtime.attempts.attempt import Attempt, Suspend
from whyflow.runtime.attempts.operations import begin, checked, failing, misused
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.outside_events import Payload
from whyflow.runtime.records import EventWaiter
from whyflow.runtime.redaction.event_split import without_everything
from whyflow.schemas import schema_error
from whyflow.secrets.forms import leaves
from whyflow.times import duration_text
from whyflow.values import Json, as_json, same


def receive(attempt: Attempt, key: str, event: str | None, schema: Json, expires: float) -> Json:
    unit, view = attempt.unit, attempt.writer.view
    if view.state.created.mode == "test":
        return None
    with attempt.recording():
        if key not in unit.operations:
            begin(attempt, waits=True)
            _open(attempt, key, own_key(view.state, unit.slot()) if event is None else event, schema, expires)
        true, shown = unit.operations[key], view.shown.unit(unit.step.id, unit.item).operations[key]
        if not isinstance(true, Reception) or not isinstance(shown, Reception):
            raise misused(key)
        if true.ended is None:
            _look(attempt, true.began, shown.began)
        # Recording may have parted the two states.
        shown = view.shown.unit(unit.step.id, unit.item).operations[key]
    assert isinstance(shown, Reception)
    return _result(attempt, key, true, shown)


def _open(attempt: Attempt, key: str, event: str, schema: Json, expires: float) -> None:
    if schema is not None and (error := schema_error(schema)):
        raise Failure("config_invalid", error, retry="never", field=("schema",))
    now, step, item = attempt.here
    began = ev.EventAwaited(
        now,
        step,
        item,
        key=key,
        id=id_of(attempt, event),
        name=ev.veil(event, _as_shown(attempt, event)),
        schema=as_json(schema),
        expires_at=now + expires,
    )
    attempt.record(began)


def id_of(attempt: Attempt, event: str) -> str:
    try:
        return outside_events.event_id(attempt.writer.state.created.project, event)
    except Refused as refused:
        raise Failure(
            "config_invalid", refused.message, fix=refused.hint, sent=False, retry="never"
        ) from None


def _look(attempt: Attempt, began: ev.EventAwaited, shown: ev.EventAwaited) -> None:
    """Record how the wait ends, or else go on waiting."""
    writer, host = attempt.writer, attempt.writer.host
    schema = outside_events.sealed_schema(host, began.schema, shown.schema)
    waiter = EventWaiter(writer.state.id, began.at, began.expires_at, schema)
    name = f"{waiter.run} {digest(attempt.unit.slot(began.key))[:20]}"
    key, payload = outside_events.find_or_wait(host, began.id, name, waiter) or (None, None)
    if key is not None and payload is not None and (key.at or 0) <= began.expires_at:
        writer.run_tree.redactor.add_derived(list(payload.secrets))
        writer.run_tree.learn_from(payload.true, payload.shown)
        data = ev.veil(payload.true, payload.shown)
        attempt.record(ev.EventReceived(*attempt.here, began.key, data, key.by, key.at))
    elif key is not None or writer.now() >= began.expires_at:
        attempt.record(ev.EventReceived(*attempt.here, began.key))
    else:
        raise Suspend(ev.Wait("event", until=began.expires_at, event=began.id))


def _result(attempt: Attempt, key: str, true: Reception, shown: Reception) -> Json:
    assert true.ended is not None and shown.ended is not None
    name = one_line(shown.began.name, 200)
    if true.ended.sent_at is None:
        waited = duration_text(true.began.expires_at - true.began.at)
        message = f"The event {name} did not come within {waited}."
        raise failing(attempt, key, Failure("event_expired", message, sent=False, retry="never"))
    if outside_events.misfits(true.ended.value, true.began.schema, None):
        told = outside_events.misfits(shown.ended.value, shown.began.schema, shown.began.schema)
        message = " ".join([f"The event {name} doesn't fit the schema.", *told[:5]])
        raise Failure("event_invalid", message, sent=False, retry="never")
    data = checked(attempt, true.ended.value, "The event's data")
    if shown.ended.value is not true.ended.value:
        attempt.child_output = ev.Veiled(data, shown.ended.value)
    return data


def callback(attempt: Attempt, event: str) -> str:
    writer, id = attempt.writer, id_of(attempt, event)
    if writer.state.created.mode == "test":
        return callback_addresses.STAND_IN
    return callback_addresses.address(writer.host, writer.run_tree, id)


def emit(attempt: Attempt, event: str, data: Json, mark: str) -> bool:
    writer, id = attempt.writer, id_of(attempt, event)
    true = checked(attempt, data, "The event's data")
    if writer.state.created.mode == "test":
        return True
    redactor = writer.run_tree.redactor
    shown = redactor.value(_as_shown(attempt, true), without_everything(attempt.resources.rules))
    hidden = () if shown is true else leaves(true)
    secrets = [text for _, text in hidden if redactor.without_secrets(text) is not text]
    by = f"the step {attempt.unit.step.id} of run {writer.state.id}"
    try:
        with attempt.recording():
            begin(attempt)
            return outside_events.deliver(writer.host, id, Payload(true, shown, secrets), by, mark).first
    except Invalid:
        # The words would quote the data and the schema, of which either may be hidden.
        message = "A step waits for this event, and the data doesn't fit its schema."
        raise Failure("event_invalid", message, sent=False, retry="never") from None


def _as_shown(attempt: Attempt, value: Json) -> Json:
    """A field of the config keeps what was hidden in it, which may be too short to recognise."""
    received = attempt.received
    if received is None or received.shown is received.value or not isinstance(received.value, dict):
        return value
    field = next((name for name, each in received.value.items() if same(each, value)), None)
    if field is None:
        return value
    return received.shown.get(field, value) if isinstance(received.shown, dict) else received.shown
