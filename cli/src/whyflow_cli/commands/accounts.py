"""The commands for execution accounts."""

from __future__ import annotations

import click

from whyflow import reports
from whyflow_cli.client import Client
from whyflow_cli.display.lines import Span, View
from whyflow_cli.display.tables import table
from whyflow_cli.options import json_option, pass_client, present


@click.group()
def account() -> None:
    """Say what a project's runs may use."""


@account.command()
@click.argument("project")
@click.option("--secret", "secrets", multiple=True, metavar="PATTERN", help="Such as SHOP_*.")
@click.option("--connection", "connections", multiple=True, metavar="NAME", help="One in the settings.")
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="PATTERN",
    help="A local or private address: db.internal:5432, *.corp.example or 10.0.0.0/8.",
)
@click.option("--replace", is_flag=True, help="If it has an account, give that these grants instead.")
@json_option
@pass_client
def create(
    client: Client,
    project: str,
    secrets: tuple[str, ...],
    connections: tuple[str, ...],
    hosts: tuple[str, ...],
    replace: bool,
    as_json: bool,
) -> None:
    """Confine a project's runs to what is granted here.

    Their processes run in the sandbox, and they open no path outside the project's folders.
    --secret, --connection and --host may be repeated.
    """
    created = client.create_account(
        project, secrets=secrets, connections=connections, hosts=hosts, replace=replace
    )
    present(created, _one, as_json)


@account.command("list")
@json_option
@pass_client
def list_accounts(client: Client, as_json: bool) -> None:
    """List the accounts and their grants."""
    present(client.accounts(), _listing, as_json, "No project has an account, so no run is confined.")


@account.command()
@click.argument("project")
@json_option
@pass_client
def disable(client: Client, project: str, as_json: bool) -> None:
    """Start nothing more for a project, and hold its unfinished runs."""
    present(client.disable_account(project), _one, as_json)


@account.command()
@click.argument("project")
@json_option
@pass_client
def enable(client: Client, project: str, as_json: bool) -> None:
    """Let a project start runs again, and release those that were held."""
    present(client.enable_account(project), _one, as_json)


def _one(each: reports.AccountReport) -> View:
    return _listing([each])


def _listing(accounts: list[reports.AccountReport]) -> View:
    rows = (
        [
            each["project"],
            Span("enabled", "green") if each["enabled"] else Span("disabled", "yellow"),
            *(" ".join(grants) or "none" for grants in (each["secrets"], each["connections"], each["hosts"])),
        ]
        for each in accounts
    )
    yield table(rows, ["project", "state", "secrets", "connections", "private hosts"])
