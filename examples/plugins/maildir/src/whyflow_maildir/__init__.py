"""A connection type `maildir`, whose tool `deliver` is a write that a reconciler can look up."""

from __future__ import annotations

from pathlib import Path

import attrs

import whyflow

whyflow_api = 1

_LINE = {"type": "string", "pattern": r"^[^\r\n]+$"}
_MESSAGE = {
    "type": "object",
    "properties": {"to": _LINE, "subject": _LINE, "text": {"type": "string"}},
    "required": ["to", "subject", "text"],
    "additionalProperties": False,
}


@attrs.frozen
class Config:
    """A Maildir on this machine."""

    path: str = whyflow.field(doc="The Maildir, from the workflow's folder. It is made if it is missing.")
    sender: str = whyflow.field("whyflow@localhost", doc="The From address.")


class Mailbox(whyflow.Connection):
    def __init__(self, config: Config, surroundings: whyflow.Surroundings) -> None:
        self.path = surroundings.folder / Path(config.path).expanduser()
        self.sender = config.sender
        self.destination = str(self.path.resolve())

    def tools(self) -> list[whyflow.Tool]:
        return [whyflow.Tool("deliver", self.deliver, _MESSAGE, "Deliver one message.", effect="write")]

    def deliver(self, arguments: whyflow.Json, call: whyflow.Call, ctx: whyflow.Context) -> whyflow.Json:
        from whyflow_maildir import messages

        name = messages.name_for(ctx.run_id, call.idempotency_key or ctx.idempotency_key)
        call.method, call.url = "DELIVER", self.path.as_uri()
        try:
            draft = messages.prepare(self.path, name, self.sender, **arguments)
        except ValueError as error:
            raise whyflow.Failure("mail_invalid", f"{error}.", sent=False, retry="never") from None
        except OSError as error:
            message, fix = f"Can't write in {self.path}: {error.strerror}.", "Check the connection's path."
            raise whyflow.Failure("maildir_unwritable", message, sent=False, fix=fix) from None
        # An error from here on leaves the write in doubt, and the engine asks the reconciler.
        messages.hand_in(draft)
        return {"message_id": messages.message_id(name)}


@whyflow.hookimpl
def whyflow_connectors() -> list[whyflow.Connector]:
    return [whyflow.Connector("maildir", Config, Mailbox, check=lambda written, checker: ["deliver"])]


@whyflow.hookimpl
def whyflow_reconcile_effect(entry: whyflow.LedgerEntry, ctx: whyflow.Context) -> whyflow.Reconciled | None:
    from whyflow_maildir import messages

    mailbox = ctx.connection(entry.connector)
    if not isinstance(mailbox, Mailbox):
        return None
    name = messages.name_for(entry.run, entry.key)
    if messages.was_delivered(mailbox.path, name):
        return whyflow.Reconciled(True, {"message_id": messages.message_id(name)})
    return whyflow.Reconciled(False)
