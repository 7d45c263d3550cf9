"""The events of a run as a whole."""

from __future__ import annotations

from typing import Literal

from whyflow import structs
from whyflow.failures import FailureRecord
from whyflow.journal.events.base import Ending, Event, HandOver, Origin, Parent, StopKind
from whyflow.times import time_text
from whyflow.values import Json, Keys


@structs.define(eq=False, repr=False, kw_only=True)
class RunCreated(Event):
    """root_id: the same across retries. tree: the id of its topmost ancestor, or its own.

    trigger: `{kind, ...}`; the kinds `manual`, `api` and `child` are core's. case: the test that it runs.
    queued: it needs a concurrency slot first. slots: the workflows whose slots its ancestors hold.
    job: see `journal.jobs`; None if it is its own id. date: `run.date`, unless it follows from the times.
    on_behalf_of: the user of the application that started it. event: what fired it, perhaps cut short.
    queue, queue_key: the hash of its concurrency key, and that as people see it. failure: why it has none.
    runs_on: its workflow's labels, or else those of its parent.
    defaulted: the inputs that weren't given. None if it has no inputs, or is of release 0.1.
    """

    DATA = ("inputs", "last_success")
    SHOWN = ("trigger", "event")

    id: str
    workflow: str
    version: int
    mode: Literal["live", "test"]
    root_id: str
    tree: str
    inputs: Json
    trigger: Json
    by: str | None = None
    project: str | None = None
    origin: Origin | None = None
    parent: Parent | None = None
    depth: int = 0
    scheduled_for: float | None = None
    last_success: Json = None
    case: str | None = None
    queued: bool = False
    slots: tuple[str, ...] = ()
    job: str | None = None
    date: str | None = None
    on_behalf_of: str | None = None
    event: Json = None
    event_cut: bool = False
    backfill: bool = False  # It is a backfill's run, or a child, retry or rerun of one.
    queue: str = ""
    queue_key: str | None = None
    failure: FailureRecord | None = None
    runs_on: tuple[str, ...] = ()
    defaulted: tuple[str, ...] | None = None

    @property
    def slot(self) -> str:
        """The name of its concurrency slot among its descendants' `slots`."""
        return f"{self.workflow} {self.queue}".rstrip()

    @property
    def starters(self) -> set[str]:
        """The people who count as having started it."""
        return {name for name in (self.by, self.on_behalf_of) if name}

    @property
    def day(self) -> str:
        """The calendar day that the run stands for."""
        return self.date or time_text(self.at if self.scheduled_for is None else self.scheduled_for)[:10]


@structs.define(eq=False, repr=False)
class RunAdmitted(Event):
    """It got its concurrency slot."""


@structs.define(eq=False, repr=False)
class RunStarted(Event):
    pass


@structs.define(eq=False, repr=False)
class RunHandedOver(Event):
    """Work is left for whoever drives it next.

    reason: its worker was `stopped`, or is `full`; or it belongs to the command line and is `unattended`.
    """

    reason: HandOver = "stopped"


@structs.define(eq=False, repr=False)
class RunRestarted(Event):
    reason: Literal["worker_lost", "worker_stopped"]


@structs.define(eq=False, repr=False)
class RunHeld(Event):
    """account: the project whose disabled account is the reason. restored: its database is a backup."""

    reason: str
    hint: str = ""
    account: str | None = None
    restored: bool = False


@structs.define(eq=False, repr=False)
class RunResumed(Event):
    """A person let a held run go on, or one that waited for a driver has found one."""

    by: str | None = None


@structs.define(eq=False, repr=False)
class StopRequested(Event):
    kind: StopKind
    by: str | None = None
    step: str | None = None


@structs.define(eq=False, repr=False)
class BodyEnded(Event):
    """The steps are over with this outcome, and those of `finally` begin."""

    DATA = ("output",)
    SHOWN = ("near_misses",)

    status: Ending
    output: Json = None
    failure: FailureRecord | None = None
    reads: tuple[Keys, ...] = ()
    near_misses: Json = None


@structs.define(eq=False, repr=False)
class RunEnded(Event):
    DATA = ("output",)
    SHOWN = ("near_misses",)

    status: Ending
    output: Json = None
    failure: FailureRecord | None = None
    reads: tuple[Keys, ...] = ()
    near_misses: Json = None
