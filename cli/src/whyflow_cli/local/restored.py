"""The command that follows the restore of a backup."""

from __future__ import annotations

import click

import whyflow
from whyflow_cli import shipped
from whyflow_cli.options import say
from whyflow_cli.where import refuse_remote


@click.command()
def restored() -> None:
    """Hold a restored backup's unfinished runs, and skip what its triggers missed."""
    refuse_remote("restored", by_variable=False)
    with whyflow.Engine(plugins=[shipped]) as engine:
        held = len(engine.restored())
    say(f"Triggers go on from now. Unfinished runs that are held: {held:,}. See: whyflow pending")
