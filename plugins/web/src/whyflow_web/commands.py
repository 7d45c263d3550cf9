"""`whyflow token`."""

from __future__ import annotations

import json

import click

import whyflow
from whyflow.access import ROLES, Role

_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


@click.group()
def token() -> None:
    """Manage who may use the web pages and the HTTP API."""


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), required=True, help="What it may see and do.")
@click.option("--project", "projects", multiple=True, help="Limit it to this project. May be repeated.")
@_json_option
@click.pass_obj
def create(engine: whyflow.Engine, name: str, role: Role, projects: tuple[str, ...], as_json: bool) -> None:
    """Print a new token, once. NAME is recorded with whatever it starts or decides."""
    from whyflow_web.tokens import Tokens

    made = Tokens(engine).create(name, role, projects)
    click.echo(json.dumps(made, indent=2) if as_json else made["token"])
    click.echo("Keep it now: only its hash is stored.", err=True)


@token.command("list")
@_json_option
@click.pass_obj
def list_tokens(engine: whyflow.Engine, as_json: bool) -> None:
    """List the tokens' names, roles and projects."""
    from whyflow_web.tokens import Tokens

    found = Tokens(engine).all()
    if as_json:
        click.echo(json.dumps(found, indent=2))
    elif not found:
        click.echo("There are no tokens. Make one with: whyflow token create NAME --role ROLE", err=True)
    else:
        width = max(len(each["name"]) for each in found)
        for each in found:
            projects = ", ".join(each["projects"] or ["all projects"])
            click.echo(f"{each['name']:{width}}  {each['role']:9}  {each['created_at'][:10]}  {projects}")


@token.command()
@click.argument("name")
@_json_option
@click.pass_obj
def revoke(engine: whyflow.Engine, name: str, as_json: bool) -> None:
    """End a token at once, with the browser sessions that were begun with it."""
    from whyflow_web.tokens import Tokens

    revoked = Tokens(engine).revoke(name)
    if as_json:
        click.echo(json.dumps(revoked, indent=2))
    else:
        click.echo(f"Revoked {name}.", err=True)


@token.command()
@click.option("--port", type=click.IntRange(1, 65535), help="The server's port, if it is yet to be started.")
@_json_option
@click.pass_obj
def login(engine: whyflow.Engine, port: int | None, as_json: bool) -> None:
    """Print another address that logs one browser in as an admin. It works once, within an hour."""
    from whyflow_web.tokens import Tokens, login_address, serving_port

    address = login_address(
        engine.settings.added["host"], port or serving_port(engine), Tokens(engine).new_login()
    )
    engine.record_deed(whyflow.Deed("create_login", "Made an address that logs a browser in as an admin."))
    click.echo(json.dumps({"address": address}) if as_json else address)
