"""The node of an undo that the file doesn't spell out: one that a plugin brings, or a request to a run."""

from __future__ import annotations

from functools import partial
from typing import Any

import attrs

from whyflow.builtin.nodes import CallTool
from whyflow.contracts.context import Context
from whyflow.contracts.nodes import NodeType, Target
from whyflow.failures import Failure
from whyflow.journal.undos import Undo
from whyflow.runtime.attempts import calls
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.undo.requests import ask
from whyflow.values import Json, as_json


def node_for(attempt: Attempt, undo: Undo) -> NodeType:
    if undo.is_written:
        return attempt.node
    # It reaches no further than the `workflow` or `tool` step that it stands in for.
    stand_in = partial(NodeType, attempt.node.name, Json, honours_account=attempt.node.honours_account)
    if (entry := undo.entry) is None:
        return stand_in(lambda config, ctx: ask(attempt, undo), effect="none")
    run = partial(_as_shipped, attempt, undo, attempt.node)
    if entry.started.operation:
        return stand_in(run, target=lambda _: Target(entry.started.connector))
    return attrs.evolve(
        attempt.node, run=run, effect="write", retry=None, simulate=None, verify=None, undo=None
    )


def _as_shipped(attempt: Attempt, undo: Undo, node: NodeType, config: Any, ctx: Context) -> Json:
    assert undo.entry is not None
    sent, result = undo.entry.started, as_json(undo.result)
    if sent.operation:
        config = CallTool(attempt.resources.tool(sent.input["tool"]), as_json(sent.input["arguments"]))
    if isinstance(config, CallTool) and (tool := config.name).undo is not None:
        with calls.logged(attempt, tool.connection, calls.own_key(attempt), tool, config.args) as call:
            return tool.undo(config.args, result, call, ctx)
    if node.undo is None:
        raise Failure("plugin_error", "Its plugin no longer brings an undo.", sent=False, retry="never")
    return node.undo(config, result, ctx)
