"""Refusals, and problems in files and inputs."""

from __future__ import annotations

from collections.abc import Sequence

from whyflow import Invalid, Json, Problem, Refused
from whyflow_cli.display.lines import BLANK, Span, View, bold, dim, line, prose
from whyflow_cli.views.words import CROSS, count, excerpt


def refusal(refused: Refused) -> View:
    if isinstance(refused, Invalid):
        yield from problems(refused.problems)
        return
    yield line(prose(refused.message, "bold"), lead=CROSS)
    if refused.hint:
        yield line(prose(refused.hint), lead="  ")


def problems(found: Sequence[Problem]) -> View:
    for number, each in enumerate(found):
        if number:
            yield BLANK
        yield from _problem(each)
    if len(found) > 1:
        yield BLANK
        yield line(Span(f"{count(len(found), 'problem')}.", "bold red"))


def _problem(problem: Problem) -> View:
    place = ":".join(str(part) for part in (problem.file, problem.line, problem.column) if part)
    place = f"{place}: " if problem.file else ""
    yield line(Span(place, "cyan"), bold(problem.message), lead=CROSS, right=dim(problem.code))
    if problem.source_line.strip():
        yield excerpt(problem.source_line, problem.column, problem.width)
    if problem.hint:
        yield line(prose(problem.hint), lead="  ")


def problem_json(problem: Problem) -> dict[str, Json]:
    return {name: getattr(problem, name) for name in ("file", "line", "column", "code", "message", "hint")}


def refusal_json(refused: Refused) -> dict[str, Json]:
    found = refused.problems if isinstance(refused, Invalid) else ()
    error = {"code": refused.code, "message": refused.message, "hint": refused.hint}
    return {"error": error | {"problems": [problem_json(each) for each in found]}}
