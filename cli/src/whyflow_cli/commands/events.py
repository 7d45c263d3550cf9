"""The command that sends an event from outside."""

from __future__ import annotations

import click

import whyflow
from whyflow import Json, listing, reports
from whyflow_cli.client import Client
from whyflow_cli.display.lines import View, line
from whyflow_cli.options import JSON, json_option, pass_client, present
from whyflow_cli.views.words import date, done, next_steps


@click.command()
@click.argument("key")
@click.option("--data", type=JSON, help="What the steps give. Text needs quotes: '\"yes\"'.")
@click.option("--project", metavar="NAME", help="Whose steps get it. By default the folder's, if any.")
@json_option
@pass_client
def emit(client: Client, key: str, data: Json, project: str | None, as_json: bool) -> None:
    """Send an event to the receive steps that have its key."""
    if project is None and (found := whyflow.find_project()) is not None:
        project = found.name
    present(client.emit(key, data, project=project or None), _sent, as_json)


def _sent(sent: reports.EmitReport) -> View:
    event = f"event {sent['key']}" + (f" in the project {sent['project']}" if sent["project"] else "")
    if not sent["first"]:
        yield line(f"The {event} has already come, from {sent['by']} at {date(sent['at'])}. That one counts.")
    elif runs := sent["runs"]:
        yield from done(
            f"Sent the {event}. It ends the wait of run{'s' * (len(runs) > 1)} {listing(runs, most=5)}."
        )
    else:
        yield from done(
            f"Sent the {event}. No step waits for it now. It is kept until {date(sent['kept_until'])}."
        )
    yield from next_steps(sent["actions"])
