"""How a run stands: its headline, the failure card, and what it waits for."""

from __future__ import annotations

from whyflow import command_text, reports
from whyflow_cli.display.lines import (
    BLANK,
    COMMAND,
    Line,
    Part,
    Span,
    View,
    bold,
    dim,
    indented,
    joined,
    line,
    prose,
)
from whyflow_cli.display.screen import without_colours
from whyflow_cli.display.tables import facts
from whyflow_cli.views.words import brief, dated, excerpt, mark, next_steps, place, took, value

_MOST = 5
_LABELS = {"met": "green", "unmet": "red"}
_VERDICTS = {True: Span("yes  ", "green"), False: Span("no   ", "red"), None: dim("-    ")}


def went_on(run: reports.Summary) -> bool:
    """Whether it succeeded with handled failures."""
    return run["status"] == "succeeded" and bool(run["handled_failures"])


def headline(run: reports.Summary, tail: Part = None) -> Line:
    test = Span(" (test run)", "magenta") if run["mode"] == "test" else None
    lead = Span("✓ ", "yellow") if went_on(run) else mark(run["status"])
    handled = Span(", with handled failures", "yellow") if went_on(run) else None
    return line(bold(run["headline"]), tail, handled, test, lead=lead, right=dim(f"run {run['id']}"))


def outcome(run: reports.Summary) -> View:
    """What a followed run ends on."""
    yield headline(run, f" in {took(run['wall_seconds'])}" if run["status"] == "succeeded" else None)
    yield from standing(run)


def standing(run: reports.Summary) -> View:
    """Why it failed or what it waits for, and what to type."""
    failure = run["failure"] if run["ended_at"] else None
    asked = [wait for wait in run["waiting"] if wait["needs_person"]]
    if failure:
        yield from failure_card(failure)
    elif asked and run["status"] != "held":
        yield from requests(asked, run["id"])
        return
    elif run["why"]:
        yield line(prose(run["why"]), lead="  ")
    if run["held"] and run["held"]["hint"]:
        yield line(prose(run["held"]["hint"]), lead="  ")
    for entry in run["in_doubt"][:_MOST]:
        if entry["doubt"]:
            yield line(entry["text"], lead=["  ", mark("in_doubt")])
    if failure and (undo := run["undo"]):
        yield line(prose(undo["text"], "yellow" if undo["owed"] else ""), lead=["  ", mark("undone")])
    yield from _beside(failure, run["actions"])


def _beside(failure: reports.FailureReport | None, actions: list[reports.Action]) -> View:
    """The next steps, but for the one that a failure's card has named."""
    named = failure["actions"][:1] if failure else []
    return next_steps(each for each in actions if each not in named)


def failure_card(failure: reports.FailureReport) -> View:
    yield line(Span(failure["title"], "bold red"), lead="  ", right=dim(failure["code"]))
    where = joined([place(failure["step"], failure["item_path"]), failure["field"]], " › ")
    if failure["file"] and failure["line"]:
        yield line(Span(f"{failure['file']}:{failure['line']}", "cyan"), "  ", where, lead="  ")
    for each in failure["excerpts"]:
        yield excerpt(each["text"], each["start"] + 1, each["width"])
    yield line(without_colours(failure["cause"]).rstrip(), lead="  ")
    if failure["source"]:
        yield line(failure["source"], lead="  ")
    if failure["fix"]:
        yield line(_fix(failure), lead=["  ", Span("Fix: ", "bold green")])


def _fix(failure: reports.FailureReport) -> Part:
    """After long advice, the command gets a line of its own."""
    if not failure["actions"]:
        return prose(failure["fix"])
    gap = "" if not failure["advice"] else "\n" if len(failure["fix"]) > 72 else " "
    typed = Span(command_text(failure["actions"][0]), COMMAND)
    return [prose(failure["advice"]), gap, f"{failure['lead']} ", typed]


def requests(waits: list[reports.WaitReport], run: str) -> View:
    for number, wait in enumerate(waits[:_MOST]):
        if number:
            yield BLANK
        yield from request(wait, run, most_lines=12)
        yield from next_steps(wait["actions"])
    if len(waits) > _MOST:
        yield BLANK
        yield line(
            prose(f"{len(waits) - _MOST:,} more need a person. See them all: whyflow pending"), lead="  "
        )


def request(wait: reports.WaitReport, run: str, most_lines: int | None = None) -> View:
    """What a person needs in order to decide. `run` is the one that they are looking at."""
    child = f" of the child run {wait['run']}" if wait["run"] != run else ""
    if wait["title"] is None:
        yield line(wait["text"], dim(child and f" It is a step{child}."), lead="  ")
    else:
        what = "approval" if wait["kind"] == "approval" else "an answer"
        yield line(f"{place(wait['step'], wait['item_path'])}{child} waits for {what}:", lead="  ")
        yield line(Span(wait["title"], "bold yellow"), lead="    ")
    shown = facts(
        ("details", None if wait["details"] is None else value(wait["details"], most_lines)),
        (
            "data" if wait["kind"] == "event" else "answer",
            None if wait["schema"] is None else brief(wait["schema"], 400),
        ),
        ("deciders", ", ".join(wait["approvers"] or ())),
        ("not by", ", ".join(wait["starters"] or ())),
        ("approvals", _approvals(wait)),
        ("expires", dated(wait["expires_at"])),
        ("cause", wait["cause"]),
        ("sent", None if wait["input"] is None else value(wait["input"], most_lines)),
        ("key", wait["key"]),
    )
    yield from indented([shown], 4)


def _approvals(wait: reports.WaitReport) -> str | None:
    if (wait["quorum"] or 1) == 1:
        return None
    names = [vote["by"] or "" for vote in wait["votes"] or ()]
    return f"{len(names)} of {wait['quorum']}{': ' if names else ''}{', '.join(names)}"


def condition(found: reports.ConditionReport | None) -> View:
    for part in found["parts"] if found else ():
        yield line(part["text"], lead=_VERDICTS[part["result"]])


def why(answer: reports.WhyReport) -> View:
    yield line(bold(answer["headline"]), lead=mark(answer["status"]), right=dim(f"run {answer['run']}"))
    failure = answer["failure"]
    if failure:
        yield from failure_card(failure)
    # The card has told of the failure.
    lines = [each for each in answer["line_parts"] if each["kind"] != "failure"]
    if failure and lines:
        yield BLANK
    for each in lines:
        yield line(prose(each["text"]), lead=["  ", Span(each["label"], _LABELS.get(each["kind"], "dim"))])
    yield from _beside(failure, answer["actions"])


def pending(entries: list[reports.PendingReport]) -> View:
    for number, entry in enumerate(entries):
        if number:
            yield BLANK
        where = joined([bold(entry["workflow"]), place(entry["step"], entry["item_path"])], " › ")
        status = entry["kind"] if entry["kind"] in ("held", "in_doubt") else "waiting"
        yield line(where, lead=mark(status), right=dim(f"run {entry['run']}"))
        yield from request(entry, entry["run"], most_lines=12)
        yield from next_steps(entry["actions"])
