"""Lists of runs, one whole run, its timeline and its ledger."""

from __future__ import annotations

from typing import TypeGuard

from whyflow import reports, to_text
from whyflow_cli.display.lines import BLANK, Block, Part, Span, View, command, dim, indented, joined, line
from whyflow_cli.display.tables import facts, table
from whyflow_cli.views import cards
from whyflow_cli.views.words import (
    ago,
    brief,
    count,
    date,
    dated,
    mark,
    money,
    next_steps,
    place,
    section,
    status_of,
    tokens,
    took,
    value,
    value_section,
    workflow_of,
)

_MOST = 10
_LEVELS = {"info": "", "warning": "yellow", "error": "red"}

_FOR = 24


def listing(runs: list[reports.Summary]) -> View:
    rows = (
        [
            Span(run["id"], "cyan"),
            Span("✓ handled failures", "yellow") if cards.went_on(run) else status_of(run["status"]),
            workflow_of(run),
            _stands_for(run),
            dim(ago(run["created_at"])),
            took(run["active_seconds"]) if run["started_at"] else None,
            money(run["cost_usd"]),
            run["why"],
        ]
        for run in runs
    )
    yield table(
        rows,
        ["run", "status", "workflow", "for", "started", "worked", "cost", "why"],
        numbers={5, 6},
        fit="cut",
    )


def _stands_for(run: reports.Summary) -> str:
    """The time of its schedule, led by `run.date` if that is another day than in UTC; or else its inputs."""
    if moment := run["scheduled_for"]:
        time = f"{moment[11:19].removesuffix(':00')} UTC"
        return f"{run['date']} {time}" if moment.startswith(run["date"]) else f"{run['date']} ({time})"
    inputs = run["inputs"] if isinstance(run["inputs"], dict) else {}
    plain = ((name, each) for name, each in inputs.items() if not isinstance(each, dict | list | None))
    text = " ".join(" ".join(f"{name}={to_text(each)[:_FOR]}" for name, each in plain).split())
    return text if len(text) <= _FOR else f"{text[: _FOR - 1]}…"


def whole(run: reports.RunReport) -> View:
    from whyflow_cli.views.waterfall import waterfall

    yield cards.headline(run)
    yield from cards.standing(run)
    yield BLANK
    yield waterfall(run)
    yield BLANK
    yield from indented([_about(run)])
    yield from section(
        "Inputs",
        [facts(*((name, brief(each)) for name, each in run["inputs"].items()))] if run["inputs"] else (),
    )
    if fired := run["fired_by"]:
        yield from value_section("Event, cut short" if fired["cut"] else "Event", fired["event"], 20)
    yield from value_section("Output", run["output"], 30)
    yield from section("Child runs", children(run["child_runs"]))


def _about(run: reports.RunReport) -> Block:
    origin, parent, wall = run["origin"], run["parent"], run["wall_seconds"]
    kind = run["trigger"]["kind"]
    worked = f"{took(run['active_seconds'])} of work in {took(wall)}" if wall is not None else None
    states = [each["state"].replace("_", " ") for each in run["effects"]]
    writes = ", ".join(f"{states.count(state):,} {state}" for state in dict.fromkeys(states))
    live = run["live_version"]
    return facts(
        (
            "started",
            joined([dated(run["started_at"]), run["by"] and f"by {run['by']}", kind * (kind != "manual")]),
        ),
        ("on behalf of", run["on_behalf_of"]),
        ("took", worked),
        ("cost", joined([money(run["cost_usd"]), tokens(run["tokens"])])),
        (
            "version",
            joined([run["version_note"], f"v{live} is live" if live not in (None, run["version"]) else None]),
        ),
        (
            "deleted",
            run["workflow_deleted_at"] and f"The workflow was deleted on {date(run['workflow_deleted_at'])}.",
        ),
        (
            "origin",
            origin
            and [
                f"a {origin['kind']} of {origin['run']}",
                origin["from_step"] and f", from {origin['from_step']}",
            ],
        ),
        ("parent", parent and f"{place(run['parent_step'], run['parent_item_path'])} of run {parent}"),
        ("fired by", f"run {after}" if (after := run["trigger"].get("run")) else None),
        ("retried as", ", ".join(run["retries"])),
        (
            "restarts",
            "\n".join(f"{date(each['at'])}: {each['reason'].replace('_', ' ')}" for each in run["restarts"]),
        ),
        ("writes", [writes, "  ", command("effects", run["id"])] if writes else "none"),
        ("calls", [f"{len(run['calls']):,}  ", command("calls", run["id"])] if run["calls"] else None),
    )


def children(found: list[reports.ChildReport]) -> View:
    rows = [
        [
            Span(each["run"], "cyan"),
            status_of(each["status"] or "running"),
            each["workflow"],
            dim(place(each["step"], each["item_path"])),
            joined([money(each["cost_usd"] if each["status"] else 0), "reused" * each["reused"]]),
        ]
        for each in found[:_MOST]
    ]
    if rows:
        yield table(rows)
    if len(found) > _MOST:
        yield line(dim(f"… and {len(found) - _MOST:,} more"))


def event(entry: reports.EventReport, lead: Part = None) -> View:
    status = entry["status"] or entry["run_status"]
    sign = (
        mark(status) if status else Span("! " if entry["level"] != "info" else "  ", _LEVELS[entry["level"]])
    )
    yield line(Span(entry["text"], _LEVELS[entry["level"]]), lead=[lead, sign])


def timeline(entries: list[reports.EventReport]) -> View:
    day = None
    for entry in entries:
        if day != (day := entry["at"][:10]):
            yield line(dim(f"{day}, UTC"))
        yield from event(entry, dim(f"{entry['at'][11:23]}  "))


def effects(entries: list[reports.EffectReport]) -> View:
    """A few are shown in full. Of more, only those in doubt are, below a table of all."""
    many = len(entries) > 3
    if many:
        yield table(map(_effect_row, entries), ["state", "step", "to", "key", "sent"], fit="cut")
    for number, entry in enumerate(each for each in entries if not many or each["state"] == "in_doubt"):
        if number or many:
            yield BLANK
        yield from _effect(entry)


def _effect_row(entry: reports.EffectReport) -> list[Part]:
    key = entry["key"] if entry["business_key"] else None
    return [
        status_of(entry["state"]),
        place(entry["step"], entry["item_path"]),
        entry["connector"],
        key,
        brief(entry["input"]),
    ]


def _effect(entry: reports.EffectReport) -> View:
    yield line(entry["text"], lead=mark(entry["state"]), right=dim(f"run {entry['run']}"))
    shown = facts(
        ("at", dated(entry["at"])),
        ("key", joined([entry["key"], dim("a business key" * entry["business_key"])])),
        ("entry", entry["entry"] if entry["operation"] else None),
        ("sends", count(entry["sends"], "time") if entry["sends"] > 1 else None),
        ("sent", None if entry["input"] is None else value(entry["input"], 12)),
        ("result", None if entry["output"] is None else brief(entry["output"])),
    )
    yield from indented([shown], 2)
    yield from next_steps(entry["actions"])


def keyed_writes(found: list[reports.KeyReport]) -> View:
    for each in found:
        yield from _effect(each) if _has_entry(each) else _outline(each)


def _has_entry(write: reports.KeyReport) -> TypeGuard[reports.EffectReport]:
    return "sends" in write


def _outline(write: reports.KeyReport) -> View:
    """What a pruned run leaves of a write with a business key."""
    text = f"The write of {write['step']} is {write['state'].replace('_', ' ')}."
    yield line(text, lead=mark(write["state"]), right=dim(f"run {write['run']}"))
    key = joined([write["key"], dim("a business key")])
    yield from indented([facts(("at", dated(write["at"])), ("key", key))], 2)


def evaluation(found: reports.Evaluation) -> View:
    """The trace, which goes beside the value."""
    yield from indented(cards.condition(found["condition"]))
    yield from indented([table([dim("read"), each["path"], brief(each["value"])] for each in found["reads"])])
