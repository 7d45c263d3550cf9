"""The plan of a retry or rerun, and the results of tests."""

from __future__ import annotations

from whyflow import reports
from whyflow_cli.display.lines import BLANK, Span, View, bold, command, dim, joined, line, prose
from whyflow_cli.views.words import CROSS, TICK, count


def plan(found: reports.PlanReport | reports.CausePlan | reports.UndoPlan | reports.BackfillPlan) -> View:
    for each in found["line_parts"]:
        if each["kind"] == "title":
            yield line(bold(each["text"]), lead=Span("↻ ", "blue"))
        elif each["kind"] == "reason":
            yield line(prose(each["text"], "yellow"), lead=Span("  ! ", "bold yellow"))
        else:
            yield line(dim(each["label"]), each["text"], lead="  ")


def _untaken(results: list[reports.CaseReport]) -> View:
    by_case = [{(each["step"], each["way"]): each["text"] for each in case["untaken"]} for case in results]
    texts = [
        text for first in by_case[:1] for key, text in first.items() if all(key in each for each in by_case)
    ]
    if texts:
        yield BLANK
        yield line(Span("No test takes these branches:", "yellow"))
        yield from (line(text, lead="  ") for text in texts)


def tests(results: list[reports.CaseReport]) -> View:
    yield from _cases(results)
    yield from _tally(results)


def tests_of_several(by_file: dict[str, list[reports.CaseReport]]) -> View:
    for file, results in by_file.items():
        yield line(Span(file, "bold"), dim(" has no tests." * (not results)))
        yield from _cases(results) if results else ()
    yield from _tally([each for results in by_file.values() for each in results])


def _cases(results: list[reports.CaseReport]) -> View:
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
    yield from _untaken(results)


def _tally(results: list[reports.CaseReport]) -> View:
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
