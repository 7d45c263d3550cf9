"""The command that runs the daemon."""

from __future__ import annotations

import contextlib
import logging
import os

import click

import whyflow
from whyflow_cli import shipped
from whyflow_cli.logs import logging_to_stderr
from whyflow_cli.signals import stopping_on_signals
from whyflow_cli.where import refuse_remote

log = logging.getLogger("whyflow")


@click.command()
@click.option("--only", multiple=True, metavar="SERVICE", help="Start only this one; may be repeated.")
@click.option("--host", metavar="HOST", help="The address for the web pages to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="Their port.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="LABEL",
    help="Also take runs whose runs_on has it; repeatable.",
)
def serve(only: tuple[str, ...], host: str | None, port: int | None, labels: tuple[str, ...]) -> None:
    """Run the worker, the scheduler and the web pages, as installed."""
    given = {"host": host, "port": port, "labels": labels or None}
    refuse_remote("serve", by_variable=False)
    settings = {name: value for name, value in given.items() if value is not None}
    with (
        logging_to_stderr(daemon=True),
        whyflow.Engine(plugins=[shipped], settings=settings) as engine,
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
