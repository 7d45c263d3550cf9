"""`receive` and `emit`."""

from __future__ import annotations

from whyflow import structs
from whyflow.contracts.checker import Checker
from whyflow.contracts.context import EVENT_EXPIRY, Context
from whyflow.contracts.fields import Duration, field
from whyflow.contracts.nodes import NodeType, Target
from whyflow.schemas import schema_error
from whyflow.values import Json, to_text


@structs.frozen
class Receive:
    """Wait for an event from outside, holding no thread. The output is its data."""

    # Not optional in its type: a template that gives null must not wait for a key that nobody knows.
    key: str = field(None, doc="The event's key. By default one of its own, for run.callbacks.ID.")
    schema: dict[str, Json] | None = field(None, doc="A JSON Schema that the data must fit.")
    expires: Duration | None = field(None, doc="How long to wait. By default, 7 days.")


def receive(config: Receive, ctx: Context) -> Json:
    expires = EVENT_EXPIRY if config.expires is None else config.expires
    return ctx.receive("event", config.key, schema=config.schema, expires=expires)


@structs.frozen
class Emit:
    """Send an event to the receive steps of this project. The output says if it was the key's first."""

    key: str = field(doc="The event's key.")
    data: Json = field(None, doc="What those steps give.")


def emit(config: Emit, ctx: Context) -> Json:
    return {"first": ctx.emit(config.key, config.data)}


def check_key(written: Json, checker: Checker) -> None:
    if isinstance(key := written.get("key"), str) and not key.strip():
        hint = "Name what the event is about, such as paid:${{ inputs.invoice }}."
        checker.problem("config_invalid", "The key is empty.", hint, ("key",))


def check_receive(written: Json, checker: Checker) -> None:
    check_key(written, checker)
    schema = written.get("schema")
    if isinstance(schema, dict) and "${{" not in to_text(schema) and (error := schema_error(schema)):
        checker.problem("schema_invalid", error, "For example: {type: object}", ("schema",))


EVENT_NODE_TYPES = [
    NodeType("receive", Receive, receive, effect="read", main_field="key", check=check_receive),
    NodeType(
        "emit",
        Emit,
        emit,
        effect="idempotent",
        main_field="key",
        check=check_key,
        target=lambda config: Target("emit", sends_key=True),
        simulate=lambda config: {"first": True},
    ),
]
