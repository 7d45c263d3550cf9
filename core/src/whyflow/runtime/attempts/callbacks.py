"""What `run.callbacks.ID` gives an attempt: the address for the key that the step below is going to have."""

from __future__ import annotations

from whyflow import configs
from whyflow.contracts.store import Change
from whyflow.expressions import CALLBACK, Scope, render
from whyflow.failures import Failure
from whyflow.journal.callbacks import own_key, receiver_slot
from whyflow.journal.reading import template_of
from whyflow.runtime import callback_addresses, outside_events
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.receiving import id_of
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.records import EventWaiter
from whyflow.values import to_text
from whyflow.workflow.definition import Step


def secret_or_address(attempt: Attempt, name: str) -> str:
    """The `secret` of the scope of a step that gives out addresses."""
    writer, id = attempt.writer, name.removeprefix(CALLBACK)
    if id == name or id not in attempt.unit.step.callbacks:
        return attempt.resources.secret(name)
    state, host = writer.state, writer.host
    if state.created.mode == "test":
        return callback_addresses.STAND_IN
    receiver, slot = state.workflow.by_id[id], receiver_slot(state.workflow, id, attempt.unit.item)
    assert slot is not None
    event = id_of(attempt, _key(attempt, receiver) if "key" in receiver.config else own_key(state, slot))
    address = callback_addresses.address(host, writer.run_tree, event)
    if attempt.unit.undo is not None:
        return address  # It only gets its write's config again, and must not keep the address in use.
    puts = callback_addresses.given(state, attempt.unit, id, event)
    if (schema := receiver.config.get("schema")) is not None and "${{" not in to_text(schema):
        expecting = EventWaiter(
            state.id, writer.now(), schema=outside_events.sealed_schema(host, schema, schema)
        )
        puts.append(outside_events.expected(event, f"{state.id} {digest(slot)[:20]}", expecting))
    writer.store_run()
    host.store.commit(Change(puts=puts))
    return address


def _key(attempt: Attempt, receiver: Step) -> str:
    state, node = attempt.writer.state, attempt.writer.host.registry.node_types[receiver.type]
    try:
        value = render(template_of(state.workflow, receiver.config["key"]), _scope(attempt, receiver)).value
        key: str = configs.structure(node.config, {"key": value}, attempt.resources).key
    except Failure as failure:
        message = f"In the key of {receiver.id}, whose address it gives out: {failure.message}"
        raise Failure(failure.code, message, fix=failure.fix, sent=False, retry="never") from None
    return key


def _scope(attempt: Attempt, receiver: Step) -> Scope:
    """As the receiver will see things: from the pass that both stand in, or from the same item."""
    view, unit, secret = attempt.writer.view, attempt.unit, attempt.resources.secret
    if receiver.for_each is not None:
        return view.scope(unit.step.id, unit.item, secret=secret)
    lineage = view.state.workflow.lineage(receiver.id)
    frames = (each.frame for each in (unit, *unit.enclosing()))
    step, frame = next((step, frame) for frame in frames for step in lineage if step.id in frame.steps)
    return view.scope(step.id, frame.item, secret=secret)
