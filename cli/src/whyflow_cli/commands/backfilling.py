"""The command that runs a schedule's past times."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import click

from whyflow import reports
from whyflow_cli.client import Client
from whyflow_cli.commands.repairing import ask_consent, plan_option
from whyflow_cli.display.lines import BLANK, Line, Span, View, command, dim, joined, line
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import Exit, json_option, name_argument, pass_client, yes_option
from whyflow_cli.signals import stopping_on_signals
from whyflow_cli.views.words import colour, mark, next_steps, time_of_day

if TYPE_CHECKING:
    from whyflow import Run


_FAILED = {"failed", "cancelled", "expired", "rejected"}


@click.command()
@name_argument
@click.option("--from", "first", required=True, metavar="DATE", help="The first day, such as 2030-01-01.")
@click.option("--to", "last", required=True, metavar="DATE", help="The last day, which counts too.")
@click.option("--parallel", type=click.IntRange(1, 100), default=1, metavar="N", help="So many at a time.")
@click.option("--newest-first", is_flag=True, help="Begin with the last day.")
@click.option("--again", is_flag=True, help="Also the times that succeeded. Asks first.")
@plan_option
@yes_option
@click.option("--detach", is_flag=True, help="Leave the runs to the workers, and return at once.")
@json_option
@pass_client
def backfill(
    client: Client,
    name: str,
    first: str,
    last: str,
    parallel: int,
    newest_first: bool,
    again: bool,
    only_plan: bool,
    yes: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Start a run for each time of a schedule in a span of days.

    It leaves out the times that succeeded, and asks before any write is sent again.
    """
    plan = client.backfill_plan(name, first, last, parallel=parallel, newest_first=newest_first, again=again)
    consent = ask_consent(plan, only_plan, yes, as_json)
    report = client.backfill(
        name,
        first,
        last,
        parallel=parallel,
        newest_first=newest_first,
        again=again,
        consent=consent,
        detach=True,
    )
    followed = [] if detach else _follow(client, report)
    Screen.err().show(_outcome(report["runs"], followed, detach))
    if as_json:
        Screen.out().json(report)
    elif detach and not Screen.out().terminal:
        Screen.out().text("".join(f"{each['run']}\n" for each in report["runs"]))
    statuses = {each["status"] for each in report["runs"]}
    if not (detach or statuses <= {"succeeded"}):
        click.get_current_context().exit(Exit.FAILED if statuses & _FAILED else Exit.STALLED)


def _follow(client: Client, report: reports.BackfillReport) -> list[Run]:
    """Tell of each run as it ends or comes to need a person, and bring its status up to date."""
    followed, screen = [], Screen.err()
    # What a plugin prints must not end up in the JSON.
    with stopping_on_signals(client, lambda _: None), contextlib.redirect_stdout(sys.stderr):
        for each, run in zip(report["runs"], _in_turn(client, report), strict=False):
            each["status"] = run.status
            followed.append(run)
            if run.ended or run.status != "queued":
                screen.show([_told(each, run)])
    return followed


def _in_turn(client: Client, report: reports.BackfillReport) -> Iterator[Run]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(report["parallel"]) as pool:
        for run in pool.map(partial(_see_through, client), [each["run"] for each in report["runs"]]):
            yield run
            if run.stall is not None and run.stall.reason in ("behind", "stopped", "no_worker"):
                pool.shutdown(cancel_futures=True)
                return


def _see_through(client: Client, id: str) -> Run:
    run = client.follow(id)
    unattended = run.stall is not None and run.stall.reason == "no_worker"
    return client.resume(id, detach=False) if unattended else run


def _told(each: reports.BackfillRun, run: Run) -> Line:
    why = None if run.status == "succeeded" else run.summary["why"]
    parts = [
        each["date"],
        dim(f"{time_of_day(each['scheduled_for'])} UTC"),
        Span(run.id, "cyan"),
        run.status,
        why,
    ]
    return line(joined(parts, "  "), lead=mark(run.status), fit="cut")


def _outcome(runs: list[reports.BackfillRun], followed: list[Run], detach: bool) -> View:
    if not runs:
        return
    statuses = Counter(each["status"] for each in runs)
    yield BLANK
    yield line(joined(Span(f"{number:,} {status}", colour(status)) for status, number in statuses.items()))
    if failed := next((run for run in followed if run.status in _FAILED), None):
        yield line(command("why", failed.id), lead=dim("  See: "))
    if stalled := next((run for run in followed if not run.ended), None):
        yield from next_steps(stalled.summary["actions"])
    if detach or stalled:
        yield line("The workers go on with what is left. The same command follows it.", lead="  ")
