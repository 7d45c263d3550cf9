"""The events of attempts."""

from __future__ import annotations

from typing import Literal

import attrs

from whyflow import structs
from whyflow.failures import FailureRecord
from whyflow.journal.events.base import UnitEvent, Wait
from whyflow.values import Json, Keys
from whyflow.workflow.definition import Effect, Retry


@structs.define(eq=False, repr=False)
class AttemptStarted(UnitEvent):
    """`received` is the rendered config. Each large value in it that was read as it is, is null there,
    and `links` pairs its place with the path that was read. `scripts` has digests of the files that it names.
    """

    SHOWN = ("received", "near_misses")

    effect: Effect | None = None
    received: Json = None
    links: tuple[tuple[Keys, Keys], ...] = ()
    reads: tuple[Keys, ...] = ()
    simulated: bool = False
    replay_version: int = 1
    near_misses: Json = None
    scripts: Json = None


@structs.define(eq=False, repr=False)
class AttemptWaiting(UnitEvent):
    wait: Wait


@structs.define(eq=False, repr=False)
class AttemptResumed(UnitEvent):
    """Its wait is over, and it is replayed from the top."""


@structs.define(eq=False, repr=False)
class AttemptEnded(UnitEvent):
    """policy: the node type's own retry. redo: the key of the operation whose failure ended it.

    unmocked: a test run gave null for want of a mock. needs_settling: its write waits for a person.
    dead_end: it failed on what its checkpoints gave, so going on from them would fail alike.
    """

    DATA = ("output",)

    status: Literal["succeeded", "failed", "interrupted", "stopped"]
    output: Json = None
    failure: FailureRecord | None = None
    policy: Retry | None = None
    redo: str | None = None
    unmocked: bool = False
    needs_settling: bool = False
    dead_end: bool = False


@structs.define(eq=False, repr=False)
class Remembered(UnitEvent):
    """An operation ended. covers: only for a checkpoint, the slots of the writes and children within it."""

    DATA = ("value",)

    key: str
    value: Json = None
    failure: FailureRecord | None = None
    covers: tuple[str, ...] | None = None


@structs.define(eq=False, repr=False)
class ArtifactsKept(UnitEvent):
    """A list of files, which become the step's if the attempt succeeds."""

    DATA = ("artifacts",)

    artifacts: Json


@structs.define(eq=False, repr=False)
class Logged(UnitEvent):
    """Text that is already redacted. `cut` counts the bytes that were left out just before it."""

    stream: str
    text: str
    cut: int = 0


@structs.define(eq=False, repr=False)
class Noted(UnitEvent):
    SHOWN = ("data",)

    key: str
    kind: str
    data: Json = None


@structs.define(eq=False, repr=False)
class CostReported(UnitEvent):
    usd: float | None
    model: str | None = None
    tokens: dict[str, int] = attrs.Factory(dict)


@structs.define(eq=False, repr=False, kw_only=True)
class CallLogged(UnitEvent):
    """`failure` is the kind, and `reason` says more; for a call that wasn't sent, why not.

    faults: `{parameter, expected, given}` for each argument that failed the check.
    """

    SHOWN = ("url", "arguments", "request", "response", "reason", "faults", "tool")

    id: str
    group: str
    attempt: int
    seconds: float
    sent: bool
    connection: str | None = None
    tool: Json = None
    method: str | None = None
    media_type: str | None = None
    url: Json = None
    status: int | None = None
    failure: str | None = None
    reason: Json = None
    faults: Json = None
    arguments: Json = None
    request: Json = None
    response: Json = None
