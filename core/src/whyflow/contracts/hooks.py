"""The hooks that a plugin may implement. Name only the parameters that you need."""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from whyflow.contracts.artifacts import ArtifactStore
    from whyflow.contracts.connectors import Call, Connector
    from whyflow.contracts.context import Context
    from whyflow.contracts.deferred import Deferred
    from whyflow.contracts.engine import EngineReader
    from whyflow.contracts.nodes import Explanation, LedgerEntry, NodeType, Outcome, Reconciled
    from whyflow.contracts.services import SecretProvider, Service, Trigger
    from whyflow.contracts.store import Store, StoreType
    from whyflow.contracts.words import FailureCode, Hint
    from whyflow.expressions import Condition
    from whyflow.failures import FailureRecord
    from whyflow.values import Json


API_VERSION = 1

hookspec = pluggy.HookspecMarker("whyflow")
hookimpl = pluggy.HookimplMarker("whyflow")


@hookspec
def whyflow_node_types() -> list[NodeType | Deferred[NodeType]]:
    """Add kinds of step."""


@hookspec
def whyflow_connectors() -> list[Connector | Deferred[Connector]]:
    """Add types of connection."""


@hookspec
def whyflow_triggers() -> list[Trigger | Deferred[Trigger]]:
    """Add kinds of trigger."""


@hookspec
def whyflow_secret_providers() -> list[SecretProvider]:
    """Add places to look for secrets. They are asked after the environment and `.env`."""


@hookspec
def whyflow_stores() -> list[StoreType]:
    """Add databases, chosen by the scheme of `WHYFLOW_DATABASE`."""


@hookspec(firstresult=True)
def whyflow_artifact_store(store: Store) -> ArtifactStore | None:
    """Say where the artifacts of this database are kept. With no answer, they are in the home folder."""


@hookspec
def whyflow_services() -> list[Service]:
    """Add long-running parts for `whyflow serve` to start."""


@hookspec
def whyflow_settings() -> list[type]:
    """Add keys to `settings.yaml`: the fields of config classes, each with a default."""


@hookspec
def whyflow_failure_codes() -> list[FailureCode]:
    """Give failure codes their traits, which are stored with each failure."""


@hookspec
def whyflow_hints() -> list[Hint]:
    """Add advice for unknown names."""


@hookspec(firstresult=True)
def whyflow_call_command(call: Call) -> str | None:
    """Give a shell command that repeats a logged call, which is as its reader may see it."""


@hookspec(firstresult=True)
def whyflow_execute_node(node_type: NodeType, config: object, ctx: Context) -> Outcome | None:
    """Run one attempt. Wrap it for tracing, or return an outcome in its place for policy.

    A wait passes through wrappers as a `BaseException`; let it pass.
    """


@hookspec(firstresult=True)
def whyflow_explain_condition(condition: Condition) -> list[str] | None:
    """Word a condition: one sentence for each of its parts. The verdict stays as it is."""


@hookspec(firstresult=True)
def whyflow_explain_failure(failure: FailureRecord) -> Explanation | None:
    """Give title, fix and perhaps a better cause for one of the plugin's own failure codes."""


@hookspec(firstresult=True)
def whyflow_idempotency_key(entry: LedgerEntry) -> str | None:
    """Replace the default key, `entry.key`, of a write that has no business key. Asked once per write."""


@hookspec(firstresult=True)
def whyflow_reconcile_effect(entry: LedgerEntry, ctx: Context) -> Reconciled | None:
    """Find out whether a write in doubt happened. None, or any exception, means unknown.

    Use `ctx` for connections and reads; its operations aren't available here.
    """


@hookspec
def whyflow_log_effect(entry: LedgerEntry) -> None:
    """Be told of each change to the ledger after its commit. Best effort: the ledger is the record."""


@hookspec
def whyflow_observe_event(run: str, event: dict[str, Json], engine: EngineReader) -> None:
    """Be told of each event after its commit, redacted: `{type, at, step, item, ...}`. Don't block.

    `engine` is for reading only: the run may have begun in another process.
    """
