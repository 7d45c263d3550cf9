"""The call log, one call with its attempts, and an agent's conversation."""

from __future__ import annotations

from whyflow import Json, reports
from whyflow_cli.display.lines import BLANK, Part, Span, View, bold, command, dim, indented, joined, line
from whyflow_cli.display.tables import facts, table
from whyflow_cli.views.words import (
    CROSS,
    TICK,
    ago,
    brief,
    dated,
    item_text,
    money,
    place,
    section,
    time_of_day,
    tokens,
    took,
    value,
    value_section,
    workflow_of,
)

_ROLES = {"system": "bold dim", "user": "bold blue", "assistant": "bold magenta", "tool": "bold green"}


def _result(call: reports.CallReport) -> Part:
    if not call["sent"]:
        return [CROSS, Span("not sent", "red")]
    words = " ".join(str(each) for each in (call["status"], call["failure"]) if each) or "ok"
    return [CROSS, Span(words, "red")] if call["failure"] else [TICK, words]


def _target(call: reports.CallReport) -> Part:
    tool = call["tool"] and ".".join(filter(None, [call["connection"], call["tool"]]))
    return joined([tool, call["method"], call["url"]], " ")


def row(call: reports.CallReport) -> list[Part]:
    again = dim(f" (attempt {call['attempt']})" if call["attempt"] > 1 else "")
    return [Span(call["id"], "cyan"), _result(call), took(call["seconds"]), [_target(call), again]]


def listing(calls: list[reports.CallReport]) -> View:
    several = len({call["run"] for call in calls}) > 1
    rows = (
        [
            *row(call)[:-1],
            dim(ago(call["at"])),
            call["workflow"] if several else None,
            place(call["step"], call["item_path"]),
            row(call)[-1],
        ]
        for call in calls
    )
    yield table(rows, ["call", "result", "took", "when", "workflow", "step", "to"], numbers={2})


def whole(call: reports.CallReport) -> View:
    yield line(bold(call["text"]), lead=CROSS if call["failure"] else TICK, right=dim(f"call {call['id']}"))
    shown = facts(
        ("to", _target(call)),
        (
            "from",
            joined(
                [workflow_of(call), f"{place(call['step'], call['item_path'])} ({call['step_type']})"], " › "
            ),
        ),
        (
            "run",
            joined(
                [
                    call["run"],
                    call["by"] and f"by {call['by']}",
                    call["on_behalf_of"] and f"on behalf of {call['on_behalf_of']}",
                    call["parent"] and f"child of {call['parent']}",
                ]
            ),
        ),
        ("at", dated(call["at"])),
        ("took", took(call["seconds"]) if call["sent"] else None),
        ("reason", call["reason"] if call["sent"] else None),
        ("repeat it", command("call", call["id"], "--curl") if call["curl"] else None),
    )
    yield from indented([shown])
    if not call["sent"]:
        faults = [[each["parameter"], each["expected"], brief(each["given"])] for each in call["faults"]]
        yield from section(
            "Why not sent", [line(call["why_not_sent"]), table(faults, ["parameter", "expected", "given"])]
        )
    for name in ("arguments", "request", "response"):
        yield from value_section(name.title(), call[name], 200)
    if len(call["attempts"]) > 1:
        yield from section("Attempts", [table(_attempt(each, call) for each in call["attempts"])])


def _attempt(attempt: reports.CallReport, shown: reports.CallReport) -> list[Part]:
    number = f"{'›' if attempt['id'] == shown['id'] else ' '} {attempt['attempt']}"
    return [number, *row(attempt)[:-1], attempt["why_not_sent"] or attempt["reason"]]


def conversation(talk: reports.ConversationReport) -> View:
    title = joined(
        [bold(place(talk["step"], talk["item_path"])), money(talk["cost_usd"]), tokens(talk["tokens"])]
    )
    yield line(title, right=dim(f"run {talk['run']}"))
    for message in talk["messages"]:
        yield BLANK
        yield from _message(message)


def _message(message: dict[str, Json]) -> View:
    """Unlike a report, a message has whatever fields its node type gave it."""
    role = str(message["role"] or "note")
    about = [
        "" if message["item"] is None else f"item {item_text(message['item_path'])}",
        message["model"] or "",
        tokens(message["tokens"]),
        money(message["cost_usd"]),
    ]
    failed = Span("failed", "red") if message.get("failed") else None
    yield line(
        joined([Span(role, _ROLES.get(role, "bold")), failed, *map(dim, about)]),
        right=dim(time_of_day(message["at"])),
    )
    if message["text"]:
        yield line(value(message["text"]), lead="  ")
    for each in message.get("tool_calls") or ():
        yield line(bold(str(each.get("name"))), " ", value(each.get("arguments")), lead=dim("  → "))
