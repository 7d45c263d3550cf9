"""The built-in node types, registered through the same hooks as any plugin's."""

from __future__ import annotations

from typing import Any

from whyflow.builtin.nodes import NODE_TYPES
from whyflow.contracts.context import Context
from whyflow.contracts.hooks import hookimpl
from whyflow.contracts.nodes import NodeType, Outcome
from whyflow.contracts.services import Service
from whyflow.failures import Failure


@hookimpl
def whyflow_node_types() -> list[NodeType]:
    return NODE_TYPES


@hookimpl
def whyflow_services() -> list[Service]:
    return [Service("worker", lambda engine, stop: engine.work(stop))]


@hookimpl(trylast=True)
def whyflow_execute_node(node_type: NodeType, config: Any, ctx: Context) -> Outcome:
    try:
        return Outcome(node_type.run(config, ctx))
    except Failure as failure:
        return Outcome(failure=failure)
