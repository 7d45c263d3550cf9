"""The store: where journals, their index and small records are kept.

A store keeps text and knows nothing of events. Every method may be called from any thread. Nothing that
users typed reaches it with a NUL or a lone surrogate: data is ASCII JSON, and keys are plain or hashed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

from whyflow import structs
from whyflow.failures import Refused

Driver: TypeAlias = Literal["command", "workers"]

ADMITTED = "admitted"
"""The key of the signal, with an empty batch, that a store sends a run when it gets a concurrency slot."""

BACKFILL = "backfill"
"""The `trigger` of a backfill's runs."""


class StoreError(Refused):
    """The database can't be used: it is corrupt, read-only, full, or from a newer release."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint, code="store_error")


class StoreUnavailable(StoreError):
    """The database didn't answer, and may later. A commit that raised this may or may not have happened."""


class StoreUnwritable(StoreError):
    """The database is full or read-only. A daemon waits for that to pass, and a command says so at once."""


class Conflict(Exception):
    """A run's id or key, a signal's key, or a record was not as a change expected. Nothing was written."""


class LeaseLost(Exception):
    """The lease has lapsed or been superseded, or the journal has another length. Nothing was written."""


@structs.define
class Batch:
    """The events of one commit, redacted, and the encrypted true values of what redaction changed."""

    data: str
    sealed: str | None = None


@structs.define
class Progress:
    """The part of a run's row that changes with its journal.

    wake_at: when to claim it next, by the engine's clock; None to leave it until a signal comes. While a
        run has unseen signals, the store keeps this at 0, whatever a commit says.
    ended_at: setting it frees the run's concurrency slot.
    summary: JSON, for lists.
    urgent_at: when it must be looked at even if nobody is free to drive it, as for a deadline.
    """

    status: str
    summary: str
    needs_person: bool = False
    wake_at: float | None = None
    ended_at: float | None = None
    urgent_at: float | None = None


@structs.define
class RunRow:
    """A run in the index.

    tree: the id of its topmost ancestor, or its own. key: unique among the workflow's runs, if given.
    concurrency: if given, the run needs a slot. Slots go to the runs of one workflow and `queue` in order
        of creation, each when fewer than its own `concurrency` are held, in the commit that creates it or
        frees one.
    needs: words, with spaces between them, all of which a worker must have in order to claim it.
    parallel: if given, as for a backfill, the others in its queue pass it. A workflow's runs that have it get
        their slots in order of creation, over all queues, each when fewer than so many of them hold one.

    The store fills in the rest. number: rises with creation. changed_at: the store's time of the last
    `Progress`. length: batches in the journal. fence: how often it has been claimed. holder: who claimed
    it last, unless they released it. leased: whether that lease still lasts.
    """

    id: str
    workflow: str
    version: int
    mode: str
    trigger: str
    tree: str
    driver: Driver
    created_at: float
    progress: Progress
    project: str | None = None
    parent: str | None = None
    key: str | None = None
    concurrency: int | None = None
    queue: str = ""
    needs: str = ""
    parallel: int | None = None

    number: int = 0
    changed_at: float = 0.0
    length: int = 0
    slot: Literal["queued", "held"] | None = None
    fence: int = 0
    holder: str | None = None
    leased: bool = False


@structs.frozen
class Holder:
    """Who asks for leases, and for how many seconds of the store's own clock."""

    id: str
    seconds: float


@structs.define
class NewRun:
    """A row and the first batch of its journal. With a holder it starts out leased, with fence 1."""

    row: RunRow
    batch: Batch
    holder: Holder | None = None


@structs.define
class Append:
    """What the holder of a lease writes.

    It is refused unless the lease lasts, `fence` is the run's, and the journal has `length` batches.
    seen: the keys of signals that the batch took in. release: ends the lease.
    """

    run: str
    fence: int
    length: int
    batch: Batch | None = None
    progress: Progress | None = None
    seen: Sequence[str] = ()
    release: bool = False


@structs.define
class Signal:
    """News for a run from outside, which also wakes it. One for a run that doesn't exist is dropped.

    A key is accepted once in a run's life, so the first decision wins. A second is a `Conflict` if
    `exclusive`, and is otherwise dropped. Once a signal is seen, its batch is erased.
    """

    run: str
    key: str
    batch: Batch
    exclusive: bool = False


@structs.define
class Put:
    """Set a record, or delete it with a value of None.

    if_absent, if_value: a `Conflict` unless the record is missing, or has exactly that value.
    run: the record is deleted along with that run.
    """

    kind: str
    key: str
    value: str | None
    if_absent: bool = False
    if_value: str | None = None
    run: str | None = None


@structs.define
class Change:
    """One transaction. `hand_over` gives every run of that tree to the workers.

    needs: by run, what replaces the `needs` of its row.
    """

    append: Append | None = None
    create: Sequence[NewRun] = ()
    signals: Sequence[Signal] = ()
    puts: Sequence[Put] = ()
    hand_over: str | None = None
    needs: Mapping[str, str] | None = None


@structs.frozen(kw_only=True)
class RunQuery:
    """Every condition that is given must hold. `before` and `after` compare `number`.

    urgent: its `urgent_at` is no later than this, or it has an unseen signal.
    """

    ids: Sequence[str] | None = None
    prefix: str | None = None
    workflow: str | None = None
    key: str | None = None
    projects: Sequence[str] | None = None
    statuses: Sequence[str] | None = None
    mode: str | None = None
    triggers: Sequence[str] | None = None
    not_trigger: str | None = None
    tree: str | None = None
    parent: str | None = None
    driver: Driver | None = None
    slot: Literal["queued", "held"] | None = None
    queue: str | None = None
    needs_person: bool | None = None
    ended: bool | None = None
    created_since: float | None = None
    ended_before: float | None = None
    changed_since: float | None = None
    before: int | None = None
    after: int | None = None
    urgent: float | None = None


@structs.frozen(kw_only=True)
class Claim:
    """Which runs to lease: those that match, and have no lease that lasts or one of a `dead` holder.

    due: take only runs whose `wake_at` is no later, or whose holder never released them; earliest first,
        and among equals the oldest; never one whose status is `held`. Without it, any run can be claimed.
    lapsed: if false, a lease that has lapsed is left to its holder, unless that is `dead`.
    has: if given, take only runs whose `needs` are all among these words.
    """

    holder: Holder
    run: str | None = None
    tree: str | None = None
    driver: Driver | None = None
    due: float | None = None
    dead: Sequence[str] = ()
    limit: int = 1
    lapsed: bool = True
    has: frozenset[str] | None = None


@structs.frozen
class Claimed:
    """A row with its new lease, and whether the holder before was lost without releasing it.

    A store may spare its worker two reads, with what it saw once the lease was made.
    journal: all of it, or None. tree_has_records: False if no record goes with the top run of its tree.
    """

    row: RunRow
    lost: bool
    journal: Sequence[Batch] | None = None
    tree_has_records: bool = True


class Store(Protocol):
    """Methods raise `StoreError` for any fault of the database. Only `commit` ever creates one."""

    @property
    def location(self) -> str:
        """Where the data is, for people: never with a password."""

    def commit(self, change: Change) -> None:
        """Apply all of a change, durably, or none of it. Raises `LeaseLost` before `Conflict`."""

    def claim(self, claim: Claim) -> list[Claimed]:
        """Lease runs and raise their fences. Finding none costs no write."""

    def renew(self, holder: Holder, runs: Sequence[str]) -> list[str]:
        """Extend those of the holder's leases that nobody has superseded, and return their runs."""

    def next_wake(self, has: frozenset[str] | None = None) -> float | None:
        """The earliest `wake_at` among the workers' runs that have no holder. `has` is as in a `Claim`."""

    def journal(self, run: str, start: int = 0) -> list[Batch]:
        """A run's batches in order, from the one with index `start`.

        A store may also have `journal_part(run, start, most)`, by which long journals are read in pages.
        """

    def signals(self, runs: Sequence[str]) -> list[Signal]:
        """The unseen signals of these runs, oldest first."""

    def runs(self, query: RunQuery, limit: int | None = None) -> list[RunRow]:
        """Newest first."""

    def count_runs(self, query: RunQuery, by: Literal["status", "workflow", "mode"]) -> dict[str, int]: ...

    def delete_runs(self, runs: Sequence[str], puts: Sequence[Put] = ()) -> int:
        """Delete those that have ended, with their journals, signals and records. Returns how many.

        If any is deleted, `puts` are made in the same transaction.
        """

    def record(self, kind: str, key: str) -> str | None: ...

    def records(
        self, kind: str, *, past: str | None = None, descending: bool = False, limit: int | None = None
    ) -> list[tuple[str, str]]:
        """Keys and values in the byte order of the keys, starting just beyond the key `past`."""

    def watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Call back, from any thread, soon after any process may have given a worker something to do.

        That is a new run, a signal, a hand-over or a release with a `wake_at`. Returns what ends the watch.
        """

    def now(self) -> float:
        """The clock that times leases and `changed_at`."""

    def close(self) -> None: ...


@structs.frozen
class StoreType:
    """`open(url, home)` serves database addresses that start with one of `schemes`."""

    schemes: tuple[str, ...]
    open: Callable[[str, Path], Store]
