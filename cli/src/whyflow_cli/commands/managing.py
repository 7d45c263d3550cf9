"""The commands that publish workflows, list their versions, and delete."""

from __future__ import annotations

import contextlib
import sys

import click

import whyflow
from whyflow_cli.client import Client
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import (
    DURATION,
    Exit,
    chosen_target,
    is_path,
    json_option,
    name_argument,
    pass_client,
    present,
    run_argument,
    targets_argument,
    workflow_named,
    workflows_named,
    yes_option,
)
from whyflow_cli.prompts import confirm
from whyflow_cli.views import comparison, projects
from whyflow_cli.views import workflows as views
from whyflow_cli.views.words import count, done


@click.command()
@targets_argument
@click.option("-m", "--note", default="", metavar="NOTE", help="What this version changes.")
@click.option("--plan", is_flag=True, help="Only show what publishing the project would change.")
@click.option("--delete-missing", is_flag=True, help="Delete live workflows that the project no longer has.")
@click.option("--drop-edits", is_flag=True, help="Publish a file that lacks edits made in the inspector.")
@json_option
@pass_client
def publish(
    client: Client,
    targets: tuple[str, ...],
    note: str,
    plan: bool,
    delete_missing: bool,
    drop_edits: bool,
    as_json: bool,
) -> None:
    """Test versions and make them the live ones.

    Triggers and starts by name use the live version. NAME@N goes back to an earlier one.
    With nothing named, it publishes the whole project, all or nothing.
    """
    in_projects = [each for each in targets if is_path(each) and whyflow.find_project(each)]
    if in_projects or not targets:
        bundle = whyflow.gather_project(list(dict.fromkeys([*in_projects, *targets])), chosen_target())
        with contextlib.redirect_stdout(sys.stderr):
            report = client.publish_project(
                bundle, note, plan=plan, delete_missing=delete_missing, backtest=True, drop_edits=drop_edits
            )
        present(report, projects.plan, as_json)
        click.get_current_context().exit(Exit.REFUSED if report["lacks"]["plugins"] else Exit.DONE)
    if plan or delete_missing:
        raise click.UsageError("--plan and --delete-missing are for the files of a project.")
    _publish_each(client, targets, note, drop_edits, as_json)


def _publish_each(
    client: Client, targets: tuple[str, ...], note: str, drop_edits: bool, as_json: bool
) -> None:
    """All are loaded first, and each is shown as it goes live, since a later one's tests may fail."""
    named, results = workflows_named(targets), []
    for workflow in [workflow_named(client, each) for each in named]:
        with contextlib.redirect_stdout(sys.stderr):
            results.append(client.publish(workflow, note, backtest=True, drop_edits=drop_edits))
        if not as_json:
            present(results[-1], views.published, as_json)
    if as_json:
        Screen.out().json(results[0] if len(named) == 1 and named == list(targets) else results)


@click.command()
@click.option("--deleted", is_flag=True, help="Include deleted ones.")
@json_option
@pass_client
def workflows(client: Client, deleted: bool, as_json: bool) -> None:
    """List the workflows that have been run or published."""
    empty = "There are no workflows yet. Write one: whyflow init"
    present(client.workflows(deleted=deleted), views.listing, as_json, empty)


@click.command()
@name_argument
@json_option
@pass_client
def versions(client: Client, name: str, as_json: bool) -> None:
    """List a workflow's versions, newest first."""
    present(client.versions(name), views.versions, as_json)


@click.command()
@name_argument
@click.argument("n", type=click.IntRange(1))
@click.argument("m", type=click.IntRange(1))
@json_option
@pass_client
def diff(client: Client, name: str, n: int, m: int, as_json: bool) -> None:
    """Show what version M changes in version N."""
    present(client.diff(name, n, m), comparison.versions, as_json)


@click.group()
def delete() -> None:
    """Delete a workflow or a run."""


@delete.command("workflow")
@name_argument
@yes_option
@json_option
@pass_client
def delete_workflow(client: Client, name: str, yes: bool, as_json: bool) -> None:
    """Stop a workflow's triggers. Its runs stay readable."""
    client.versions(name)  # A wrong name is refused before anyone is asked.
    confirm(f"Delete the workflow {name}, and stop its triggers?", yes, as_json)
    present(client.delete_workflow(name), views.deleted, as_json)


@delete.command("run")
@run_argument
@yes_option
@json_option
@pass_client
def delete_run(client: Client, run: str, yes: bool, as_json: bool) -> None:
    """Delete an ended run and its children, for good."""
    found = client.get(run)
    if not found.ended:
        raise whyflow.Refused(
            f"Run {found.id} has not ended.", f"End it first: whyflow cancel {found.id}", code="run_needed"
        )
    confirm(f"Delete run {found.id} ({found.summary['headline']}) for good?", yes, as_json)
    ids = client.delete_run(found.id)
    others = f" and {count(len(ids) - 1, 'child run')}" if len(ids) > 1 else ""
    present({"deleted": ids}, lambda _: done(f"Deleted run {found.id}{others}."), as_json)


@click.command()
@click.option(
    "--older-than", "age", type=DURATION, required=True, help="Counted from a run's end, such as 30d."
)
@click.option("--dry-run", is_flag=True, help="Only count them.")
@yes_option
@json_option
@pass_client
def prune(client: Client, age: float, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Delete runs that ended long ago.

    Unfinished runs and business keys always stay.
    """
    found = client.prune(age, dry_run=dry_run or not yes)
    if found["deleted"] and not (dry_run or yes):
        confirm(f"Delete {count(found['deleted'], 'run')} for good?", yes, as_json)
        found = client.prune(age)
    present(found, lambda each: views.pruned(each, dry_run), as_json)
