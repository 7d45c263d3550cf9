"""The plan of a project's publish, and what came of it."""

from __future__ import annotations

from collections import Counter

import whyflow
from whyflow import reports
from whyflow_cli.display.lines import BLANK, Block, Part, Span, View, bold, dim, line
from whyflow_cli.display.tables import table
from whyflow_cli.views import backtests
from whyflow_cli.views.words import TICK, count

_STYLES = {"new": "green", "changed": "yellow", "deleted": "red", "blocked": "red", "missing": "yellow"}
_MOST_FILES = 10
_LACKS = {
    "secrets": ("secret", "Steps that read one fail until it is set for the workers."),
    "plugins": ("plugin", "Nothing can be published until each is installed there."),
    "labels": ("label", "Runs wait until a worker is started with `serve --label`."),
}


def plan(report: reports.ProjectReport) -> View:
    target = f", target {report['target']}" if report["target"] else ""
    held = f"{count(report['files'], 'file')}, {whyflow.size_text(report['size'])}"
    yield line(
        bold(report["project"] or ""), target, dim(f"  {origin(report['commit'], report['dirty'])}  {held}")
    )
    yield BLANK
    yield table(map(_row, report["workflows"]), ["workflow", "change", "version", ""])
    if any(each["previous"] for each in report["workflows"]):
        yield from _files(report["changed_files"])
    for each in report["workflows"]:
        if (played := each["backtest"]) and played["played"]:
            yield BLANK
            yield from backtests.summary(played, each["path"])
    yield from _lacks(report["lacks"])
    yield BLANK
    yield _outcome(report)


def origin(commit: str | None, dirty: bool) -> str:
    return f"commit {commit[:10]}{' with edits' * dirty}" if commit else "no commit"


def _row(entry: reports.PlannedWorkflow) -> list[Part]:
    change, numbers = entry["change"], dict.fromkeys(filter(None, (entry["previous"], entry["version"])))
    remark = "It stays live. --delete-missing deletes it." if change == "missing" else ""
    return [
        bold(entry["workflow"]),
        Span(change, _STYLES[change]) if change in _STYLES else dim(change),
        " → ".join(f"v{each}" for each in numbers),
        dim(remark or " ".join(entry["sentences"])),
    ]


def _files(changed: list[reports.ChangedFile]) -> View:
    yield from [BLANK] if changed else ()
    for each in changed[:_MOST_FILES]:
        yield line(dim(f"{each['change']:<8}"), each["path"], lead="  ")
    if len(changed) > _MOST_FILES:
        yield line(dim(f"and {count(len(changed) - _MOST_FILES, 'other file')}"), lead="  ")


def _lacks(lacks: reports.Lacking) -> View:
    lists = [lacks["secrets"], lacks["plugins"], lacks["labels"]]
    yield from [BLANK] if any(lists) else ()
    for names, (noun, effect) in zip(lists, _LACKS.values(), strict=True):
        if names:
            what = f"The server lacks the {noun}{'s' * (len(names) > 1)} {whyflow.listing(names, most=50)}. "
            yield line(Span(what, "yellow"), dim(effect))


def _outcome(report: reports.ProjectReport) -> Block:
    counts = Counter(each["change"] for each in report["workflows"])
    told = ", ".join(f"{counts[each]} {each}" for each in ("new", "changed", "deleted") if counts[each])
    if not report["published"]:
        return line(f"Nothing was published. The plan: {told}." if told else "Nothing was published.")
    tests = sum(len(each["tests"]) for each in report["workflows"])
    passed = dim(f" {count(tests, 'test')} passed." * bool(tests))
    return line(f"Published: {told}." if told else "There was nothing to change.", passed, lead=TICK)
