"""A plugin that replays a node after each of its operations, to show up code that isn't safe to repeat."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from whyflow import builtin
from whyflow.contracts.context import Context
from whyflow.contracts.hooks import hookimpl
from whyflow.contracts.nodes import NodeType, Outcome
from whyflow.failures import Failure
from whyflow.journal.events import Wait
from whyflow.runtime.attempts.attempt import Suspend

_OPERATIONS = frozenset(
    {"remember", "write", "call_tool", "refuse_call", "sleep_until", "approve", "ask", "receive", "run_child"}
)


class Replaying:
    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()

    @hookimpl
    def whyflow_execute_node(self, node_type: NodeType, config: Any, ctx: Context) -> Outcome:
        return builtin.whyflow_execute_node(node_type, config, cast("Context", _Context(ctx, self._seen)))


class _Context:
    def __init__(self, ctx: Context, seen: set[tuple[str, str]]) -> None:
        self._ctx = ctx
        self._seen = seen

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._ctx, name)
        return self._replayed(found) if name in _OPERATIONS else found

    def _replayed(self, operation: Callable[..., Any]) -> Callable[..., Any]:
        def call(key: str, *arguments: Any, **options: Any) -> Any:
            try:
                result = operation(key, *arguments, **options)
            except Failure:
                self._replay_once(key)
                raise
            self._replay_once(key)
            return result

        return call

    def _replay_once(self, key: str) -> None:
        if (mark := (self._ctx.attempt_id, key)) not in self._seen:
            self._seen.add(mark)
            raise Suspend(Wait("timer", "wait", self._ctx.now()))
