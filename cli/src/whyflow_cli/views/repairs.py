"""The plan of a retry or rerun, and the results of tests."""

from __future__ import annotations

from whyflow_cli.display.lines import BLANK, Span, View, bold, command, dim, joined, line, prose
from whyflow_cli.views.words import CROSS, TICK, Document, count


def plan(found: Document) -> View:
    title, *rest = found["lines"]
    yield line(bold(title), lead=Span("↻ ", "blue"))
    for text in rest:
        if text in found["reasons"]:
            yield line(prose(text, "yellow"), lead=Span("  ! ", "bold yellow"))
        else:
            label, colon, steps = text.partition(": ")
            yield line([dim(label + colon), steps] if colon else text, lead="  ")


def tests(results: list[Document]) -> View:
    for each in results:
        yield line(
            each["name"],
            lead=TICK if each["passed"] else CROSS,
            right=each["run"] and dim(f"run {each['run']}"),
        )
        for text in each["mismatches"]:
            yield line(prose(text), lead="    ")
        if each["run"] and not each["passed"]:
            yield line(command("show", each["run"]), lead=dim("    See: "))
    failed = sum(not each["passed"] for each in results)
    passed = len(results) - failed
    yield BLANK
    yield line(
        joined(
            [
                Span(f"{count(failed, 'test')} failed" * bool(failed), "bold red"),
                Span(f"{count(passed, 'test')} passed" * bool(passed), "bold green"),
            ]
        )
    )
