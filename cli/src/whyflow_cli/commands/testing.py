"""The commands that try a workflow: on its tests, and on its recorded runs."""

from __future__ import annotations

import contextlib
import sys
from typing import NoReturn

import click

from whyflow_cli.client import Client
from whyflow_cli.display.screen import Screen, json_text
from whyflow_cli.options import (
    Exit,
    completing,
    json_option,
    pass_client,
    present,
    target_argument,
    targets_argument,
    workflow_named,
    workflows_named,
)
from whyflow_cli.views import backtests, repairs


@click.command()
@targets_argument
@click.option(
    "--from-run",
    metavar="RUN",
    shell_complete=completing("runs"),
    help="Print a test that plays this run again.",
)
@json_option
@pass_client
def test(client: Client, targets: tuple[str, ...], from_run: str | None, as_json: bool) -> None:
    """Run the tests of workflows, with mocks.

    With none named, it tests the whole project.
    """
    named = workflows_named(targets)
    if named != list(targets) or len(named) > 1:
        if from_run is not None:
            raise click.UsageError("--from-run takes one workflow. Name it.")
        _test_several(client, named, as_json)
    workflow = workflow_named(client, target := named[0])
    if from_run is not None:
        text = client.case_from_run(workflow, from_run)
        Screen.out().text(json_text({"yaml": text}) + "\n" if as_json else text)
        return
    with contextlib.redirect_stdout(sys.stderr):
        results = client.test(workflow)
    present(
        results,
        repairs.tests,
        as_json,
        f"{target} has no tests. To write one from a run, add `--from-run last`.",
    )
    click.get_current_context().exit(Exit.DONE if all(each["passed"] for each in results) else Exit.FAILED)


def _test_several(client: Client, named: list[str], as_json: bool) -> NoReturn:
    workflows = {each: workflow_named(client, each) for each in named}
    with contextlib.redirect_stdout(sys.stderr):
        results = {each: client.test(workflow) for each, workflow in workflows.items()}
    every = [
        {"workflow": getattr(workflows[each], "name", each), **case}
        for each, cases in results.items()
        for case in cases
    ]
    present(every, lambda _: repairs.tests_of_several(results), as_json, "None of these workflows has tests.")
    click.get_current_context().exit(Exit.DONE if all(each["passed"] for each in every) else Exit.FAILED)


@click.command()
@target_argument
@click.option(
    "--last", type=click.IntRange(1), default=100, metavar="N", help="How many runs; 100 by default."
)
@click.option("--reveal", is_flag=True, help="Let changed expressions read masked values. They stay hidden.")
@json_option
@pass_client
def backtest(client: Client, target: str, last: int, reveal: bool, as_json: bool) -> None:
    """Say what a change would have done in past runs.

    It plays the workflow's last live runs through the file. Nothing is sent, run or stored.
    """
    found = client.backtest(workflow_named(client, target), last, reveal=reveal)
    present(found, lambda _: backtests.summary(found, target), as_json)
    click.get_current_context().exit(Exit.FAILED if found["differences"] else Exit.DONE)
