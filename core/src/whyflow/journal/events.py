"""The events of a journal. They are stored by class and field name, so both are part of the stored format.

`DATA` names the fields that hold users' values which later steps compute with, and `SHOWN` those that
are only there for people. Both are redacted before they are stored. No other field is, except the words
of failures, conditions and waits. `near_misses` are sentences on keys that a guard hid, or None.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, Literal, TypeAlias

import attrs

from whyflow.expressions import Condition
from whyflow.failures import FailureRecord
from whyflow.items import Item
from whyflow.times import date_text
from whyflow.values import Json, Keys
from whyflow.workflow.definition import Effect, Retry

Ending: TypeAlias = Literal["succeeded", "failed", "cancelled", "expired", "rejected"]
StopKind: TypeAlias = Literal["cancel", "expire", "kill"]
SkipReason: TypeAlias = Literal[
    "condition_false", "alternative_ran", "upstream_skipped", "upstream_failed", "not_approved"
]
EntryState: TypeAlias = Literal[
    "in_flight", "done", "failed", "in_doubt", "simulated", "deduplicated", "withheld", "undone"
]
UndoOutcome: TypeAlias = Literal["undone", "left", "nothing"]
HandOver: TypeAlias = Literal["stopped", "full", "unattended"]
Choice: TypeAlias = Literal["done", "resend", "fail"]


@attrs.define
class Veiled:
    """Stands in a `DATA` or `SHOWN` field, until it is recorded, where the value has hidden origins."""

    true: Json
    shown: Json


def veil(true: Json, shown: Json) -> Json:
    return true if shown is true else Veiled(true, shown)


def true_of(value: Json) -> Json:
    return value.true if type(value) is Veiled else value


@attrs.frozen
class Wait:
    """What a step waits for.

    reason: for a timer `wait`, `retry`, `poll` or `hand_over`; for in_doubt `key` if the write is another
        step's, which has the business key, `verify` while it is looked for,
        or `repeat` if its own would repeat that of a related run.
    until: when it wakes by itself. request, entry, run: the request, ledger entry or other run in question.
    unsettled: a write that it would repeat may yet turn out not to have been made. doubt: that of the
    write which has its business key.
    connection, line, limit: for a turn on a connection, which is a timer that may be cut short. Its reason is
        `rate`, `at_once` or `slowed`, and `limit` has the connection's own in words.
    """

    kind: Literal["timer", "approval", "question", "in_doubt", "child", "event"]
    reason: str = ""
    until: float | None = None
    request: str | None = None
    entry: str | None = None
    run: str | None = None
    key_hash: str | None = None
    needs_person: bool = False
    unsettled: bool = False
    undoing: bool = False  # The write that has its business key is being undone.
    doubt: str | None = None
    event: str | None = None  # The id of the event from outside.
    connection: str | None = None
    line: str | None = None
    limit: str | None = None

    @property
    def look_is_due(self) -> bool:
        return self.reason == "verify" and self.until is None

    @property
    def watches(self) -> bool:
        """Whether what another run does can end it, which no signal tells of."""
        return self.key_hash is not None or self.unsettled


@attrs.frozen
class Origin:
    kind: Literal["retry", "rerun"]
    run: str
    from_step: str | None = None


@attrs.frozen
class Parent:
    run: str
    step: str
    item: Item = None


@attrs.define(eq=False, repr=False)
class Event:
    """Events share `==` and `repr`, since generating them for each class would slow every command's start."""

    DATA: ClassVar[tuple[str, ...]] = ()
    SHOWN: ClassVar[tuple[str, ...]] = ()

    at: float

    def data_fields(self) -> tuple[str, ...]:
        return self.DATA

    def _values(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values()})"


@attrs.define(eq=False, repr=False)
class UnitEvent(Event):
    """An event of a step, or of one of its items."""

    step: str
    item: Item


# The run


@attrs.define(eq=False, repr=False, kw_only=True)
class RunCreated(Event):
    """root_id: the same across retries. tree: the id of its topmost ancestor, or its own.

    trigger: `{kind, ...}`; the kinds `manual`, `api` and `child` are core's. case: the test that it runs.
    queued: it needs a concurrency slot first. slots: the workflows whose slots its ancestors hold.
    job: see `journal.jobs`; None if it is its own id. date: `run.date`, unless it follows from the times.
    on_behalf_of: the user of the application that started it. event: what fired it, perhaps cut short.
    queue, queue_key: the hash of its concurrency key, and that as people see it. failure: why it has none.
    runs_on: its workflow's labels, or else those of its parent.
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
        return self.date or date_text(self.at if self.scheduled_for is None else self.scheduled_for)


@attrs.define(eq=False, repr=False)
class RunAdmitted(Event):
    """It got its concurrency slot."""


@attrs.define(eq=False, repr=False)
class RunStarted(Event):
    pass


@attrs.define(eq=False, repr=False)
class RunHandedOver(Event):
    """Work is left for whoever drives it next.

    reason: its worker was `stopped`, or is `full`; or it belongs to the command line and is `unattended`.
    """

    reason: HandOver = "stopped"


@attrs.define(eq=False, repr=False)
class RunRestarted(Event):
    reason: Literal["worker_lost", "worker_stopped"]


@attrs.define(eq=False, repr=False)
class RunHeld(Event):
    reason: str
    hint: str = ""


@attrs.define(eq=False, repr=False)
class RunResumed(Event):
    """A person let a held run go on, or one that waited for a driver has found one."""

    by: str | None = None


@attrs.define(eq=False, repr=False)
class StopRequested(Event):
    kind: StopKind
    by: str | None = None
    step: str | None = None


@attrs.define(eq=False, repr=False)
class BodyEnded(Event):
    """The steps are over with this outcome, and those of `finally` begin."""

    DATA = ("output",)
    SHOWN = ("near_misses",)

    status: Ending
    output: Json = None
    failure: FailureRecord | None = None
    reads: tuple[Keys, ...] = ()
    near_misses: Json = None


@attrs.define(eq=False, repr=False)
class RunEnded(Event):
    DATA = ("output",)
    SHOWN = ("near_misses",)

    status: Ending
    output: Json = None
    failure: FailureRecord | None = None
    reads: tuple[Keys, ...] = ()
    near_misses: Json = None


# What a retry brings along from its origin. These follow `RunCreated`.


@attrs.define(eq=False, repr=False)
class ResultCarried(UnitEvent):
    """The result of a step or item, made in the run `run`, to be used when its turn comes.

    A loop's items are carried one by one, and the loop itself with its `items`. With a `status` of None
    the loop is unfinished, and goes on with the items that weren't carried. So it is with a group and its
    steps. of_steps: the output is made of theirs, and isn't stored again.
    """

    DATA = ("output", "items", "artifacts")

    run: str
    status: Literal["succeeded", "failed", "skipped", "stopped"] | None
    output: Json = None
    items: Json = None
    failure: FailureRecord | None = None
    skip: Skip | None = None
    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()
    simulated: bool = False
    artifacts: Json = None
    supplied_by: str | None = None
    of_steps: bool = False
    undoable: bool = False


@attrs.define(eq=False, repr=False)
class OutputSupplied(UnitEvent):
    """A person's output for a step or item, to be used when its turn comes, in place of running it."""

    DATA = ("output",)

    by: str
    output: Json = None


@attrs.define(eq=False, repr=False)
class LinksCarried(Event):
    """By slot: the keys of writes that were left in doubt, and the child runs that a retry continues.

    callbacks: the runs in which the addresses of steps with a key of their own were given out.
    """

    keys: dict[str, str] = attrs.Factory(dict)
    children: dict[str, str] = attrs.Factory(dict)
    callbacks: dict[str, str] = attrs.Factory(dict)


@attrs.define(eq=False, repr=False)
class ConsentGiven(Event):
    """The writes that a plan showed, in order, as `journal.jobs` names them. A child gets its share."""

    writes: tuple[str, ...]


@attrs.define(eq=False, repr=False)
class CheckpointCarried(UnitEvent):
    """A checkpoint that an unfinished step or item reached in the run `run`. See `Remembered.covers`."""

    DATA = ("value",)

    slot: str
    run: str
    value: Json = None
    covers: tuple[str, ...] = ()
    replay_version: int = 1


# Steps and items


@attrs.frozen
class Skip:
    """`step` is the one that caused it. by_failure: the first cause in that chain is a failure."""

    reason: SkipReason
    step: str | None = None
    by_failure: bool = False


@attrs.define(eq=False, repr=False)
class StepSkipped(UnitEvent):
    skip: Skip
    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()


@attrs.define(eq=False, repr=False)
class StepReused(UnitEvent):
    """Its carried result came into force."""


@attrs.define(eq=False, repr=False)
class StepStarted(UnitEvent):
    """unavailable: the step for want of whose output a gate's condition couldn't be checked."""

    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()
    unavailable: str | None = None


@attrs.define(eq=False, repr=False)
class LoopStarted(UnitEvent):
    """A large list that was read as it is isn't stored again: `link` is its path.

    unavailable: the step that should have given a gate its list. The gate then asks once.
    """

    DATA = ("items",)
    SHOWN = ("near_misses",)

    items: Json = None
    link: Keys | None = None
    reads: tuple[Keys, ...] = ()
    unavailable: str | None = None
    near_misses: Json = None


@attrs.define(eq=False, repr=False)
class StepParked(UnitEvent):
    """It waits between attempts: for a retry delay, a business key, or a person to settle its write."""

    wait: Wait


@attrs.define(eq=False, repr=False)
class StepWoke(UnitEvent):
    """It goes on: its time has come, the business key has changed, or it needs another attempt at once."""


@attrs.define(eq=False, repr=False)
class RoundEnded(UnitEvent):
    """A round of `repeat` ended. The next is due at `next_at`; None if there is no next."""

    DATA = ("collected",)
    SHOWN = ("near_misses",)

    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()
    collected: Json = None
    next_at: float | None = None
    # Of all that this round and those before it have collected.
    size: int = 0
    near_misses: Json = None


@attrs.define(eq=False, repr=False)
class OutputMade(UnitEvent):
    """A group's steps are over, and this is what its own `output` gave."""

    DATA = ("output",)
    SHOWN = ("near_misses",)

    output: Json = None
    reads: tuple[Keys, ...] = ()
    near_misses: Json = None


@attrs.define(eq=False, repr=False)
class GroupTimedOut(UnitEvent):
    """Its steps are stopped, and then it fails."""

    failure: FailureRecord


@attrs.define(eq=False, repr=False)
class StepEnded(UnitEvent):
    """The output isn't repeated: it is that of the last attempt, or made of those of the items or rounds."""

    status: Literal["succeeded", "failed", "stopped"]
    failure: FailureRecord | None = None


# Attempts


@attrs.define(eq=False, repr=False)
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


@attrs.define(eq=False, repr=False)
class AttemptWaiting(UnitEvent):
    wait: Wait


@attrs.define(eq=False, repr=False)
class AttemptResumed(UnitEvent):
    """Its wait is over, and it is replayed from the top."""


@attrs.define(eq=False, repr=False)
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


@attrs.define(eq=False, repr=False)
class Remembered(UnitEvent):
    """An operation ended. covers: only for a checkpoint, the slots of the writes and children within it."""

    DATA = ("value",)

    key: str
    value: Json = None
    failure: FailureRecord | None = None
    covers: tuple[str, ...] | None = None


@attrs.define(eq=False, repr=False)
class ArtifactsKept(UnitEvent):
    """A list of files, which become the step's if the attempt succeeds."""

    DATA = ("artifacts",)

    artifacts: Json


@attrs.define(eq=False, repr=False)
class Logged(UnitEvent):
    """Text that is already redacted. `cut` counts the bytes that were left out just before it."""

    stream: str
    text: str
    cut: int = 0


@attrs.define(eq=False, repr=False)
class Noted(UnitEvent):
    SHOWN = ("data",)

    key: str
    kind: str
    data: Json = None


@attrs.define(eq=False, repr=False)
class CostReported(UnitEvent):
    usd: float | None
    model: str | None = None
    tokens: dict[str, int] = attrs.Factory(dict)


@attrs.define(eq=False, repr=False, kw_only=True)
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


# The ledger


@attrs.frozen
class Watch:
    """How a write will be looked for if it ends in doubt.

    sender: the lease holder that sends it. until: when that sender stops, if it keeps its deadline.
    """

    sender: str
    until: float
    look_for: float
    resend_after: float | None = None


@attrs.define(eq=False, repr=False, kw_only=True)
class EffectStarted(UnitEvent):
    """A write is about to leave, perhaps not for the first time.

    operation: its key in the context, or "" for the step's own write, which sends what the attempt
        received. key: the idempotency key. key_hash: set for a business key, the only kind that is redacted.
    repeatable: sending it again is safe. state: other than in flight if nothing is sent; a deduplicated
        one names the `run` that made it. repeats: for a withheld one, the writes that it would repeat.
    sends_key: whether the other side gets the key; None if that isn't known.
    watch: set if it has a verify. undoable: its node type or tool brings an undo.
    """

    DATA = ("key",)
    SHOWN = ("input",)

    connector: str
    key: Json
    operation: str = ""
    input: Json = None
    key_hash: str | None = None
    repeatable: bool = False
    state: EntryState = "in_flight"
    run: str | None = None
    repeats: tuple[str, ...] = ()
    sends_key: bool | None = None
    watch: Watch | None = None
    undoable: bool = False

    def data_fields(self) -> tuple[str, ...]:
        return self.DATA if self.key_hash else ()


@attrs.define(eq=False, repr=False)
class EffectEnded(UnitEvent):
    """`output` is that of an operation, or what a reconciler found. reconciled: a plugin settled it.

    withdrawn: it never left, since at the same moment a related run entered the same write, or its own
        was stopped. adrift: it has a verify, and its sender was not seen to stop.
    """

    DATA = ("output",)

    operation: str
    state: Literal["done", "failed", "in_doubt"]
    output: Json = None
    failure: FailureRecord | None = None
    reconciled: bool = False
    withdrawn: bool = False
    adrift: bool = False


@attrs.define(eq=False, repr=False)
class EffectSought(UnitEvent):
    """A look didn't find a write in doubt, or with a `failure` couldn't tell. The last has no `next_at`."""

    operation: str
    sender_gone: bool = False
    failure: FailureRecord | None = None
    next_at: float | None = None


@attrs.define(eq=False, repr=False)
class EffectResolved(Event):
    """A person settled a write in doubt. `entry` is its slot, and `doubt` the id that they answered."""

    DATA = ("output",)

    entry: str
    choice: Choice
    by: str | None = None
    output: Json = None
    doubt: str | None = None


@attrs.define(eq=False, repr=False, kw_only=True)
class KeyConflicted(UnitEvent):
    """The run `run` had used its business key for another request. `request` is its own fingerprint."""

    DATA = ("request",)

    key_hash: str
    run: str
    request: Json


@attrs.define(eq=False, repr=False)
class ConflictKept(UnitEvent):
    """A person let the earlier write stand for its request too."""

    by: str | None = None


# People and child runs


def is_among(person: str, people: Iterable[str]) -> bool:
    """For keeping someone out, or counting them once: `Ada` must not pass for another than `ada`."""
    return any(person.casefold() == each.casefold() for each in people)


@attrs.frozen
class Recipient:
    """A connection that is sent a link to a request, and the one person whom it reaches, if it says."""

    connection: str
    person: str | None = None

    @property
    def name(self) -> str:
        return self.person or self.connection


@attrs.define(eq=False, repr=False, kw_only=True)
class RequestOpened(UnitEvent):
    """Rules for key names don't apply to `schema`: its `password` describes one, and isn't one.

    starters: without `self_approval`, those who started or retried the run, and so may not decide.
    """

    DATA = ("schema", "approvers", "starters")
    SHOWN = ("title", "details")

    key: str
    id: str
    kind: Literal["approval", "question"]
    title: Json
    details: Json = None
    schema: Json = None
    approvers: tuple[str, ...] = ()
    expires_at: float | None = None
    quorum: int = 1
    self_approval: bool = True
    starters: tuple[str, ...] = ()
    recipients: tuple[Recipient, ...] = ()

    def objection_to(self, person: str) -> Literal["not_named", "starter"] | None:
        if self.approvers and person not in self.approvers:
            return "not_named"
        return "starter" if is_among(person, self.starters) else None

    def counts_link_of(self, recipient: Recipient) -> bool:
        """A shared address could stand for the starter, or for someone who has already approved."""
        return recipient.person is not None or (self.quorum == 1 and self.self_approval)

    @property
    def notified(self) -> list[str]:
        """The names under which its links decide."""
        return list(dict.fromkeys(each.name for each in self.recipients if self.counts_link_of(each)))


@attrs.define(eq=False, repr=False)
class RequestVoted(Event):
    """An approval that is short of the quorum, numbered from 0. The one that completes it is the decision."""

    DATA = ("comment", "by")

    request: str
    number: int
    by: str
    comment: Json = None


@attrs.define(eq=False, repr=False)
class RequestDecided(Event):
    DATA = ("comment", "value", "by")

    request: str
    verdict: Literal["approved", "rejected", "answered", "expired"]
    by: str | None = None
    comment: Json = None
    value: Json = None


@attrs.define(eq=False, repr=False)
class ChildStarted(UnitEvent):
    """reused: it is a child of the origin that had succeeded, and doesn't run again."""

    key: str
    run: str
    workflow: str
    reused: bool = False


@attrs.define(eq=False, repr=False)
class ChildEnded(Event):
    """in_doubt: it left a write in doubt. wrote: it or a descendant sent any, which may be `undoable`."""

    DATA = ("output",)

    run: str
    status: Ending
    output: Json = None
    failure: FailureRecord | None = None
    cost: float | None = 0.0
    in_doubt: bool = False
    wrote: bool = False
    undoable: bool = False


# Events from outside


@attrs.define(eq=False, repr=False, kw_only=True)
class EventAwaited(UnitEvent):
    """key: that of the operation. name: the event's key. id: the same with the project, hashed."""

    DATA = ("name", "schema")

    key: str
    id: str
    name: Json
    schema: Json = None
    expires_at: float


@attrs.define(eq=False, repr=False)
class EventAnnounced(Event):
    """The event with this id has been stored, so whoever waits for it looks again."""

    id: str


@attrs.define(eq=False, repr=False)
class EventReceived(UnitEvent):
    """The wait of the operation `key` is over. Without `sent_at`, nothing came in time."""

    DATA = ("value", "by")

    key: str
    value: Json = None
    by: str | None = None
    sent_at: float | None = None


# Undoing


@attrs.frozen
class Reversal:
    """Something to undo: the write at `slot`, the step as a `whole`, or what the run `run` did for the step.

    place: its turn among the run's writes and children. kept: a retry kept it from `run`, else a
    child. assumed: a step above has been undone as a whole, so it only has to be counted as undone.
    """

    step: str
    item: Item
    slot: str
    run: str | None = None
    place: float = -1.0
    whole: bool = False
    kept: bool = False
    assumed: bool = False

    @property
    def name(self) -> tuple[str, str | None]:
        return self.slot, self.run


@attrs.define(eq=False, repr=False, kw_only=True)
class UndoStarted(Event):
    """A sweep begins: for the group at `step` and `item`, or else for the run. One that has ended reopens.

    by: the person who asked, perhaps through other runs. pending, done, leave, consent: what they said.
    asker: the unit of another run that waits for it. kept: the steps that it asks for, if not all.
    askers: the runs that have no more use for these writes.
    """

    id: str
    reversals: tuple[Reversal, ...]
    step: str | None = None
    item: Item = None
    by: str | None = None
    pending: bool = False
    done: tuple[str, ...] = ()
    leave: tuple[str, ...] = ()
    consent: tuple[str, ...] = ()
    asker: Parent | None = None
    kept: tuple[tuple[str, Item], ...] = ()
    askers: tuple[str, ...] = ()


@attrs.define(eq=False, repr=False)
class UndoBegan(UnitEvent):
    """This unit sets to work on the next `count` reversals of a sweep."""

    sweep: str
    count: int = 1


@attrs.define(eq=False, repr=False)
class UndoSettled(Event):
    """A reversal needs no work."""

    slot: str
    run: str | None
    outcome: UndoOutcome
    by: str | None = None


@attrs.define(eq=False, repr=False)
class UndoAnswered(UnitEvent):
    """The run that was asked is through. changed: it undid something. stuck: the rest needs a person."""

    request: str
    changed: bool = False
    left: bool = False
    stuck: bool = False


@attrs.define(eq=False, repr=False)
class UndoEnded(Event):
    """What the sweep hasn't seen to is left to a person."""

    sweep: str
