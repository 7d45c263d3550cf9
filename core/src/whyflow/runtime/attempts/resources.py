"""How one attempt reaches secrets, connections and tools."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from whyflow.configs import in_parts, structure
from whyflow.contracts.accounts import Account
from whyflow.contracts.connectors import Connection, Connector, Surroundings, Tool
from whyflow.contracts.nodes import Target
from whyflow.contracts.notifiers import Notifier
from whyflow.contracts.store import StoreError
from whyflow.expressions import Rendered, Scope, compile_template, render
from whyflow.failures import Failure, Invalid, Refused
from whyflow.journal.codec import dumps
from whyflow.journal.scope import run_value
from whyflow.journal.state import RunState
from whyflow.masking import MaskRules
from whyflow.runtime import accounts
from whyflow.runtime.attempts.connections import Opened
from whyflow.runtime.attempts.surroundings import check_connector, check_shared, completed
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.values import Json, to_text
from whyflow.words import suggestion
from whyflow.workflow.definition import ConnectionDefinition, Workflow


class Resources:
    """The secrets and connections of one attempt.

    `opened` has, for each connection in use, what names it among all runs, and its definition.
    `rules` grows by the masking rules of each connection that is used. `configs` has its settings.
    With `pretend`, as for a mocked step, nothing outside is asked. `pretended` says if it would have been.
    """

    def __init__(
        self, host: Host, state: RunState, run_tree: RunTree, rules: MaskRules | None, pretend: bool = False
    ) -> None:
        self._host = host
        self._state = state
        self._run_tree = run_tree
        self._pretend = pretend
        self._used: list[Opened] = []
        self.opened: dict[str, tuple[Json, ConnectionDefinition]] = {}
        self.configs: dict[str, Rendered] = {}
        self.closers: list[Callable[[], None]] = []
        self._account: Account | None = None
        self.rules = rules
        self.pretended = False

    @property
    def account(self) -> Account | None:
        """Asking may read the store and unpack a project, so not under the run's lock."""
        if self._account is None and (record := self._host.accounts.of_run(self._state)):
            unpacked(self._state.workflow)
            self._account = self._host.accounts.bounds(record, self._state.workflow)
        return self._account

    def secret(self, name: str) -> str:
        accounts.check_secret(self.account, name, self._state.workflow.secret_folders)
        return self._secret(name, self._state.workflow.secret_folders)

    def _shared_secret(self, name: str) -> str:
        if self.account is not None:
            # With a `.env` of its own, a project could send the admin's credential where it likes.
            return self._secret(name, (self._host.home,))
        return self._secret(name, self._state.workflow.secret_folders, (self._host.home,))

    def _secret(self, name: str, *places: tuple[Path, ...]) -> str:
        if self._pretend:
            self.pretended = True
            return f"stand-in-for-{name}"
        for folders in places:
            if value := self._host.find_secret(name, *folders):
                self._run_tree.add_secret(value)
                return value
        fix = f"Set {name} in the environment, or in {places[-1][-1] / '.env'}."
        message = f"The secret {name} is unset or empty."
        raise Failure("secret_missing", message, fix=fix, sent=False, retry="never")

    def connection(self, name: str) -> Connection:
        return self._open(name).connection

    def tool(self, name: str) -> Tool:
        if name.endswith(".*"):
            raise _unknown_tool(f"{name} names several tools, and one is needed here.")
        return self.tools(name)[0]

    def tools(self, pattern: str) -> list[Tool]:
        connection, _, name = pattern.partition(".")
        if self._pretend and self._connector(self._find(connection)[0]).remote_tools:
            self.pretended = True
            return [Tool(name, lambda *_: None, connection=connection)]
        tools = self._open(connection).tools()
        if name == "*":
            return list(tools.values())
        if name not in tools:
            raise _unknown_tool(f"The connection {connection} has no tool {name}.", suggestion(name, tools))
        return [tools[name]]

    def _find(self, name: str) -> tuple[ConnectionDefinition, Surroundings]:
        workflow, limit = self._state.workflow, self._host.settings.limits.value_size
        if name in workflow.connections:
            return workflow.connections[name], surroundings_of(workflow, name, limit)
        check_shared(self.account, name)
        try:
            settings = self._host.fresh_settings()
        except Invalid as invalid:
            raise _cannot_open(f"The settings have problems:\n{invalid.message}") from None
        if name not in settings.connections:
            known = [*workflow.connections, *settings.connections]
            raise _cannot_open(f"There is no connection named {name}.", suggestion(name, known))
        return settings.connections[name], Surroundings(name, self._host.home, settings.files, limit)

    def _connector(self, definition: ConnectionDefinition) -> Connector:
        if (connector := self._host.registry.connectors.get(definition.type)) is None:
            raise _cannot_open(f"No installed plugin has the connection type {definition.type}.")
        return connector

    def _open(self, name: str) -> Opened:
        definition, surroundings = self._find(name)
        connector, account, workflow = self._connector(definition), self.account, self._state.workflow
        check_connector(account, connector)
        if definition.mask is not None:
            self._run_tree.redactor.check(definition.mask)
            self.rules = definition.mask.merged(self.rules)
        secret = self.secret if name in self._state.workflow.connections else self._shared_secret
        scope = Scope(
            {
                "inputs": self._state.created.inputs,
                "run": run_value(self._state),
                **self._state.workflow.fixed_roots,
            },
            secret=secret,
        )
        with _blaming(name):
            config = render(compile_template(definition.config), scope, in_parts(connector.config))
            for value in config.from_secrets:
                self._run_tree.redactor.add_derived(value)
            self.configs[name] = config

            def open() -> Connection:
                trusted = name not in workflow.connections
                around = completed(self._host, workflow, surroundings, account, trusted=trusted)
                connection = connector.open(structure(connector.config, config.value, self), around)
                connection.name, connection.type = name, definition.type
                connection.code_arguments = connector.code_arguments
                if isinstance(connection, Notifier):
                    connection.person = definition.person
                return connection

            place = (account, surroundings.folder, *surroundings.files.items())
            identity = (name, definition.type, definition.person, dumps(config.value), *place)
            self._used.append(opened := self._host.connections.acquire(identity, open))
        if not self._pretend:
            # Two projects may each have a `billing`, with an account of their own at the same address.
            owner = [self._state.created.project] if name in self._state.workflow.connections else None
            leads_to = opened.connection.destination or definition.config
            self.opened[name] = [owner, name, definition.type, leads_to], definition
        return opened

    def reach(self, target: Target) -> None:
        """Steps that go to one destination without a connection share it as if it were one with no name."""
        if target.destination is not None:
            identity: Json = [[self._state.created.project], "", target.connector, target.destination]
            self.opened[""] = identity, ConnectionDefinition(target.connector, None)

    def close(self) -> None:
        # Emptied first: the thread of a preparation that was cut short may be closing them too.
        used, self._used = self._used, []
        for close in self.closers:
            close()
        for opened in used:
            self._host.connections.release(opened)


def unpacked(workflow: Workflow) -> Path | None:
    """The read-only copy of a version that holds files. A step fails if that can't be had."""
    try:
        return workflow.root if workflow.holds_files else None
    except StoreError:
        raise  # No fault of the step's: the run goes on when the database does.
    except Refused as refused:
        raise Failure("folder_missing", refused.message, fix=refused.hint, sent=False) from None


def surroundings_of(workflow: Workflow, name: str, limit: int) -> Surroundings:
    """Those of a connection that the workflow or its project declares."""
    folder, files = workflow.folder, workflow.files
    if workflow.within and name in workflow.within.connections:
        folder, files = workflow.root, workflow.within.files
    if not workflow.holds_files:
        return Surroundings(name, folder, files, limit)
    from whyflow.processes.read_only import give_up_writing

    return Surroundings(
        name, folder, files, limit, workflow.data_folder, lambda: give_up_writing(workflow.root)
    )


@contextlib.contextmanager
def _blaming(connection: str) -> Iterator[None]:
    """A fault here lies in the connection, so it must not point at the step's own fields."""
    try:
        yield
    except Failure as failure:
        message = f"In the connection {connection}: {failure.message}"
        raise Failure(failure.code, message, fix=failure.fix, sent=False, retry=failure.retry) from None


def _cannot_open(message: str, fix: str = "") -> Failure:
    return Failure("connection_failed", message, fix=fix, sent=False, retry="never")


def _unknown_tool(message: str, fix: str = "") -> Failure:
    return Failure("unknown_tool", message, fix=fix, sent=False, retry="never")


def load_secrets(host: Host, run_tree: RunTree, workflow: Workflow, inputs: dict[str, object]) -> None:
    """Know every secret that a version names, so that one which turns up unasked is hidden too."""
    if not (workflow.secrets or workflow.children or host.settings.secrets or inputs):
        return
    shared = [
        (name, folders)
        for name in host.settings.secrets
        for folders in (workflow.secret_folders, (host.home,))
    ]
    for name, folders in (*_named_secrets(workflow), *shared):
        # A provider's fault is reported by the step that needs the secret.
        with contextlib.suppress(Exception):
            if value := host.find_secret(name, *folders):
                run_tree.add_secret(value)
    for name, declared in workflow.inputs.items():
        given = inputs.get(name)
        if declared.secret and given not in (None, "") and not isinstance(given, bool):
            run_tree.add_secret(to_text(given))


def _named_secrets(workflow: Workflow) -> Iterator[tuple[str, tuple[Path, ...]]]:
    yield from ((name, workflow.secret_folders) for name in workflow.secrets)
    for child in workflow.children.values():
        yield from _named_secrets(child)
