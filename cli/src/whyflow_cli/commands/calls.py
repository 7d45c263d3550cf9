"""The commands that read the call log and agents' conversations."""

from __future__ import annotations

import click

import whyflow
from whyflow_cli.client import Client
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import (
    COUNT,
    completing,
    item_option,
    json_option,
    pass_client,
    present,
    reveal_option,
    run_argument,
    say,
)
from whyflow_cli.views import calls as views

_RECENT = 50


@click.command()
@click.argument("run", required=False, shell_complete=completing("runs"))
@click.option("--tool", metavar="TOOL", help="Only this tool, CONNECTION.TOOL or connection.")
@click.option("--failed", is_flag=True, help="Only calls that failed or were not sent.")
@click.option(
    "--limit", type=COUNT, metavar="N", help=f"At most this many. Without RUN, {_RECENT} by default."
)
@json_option
@pass_client
def calls(
    client: Client, run: str | None, tool: str | None, failed: bool, limit: int | None, as_json: bool
) -> None:
    """List a run's calls in order, or everyone's, newest first."""
    limit = limit or (None if run else _RECENT)
    found = client.calls(run, tool=tool, failed=failed, limit=limit and limit + 1)
    present(
        found[:limit], views.listing, as_json, "No call matches." if tool or failed else "No calls were made."
    )
    if limit and len(found) > limit and not as_json:
        say("There are more. Raise `--limit` to see them.")


@click.command()
@click.argument("id")
@click.option("--curl", is_flag=True, help="Print a curl command that repeats it.")
@reveal_option
@json_option
@pass_client
def call(client: Client, id: str, curl: bool, reveal: bool, as_json: bool) -> None:
    """Show one call, with its other attempts."""
    found = client.call(id, reveal=reveal)
    if as_json or not curl:
        present(found, views.whole, as_json)
    elif found["curl"] is None:
        raise whyflow.Refused(
            f"Call {found['id']} has no HTTP request to repeat.", found["why_not_sent"] or ""
        )
    else:
        Screen.out().text(f"{found['curl']}\n")
        say("Headers are never recorded, so add any credentials yourself.")


@click.command()
@run_argument
@click.argument("step", shell_complete=completing("steps"))
@item_option
@reveal_option
@json_option
@pass_client
def conversation(
    client: Client, run: str, step: str, item: int | str | None, reveal: bool, as_json: bool
) -> None:
    """Show an agent's messages, with tokens and cost."""
    found = client.conversation(run, step, item, reveal=reveal)
    if found["messages"] or as_json:
        present(found, views.conversation, as_json)
    else:
        say(f"{step} has no conversation.")
