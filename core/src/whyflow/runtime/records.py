"""The table of the small records that are stored beside the journals, each with the type of its value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

import attrs

from whyflow import reports, structs
from whyflow.contracts.store import Put, Store
from whyflow.journal.codec import dumps, loads, workflow_from_json, workflow_to_json
from whyflow.values import Json

T = TypeVar("T")


class RecordKind(Generic[T]):
    """A kind of record. One whose name ends in a colon is kept apart for each owner: see `of`."""

    def __init__(self, name: str, load: Callable[[str], T], dump: Callable[[T], str]) -> None:
        self.name, self.load, self.dump = name, load, dump

    def of(self, owner: str) -> RecordKind[T]:
        return RecordKind(self.name + owner, self.load, self.dump)

    def get(self, store: Store, key: str) -> T | None:
        return self.read(store, key).value

    def read(self, store: Store, key: str) -> Snapshot[T]:
        return Snapshot(self, key, store.record(self.name, key))

    def items(
        self, store: Store, *, past: str | None = None, descending: bool = False, limit: int | None = None
    ) -> list[tuple[str, T]]:
        found = store.records(self.name, past=past, descending=descending, limit=limit)
        return [(key, self.load(text)) for key, text in found]

    def values(self, store: Store, *, descending: bool = False, limit: int | None = None) -> list[T]:
        return [value for _, value in self.items(store, descending=descending, limit=limit)]

    def put(self, key: str, value: T | None, *, run: str | None = None, if_absent: bool = False) -> Put:
        """None deletes it. With `run`, it goes when that run does."""
        return Put(self.name, key, None if value is None else self.dump(value), if_absent=if_absent, run=run)


class Snapshot(Generic[T]):
    """A record as it was read. Replacing it is a `Conflict` if it has changed since."""

    def __init__(self, kind: RecordKind[T], key: str, text: str | None) -> None:
        self._kind, self._key, self.text = kind, key, text
        self.value = None if text is None else kind.load(text)

    def replace(self, value: T | None, *, run: str | None = None) -> Put:
        put = self._kind.put(self._key, value, run=run, if_absent=self.text is None)
        put.if_value = self.text
        return put


def in_time(moment: float) -> str:
    """The start of a key by which records sort in order of time."""
    return f"{moment:017.6f}"


def hour_of(time: str) -> str:
    """The key of the hour in which a time of a report lies."""
    return time.partition(":")[0]


@structs.frozen
class Head:
    """What can change about a workflow. `digest` is that of the latest version."""

    name: str
    latest: int
    digest: str
    project: str | None = None
    live: int | None = None
    published_at: float | None = None
    enabled: bool = True
    deleted_at: float | None = None


@structs.frozen
class WorkspaceUse:
    """The workspace that a step or item has, the machine that it is on, and when it was last opened.

    recipe: the last that this step kept for it, sealed. edition: its number among that workspace's recipes.
    """

    name: str
    machine: str
    at: float
    recipe: str = ""
    edition: int = 0


@structs.frozen
class Version:
    """One version of a workflow. `digest` names its definition, which equal versions share.

    tree: its held files, if it has any. commit: the one that it was published from. dirty: with edits.
    edit_of: the version that it was edited from, if it came from no file. in_file: a file has had it since.
    """

    name: str
    number: int
    digest: str
    path: str
    at: float
    author: str | None = None
    note: str = ""
    tree: str | None = None
    commit: str | None = None
    dirty: bool = False
    edit_of: int | None = None
    in_file: bool = False


@structs.frozen
class KeyRecord:
    """The ledger entry that has a business key.

    destination: a hash; `where` is the same for people, and `key` is redacted too.
    result: the data and seal of a batch that holds the output, once it is done.
    request: the stored fingerprint of its write. kept: those of others that a person let it stand for.
    doubt: while it is in doubt, the id of that. sought: its verify, or its undo, is still at work.
    state: that of the entry, or `undoing` while it isn't known whether that still stands.
    users: if it is `undoable`, the runs and slots that skipped their writes for it.
    undos: how many writes with this key have been undone. The record of the last stays, for this count.
    half_done: the runs and slots that failed under it after writing through operations or children.
    """

    state: str
    run: str
    workflow: str
    slot: str
    key: str
    at: float
    destination: str | None = None
    where: str | None = None
    result: list[str | None] | None = None
    request: Json = None
    kept: list[Json] = attrs.Factory(list)
    doubt: str | None = None
    project: str | None = None
    sought: bool = False
    undoable: bool = False
    users: list[list[str]] = attrs.Factory(list)
    undos: int = 0
    half_done: list[list[str]] = attrs.Factory(list)

    @property
    def needs_person(self) -> bool:
        return self.state in ("in_doubt", "undoing") and not self.sought


@structs.frozen
class AccountRecord:
    """An execution account. `by` and `at` tell of its last change."""

    project: str
    by: str
    at: float
    enabled: bool = True
    secrets: list[str] = attrs.Factory(list)
    connections: list[str] = attrs.Factory(list)
    hosts: list[str] = attrs.Factory(list)


@structs.frozen
class TimedKey:
    """The run that an event started, and for how long an equal event starts none."""

    run: str
    at: float
    seconds: float

    def holds(self, now: float) -> bool:
        """One that was dated by a clock far ahead doesn't hold until then."""
        return abs(now - self.at) <= self.seconds


@structs.frozen
class Letter:
    """A message that waits in the outbox.

    about: what it tells, in words that anyone who may see the workflow may read.
    run: the connection is that run's, and the letter goes when the run does. Without one, the connection is
        that of the workflow's live version, or if `shared` that of the settings.
    request: it is wanted only while that request of the run is open.
    every: it is sent again this long after each delivery. after: the id of a letter that must go first.
    tries, error: how often it has failed since it was last delivered, and why.
    """

    id: str
    connection: str
    about: str
    due: float
    workflow: str | None = None
    project: str | None = None
    run: str | None = None
    shared: bool = False
    request: str | None = None
    every: float | None = None
    after: str | None = None
    sealed: str = ""
    posted_at: float = 0.0
    delivered: int = 0
    tries: int = 0
    error: str | None = None


@structs.frozen
class Invitation:
    """What an approval link leads to. `recipient` counts among those of the request."""

    run: str
    request: str
    recipient: int


@structs.frozen
class KeyedRequest:
    """A request with a key, which has changed something or been answered. `asked` and `answer` are sealed.

    started, told: the runs that it has created, and those that it has sent a signal.
    over: its holder has finished with it. Without an `answer`, that was by a fault.
    """

    asked: str
    holder: str
    at: float
    started: list[str] = attrs.Factory(list)
    told: list[str] = attrs.Factory(list)
    over: bool = False
    answer: str | None = None


@structs.frozen
class EventKey:
    """The key of an event from outside. Until that has come, it has no `at`.

    mark: names the sender, and before that changes with each wait that enters itself.
    """

    mark: str
    kept_until: float
    at: float | None = None
    by: str | None = None

    def has_event(self, now: float) -> bool:
        return self.at is not None and now <= self.kept_until


@structs.frozen
class EventWaiter:
    """A step that waits for an event, or without `until` one that is going to. Its `schema` is sealed."""

    run: str
    since: float
    until: float | None = None
    schema: str | None = None


def _text(name: str) -> RecordKind[str]:
    return RecordKind(name, str, str)


def _fields(name: str, kind: Callable[..., T]) -> RecordKind[T]:
    return RecordKind(name, lambda text: kind(**loads(text)), lambda value: dumps(attrs.asdict(value)))  # type: ignore[arg-type]


def _json(name: str) -> RecordKind[Json]:
    return RecordKind(name, loads, dumps)


_Object = RecordKind[dict[str, Json]]

# Workflows, by name; a version by its number and a definition by its digest.
HEADS = _fields("workflow", Head)
VERSIONS = _fields("version:", Version)
DEFINITIONS = RecordKind(
    "definition",
    lambda text: workflow_from_json(loads(text)),
    lambda each: dumps(workflow_to_json(each)),
)
PUBLICATIONS: _Object = _json("published:")
ENABLED_AT: RecordKind[float] = _json("enabled")

# The files that a project's versions hold, by hash: see `runtime.held_files`.
PROJECT_STAMPS = _text("project")
HELD_TREES = _text("held-tree:")
HELD_SIZES: RecordKind[int] = _json("held-size:")
HELD_CONTENTS = _text("held-content:")

# Triggers, for each workflow: how far each has got, its firings, and the runs that it has been told of.
CURSORS = _json("cursor:")
FIRINGS: RecordKind[reports.FiringReport] = _json("firing:")
TOLD = _text("told:")
HEARD = _json("heard:")  # The same for news that is about no run.
SPENT_KEYS = _text("spent:")  # The run that a key or a delivery started, also once that is deleted.
PRUNED_HOURS = _text("pruned:")  # The hours with a time of a schedule whose run has been deleted.
TIMED_KEYS = _fields("timed-key", TimedKey)
CAUSES: _Object = _json("cause")  # By run: its trigger, and the workflows whose runs led to it.

ACCOUNTS = _fields("account", AccountRecord)  # By project.

# Runs
BUSINESS_KEYS = _fields("key", KeyRecord)
CALLS: RecordKind[reports.CallReport] = _json("call")
LINKS = _fields("link", Invitation)  # By the hash of its token.
LEARNED = _text("hidden:")  # For each tree of runs, sealed: what it has learned to hide.
JOB_MEMBERS = _text("job:")  # For each job, the tree of each run.
LAST_RETRIES = _text("last-retry")  # By job.
RETRIES = _text("retry:")  # For each run.

# Events from outside, by id: see `runtime.outside_events`.
EVENT_KEYS = _fields("event", EventKey)
EVENT_DATA = _text("event-data")  # Sealed.
EVENT_WAITERS = _fields("event-waiter:", EventWaiter)
EVENT_UNDOS: RecordKind[int] = _json("event-undos")  # How often a write with its address has been undone.
ADDRESSES_GIVEN = _text("address:")  # For each run, its events' ids; and for each id, the writes.

# Who did what, in order of time.
AUDIT: RecordKind[reports.AuditEntry] = _json("audit")
REQUESTS = _fields("request", KeyedRequest)  # By the hash of its key. See `engine.once`.

# Services: which are alive, and for each kind that a plugin names, its own values.
HEARTBEATS: _Object = _json("service")
PLUGIN_VALUES = _json("plugin:")

# The outbox: letters by id, their ids in the order in which they are due, and the ids of those that fail.
LETTERS = _fields("letter", Letter)
LETTERS_DUE = _text("letter-due")
LETTERS_FAILING = _text("letter-failing")
ADDRESS = _text("address")  # Where pages were last served.

# Alerts: how far each has got, and by workflow what it has raised. See `engine.alerts`.
ALERTS: _Object = _json("alert")
ALARMS: _Object = _json("alarm:")

# Workspaces: each run's by step and item, each one's runs, and the machine that a run is tied to.
WORKSPACE_USES = _fields("workspace:", WorkspaceUse)
WORKSPACE_HOLDS = _text("workspace-hold:")
WORKSPACE_TIES = _text("workspace-tie")

# Artifacts: see `runtime.artifacts.library`.
ARTIFACT_CONTENTS: _Object = _json("artifact")  # By hash: its blobs, each with its sealed key.
ARTIFACT_HOLDS: RecordKind[float] = _json("artifact-hold")
ARTIFACT_DRAFTS = _text("artifact-draft")  # By blob: the owner that writes it, if any.
