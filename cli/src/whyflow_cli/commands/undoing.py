"""The command that undoes a run, which shows its plan first."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from whyflow_cli.client import Client
from whyflow_cli.commands.repairing import ask_consent, plan_option
from whyflow_cli.following import follow
from whyflow_cli.options import Exit, detach_option, json_option, pass_client, run_argument, yes_option

if TYPE_CHECKING:
    from whyflow import Run


@click.command()
@run_argument
@click.option("--pending", is_flag=True, help="Only go on with what an earlier undo left to a person.")
@click.option("--done", metavar="WRITE", multiple=True, help="A write that you have undone by hand, or all.")
@click.option("--leave", metavar="WRITE", multiple=True, help="A write that is to stay, or all.")
@plan_option
@yes_option
@detach_option
@json_option
@pass_client
def undo(
    client: Client,
    run: str,
    pending: bool,
    done: tuple[str, ...],
    leave: tuple[str, ...],
    only_plan: bool,
    yes: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Undo an ended run's writes, last first.

    It asks before it undoes a write that another run has reused or relied on.
    """
    plan = client.undo_plan(run, pending=pending, done=done, leave=leave)
    consent = ask_consent(plan, only_plan, yes, as_json)

    def act() -> Run:
        return client.undo(
            plan["run"], pending=pending, done=done, leave=leave, consent=consent, detach=detach
        )

    follow(client, plan["run"], act, detach=detach, as_json=as_json, code=_exit_code)


def _exit_code(run: Run) -> Exit:
    """The run keeps its status, so that says nothing of the undo."""
    return Exit.STALLED if (undone := run.summary["undo"]) and undone["owed"] else Exit.DONE
