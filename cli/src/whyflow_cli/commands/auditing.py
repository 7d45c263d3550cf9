"""The command that lists who did what."""

from __future__ import annotations

import click

from whyflow import reports
from whyflow_cli.client import Client
from whyflow_cli.display.lines import Span, View, dim
from whyflow_cli.display.tables import table
from whyflow_cli.options import COUNT, SINCE, completing, json_option, pass_client, present, say
from whyflow_cli.views.words import date


@click.command()
@click.option("--action", "actions", multiple=True, help="Such as publish or reveal. May be repeated.")
@click.option("--by", metavar="NAME", help="Only what this person or token did.")
@click.option("--workflow", metavar="NAME", shell_complete=completing("workflows"), help="Only this one's.")
@click.option("--run", metavar="RUN", help="Only this run's, even if it has been deleted.")
@click.option("--project", "projects", multiple=True, help="Only this project's. May be repeated.")
@click.option("--since", type=SINCE, help="Only entries since, such as 2h or 2030-01-31.")
@click.option("--until", type=SINCE, help="Only entries before then.")
@click.option("--before", metavar="ID", help="Only entries older than this one.")
@click.option("--limit", type=COUNT, default=50, show_default=True, metavar="N", help="At most this many.")
@json_option
@pass_client
def audit(
    client: Client,
    actions: tuple[str, ...],
    by: str | None,
    workflow: str | None,
    run: str | None,
    projects: tuple[str, ...],
    since: float | None,
    until: float | None,
    before: str | None,
    limit: int,
    as_json: bool,
) -> None:
    """List who published, switched, deleted or revealed what.

    The actions are publish, go_back, save_edit, enable, disable, delete_workflow, delete_run, prune,
    forget_key, reveal, and those of plugins, such as create_token and revoke_token.
    """
    if run and run.partition(":")[0] == "last":
        run = client.get(run, whole=False).id
    found = client.audit(
        actions=actions,
        by=by,
        workflow=workflow,
        run=run,
        projects=projects or None,
        since=since,
        until=until,
        before=before,
        limit=limit + 1,
    )
    filtered = any([actions, by, workflow, run, projects, since, until, before])
    present(found[:limit], _listing, as_json, "No entry matches." if filtered else "Nothing is recorded yet.")
    if len(found) > limit:
        say(f"There are older entries. Add `--before {found[limit - 1]['id']}` to see them.")


def _listing(entries: list[reports.AuditEntry]) -> View:
    rows = (
        [dim(date(each["at"])), each["by"], Span(each["action"], "cyan"), each["text"]] for each in entries
    )
    yield table(rows, ["when", "who", "action", "what"])
