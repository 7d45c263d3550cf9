"""The verify and the undo that a node type or a tool brings for its own writes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from whyflow import lazy
from whyflow.contracts.connectors import Tool
from whyflow.contracts.nodes import NodeType
from whyflow.journal import events as ev
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.workflow.definition import Verify

if TYPE_CHECKING:
    from whyflow.builtin import nodes
else:
    nodes = lazy.module("whyflow.builtin.nodes")

_USUAL = Verify()


def maker(attempt: Attempt) -> NodeType | Tool:
    """What makes a step's own write, and so may bring them."""
    return attempt.config.name if isinstance(attempt.config, nodes.CallTool) else attempt.node


def declare(attempt: Attempt, write: ev.EffectStarted, tool: Tool | None = None) -> None:
    """Note in a write's entry how it can be verified, and whether it can be undone without an `undo`."""
    if (undo := attempt.unit.undo) is not None and not undo.is_written:
        return  # It has the config of the write that it reverses, whose verify says nothing of it.
    made_by: NodeType | Tool | None = tool if write.operation else maker(attempt)
    if made_by is None or not (write.operation or attempt.effect in ("write", "idempotent")):
        return
    write.undoable = made_by.undo is not None
    verify = None if write.operation else attempt.unit.step.verify
    if verify is not None or made_by.verify is not None:
        write.watch = _watch(attempt, verify or _USUAL)


def _watch(attempt: Attempt, verify: Verify) -> ev.Lookout:
    holder, now = attempt.writer.holder, attempt.writer.now()
    return ev.Lookout(holder.id, now + attempt.timeout + holder.seconds, verify.look_for, verify.resend_after)
