"""Workflows and their versions, and what publishing or deleting did."""

from __future__ import annotations

from whyflow import reports
from whyflow_cli.display.lines import Part, Span, View, bold, dim, joined, line
from whyflow_cli.display.tables import table
from whyflow_cli.views import backtests
from whyflow_cli.views.projects import origin
from whyflow_cli.views.words import TICK, ago, count, date, done, status_of


def listing(workflows: list[reports.WorkflowReport]) -> View:
    yield table(
        map(_row, workflows), ["workflow", "live", "latest", "triggers", "last run", "description"], fit="cut"
    )


def _row(workflow: reports.WorkflowReport) -> list[Part]:
    last = workflow["last_run"]
    live = Span(f"v{workflow['live']}", "green") if workflow["live"] else dim("none")
    return [
        bold(workflow["name"]),
        Span("deleted", "red") if workflow["deleted_at"] else live,
        f"v{workflow['latest']}",
        joined(
            [
                ", ".join(dict.fromkeys(workflow["triggers"])),
                Span("disabled" * (not workflow["enabled"]), "yellow"),
            ]
        ),
        last and [status_of(last["status"]), dim(f" {ago(last['created_at'])}")],
        dim(workflow["description"].strip().partition("\n")[0]),
    ]


def versions(found: list[reports.VersionEntry]) -> View:
    rows = (
        [
            [bold(f"v{each['version']}"), Span(" live" * each["live"], "green")],
            dim(date(each["created_at"])),
            each["author"],
            dim(ago(each["published_at"])),
            joined([each["note"], dim(_came_from(each))]),
        ]
        for each in found
    )
    yield table(rows, ["version", "saved", "by", "published", "note"])


def _came_from(version: reports.VersionEntry) -> str:
    if version["edit_of"]:
        return f"an edit of v{version['edit_of']}"
    return origin(version["commit"], version["dirty"]) if version["commit"] else ""


def published(found: reports.PublishReport) -> View:
    what = bold(f"{found['workflow']} v{found['version']}")
    how = f" is live, in place of v{found['previous']}." if found["previous"] else " is live."
    tests = f" {count(len(found['tests']), 'test')} passed." if found["tests"] else " It has no tests."
    yield line(what, how if found["changed"] else " was already live.", dim(tests), lead=TICK)
    if (played := found["backtest"]) and played["played"]:
        yield from backtests.summary(played, f"v{found['version']}")


def deleted(found: reports.DeletionReport) -> View:
    yield from done(f"Deleted the workflow {found['workflow']}. Its runs stay readable.")
    if found["unfinished"]:
        yield line(f"Not yet ended, and still going on: {count(found['unfinished'], 'run')}.", lead="  ")


def pruned(found: reports.PruneReport, dry_run: bool) -> View:
    yield from done(f"{'Would delete' if dry_run else 'Deleted'} {count(found['deleted'], 'run')}.")
    for reason, number in found["kept"].items():
        yield line(
            f"Kept {count(number, 'run')}, since {'it' if number == 1 else 'each'} {reason}.", lead="  "
        )
