"""The command that ties a token to a server, and the folder in which ties are kept."""

from __future__ import annotations

import os
from pathlib import Path

import click

import whyflow
from whyflow_cli.options import json_option, present
from whyflow_cli.remote.addresses import Server, checked_token, parse_address, tie
from whyflow_cli.views.words import done


def _folder() -> Path:
    return whyflow.default_home() / "trusted"


def ties() -> list[str]:
    """An empty file for each, so that two commands can't undo each other's."""
    return os.listdir(_folder()) if _folder().is_dir() else []


@click.command()
@click.argument("url")
@click.option("--forget", is_flag=True, help="Undo it.")
@json_option
def trust(url: str, forget: bool, as_json: bool) -> None:
    """Let WHYFLOW_TOKEN go to a server that a target names.

    It holds for this token and this address. Nothing is sent, and the token is not stored.
    """
    address = parse_address(url, "URL")
    path = _folder() / tie(checked_token(os.environ.get("WHYFLOW_TOKEN"), Server(address), ()), address)
    if forget:
        path.unlink(missing_ok=True)
    else:
        whyflow.default_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.touch()
    text = f"This token {'no longer goes' if forget else 'now goes'} to {address} when a target names it."
    present({"server": address, "trusted": not forget}, lambda _: done(text), as_json)
