"""The `Context` that a node gets. Its contracts are stated on the protocol."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from whyflow import lazy
from whyflow.contracts.accounts import Account
from whyflow.contracts.artifacts import FileSource, StepArtifact
from whyflow.contracts.connectors import Call, Connection, Tool
from whyflow.contracts.context import EVENT_EXPIRY, Decision
from whyflow.contracts.nodes import Reconciled
from whyflow.contracts.processes import Process, Program
from whyflow.contracts.workspaces import Workspace
from whyflow.items import index_of, path_of
from whyflow.journal import events as ev
from whyflow.journal.units import Entry, Unit
from whyflow.runtime.attempts import operations
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.files import Files
from whyflow.runtime.redaction.event_split import without_everything
from whyflow.values import HIDDEN, Json, as_json

if TYPE_CHECKING:
    from whyflow.runtime.attempts import calls, children, logs, requests
    from whyflow.runtime.attempts.processes import Processes
    from whyflow.runtime.attempts.workspaces import Workspaces
    from whyflow.runtime.effects import ledger, receipts, writes
else:
    calls = lazy.module("whyflow.runtime.attempts.calls")
    children = lazy.module("whyflow.runtime.attempts.children")
    ledger = lazy.module("whyflow.runtime.effects.ledger")
    logs = lazy.module("whyflow.runtime.attempts.logs")
    receipts = lazy.module("whyflow.runtime.effects.receipts")
    requests = lazy.module("whyflow.runtime.attempts.requests")
    writes = lazy.module("whyflow.runtime.effects.writes")

RECONCILE_SECONDS = 60.0


def attempt_id(run: str, unit: Unit, number: int) -> str:
    return f"{run}.{unit.step.id}.{'' if unit.item is None else unit.item}.{number}"


class AttemptContext:
    """The `Context` of one attempt, for use on that attempt's thread."""

    processes: Processes | None = None
    _workspaces: Workspaces | None = None

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._writer = attempt.writer
        self._state = state = attempt.writer.state
        self.run_id = state.id
        self.step = attempt.unit.step.id
        self.attempt = len(attempt.unit.attempts)
        self.test = state.created.mode == "test"
        self._files: Files | None = None

    @property
    def item(self) -> int | None:
        return index_of(self._attempt.unit.item)

    @property
    def files(self) -> Files:
        if self._files is None:
            self._files = Files(self._attempt)
        return self._files

    def close(self) -> None:
        if self._files is not None:
            self._files.close()

    @property
    def item_path(self) -> list[int]:
        return path_of(self._attempt.unit.item)

    @property
    def attempt_id(self) -> str:
        return attempt_id(self.run_id, self._attempt.unit, self.attempt)

    @property
    def folder(self) -> Path:
        return self._state.workflow.folder

    @property
    def data_folder(self) -> Path:
        return self._state.workflow.data_folder

    @property
    def account(self) -> Account | None:
        return self._attempt.resources.account

    @property
    def sandboxed(self) -> bool:
        return self._attempt.unit.step.sandbox is not None or self.account is not None

    @property
    def max_size(self) -> int:
        return self._writer.view.limits.value_size

    @property
    def idempotency_key(self) -> str:
        return calls.own_key(self._attempt) or ledger.default_key(self._state, self._attempt.unit.slot())

    @property
    def has_business_key(self) -> bool:
        return self._attempt.unit.step.idempotency_key is not None

    @property
    def spent(self) -> float | None:
        return self._attempt.unit.cost

    def now(self) -> float:
        return self._writer.now()

    def remaining(self) -> float:
        return max(0.0, self._attempt.deadline - time.monotonic())

    def on_stop(self, callback: Callable[[], None]) -> AbstractContextManager[None]:
        return self._attempt.on_stop(callback)

    def raise_if_stopped(self) -> None:
        if self._attempt.stop is not None:
            raise self._attempt.stop_error()

    def start_process(self, program: Program) -> Process:
        from whyflow.runtime.attempts.processes import Processes

        self.processes = self.processes or Processes(self._attempt, self.files)
        return self.processes.start(program, self)

    def new_workspace(self) -> Workspace:
        return self._own_workspaces().make()

    def workspace(self, of: str | None = None, *, rebuild: bool = False) -> Workspace:
        return self._own_workspaces().find(of, rebuild)

    def keep_recipe(self, recipe: Json) -> None:
        self._own_workspaces().keep_recipe(recipe)

    def recipe(self) -> Json:
        return self._own_workspaces().recipe()

    def _own_workspaces(self) -> Workspaces:
        from whyflow.runtime.attempts.workspaces import Workspaces

        if self._workspaces is None:
            self._workspaces = Workspaces(self._attempt)
            self.files.closers.append(self._workspaces.close)
        return self._workspaces

    def remember(self, key: str, compute: Callable[[], Json], *, checkpoint: bool = False) -> Json:
        operation = operations.checkpoint if checkpoint else operations.remember
        return operation(self._acting(), self._key(key), compute)

    def write(
        self,
        key: str,
        send: Callable[[str], Json],
        *,
        connector: str,
        input: Json = None,
        idempotent: bool = False,
    ) -> Json:
        def call(idempotency_key: str) -> Json:
            with self._attempt.call_on(connector):
                return send(idempotency_key)

        key = self._key(key)
        write = writes.Write(key, key, call, connector, input, idempotent)
        return writes.make(self._acting(), write, self.reconcile)

    def leave_receipt(self, receipt: Json) -> None:
        receipts.leave(self._acting(), receipt)

    def call_tool(self, key: str, tool: Tool, arguments: Json, *, group: str | None = None) -> Json:
        key = self._key(key)
        return calls.call_tool(self._acting(), self, key, tool, as_json(arguments), group, self.reconcile)

    def refuse_call(
        self, key: str, name: str, arguments: Json, reason: str, *, group: str | None = None
    ) -> None:
        calls.refuse_call(self._acting(), self._key(key), name, arguments, reason, group)

    def sleep_until(self, key: str, moment: float) -> None:
        operations.sleep_until(self._acting(), self._key(key), moment)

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
        asking = requests.Asking(
            "approval", title, approvers, expires, notify, remind, details, None, quorum, self_approval
        )
        return requests.request(self._acting(), self._key(key), asking)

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
        asking = requests.Asking("question", title, approvers, expires, notify, remind, schema=schema)
        return requests.request(self._acting(), self._key(key), asking)

    def receive(
        self, key: str, event: str | None, *, schema: Json = None, expires: float = EVENT_EXPIRY
    ) -> Json:
        from whyflow.runtime.attempts.receiving import receive

        return receive(self._acting(), self._key(key), event, schema, expires)

    def callback(self, event: str) -> str:
        from whyflow.runtime.attempts.receiving import callback

        return callback(self._attempt, event)

    def emit(self, event: str, data: Json = None) -> bool:
        from whyflow.runtime.attempts.receiving import emit

        return emit(self._acting(), event, data, self.idempotency_key)

    def run_child(self, key: str, inputs: Json, *, file: str | None = None, name: str | None = None) -> Json:
        return children.run_child(self._acting(), self._key(key), inputs, file, name)

    def describe_child(self, *, file: str | None = None, name: str | None = None) -> Json:
        return children.describe_child(self._attempt, file, name)

    def connection(self, name: str) -> Connection:
        return self._attempt.resources.connection(name)

    def tools(self, pattern: str) -> list[Tool]:
        return self._attempt.resources.tools(pattern)

    def send_call(self, tool: Tool, arguments: Json) -> Json:
        return calls.send_call(self._attempt, self, tool, as_json(arguments))

    def logged_call(self, connection: Connection | None = None) -> AbstractContextManager[Call]:
        name = connection.name if connection else None
        return calls.logged(self._attempt, name, calls.own_key(self._attempt))

    @contextmanager
    def take_turn(self, connection: Connection) -> Iterator[None]:
        with self._acting().permit_for(connection.name), self._attempt.call_on(connection.name):
            yield

    def keep_artifact(self, name: str, source: FileSource, type: str | None = None, size: int = 0) -> Json:
        return self.files.keep(name, source, type, size)

    def artifact_folder(self) -> AbstractContextManager[Path]:
        return self.files.folder()

    def artifact(self, value: Json) -> StepArtifact | None:
        return self.files.find(value)

    def with_paths(self, value: Json) -> Json:
        return self.files.with_paths(value)

    def log(self, text: str, stream: str = "log") -> None:
        attempt = self._attempt
        if attempt.log is None:
            with attempt.recording():
                size = self._writer.view.limits.log_size
                attempt.log = attempt.log or logs.Log(attempt.unit, self._writer.run_tree.redactor, size)
        attempt.log.write(text, stream, attempt.resources.rules)

    def note(self, key: str, kind: str, data: Json) -> None:
        attempt, key = self._attempt, self._key(f"note:{key}")
        with attempt.recording():
            if key not in attempt.unit.operations:
                plain = operations.checked(attempt, data, "A note")
                attempt.record(ev.Noted(*attempt.here, key, kind, plain))

    def report_cost(self, usd: float | None, *, model: str | None = None, **tokens: int) -> None:
        counts = {kind: int(number) for kind, number in tokens.items()}
        with self._attempt.recording():
            price = None if usd is None else as_json(float(usd))
            shown = model and self._writer.run_tree.redactor.text(model)
            self._attempt.record(ev.CostReported(*self._attempt.here, price, shown, counts))

    def hide(self, secret: str) -> None:
        self._writer.run_tree.add_secret(secret)

    def mask(self, value: Json, replace: Callable[[Json], str] | None = None) -> Json:
        rules = self._attempt.resources.rules
        if replace is None and rules is not None and rules.everything:
            return HIDDEN
        return self._writer.run_tree.redactor.value(value, without_everything(rules), replace)

    def _acting(self) -> Attempt:
        return self._attempt

    def _key(self, key: str) -> str:
        return operations.stored_key(self._attempt, key)

    def reconcile(
        self, entry: Entry, verify: Callable[[], Reconciled | None] | None = None
    ) -> Reconciled | None:
        """Ask the plugins what became of a write in doubt. Not part of the protocol."""
        registry, attempt = self._writer.host.registry, self._attempt
        if verify is None and not registry.implements("whyflow_reconcile_effect"):
            return None
        asking = Attempt(self._writer, attempt.unit, attempt.node, attempt.resources)
        asking.serves, asking.deadline = attempt, time.monotonic() + RECONCILE_SECONDS
        known = attrs.evolve(
            ledger.ledger_entry(self._state, entry),
            state="in_doubt",
            receipt=receipts.of(entry),
            verify=verify,
        )
        ctx = ReadingContext(asking)
        try:
            found = registry.first("whyflow_reconcile_effect", entry=known, ctx=ctx)
            return Reconciled(bool(found.happened), as_json(found.output)) if found is not None else None
        except (ValueError, AttributeError):
            return None
        finally:
            ctx.close()


class ReadingContext(AttemptContext):
    """The context of a reconciler."""

    def _acting(self) -> Attempt:
        raise RuntimeError("A reconciler can't use the context's operations.")
