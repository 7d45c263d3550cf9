"""Cancelling several runs with one command."""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, NoReturn

import click

from whyflow import Refused
from whyflow_cli.client import Client
from whyflow_cli.display.lines import Span, dim, line
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import Exit
from whyflow_cli.signals import stopping_on_signals
from whyflow_cli.views.words import mark

if TYPE_CHECKING:
    from whyflow import Run


def cancel_several(
    client: Client, runs: list[Run], *, stopped: bool, detach: bool, as_json: bool
) -> NoReturn:
    """All are told before any is waited for, and the queued ones first, so that none gets a freed slot."""
    told = {
        run.id
        for run in sorted(runs, key=lambda run: run.status != "queued")
        if _cancel(client, run.id, stopped, detach)
    }
    screen, results = Screen.err(), []
    # What a plugin prints must not end up in the JSON.
    with stopping_on_signals(client, lambda _: None), contextlib.redirect_stdout(sys.stderr):
        for run in runs:
            results.append(
                now := client.get(run.id) if detach or run.id not in told else client.follow(run.id)
            )
            remark = (
                "  It had already ended." if run.id not in told else "" if now.ended else "  It is to stop."
            )
            screen.show([line(Span(run.id, "cyan"), f" {now.status}", dim(remark), lead=mark(now.status))])
    if as_json:
        Screen.out().json([each.summary for each in results])
    click.get_current_context().exit(
        Exit.DONE if detach or all(each.ended for each in results) else Exit.STALLED
    )


def _cancel(client: Client, run: str, stopped: bool, detach: bool) -> bool:
    """False if it had ended, which is no reason to leave the others running."""
    try:
        client.cancel(run, stopped=stopped, detach=detach, follow=False)
    except Refused as refused:
        if refused.code != "already_ended":
            raise
        return False
    return True
