"""The installation, and the triggers that start its workflows."""

from __future__ import annotations

from whyflow import reports
from whyflow_cli.display.lines import (
    BLANK,
    Part,
    Span,
    View,
    bold,
    command,
    dim,
    indented,
    joined,
    line,
    prose,
)
from whyflow_cli.display.tables import facts
from whyflow_cli.views.words import CROSS, TICK, ago, date, dated, next_steps, section, value

_UNDELIVERED_SHOWN = 5


def status(found: reports.StatusReport) -> View:
    names = dict.fromkeys(["worker", "scheduler", *(each["service"] for each in found["services"])])
    # A token below admin is not told these.
    unfinished: int | None = found.get("unfinished")
    asking: int | None = found.get("needing_a_person")
    yield facts(
        ("home", found["home"]),
        ("database", found["database"]),
        *(
            (name, _processes([each for each in found["services"] if each["service"] == name]))
            for name in names
        ),
        ("unfinished runs", None if unfinished is None else f"{unfinished:,}"),
        (
            "needing a person",
            [Span(f"{asking:,}  ", "yellow"), command("pending")] if asking else "0" * (asking == 0),
        ),
    )
    if found["undelivered"]:
        yield BLANK
        yield from _undelivered(found["undelivered"])


def _undelivered(messages: list[reports.UndeliveredReport]) -> View:
    for each in messages[:_UNDELIVERED_SHOWN]:
        yield line(bold(f"A message to {each['connection']} is undelivered: "), each["about"], lead=CROSS)
        yield line(prose(each["error"]), lead="  ")
        yield line(
            dim(f"It has waited since {date(each['since'])}, and any daemon tries it again."), lead="  "
        )
    if more := len(messages[_UNDELIVERED_SHOWN:]):
        yield line(dim(f"And {more:,} more."), lead="  ")


def _troubles(found: list[reports.TroubleReport]) -> View:
    for each in found:
        lead = Span("! ", "yellow") if each["kind"] == "handled_failures" else CROSS
        yield line(
            bold(f"{each['title']}."), lead=lead, right=dim(f"run {each['run']}" if each["run"] else "")
        )
        yield line(prose(each["text"]), lead="  ")


def _processes(services: list[reports.ServiceReport]) -> Part:
    return [
        [
            "\n" * bool(number),
            Span("● ", "green"),
            f"process {each['pid']} on {each['machine']}" if each["pid"] else "running",
            f", with the labels {', '.join(each['labels'])}" if each["labels"] else "",
            dim(f", started {ago(each['since'])}"),
        ]
        for number, each in enumerate(services)
    ] or [dim("○ not running  "), command("serve")]


def triggers(found: list[reports.TriggerReport], firings: int) -> View:
    """With each one's last `firings`."""
    for number, trigger in enumerate(found):
        if number:
            yield BLANK
        state = Span("disabled" * (not trigger["enabled"]), "yellow")
        sign = CROSS if trigger["problem"] else Span("● ", "green") if trigger["enabled"] else dim("○ ")
        yield line(
            joined([[bold(trigger["workflow"]), dim(f" v{trigger['version']}")], trigger["kind"], state]),
            lead=sign,
        )
        written = (trigger["config"] or {}) | {key: trigger[key] for key in ("if", "key", "inputs")}
        shown = facts(
            *((key, value(each)) for key, each in written.items() if each not in (None, {})),
            ("problem", Span(trigger["problem"] or "", "red")),
            ("next", joined(map(dated, trigger["next"]), "\n")),
            ("fired", joined(map(_firing, trigger["firings"][:firings]), "\n") or dim("not yet")),
        )
        yield from indented([shown])


def _firing(firing: reports.FiringReport) -> Part:
    return [
        TICK if firing["started"] else Span("○ ", "yellow"),
        dim(date(firing["at"])),
        "  ",
        firing["text"],
    ]


def why_not_started(answer: reports.WhyNotStarted) -> View:
    yield from _troubles(answer["troubles"])
    yield from _undelivered(answer["undelivered"])
    if answer["troubles"] or answer["undelivered"]:
        yield BLANK
    partly = ", but not by every trigger" if answer["obstacles"] else ""
    fate = "will not start by itself" if answer["reason"] else f"starts by itself{partly}"
    yield line(
        bold(f"{answer['workflow']} {fate}."), lead=Span("! ", "yellow") if answer["obstacles"] else TICK
    )
    yield line(prose(answer["why"]), lead="  ")
    yield from next_steps(answer["actions"], later="  Then: ")
    yield from section("Firings", (line(_firing(each)) for each in answer["firings"][:10]))
