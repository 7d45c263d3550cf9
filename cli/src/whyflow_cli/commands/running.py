"""The commands that start, continue and stop runs."""

from __future__ import annotations

import click

from whyflow_cli.client import Client
from whyflow_cli.following import follow, follow_new
from whyflow_cli.options import (
    TakesInputs,
    completing,
    definition_of,
    detach_option,
    input_option,
    inputs_option,
    json_option,
    pass_client,
    reveal_option,
    run_argument,
    step_argument,
    target_argument,
    workflow_named,
    yes_option,
)
from whyflow_cli.prompts import confirm


@click.command(cls=TakesInputs)
@target_argument
@input_option
@inputs_option
@click.option("--test", is_flag=True, help="Use mocks, and touch nothing outside.")
@click.option("--key", metavar="K", help="The same key and inputs give the same run.")
@click.option("--on-behalf-of", metavar="NAME", help="Whom it is for. They count as its starter.")
@reveal_option
@detach_option
@json_option
@pass_client
def run(
    client: Client,
    target: str,
    typed: tuple[tuple[str, str], ...],
    inputs_file: str | None,
    test: bool,
    key: str | None,
    on_behalf_of: str | None,
    reveal: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Start a run and follow it.

    NAME is a workflow's live version, and NAME@N that version. Only the run's output goes to stdout.
    """
    if reveal and detach:
        raise click.UsageError("--reveal has no output to show with --detach.")
    workflow = workflow_named(client, target)
    inputs = client.read_inputs(definition_of(client, workflow), typed, inputs_file)
    follow_new(
        client,
        lambda on_start: client.run(
            workflow, inputs, test=test, key=key, on_behalf_of=on_behalf_of, detach=detach, on_start=on_start
        ),
        detach=detach,
        as_json=as_json,
        reveal=reveal,
    )


@click.command()
@run_argument
@detach_option
@json_option
@pass_client
def resume(client: Client, run: str, detach: bool, as_json: bool) -> None:
    """Continue a run that is interrupted, held or waiting."""
    follow(client, run, lambda: client.resume(run, detach=detach), detach=detach, as_json=as_json)


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, shell_complete=completing("runs"))
@click.option("--stopped", is_flag=True, help="For a held run: its earlier work is no longer running.")
@yes_option
@detach_option
@json_option
@pass_client
def cancel(
    client: Client, runs: tuple[str, ...], stopped: bool, yes: bool, detach: bool, as_json: bool
) -> None:
    """Stop runs once their steps under way have finished.

    Nothing is undone, and `finally` still runs. For a held run it asks first.
    """
    named = {each.id: each for each in map(client.get, runs)}
    for id in (id for id, each in named.items() if each.status == "held"):
        confirm(f"Run {id} is held, and its earlier work may have had effects. Cancel it?", yes, as_json)
    if len(runs) > 1:
        from whyflow_cli.cancelling import cancel_several

        cancel_several(client, list(named.values()), stopped=stopped, detach=detach, as_json=as_json)
    [found] = named.values()
    follow(
        client,
        found.id,
        lambda: client.cancel(found.id, stopped=stopped, detach=detach),
        detach=detach,
        as_json=as_json,
        to_stop=True,
    )


@click.command()
@run_argument
@step_argument
@detach_option
@json_option
@pass_client
def kill(client: Client, run: str, step: str | None, detach: bool, as_json: bool) -> None:
    """End the running steps now, and fail the run."""
    follow(
        client,
        run,
        lambda: client.kill(run, step, detach=detach),
        detach=detach,
        as_json=as_json,
        to_stop=True,
    )
