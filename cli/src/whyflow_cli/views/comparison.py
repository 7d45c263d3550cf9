"""How two runs differ, and how two versions do."""

from __future__ import annotations

from whyflow import reports
from whyflow_cli.display.lines import Part, Span, View, bold, dim, line
from whyflow_cli.display.tables import table
from whyflow_cli.views.words import brief, section, status_of

_DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))


def runs(found: reports.ComparisonReport) -> View:
    a, b = found["runs"]
    parted = found["diverged_at"]
    yield line(bold(f"{a} and {b} {found['headline']}"))
    for sentence in found["sentences"]:
        yield line(sentence, lead="  ")
    rows = [_step(each, parted["step"] if parted else None) for each in found["steps"]]
    yield from section("Steps", [table([["", dim(a), dim(b), None], *rows])])
    for name in ("inputs", "outputs"):
        rows = [
            [each["path"] or "(whole)", brief(each["a"], 40), brief(each["b"], 100)] for each in found[name]
        ]
        yield from section(name.title(), [table([["", dim(a), dim(b)], *rows])] if rows else [])


def _step(step: reports.ComparedStep, parted: str | None) -> list[Part]:
    statuses = [status_of(each) if each else dim("  not in its version") for each in (step["a"], step["b"])]
    other_data = step["a"] == step["b"] == "succeeded" and not step["same_data"]
    data = "other data" if step["differences"] or not step["hidden"] else "hidden, so not compared"
    remark = Span("← parted here", "bold yellow") if step["id"] == parted else dim(data * other_data)
    return [step["id"], *statuses, remark]


def versions(changes: reports.ChangesReport) -> View:
    for sentence in changes["sentences"] or ["They are the same."]:
        yield line(bold(sentence))
    for text in (changes["diff"], *(each["diff"] for each in (*changes["files"], *changes["children"]))):
        for row in ["", *text.splitlines()] if text else ():
            style = next((style for start, style in _DIFF_STYLES if row.startswith(start)), "")
            yield line(Span(row, style), fit="keep")
