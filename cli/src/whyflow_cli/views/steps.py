"""All about one step, or one item of a loop."""

from __future__ import annotations

from whyflow import reports
from whyflow_cli.display.lines import (
    BLANK,
    Block,
    Part,
    Span,
    View,
    bold,
    command,
    dim,
    indented,
    joined,
    line,
)
from whyflow_cli.display.tables import facts, table
from whyflow_cli.views import artifacts, calls, cards, runs
from whyflow_cli.views.words import (
    brief,
    count,
    date,
    dated,
    item_text,
    mark,
    money,
    next_steps,
    place,
    section,
    status_of,
    time_of_day,
    tokens,
    took,
    value_section,
)

_FEW = 5
_MOST = 50
_MOST_LINES = 200


def whole(step: reports.StepReport, run: str) -> View:
    title = [bold(place(step["id"], step["item_path"])), step["name"], dim(step["type"])]
    yield line(joined(title), lead=mark(step["status"]), right=dim(f"run {run}"))
    yield from _standing(step, run)
    yield BLANK
    yield from indented([_about(step, run)])
    yield from value_section("Item", step["value"], _MOST_LINES)
    if found := step["condition"]:
        yield from section("Condition", [line(dim(found["source"])), *cards.condition(found)])
    yield from section("Misspelt?", [line(text) for text in step["near_misses"]])
    yield from section("Read", _rows([[each["path"], brief(each["value"])] for each in step["reads"]]))
    yield from value_section("Received", step["received"], _MOST_LINES)
    # A loop's output is that of its items, which are listed below.
    yield from value_section("Returned", None if step["loop"] else step["output"], _MOST_LINES)
    yield from section("Artifacts", artifacts.listing(step["artifacts"][:_MOST]) if step["artifacts"] else ())
    yield from section("Changed", _changes(step["changes"]))
    yield from _history(step)
    if step["failure"] and step["failure"]["detail"]:
        yield from value_section("Detail", step["failure"]["detail"], _MOST_LINES)


def _standing(step: reports.StepReport, run: str) -> View:
    asked = [wait for wait in step["waiting"] if wait["needs_person"]]
    if step["status"] == "failed" and step["failure"]:
        yield from cards.failure_card(step["failure"])
    elif asked:
        yield from cards.requests(asked, run)
    else:
        yield line(step["why"], lead="  ")
        yield from next_steps(step["waiting"][0]["actions"] if step["waiting"] else ())


def _about(step: reports.StepReport, run: str) -> Block:
    cause, wall = step["skip"] and step["skip"]["cause"], step["wall_seconds"]
    where = [run, step["id"], None if step["item"] is None else f"--item {item_text(step['item_path'])}"]
    return facts(
        ("why it ran", None if (step["ran_because"] or "") in step["why"] else step["ran_because"]),
        ("first cause", cause["text"] if cause and cause["step"] != step["id"] else None),
        ("started", dated(step["started_at"])),
        ("took", None if wall is None else f"{took(step['active_seconds'])} of work in {took(wall)}"),
        ("cost", joined([money(step["cost_usd"]), tokens(step["tokens"])])),
        ("effect", joined([step["effect"], Span("simulated" * step["simulated"], "magenta")])),
        ("reused", step["reused_from"] and f"from run {step['reused_from']}"),
        ("logs", command("logs", *where) if step["has_logs"] else None),
        ("messages", command("conversation", *where) if step["has_conversation"] else None),
    )


def _history(step: reports.StepReport) -> View:
    attempts = step["attempts"]
    if len(attempts) > max(1, len(step["polls"])):
        yield from section("Attempts", _rows([_attempt(each) for each in attempts]))
    yield from section("Rounds", _rows([_poll(each) for each in step["polls"]]))
    # Of a long loop, the items that need attention come first.
    items = step["items"]
    if len(items) > _MOST:
        items = sorted(items, key=lambda each: each["status"] in ("succeeded", "skipped"))
    yield from section("Items", _rows([_item(each) for each in items[:_MOST]], len(items)))
    yield from section("Steps", _rows([_inner_step(each) for each in step["steps"]]))
    yield from section("Decisions", _rows([_decision(each) for each in step["decisions"]]))
    yield from section("Writes", _writes(step["effects"]))
    yield from section("Calls", _rows([calls.row(each) for each in step["calls"]]))
    yield from section("Child runs", runs.children(step["children"]))
    notes = [each for each in step["notes"] if each["kind"] in ("remark", "activity")]
    yield from section("Notes", _rows([[dim(time_of_day(each["at"])), str(each["data"])] for each in notes]))


def _rows(rows: list[list[Part]], total: int = 0) -> View:
    if rows:
        yield table(rows[:_MOST])
    if (rest := max(total, len(rows)) - _MOST) > 0:
        yield line(dim(f"… and {rest:,} more, which --json lists"))


def _writes(entries: list[reports.EffectReport]) -> View:
    """Of many, those that went as they should are only counted."""
    odd = [each for each in entries if len(entries) <= _FEW or each["state"] != "done"]
    rows: list[list[Part]] = []
    if made := len(entries) - len(odd):
        rows.append([status_of("done"), count(made, "write")])
    yield from _rows(rows + [[status_of(each["state"]), each["text"]] for each in odd])


def _gist(failure: reports.BriefFailure) -> Part:
    return [Span(failure["code"], "red"), "  ", failure.get("gist", failure["title"])]


def _attempt(attempt: reports.AttemptReport) -> list[Part]:
    return [
        dim(str(attempt["number"])),
        status_of(attempt["status"]),
        dim(time_of_day(attempt["started_at"])),
        took(attempt["active_seconds"]),
        money(attempt["cost_usd"]),
        attempt["failure"] and _gist(attempt["failure"]),
    ]


def _poll(poll: reports.PollReport) -> list[Part]:
    met = poll["condition"] and poll["condition"]["result"]
    return [
        dim(str(poll["number"])),
        Span("done", "green") if met else Span("not yet", "yellow"),
        took(poll["seconds"]),
        dim(f"{poll['collected']:,} collected" if poll["collected"] else ""),
        _gist(poll["failure"]) if poll["failure"] else brief(poll["output"], 100),
    ]


def _item(item: reports.ItemReport) -> list[Part]:
    gave = brief(item["output"], 100) if item["status"] == "succeeded" else dim(item["status"])
    return [
        [mark(item["status"]), dim(item_text(item["item_path"]))],
        str(item["label"] or "")[:30],
        "reused" if item["reused"] else took(item["active_seconds"]),
        money(item["cost_usd"]),
        _gist(item["failure"]) if item["failure"] else gave,
    ]


def _inner_step(step: reports.InnerStepReport) -> list[Part]:
    name = [mark(step["status"]), step["id"], dim(f" round {step['round']}" if step["round"] else "")]
    return [name, dim(step["type"]), *_item(step)[2:]]


def _decision(decision: reports.DecisionReport) -> list[Part]:
    said = decision["comment"] or (None if decision["value"] is None else brief(decision["value"]))
    return [
        status_of(decision["verdict"] or "waiting"),
        None if decision["item"] is None else f"item {item_text(decision['item_path'])}",
        decision["by"] and f"by {decision['by']}",
        dim(date(decision["at"])),
        joined([decision["title"], said]),
    ]


def _changes(changes: reports.DataChanges | None) -> View:
    if changes is None:
        return
    rows: list[list[Part]] = []
    for found, sign, style in ((changes["added"], "+", "green"), (changes["removed"], "-", "red")):
        rows += ([Span(f"{sign} {each['path']}", style), brief(each["value"], 100)] for each in found)
    for each in changes["changed"]:
        rows.append(
            [
                Span(f"~ {each['path']}", "yellow"),
                [brief(each["before"], 60), " → ", brief(each["after"], 60)],
            ]
        )
    yield from _rows(rows)
