"""The command that follows the restore of a backup."""

from __future__ import annotations

import click

import whyflow
from whyflow_cli import shipped
from whyflow_cli.options import say
from whyflow_cli.where import refuse_remote


@click.command()
@click.option(
    "--abandon",
    "runs",
    multiple=True,
    metavar="RUN",
    help="Only end this held run, with no finally and no undo; repeatable.",
)
def restored(runs: tuple[str, ...]) -> None:
    """Hold a restored backup's unfinished runs, and skip what its triggers missed."""
    refuse_remote("restored", by_variable=False)
    with whyflow.Engine(plugins=[shipped]) as engine:
        for run in runs:
            engine.abandon(run)
            say(f"Run {run} is cancelled.")
        if not runs:
            held = len(engine.restored())
            say(f"Triggers go on from now. Unfinished runs that are held: {held:,}. See: whyflow pending")
