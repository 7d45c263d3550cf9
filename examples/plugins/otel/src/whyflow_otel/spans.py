"""From run documents to spans. Only names, codes, counts and times are taken, and never a value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context

import whyflow

Document = dict[str, Any]

# A whole run's spans come at once, and a batching processor drops what its queue has no room for.
_FLUSH_EVERY = 512


class Exporter:
    def __init__(self, engine: whyflow.Engine, provider: trace.TracerProvider) -> None:
        self._engine = engine
        self._tracer = provider.get_tracer("whyflow")
        self._flush: Callable[[], object] = getattr(provider, "force_flush", lambda: None)
        self._count = 0

    def export(self, run: str) -> None:
        """One trace for a run and its descendants. A child is left to its topmost ancestor."""
        if self._engine.get(run, whole=False).summary["parent"] is None:
            self._run(self._engine.report(run), Context())

    def _run(self, run: Document, parent: Context) -> None:
        end = run["ended_at"] or run["updated_at"]
        facts = {key: run[key] for key in ("workflow", "version", "mode", "status", "cost_usd")}
        facts |= {
            "run": run["id"],
            "trigger": run["trigger"]["kind"],
            "active_seconds": run["active_seconds"],
        }
        span = self._start(f"run {run['workflow']}", parent, _ns(run["created_at"]), facts)
        for restart in run["restarts"]:
            span.add_event("restart", {"whyflow.reason": restart["reason"]}, _ns(restart["at"]))
        inside: dict[tuple[str, int | None], Context] = defaultdict(lambda: _under(span))
        for step in run["steps"]:
            if step["started_at"] or step["ended_at"]:
                inside |= self._step(step, _under(span), end)
        for call in run["calls"]:
            self._call(call, inside[call["step"], call["item"]])
        for child in run["child_runs"]:
            if not child["reused"]:
                self._run(self._engine.report(child["run"]), inside[child["step"], child["item"]])
        self._end(span, _ns(end), _code(run))

    def _step(self, step: Document, parent: Context, end: str) -> dict[tuple[str, int | None], Context]:
        """Returns what the calls and children of the step, and of each of its items, stand under."""
        facts = {key: step[key] for key in ("type", "status", "effect", "reused", "simulated", "cost_usd")}
        facts |= {"step": step["id"], "attempts": len(step["attempts"]) or None}
        span = self._start(f"step {step['id']}", parent, _ns(step["started_at"] or step["ended_at"]), facts)
        for wait in (each for each in step["spans"] if each["kind"] != "work"):
            began, ended = _ns(wait["started_at"]), _ns(wait["ended_at"] or end)
            about = {"whyflow.kind": wait["kind"], "whyflow.seconds": (ended - began) / 1e9}
            span.add_event("wait", about, began)
        inside: dict[tuple[str, int | None], Context] = {(step["id"], None): _under(span)}
        for item in (each for each in step["items"] if each["started_at"]):
            facts = {"step": step["id"], "item": item["index"], "status": item["status"]}
            below = self._start(f"item {step['id']}", _under(span), _ns(item["started_at"]), facts)
            inside[step["id"], item["index"]] = _under(below)
            self._end(below, _ns(item["ended_at"] or end), _code(item))
        self._end(span, _ns(step["ended_at"] or end), _code(step))
        return inside

    def _call(self, call: Document, parent: Context) -> None:
        facts = {key: call[key] for key in ("connection", "attempt", "sent", "status")}
        # An agent's model may ask for a tool that doesn't exist, and then the name is its own text.
        tool = call["tool"] if call["connection"] and call["sent"] else None
        name = f"call {call['connection']}.{tool}" if tool else f"call {call['method'] or 'tool'}"
        end = _ns(call["at"])
        span = self._start(name, parent, end - int(call["seconds"] * 1e9), facts, trace.SpanKind.CLIENT)
        self._end(span, end, call["failure"])

    def _start(
        self,
        name: str,
        parent: Context,
        at: int,
        facts: Document,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> trace.Span:
        attributes = {f"whyflow.{key}": value for key, value in facts.items() if value is not None}
        return self._tracer.start_span(name, parent, kind, attributes, start_time=at)

    def _end(self, span: trace.Span, at: int, failure: str | None) -> None:
        if failure is not None:
            span.set_status(trace.StatusCode.ERROR, failure)
            span.set_attribute("error.type", failure)
        span.end(at)
        self._count += 1
        if self._count % _FLUSH_EVERY == 0:
            self._flush()


def _under(span: trace.Span) -> Context:
    return trace.set_span_in_context(span, Context())


def _code(document: Document) -> str | None:
    return str(document["failure"]["code"]) if document["failure"] else None


def _ns(time: str) -> int:
    return round(whyflow.parse_time(time) * 1e6) * 1000
