"""The commands for retries and reruns, which show their plan first."""

from __future__ import annotations

import contextlib
import sys
from typing import NoReturn

import click

from whyflow import Json, reports
from whyflow_cli.client import Client
from whyflow_cli.display.screen import Screen
from whyflow_cli.following import follow_new
from whyflow_cli.options import (
    Exit,
    Parsed,
    TakesInputs,
    completing,
    detach_option,
    input_option,
    inputs_option,
    json_option,
    parse_json,
    pass_client,
    present,
    run_argument,
    yes_option,
)
from whyflow_cli.prompts import confirm
from whyflow_cli.signals import stopping_on_signals
from whyflow_cli.views import causes, repairs

version_option = click.option(
    "--version", metavar="V", help="A number, live, or latest, which reads the file again."
)
plan_option = click.option("--plan", "only_plan", is_flag=True, help="Show the plan, and start nothing.")


def _output(text: str) -> tuple[str, Json]:
    place, equals, value = text.partition("=")
    if not (place and equals):
        raise ValueError("write it as STEP=JSON")
    return place, parse_json(value)


@click.command()
@click.argument("run", required=False, shell_complete=completing("runs"))
@click.option("--cause", metavar="ID", help="In place of RUN: a whole group of `runs --by-cause`.")
@click.option(
    "--from",
    "start",
    metavar="STEP",
    shell_complete=completing("steps"),
    help="Run this step afresh, and all that waits for it.",
)
@click.option(
    "--output",
    "supplied",
    multiple=True,
    type=Parsed("step=json", _output),
    help="The result of a step, or of STEP[N], that you did or corrected by hand.",
)
@version_option
@plan_option
@yes_option
@detach_option
@json_option
@pass_client
def retry(
    client: Client,
    run: str | None,
    cause: str | None,
    start: str | None,
    supplied: tuple[tuple[str, Json], ...],
    version: str | None,
    only_plan: bool,
    yes: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Continue an ended run in a new one, reusing its results.

    It asks before any write is sent again.
    """
    if cause is not None and run is None and not supplied:
        consent = ask_consent(client.retry_cause_plan(cause, start, version), only_plan, yes, as_json)
        _retry_cause(client, cause, start, version, consent, detach, as_json)
    if run is None or cause is not None:
        raise click.UsageError("Give either RUN or --cause ID. Only a RUN takes --output.")
    if len(outputs := dict(supplied)) < len(supplied):
        raise click.UsageError("--output names a step twice.")
    plan = client.retry_plan(run, start, version, outputs=outputs)
    consent = ask_consent(plan, only_plan, yes, as_json)
    follow_new(
        client,
        lambda on_start: client.retry(
            plan["run"], start, version, outputs=outputs, consent=consent, detach=detach, on_start=on_start
        ),
        detach=detach,
        as_json=as_json,
    )


@click.command(cls=TakesInputs)
@run_argument
@input_option
@inputs_option
@click.option("--test/--live", default=None, help="Change the mode.")
@version_option
@plan_option
@yes_option
@detach_option
@json_option
@pass_client
def rerun(
    client: Client,
    run: str,
    typed: tuple[tuple[str, str], ...],
    inputs_file: str | None,
    test: bool | None,
    version: str | None,
    only_plan: bool,
    yes: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Start a new run like an earlier one.

    It has the same version, input and mode, unless told otherwise, and asks before any write is sent again.
    """
    run = client.get(run).id
    inputs = client.read_inputs(client.workflow_of(run, version), typed, inputs_file)
    consent = ask_consent(client.rerun_plan(run, inputs, test, version), only_plan, yes, as_json)
    follow_new(
        client,
        lambda on_start: client.rerun(
            run, inputs, test, version, consent=consent, detach=detach, on_start=on_start
        ),
        detach=detach,
        as_json=as_json,
    )


def _retry_cause(
    client: Client,
    cause: str,
    start: str | None,
    version: str | None,
    consent: str | None,
    detach: bool,
    as_json: bool,
) -> NoReturn:
    screen = Screen.err()
    # What a plugin prints must not end up in the JSON.
    with stopping_on_signals(client, lambda _: None), contextlib.redirect_stdout(sys.stderr):
        outcome = client.retry_cause(
            cause,
            start,
            version,
            consent=consent,
            detach=detach,
            on_retry=lambda each: screen.show([causes.retried(each)]),
        )
    screen.show(causes.outcome(outcome))
    if as_json:
        Screen.out().json(outcome)
    click.get_current_context().exit(_exit_code(outcome, detach))


def _exit_code(outcome: reports.CauseOutcome, detach: bool) -> Exit:
    statuses = {each["status"] for each in outcome["retries"]}
    if outcome["left_out"] or statuses & {"failed", "cancelled", "expired", "rejected"}:
        return Exit.FAILED
    return Exit.DONE if not outcome["stopped"] and (detach or statuses <= {"succeeded"}) else Exit.STALLED


def ask_consent(
    plan: reports.PlanReport | reports.CausePlan | reports.UndoPlan | reports.BackfillPlan,
    only_plan: bool,
    yes: bool,
    as_json: bool,
) -> str | None:
    """Show the plan, and ask if need be. The consent is to this plan, in case it changes meanwhile."""
    if only_plan:
        present(plan, repairs.plan, as_json)
        click.get_current_context().exit()
    Screen.err().show(repairs.plan(plan))
    if plan["needs_consent"]:
        confirm(
            "Go ahead?",
            yes,
            as_json,
            refusal="\n".join(plan["reasons"]) if as_json else "This plan needs your consent.",
        )
    return plan["consent"]
