"""The context of an attempt, with the connections and tools that it hands out and that get it back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Protocol

import attrs

from whyflow import structs
from whyflow.contracts.accounts import Account
from whyflow.contracts.artifacts import FileSource, StepArtifact
from whyflow.contracts.processes import Process, Program
from whyflow.contracts.workspaces import Workspace
from whyflow.values import Json
from whyflow.workflow.definition import Effect, Retry

EVENT_EXPIRY = 7 * 86400.0
"""How many seconds a wait for an event lasts by default."""


@structs.define
class Call:
    """One attempt at a call. The transport fills it in as it goes; the engine masks and logs it.

    idempotency_key: the key of the write that this call makes, for a transport that can send it.
    timeout: the seconds that it may take in all.
    effect: the class that holds for this call, which a step may have overridden.
    business_key: whether the step has one. Other runs then rely on the verdict, so an unclear one is a doubt.
    request, response: bodies; `media_type` is the request's. Never put request headers here.
    """

    idempotency_key: str | None
    timeout: float
    effect: Effect = "write"
    media_type: str | None = None
    method: str | None = None
    url: str | None = None
    request: Json = None
    status: int | None = None
    response: Json = None
    business_key: bool = False


@structs.frozen
class Reconciled:
    """What became of a write in doubt, with its result if it happened."""

    happened: bool
    output: Json = None


@structs.frozen
class Tool:
    """Something that a `tool` step or an agent can call.

    `call(arguments, call, ctx)` gets arguments that fit `schema`, makes one attempt, and returns the
    result or raises `Failure`. The engine fills in `connection`, `destination` and `code_arguments`.
    `sends_key` says whether the call passes its idempotency key to the other side; None if that isn't known.
    `verify(arguments, call, ctx)` looks for a call that is in doubt, and `undo(arguments, result, call, ctx)`
    reverses one.
    """

    name: str
    call: Callable[[Json, Call, Context], Json]
    schema: Json = attrs.Factory(lambda: {"type": "object"})
    description: str = ""
    effect: Literal["none", "read", "idempotent", "write"] = "write"
    retry: Retry | None = None
    timeout: float | None = None
    connection: str = ""
    destination: str | None = None
    sends_key: bool | None = None
    verify: Callable[[Json, Call, Context], Reconciled] | None = None
    undo: Callable[[Json, Json, Call, Context], Json] | None = None
    code_arguments: Sequence[str] = ()

    @property
    def full_name(self) -> str:
        return f"{self.connection}.{self.name}"


class Connection:
    """An open connection. Subclass it. Threads and runs share one for as long as its config is the same.

    The engine sets `name`, `type` and `code_arguments`. `destination` says where writes go, such as an HTTP
    origin, so that a business key that was used elsewhere is noticed.
    """

    name: str = ""
    type: str = ""
    code_arguments: Sequence[str] = ()
    destination: str | None = None

    def tools(self) -> Sequence[Tool]:
        """Asked once, when a tool is first needed. May raise `Failure`."""
        return ()

    def close(self) -> None:
        """Called when the engine closes, or once the connection is out of date and unused."""


@structs.frozen
class Vote:
    """One person's approval."""

    by: str | None
    at: str
    comment: str | None = None


@structs.frozen
class Decision:
    """How a request to a person ended. `at` is ISO 8601; `value` is the answer to a question.

    `by` gave the last word, and `votes` has every approval in order.
    """

    verdict: Literal["approved", "rejected", "answered", "expired"]
    by: str | None
    at: str
    comment: str | None = None
    value: Json = None
    votes: Sequence[Vote] = ()


class Context(Protocol):
    """One attempt's view of its run.

    Methods that take a `key` are *operations*. The key is unique within the step and item. An operation
    that has ended gives its recorded result, or raises its recorded failure, without acting again. Only
    one whose failure ended the attempt is made again by the next attempt.

    Waiting is replay: an operation that must wait raises a `BaseException` that frees the thread, and
    `run` is later called again from the top. So code outside operations must be safe to repeat.
    """

    @property
    def run_id(self) -> str: ...

    @property
    def step(self) -> str: ...

    @property
    def item(self) -> int | None:
        """The index in the innermost `for_each`, which may be that of a group."""

    @property
    def item_path(self) -> list[int]:
        """Its index in each loop that it stands in, outermost first."""

    @property
    def attempt(self) -> int:
        """Counted from 1."""

    @property
    def attempt_id(self) -> str:
        """Unique among all attempts of all runs. A node type's `clean_up` gets it after a crash."""

    @property
    def test(self) -> bool:
        """Whether this is a test run."""

    @property
    def folder(self) -> Path:
        """The folder of the workflow's file. For a published project it lies in a read-only copy."""

    @property
    def data_folder(self) -> Path:
        """The folder for files that should last: `folder`, or for a published project one of its own."""

    @property
    def account(self) -> Account | None:
        """The execution account that the run is under, if its project has one."""

    @property
    def sandboxed(self) -> bool:
        """Whether every process of this step is sandboxed, by its own key or by the account."""

    @property
    def max_size(self) -> int:
        """The limit on one value, in bytes."""

    @property
    def idempotency_key(self) -> str:
        """The key of the step's own write, the same in every attempt."""

    @property
    def has_business_key(self) -> bool:
        """Whether the step has one. Other runs then rely on its verdict, so an unclear one is a doubt."""

    @property
    def spent(self) -> float | None:
        """Dollars that this step or item has cost so far, with its children. None if a price is unknown."""

    def now(self) -> float:
        """The engine's clock, in seconds since the epoch."""

    def remaining(self) -> float:
        """Seconds of working time left before the attempt's timeout."""

    def on_stop(self, callback: Callable[[], None]) -> AbstractContextManager[None]:
        """Within the block, a timeout, kill or shutdown calls `callback` from another thread.

        It must not block. If the stop has already come, it is called at once.
        """

    def raise_if_stopped(self) -> None:
        """End the attempt as the stop demands, if one has come. Call it once the work has been ended."""

    def start_process(self, program: Program) -> Process:
        """Start a program, or take up an equal one that was kept. The node type needs `starts_processes`.

        Raises `Failure` for a bad `env` or `cwd`, and `OSError` if the system refuses. Nothing has run then.
        """

    def new_workspace(self) -> Workspace:
        """Give this step or item an empty workspace, and tie the run to this machine."""

    def workspace(self, of: str | None = None, *, rebuild: bool = False) -> Workspace:
        """The workspace that this step or item last had, in any round, or else that of the step `of`.

        It becomes this step's too, and no other attempt gets it until this one ends or waits.
        Raises `workspace_missing` if there never was one, and `workspace_gone` if this machine lacks it.
        rebuild: in place of one that is gone and has a recipe, give an empty one for the caller to fill.
            All steps that shared the old one share the new.
        """

    def keep_recipe(self, recipe: Json) -> None:
        """Store, encrypted and for every machine, how to rebuild the workspace that this step has open."""

    def recipe(self) -> Json:
        """The last that any step kept for this step's workspace, or None."""

    def remember(self, key: str, compute: Callable[[], Json], *, checkpoint: bool = False) -> Json:
        """Compute a value once and commit it. If `compute` raises, nothing is remembered.

        It may hold other operations. A `checkpoint` also outlasts the run: a retry of the unchanged step
        gets its value, and repeats nothing within it. Only a failure that is raised after one checkpoint
        and before the next makes the retry start over, since it would come again.
        """

    def write(
        self,
        key: str,
        send: Callable[[str], Json],
        *,
        connector: str,
        input: Json = None,
        idempotent: bool = False,
    ) -> Json:
        """Make a write through the ledger. `send` gets its idempotency key; `input` says what it sends.

        A write in doubt waits for a person. In a test run nothing is sent, and the result is None.
        """

    def leave_receipt(self, receipt: Json) -> None:
        """Commit a value with the write in flight, such as a transaction's id, before making it final.

        If this sending ends in doubt, reconcilers get the value as the entry's `receipt`.
        """

    def call_tool(self, key: str, tool: Tool, arguments: Json, *, group: str | None = None) -> Json:
        """Check the arguments, make one attempt at the call and log it. Writes go through the ledger.

        Attempts with the same `group` are shown as attempts of one call.
        """

    def refuse_call(
        self, key: str, name: str, arguments: Json, reason: str, *, group: str | None = None
    ) -> None:
        """Log a call to `CONNECTION.TOOL` that the node itself would not send."""

    def sleep_until(self, key: str, moment: float) -> None:
        """Wait until a time, in seconds since the epoch. The first `moment` given for a key holds."""

    def approve(
        self,
        key: str,
        title: str,
        *,
        details: Json = None,
        approvers: Sequence[str] = (),
        expires: float | None = None,
        notify: Sequence[str] = (),
        remind: float | None = None,
        quorum: int = 1,
        self_approval: bool = True,
    ) -> Decision:
        """Wait for a person to approve or reject, for `expires` seconds at most. A test run approves.

        Each connection to notify is sent its own link, and again every `remind` seconds. It takes `quorum`
        different people to approve. Without `self_approval`, whoever started or retried the run may not.
        """

    def ask(
        self,
        key: str,
        title: str,
        *,
        schema: Json = None,
        approvers: Sequence[str] = (),
        expires: float | None = None,
        notify: Sequence[str] = (),
        remind: float | None = None,
    ) -> Decision:
        """Wait for an answer that fits `schema`; declining is `rejected`. A test run answers None."""

    def receive(
        self, key: str, event: str | None, *, schema: Json = None, expires: float = EVENT_EXPIRY
    ) -> Json:
        """Wait for the event with the key `event` in the run's project, and return its data.

        One that has already come counts. None is the step's own key. Raises `event_expired`, or
        `event_invalid` for data that came before the wait and doesn't fit. A test run gets None.
        """

    def callback(self, event: str) -> str:
        """The address at which a POST sends that event. It is hidden like a secret. Raises `no_address`."""

    def emit(self, event: str, data: Json = None) -> bool:
        """Send an event in the run's project. False if another sender's came first. Safe to repeat."""

    def run_child(self, key: str, inputs: Json, *, file: str | None = None, name: str | None = None) -> Json:
        """Run a held workflow file, or the live version of a name, and return its output.

        Raises `child_failed` if it ends any other way.
        """

    def describe_child(self, *, file: str | None = None, name: str | None = None) -> Json:
        """`{name, description, schema}` of what `run_child` would run; the schema is that of its inputs."""

    def connection(self, name: str) -> Connection:
        """A connection by name. Its secrets are read afresh, and if one changed it is opened afresh."""

    def tools(self, pattern: str) -> list[Tool]:
        """The tools that `CONNECTION.TOOL` or `CONNECTION.*` names."""

    def send_call(self, tool: Tool, arguments: Json) -> Json:
        """Check, make and log a call that is the step's own effect, and so needs no key of its own."""

    def logged_call(self, connection: Connection | None = None) -> AbstractContextManager[Call]:
        """Log one attempt at a call that the node makes itself, with the `Failure` that leaves the block."""

    def take_turn(self, connection: Connection) -> AbstractContextManager[None]:
        """Count the block as one call against the connection's `rate` and `at_once`, and wait for that.

        For a `managed` node's own calls. Use it first thing within `remember`, since waiting is replay.
        """

    def keep_artifact(self, name: str, source: FileSource, type: str | None = None, size: int = 0) -> Json:
        """Stream a file into the store, and give its artifact. It is the step's if the attempt succeeds.

        Any thread may call it. Whatever `source` raises passes through, and then nothing is kept.
        size: what the source announces, so that a file past the limit is refused before it is read.
        """

    def artifact_folder(self) -> AbstractContextManager[Path]:
        """An empty folder, whose regular files are kept if the block ends without an exception."""

    def artifact(self, value: Json) -> StepArtifact | None:
        """The file that a value stands for. None for any other value, also one that only looks like it."""

    def with_paths(self, value: Json) -> Json:
        """The value with each artifact in it replaced by the path of a private copy."""

    def log(self, text: str, stream: str = "log") -> None:
        """Add text, with its own line ends, to the attempt's log. Redaction sees a stream as one text."""

    def note(self, key: str, kind: str, data: Json) -> None:
        """Record something for people to see, once per key. It is committed with the next operation.

        The kind `remark` takes a sentence about the attempt, and `activity` one about its progress.
        `message` takes `{role, text, ...}`, a part of the step's conversation.
        """

    def report_cost(self, usd: float | None, *, model: str | None = None, **tokens: int) -> None:
        """Add to the attempt's cost; None is an unknown price. Within `remember`, it is counted once."""

    def hide(self, secret: str) -> None:
        """Treat a text that was obtained at run time, such as an access token, as a secret."""

    def mask(self, value: Json, replace: Callable[[Json], str] | None = None) -> Json:
        """A value as people would see it. `replace` gives a stand-in for each masked part, never a secret."""
