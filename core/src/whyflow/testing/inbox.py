"""A stand-in for the services through which people are told things."""

from __future__ import annotations

import attrs

from whyflow.contracts.connectors import Connector
from whyflow.contracts.hooks import hookimpl
from whyflow.contracts.notifiers import Message, Notifier
from whyflow.failures import Failure


class Inbox:
    """A plugin with the notifier `{type: inbox}`. `messages` pairs connections' names with messages.

    While `failure` is set, every message is refused with it.
    """

    def __init__(self) -> None:
        self.messages: list[tuple[str, Message]] = []
        self.failure: Failure | None = None

    @hookimpl
    def whyflow_connectors(self) -> list[Connector]:
        return [Connector("inbox", _NoConfig, lambda *_: _Slot(self), notifies=True, honours_account=True)]


@attrs.frozen
class _NoConfig:
    pass


class _Slot(Notifier):
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    def notify(self, message: Message, timeout: float) -> None:
        if self._inbox.failure is not None:
            raise self._inbox.failure
        self._inbox.messages.append((self.name, message))
