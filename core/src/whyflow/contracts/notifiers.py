"""Notifiers: the connections through which people are told things."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

import attrs

from whyflow import structs
from whyflow.contracts.artifacts import StepArtifact
from whyflow.contracts.context import Connection

Tone: TypeAlias = Literal["info", "success", "warning", "failure"]


@structs.frozen
class Message:
    """What a person is told. `title` and `body` are plain text, and must arrive as that.

    id: the same on each try, for a service that can drop a repeat.
    """

    title: str
    body: str = attrs.field(default="", repr=False)
    tone: Tone = "info"
    attachments: Sequence[StepArtifact] = ()
    id: str = ""


class NotifierName(str):
    """As a config field's type: a name that is checked as for `Notifier`, whose connection isn't opened."""


class Notifier(Connection):
    """A connection that can tell people something. Subclass it, and set `notifies` on its `Connector`.

    The engine sets `person`, from the connection's key of that name: whom it alone reaches.
    """

    person: str | None = None

    def notify(self, message: Message, timeout: float) -> None:
        """Make one attempt. A `Failure` has `sent` True for a refusal, and False if nothing left."""
        raise NotImplementedError
