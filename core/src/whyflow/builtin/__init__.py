"""The built-in node types and defaults, registered through the same hooks as any plugin's."""

from __future__ import annotations

from typing import Any

import attrs

from whyflow.contracts.context import Context
from whyflow.contracts.deferred import Deferred
from whyflow.contracts.hooks import hookimpl
from whyflow.contracts.nodes import LedgerEntry, NodeType, Outcome, Reconciled
from whyflow.contracts.services import Service
from whyflow.expressions import Condition
from whyflow.failures import Failure


@hookimpl
def whyflow_node_types() -> list[Deferred[NodeType]]:
    return [Deferred(["set", "fail", "wait", "workflow", "tool", "receive", "emit"], _node_types)]


def _node_types() -> list[NodeType]:
    """They reach the outside only through their context, which keeps to the account."""
    from whyflow.builtin.events import EVENT_NODE_TYPES
    from whyflow.builtin.nodes import NODE_TYPES

    return [attrs.evolve(each, honours_account=True) for each in (*NODE_TYPES, *EVENT_NODE_TYPES)]


@hookimpl
def whyflow_services() -> list[Service]:
    return [Service("worker", lambda engine, stop: engine.work(stop))]


@hookimpl(trylast=True)
def whyflow_execute_node(node_type: NodeType, config: Any, ctx: Context) -> Outcome:
    try:
        return Outcome(node_type.run(config, ctx))
    except Failure as failure:
        return Outcome(failure=failure)


@hookimpl(trylast=True)
def whyflow_explain_condition(condition: Condition) -> list[str]:
    """The sentences that were made as it was checked, which is when its values were at hand."""
    return [part.text for part in condition.parts]


@hookimpl(trylast=True)
def whyflow_idempotency_key(entry: LedgerEntry) -> str:
    """The key that is made of the run and the write's slot."""
    return entry.key


@hookimpl(trylast=True)
def whyflow_reconcile_effect(entry: LedgerEntry) -> Reconciled | None:
    """What the write's own `verify` finds. That it finds nothing is no answer: a request can arrive late."""
    return entry.verify() if entry.verify else None
