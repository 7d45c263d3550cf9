"""The commands that read runs."""

from __future__ import annotations

import time
from collections.abc import Iterator

import click

import whyflow
from whyflow import reports
from whyflow_cli.client import Client
from whyflow_cli.display.screen import Screen
from whyflow_cli.following import print_value
from whyflow_cli.options import (
    COUNT,
    PAIR,
    SINCE,
    completing,
    item_option,
    json_option,
    pass_client,
    present,
    reveal_option,
    run_argument,
    say,
    step_argument,
)
from whyflow_cli.views import cards, causes, comparison, operating, sources, steps
from whyflow_cli.views import runs as views
from whyflow_cli.views.logs import LogPrinter
from whyflow_cli.views.words import offers

_POLL_SECONDS = 0.1


@click.command()
@click.option("--workflow", metavar="NAME", shell_complete=completing("workflows"), help="Only its runs.")
@click.option(
    "--status", "statuses", multiple=True, metavar="STATUS", help="Only these; repeat it or use commas."
)
@click.option("--mode", type=click.Choice(["live", "test"]), help="Only live runs, or only test runs.")
@click.option("--since", type=SINCE, help="Only runs active since, such as 2h or 2030-01-31.")
@click.option("-i", "--input", "inputs", multiple=True, type=PAIR, help="Only runs with this input.")
@click.option("--key", metavar="KEY", help="Only the run that was started with this key.")
@click.option("--limit", type=COUNT, default=20, show_default=True, metavar="N", help="At most this many.")
@click.option("--before", metavar="RUN", shell_complete=completing("runs"), help="Only older runs.")
@click.option("--by-cause", is_flag=True, help="Group the failed runs that no retry has mended.")
@json_option
@pass_client
def runs(
    client: Client,
    workflow: str | None,
    statuses: tuple[str, ...],
    mode: str | None,
    since: float | None,
    inputs: tuple[tuple[str, str], ...],
    key: str | None,
    limit: int,
    before: str | None,
    by_cause: bool,
    as_json: bool,
) -> None:
    """List runs, newest first."""
    if by_cause:
        if statuses or mode or before or inputs or key:
            raise click.UsageError(
                "--by-cause lists failed live runs, and takes no --status, --mode, --before, -i or --key."
            )
        groups = client.runs_by_cause(workflow=workflow, since=since)
        present(groups[:limit], causes.groups, as_json, "No failed run is left to mend.")
        if len(groups) > limit:
            say(f"There are smaller groups. Add `--limit {len(groups)}` to see them.")
        return
    wanted = [status.strip() for each in statuses for status in each.split(",")]
    found = client.runs(
        workflow=workflow,
        statuses=wanted,
        mode=mode,
        since=since,
        before=before,
        with_inputs=dict(inputs),
        key=key,
        limit=limit + 1,
        whole=as_json,
    )
    filtered = any([workflow, wanted, mode, since, before, inputs, key])
    empty = "No run matches." if filtered else "There are no runs yet. Start one: whyflow run FILE"
    present(found[:limit], views.listing, as_json, empty)
    if len(found) > limit:
        say(f"There are older ones. Add `--before {found[limit - 1]['id']}` to see them.")


@click.command()
@run_argument
@step_argument
@item_option
@click.option("--failed", is_flag=True, help="Only the steps or items that failed.")
@reveal_option
@json_option
@pass_client
def show(
    client: Client,
    run: str,
    step: str | None,
    item: int | str | None,
    failed: bool,
    reveal: bool,
    as_json: bool,
) -> None:
    """Show a run with its waterfall, or all about one step."""
    if step is None and item is not None:
        click.get_current_context().fail("--item needs a STEP.")
    if step is None:
        report = client.report(run, reveal=reveal)
        present(_failed_steps(report) if failed else report, views.whole, as_json)
    else:
        run = client.get(run).id
        found = client.step_report(run, step, item, reveal=reveal)
        present(_failed_items(found) if failed else found, lambda each: steps.whole(each, run), as_json)


def _failed_steps(run: reports.RunReport) -> reports.RunReport:
    kept = map(_failed_items, run["steps"])
    return {**run, "steps": [each for each in kept if each["status"] == "failed" or each["items"]]}


def _failed_items(step: reports.StepReport) -> reports.StepReport:
    return {**step, "items": [each for each in step["items"] if each["status"] == "failed"]}


@click.command()
@click.argument("run", metavar="RUN|NAME", shell_complete=completing("runs"))
@step_argument
@click.argument("path", required=False)
@item_option
@json_option
@pass_client
def why(
    client: Client, run: str, step: str | None, path: str | None, item: int | str | None, as_json: bool
) -> None:
    """Say why a run failed or waits, or why a step ran or didn't.

    With the NAME of a workflow, say why it didn't start. With a PATH, such as json.amount, follow that value,
    which the step received, back to where it came from.
    """
    if step is not None and path is not None:
        return present(client.source(run, step, path, item), sources.source, as_json)
    if step is not None or item is not None or run.partition(":")[0] == "last":
        return present(client.why(run, step, item), cards.why, as_json)
    # A whole name is likelier to be meant than an id that happens to begin with it.
    try:
        return present(client.why_not_started(run), operating.why_not_started, as_json)
    except whyflow.NotFound as no_workflow:
        hint = f"{no_workflow.hint} `whyflow runs` lists the runs.".lstrip()
    try:
        return present(client.why(run), cards.why, as_json)
    except whyflow.NotFound:
        raise whyflow.NotFound(f"There is no run or workflow {run}.", hint) from None


@click.command()
@run_argument
@json_option
@pass_client
def timeline(client: Client, run: str, as_json: bool) -> None:
    """List what happened in a run, in order."""
    present(client.timeline(run), views.timeline, as_json)


@click.command()
@run_argument
@step_argument
@item_option
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends or can't go on.")
@json_option
@pass_client
def logs(
    client: Client, run: str, step: str | None, item: int | str | None, follow: bool, as_json: bool
) -> None:
    """Print what scripts wrote.

    One step's log comes as it was written. Otherwise each line is led by its step and item.
    """
    batches = _followed(client, run, step, item) if follow else iter([client.logs(run, step, item)])
    screen = Screen.out()
    if as_json:
        screen.json([chunk for batch in batches for chunk in batch])
        return
    printer = LogPrinter(screen, step, item)
    for batch in batches:
        printer.add(batch)
        if screen.gone:
            return
    if not printer.finish():
        say("Nothing was logged.")


def _followed(
    client: Client, run: str, step: str | None, item: int | str | None
) -> Iterator[list[reports.LogReport]]:
    run = client.get(run).id
    watch = client.watch(run)
    while True:
        # Read first, so that whatever was logged before it came to a halt is printed.
        summary = client.get(run, whole=False).summary
        watch.refresh()
        yield watch.new_logs(step, item)
        if watch.ended:
            return
        if _is_halted(summary):
            Screen.err().show(cards.outcome(summary))
            return
        time.sleep(_POLL_SECONDS)


def _is_halted(run: reports.Summary) -> bool:
    if run["held"] or any(wait["needs_person"] for wait in run["waiting"]):
        return run["status"] != "running"
    served = run["driver"] == "workers" and run["worker_alive"]
    return offers(run, "resume") and not served


@click.command()
@click.argument("run", required=False, shell_complete=completing("runs"))
@click.option("--key", metavar="K", help="The write that has this business key, in any run.")
@json_option
@pass_client
def effects(client: Client, run: str | None, key: str | None, as_json: bool) -> None:
    """List a run's writes: what was sent, and how each ended."""
    if run is not None and key is None:
        present(client.effects(run), views.effects, as_json, "This run made no writes.")
    elif key is not None and run is None:
        entry = client.effect_with_key(key)
        present([entry] if entry else [], views.keyed_writes, as_json, "No write has that business key.")
    else:
        click.get_current_context().fail("Give either RUN or --key.")


@click.command()
@run_argument
@click.argument("expression")
@click.option(
    "--step", metavar="STEP", shell_complete=completing("steps"), help="Evaluate as this step would."
)
@item_option
@json_option
@pass_client
def eval(
    client: Client, run: str, expression: str, step: str | None, item: int | str | None, as_json: bool
) -> None:
    """Try an expression on a recorded run.

    The value goes to stdout, and what it read to stderr.
    """
    found = client.evaluate(run, expression, step, item)
    if as_json:
        Screen.out().json(found)
    else:
        print_value(found["value"])
        Screen.err().show(views.evaluation(found))


@click.command()
@click.argument("a", shell_complete=completing("runs"))
@click.argument("b", required=False, shell_complete=completing("runs"))
@json_option
@pass_client
def compare(client: Client, a: str, b: str | None, as_json: bool) -> None:
    """Say where and why two runs parted.

    B is by default the origin of A, or else the run before it.
    """
    present(client.compare(a, b), comparison.runs, as_json)
