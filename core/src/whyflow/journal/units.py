"""The parts of a run's state: steps and items, their attempts, writes, requests and children."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar

import attrs

from whyflow import structs
from whyflow.expressions import Condition, first_undecodable
from whyflow.failures import FailureRecord
from whyflow.items import Item, index_of
from whyflow.journal import events as ev
from whyflow.journal.artifact_values import as_list
from whyflow.values import Json, Keys, dig
from whyflow.workflow.definition import Step

if TYPE_CHECKING:
    from whyflow.journal.undos import Undo

# pending: steps above it haven't ended.      ready: they have; it is skipped, reused or started next.
# due: it needs an attempt.                    working: an attempt is under way.
# waiting: its attempt waits.                  woken: that wait is over, and the attempt needs replaying.
# settling: an attempt or round has ended.     parked: it waits between attempts.
# looping: its items do the work.              grouping: its steps do the work.
# undoing: a group's writes are undone.       ended: `ending` says how.
Phase: TypeAlias = Literal[
    "pending",
    "ready",
    "due",
    "working",
    "waiting",
    "woken",
    "settling",
    "parked",
    "looping",
    "grouping",
    "undoing",
    "ended",
]
# timeout: that of a group which it stands in.
Halt: TypeAlias = Literal["failure", "cancel", "expire", "kill", "timeout"]
T = TypeVar("T")


def appended(items: Sequence[T], new: T) -> list[T]:
    """For what begins as an empty tuple, since most of a long loop's units never need a list of their own."""
    if not isinstance(items, list):
        return [new]
    items.append(new)
    return items


def add_costs(total: float | None, cost: float | None) -> float | None:
    """A sum with an unknown part is unknown."""
    return None if total is None or cost is None else total + cost


@structs.define(eq=False)
class AttemptState:
    """`worked` leaves out its waits. `extras` has its logs, notes, costs and calls, in order."""

    number: int
    round: int
    started: ev.AttemptStarted
    ended: ev.AttemptEnded | None = None
    worked: float = 0.0
    working_since: float | None = None
    cost: float | None = 0.0
    extras: Sequence[ev.UnitEvent] = ()
    artifacts: Json = None
    resumed: bool = False


@structs.define(eq=False)
class Round:
    """A finished round of `repeat`."""

    ended: ev.RoundEnded
    started_at: float
    output: Json
    failure: FailureRecord | None


@structs.define(eq=False)
class Entry:
    """A write in the ledger, however often it was sent.

    history: its events, first to last. output: its result where no attempt has it.
    resolution: a person's choice that has been made since it was last sent.
    unanswered: an earlier sending of a repeatable write may have arrived, whatever later ones say.
    sendings: how often it has been admitted. consent: the earlier writes that a person let it repeat.
    looks: those of its verify since it was last sent. place: among the run's writes and children.
    """

    slot: str
    unit: Unit
    attempt: AttemptState
    started: ev.EffectStarted
    state: ev.EntryState
    history: list[ev.Event]
    output: Json = None
    resolution: ev.EffectResolved | None = None
    unanswered: bool = False
    sendings: int = 0
    consent: tuple[str, ...] = ()
    looks: tuple[ev.EffectSought, ...] = ()
    place: int = 0

    @property
    def only_holds_key(self) -> bool:
        """It is the entry of a step that writes through operations or children, and not a write itself."""
        return not self.started.operation and self.attempt.started.effect not in ("write", "idempotent")

    @property
    def stands_for_step(self) -> bool:
        """The same, or its step was declared a write although its children make the writes."""
        return self.only_holds_key or (not self.started.operation and bool(self.unit.children))

    @property
    def may_have_arrived(self) -> bool:
        """Whether a related run could repeat it. An undo is about its own run's write alone."""
        if self.unit.undo is not None:
            return False
        if self.state == "deduplicated":
            return self.started.key_hash is not None
        return self.state in ("done", "in_doubt", "in_flight") and not self.only_holds_key

    @property
    def tried_and_failed(self) -> bool:
        withdrawn = getattr(self.history[-1], "withdrawn", False)
        return self.state == "failed" and not (withdrawn or self.only_holds_key or self.unit.undo)

    @property
    def settled_as_done(self) -> bool:
        """It was in doubt, and a person or a reconciler found that it had been made."""
        last = self.history[-1]
        return self.state == "done" and (last is self.resolution or getattr(last, "reconciled", False))

    @property
    def result(self) -> Json:
        ended = None if self.started.operation else self.attempt.ended
        return ended.output if ended is not None and ended.status == "succeeded" else self.output

    @property
    def artifacts(self) -> Json:
        """The list of those that came with its result."""
        ended = None if self.started.operation else self.attempt.ended
        return as_list(self.attempt.artifacts) if ended is not None and ended.status == "succeeded" else None

    @property
    def awaited(self) -> bool:
        """Whether its step waits for word of it, which a person may give while its verify still looks."""
        wait = self.unit.wait
        if wait is None or wait.entry != self.slot or wait.key_hash is not None:
            return False
        return wait.needs_person or wait.reason == "verify"

    @property
    def is_sought(self) -> bool:
        """Whether it is in doubt, and its verify has yet to give up."""
        if self.state != "in_doubt" or self.started.watch is None or self.resolution is not None:
            return False
        return self.unit.phase != "ended" and (not self.looks or self.looks[-1].next_at is not None)

    @property
    def can_resolve(self) -> bool:
        """Whether a person's word is wanted: not while the engine may still send it again by itself."""
        return self.awaited or (self.state == "in_doubt" and self.unit.phase == "ended")

    def doubt(self, run: str) -> str | None:
        """The id of the question that it puts to a person. It is new each time that the entry changes."""
        return self.version(run) if self.can_resolve else None

    def version(self, run: str) -> str:
        name = f"{run} {len(self.history)} {self.slot}".encode(errors="replace")
        return hashlib.blake2s(name, digest_size=4).hexdigest()


@structs.define(eq=False)
class Request:
    unit: Unit
    opened: ev.RequestOpened
    decided: ev.RequestDecided | None = None
    votes: list[ev.RequestVoted] = attrs.Factory(list)

    @property
    def approvals(self) -> list[ev.RequestVoted | ev.RequestDecided]:
        """Its votes, and its decision if that is a yes."""
        return [*self.votes, *([self.decided] if self.decided and self.decided.verdict == "approved" else [])]

    @property
    def open(self) -> bool:
        wait = self.unit.wait
        return self.decided is None and wait is not None and wait.request == self.opened.id


@structs.define(eq=False)
class Reception:
    """A wait for an event from outside. announced: the event came as its attempt was on its way to wait."""

    unit: Unit
    began: ev.EventAwaited
    ended: ev.EventReceived | None = None
    announced: bool = False


@structs.define(eq=False)
class Child:
    unit: Unit
    slot: str
    job: str
    started: ev.ChildStarted
    ended: ev.ChildEnded | None = None
    place: int = 0


@structs.define(eq=False)
class Loop:
    """`units` are the items that have had their turn, in order. `open` are those that haven't ended.

    gave_up: an item's failure keeps the rest from starting. unavailable: see `LoopStarted`.
    """

    items: Json
    units: list[Unit] = attrs.Factory(list)
    open: dict[Unit, None] = attrs.Factory(dict)
    failed: list[Unit] = attrs.Factory(list)
    failed_items: Json = None
    gave_up: bool = False
    unavailable: str | None = None
    near_misses: Json = None


@structs.define(eq=False)
class Frame:
    """One pass through a list of steps: the file's own, or a group's for one item and round.

    owner: the group, or its item. item: that of its steps. before, previous: the last round, and its output.
    blockers: per step, how many it still waits for. open: the steps that are ready or under way.
    closed_gates: with the steps that each keeps from running. handled: by step, the first failure that it or
    a group within it went on after. cut_short: a step was stopped, or kept from starting.
    """

    owner: Unit | None
    item: Item
    started_at: float
    blockers: dict[str, int]
    steps: dict[str, Unit] = attrs.Factory(dict)
    open: dict[Unit, None] = attrs.Factory(dict)
    closed_gates: dict[Unit, set[str]] = attrs.Factory(dict)
    handled: dict[str, Unit] = attrs.Factory(dict)
    round: int = 1
    before: Frame | None = None
    previous: Json = None
    failure: FailureRecord | None = None
    cut_short: bool = False
    made: ev.OutputMade | None = None

    def find(self, step: str) -> Unit | None:
        """What `steps.ID` means here: one of these steps, or of those around them."""
        found = self.steps.get(step)
        return self.owner.frame.find(step) if found is None and self.owner is not None else found

    def roots(self, group: str | None = None) -> dict[str, Json]:
        """`item`, `index` and `previous`, from the innermost groups that have them, or from the named one."""
        if (owner := self.owner) is None:
            return {}
        if group is not None and group != owner.step.id:
            return owner.frame.roots(group)
        roots = {} if group else owner.frame.roots()
        if owner.index is not None:
            roots["item"], roots["index"] = owner.element, owner.index
        if owner.step.repeat is not None:
            roots["previous"] = self.previous
        return roots


@structs.define(eq=False)
class Unit:
    """A step, or one item of a loop. A step within a group is a unit for each pass through that.

    index: its place in its own loop, if it is an item. inner: a group's present or last pass.
    failures: failed attempts of this round that count against its retries.
    operations: by key, what the context has done in this round. halt: why it must start nothing new.
    carried: the result that it took from the run's origin. entries, children: of all its rounds.
    unavailable: see `StepStarted`. conflict, kept: its business key's conflict, and a person's word on it.
    """

    step: Step
    frame: Frame
    item: Item = None
    index: int | None = None
    phase: Phase = "pending"
    ending: str = ""
    started_at: float | None = None
    ended_at: float | None = None
    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()
    skip: ev.Skip | None = None
    output: Json = None
    failure: FailureRecord | None = None
    attempts: Sequence[AttemptState] = ()
    rounds: Sequence[Round] = ()
    failures: int = 0
    operations: dict[str, ev.Remembered | ev.Noted | Request | Reception | Child] = attrs.Factory(dict)
    wait: ev.Wait | None = None
    waiting_since: float | None = None
    halt: Halt | None = None
    loop: Loop | None = None
    inner: Frame | None = None
    carried: ev.ResultCarried | None = None
    cost: float | None = 0.0
    simulated: bool = False
    unmocked: bool = False
    entries: Sequence[Entry] = ()
    children: Sequence[Child] = ()
    unavailable: str | None = None
    conflict: ev.KeyConflicted | None = None
    kept: ev.ConflictKept | None = None
    own_artifacts: Json = None
    supplied_by: str | None = None
    timed_out: bool = False
    undo: Undo | None = None  # Set if it is no step of the file, but undoes one.
    searched: tuple[Json, bool] = (None, False)  # An output, and whether it holds undecodable text.

    @property
    def status(self) -> str:
        if self.phase == "ended":
            return self.ending
        if self.phase in ("pending", "ready"):
            return "pending"
        if parts := self.open_parts:
            return "waiting" if all(unit.status == "waiting" for unit in parts) else "running"
        return "running" if self.wait is None else "waiting"

    @property
    def whole(self) -> Unit:
        """The step of which it is an item, or else itself."""
        return self if self.index is None else self.frame.steps[self.step.id]

    @property
    def element(self) -> Json:
        """What an item reads as `item`."""
        loop = self.whole.loop
        assert loop is not None and self.index is not None
        return dig(loop.items, (self.index,))

    @property
    def frames(self) -> list[Frame]:
        """A group's passes, one for each round."""
        frames, frame = [], self.inner
        while frame is not None:
            frames.append(frame)
            frame = frame.before
        return frames[::-1]

    @property
    def parts(self) -> list[Unit]:
        """Its items that have had their turn, or its steps in every round."""
        if self.loop is not None:
            return self.loop.units
        return [unit for frame in self.frames for unit in frame.steps.values()]

    @property
    def open_parts(self) -> dict[Unit, None]:
        holder = self.loop or self.inner
        return {} if holder is None else holder.open

    def walk(self) -> Iterator[Unit]:
        """Itself, and all that is within it at any depth."""
        yield self
        if self.loop is not None or self.inner is not None:
            for part in self.parts:
                yield from part.walk()

    def walk_open(self) -> Iterator[Unit]:
        """What is under way within it, innermost first, and itself."""
        for part in self.open_parts:
            yield from part.walk_open()
        yield self

    def beside(self, step: str) -> Unit:
        """The unit that `steps.ID` means to this one."""
        found = (self.inner or self.frame).find(step)
        assert found is not None
        return found

    def enclosing(self) -> Iterator[Unit]:
        """The groups, or items of groups, that it stands in, innermost first."""
        unit = self.frame.owner
        while unit is not None:
            yield unit
            unit = unit.frame.owner

    @property
    def undecodable(self) -> bool:
        """An output is searched once, however many items read it."""
        searched = self.searched
        if searched[0] is not self.output:
            searched = self.searched = self.output, first_undecodable(self.output) is not None
        return searched[1]

    def drop_output(self) -> None:
        self.output, self.searched = None, (None, False)

    @property
    def owes_a_look(self) -> bool:
        """A halt lets a look that is due go ahead, since it may spare a person the question."""
        return self.wait is not None and self.wait.look_is_due and self.halt != "kill"

    @property
    def reused(self) -> bool:
        return self.carried is not None and self.carried.status is not None

    @property
    def previous(self) -> Json:
        return self.rounds[-1].output if self.rounds else None

    @property
    def artifacts(self) -> Json:
        """By name. A loop has a list, with those of each item, and a group has those of each step by id."""
        if self.inner is not None:
            return {step: unit.artifacts for step, unit in self.inner.steps.items()}
        if self.loop is None:
            return self.own_artifacts or {}
        if self.own_artifacts is None and self.phase == "ended":
            self.own_artifacts = [item.artifacts for item in self.loop.units]
        return self.own_artifacts or []

    @property
    def failure_value(self) -> Json:
        return failure_value(self.failure)

    @property
    def failed_items(self) -> Json:
        loop = self.loop
        if loop is None:
            return []
        if loop.failed_items is None or len(loop.failed_items) != len(loop.failed):
            failed = sorted(loop.failed, key=lambda unit: unit.index or 0)
            loop.failed_items = [
                {"index": unit.index, "item": unit.element, "failure": unit.failure_value} for unit in failed
            ]
        return loop.failed_items

    def slot(self, operation: str = "") -> str:
        """Names an operation of the present round, in the same way in a run and in its retries."""
        if self.item is None and not (operation or self.step.repeat):
            return self.step.id
        item = "" if self.item is None else f"[{self.item}]"
        round = f"#{len(self.rounds) + 1}" if self.step.repeat else ""
        return f"{self.step.id}{item}{round}:{operation}".removesuffix(":")


def failure_value(failure: FailureRecord | None) -> Json:
    """A failure as expressions read it."""
    if failure is None:
        return None
    return {"code": failure.code, **failure.words(), "step": failure.step, "item": index_of(failure.item)}
