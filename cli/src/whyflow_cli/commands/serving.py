"""The daemon, and what it will start."""

from __future__ import annotations

import contextlib
import logging
import os

import click

from whyflow import Engine
from whyflow_cli.logs import logging_to_stderr
from whyflow_cli.options import TIME, completing, json_option, name_argument, pass_engine, present
from whyflow_cli.signals import stopping_on_signals
from whyflow_cli.views import operating
from whyflow_cli.views.words import done

log = logging.getLogger("whyflow")


@click.command()
@click.option("--only", multiple=True, metavar="SERVICE", help="Start only this one; may be repeated.")
@click.option("--host", metavar="HOST", help="The address for the web pages to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="Their port.")
def serve(only: tuple[str, ...], host: str | None, port: int | None) -> None:
    """Run the worker, the scheduler and the web pages, as installed."""
    settings = {name: value for name, value in (("host", host), ("port", port)) if value is not None}
    with (
        logging_to_stderr(daemon=True),
        Engine(settings=settings) as engine,
        stopping_on_signals(engine, _tell),
    ):
        installed = [name for plugin in engine.plugins() for name in plugin["services"]]
        if set(only) <= set(installed):
            log.info(
                "Starting %s, with the database %s.",
                ", ".join(only or installed),
                engine.status()["database"],
            )
        engine.serve(only)
        log.info("Stopped.")


def _tell(notice: str) -> None:
    # Unbuffered and without a lock, since a signal may arrive in the middle of a log line.
    with contextlib.suppress(OSError):
        os.write(2, f"{notice}\n".encode())


@click.command()
@json_option
@pass_engine
def status(engine: Engine, as_json: bool) -> None:
    """Show the home, the database, and what is being served."""
    present(engine.status(), operating.status, as_json)


@click.command()
@click.argument("name", required=False, shell_complete=completing("workflows"))
@click.option("--from", "start", type=TIME, help="List the times after this one, rather than after now.")
@click.option(
    "--count",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    metavar="N",
    help="How many times to list.",
)
@json_option
@pass_engine
def triggers(engine: Engine, name: str | None, start: float | None, count: int, as_json: bool) -> None:
    """List triggers, with their next times and recent firings."""
    empty = (
        f"{name} has no live triggers. See why: whyflow why {name}"
        if name
        else "No live version has triggers."
    )
    present(
        engine.triggers(name, start, count),
        lambda found: operating.triggers(found, 10 if name else 1),
        as_json,
        empty,
    )


@click.command()
@name_argument
@json_option
@pass_engine
def enable(engine: Engine, name: str, as_json: bool) -> None:
    """Let a workflow's triggers start runs again."""
    present(engine.enable(name), lambda _: done(f"The triggers of {name} are enabled."), as_json)


@click.command()
@name_argument
@json_option
@pass_engine
def disable(engine: Engine, name: str, as_json: bool) -> None:
    """Stop a workflow's triggers from starting runs."""
    text = f"The triggers of {name} are disabled. It can still be started by hand."
    present(engine.disable(name), lambda _: done(text), as_json)
