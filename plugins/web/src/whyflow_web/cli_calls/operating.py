"""The calls about workflows, their versions and triggers, and the server itself."""

from __future__ import annotations

import whyflow
from whyflow import Json, reports
from whyflow_web.cli_calls.asking import Asking, Count, File
from whyflow_web.cli_calls.dispatch import acts, reads


@reads
def workflow(visit: Asking, name: str) -> dict[str, Json]:
    reference = visit.stored(name, "repeat")
    return visit.outline(visit.engine.workflow(reference)) | {"reference": reference}


@acts
def test(visit: Asking, workflow: str) -> list[reports.CaseReport]:
    return visit.engine.test(visit.stored(workflow, "run_test"))


@reads
def case_from_run(visit: Asking, workflow: str | File, run: str) -> str:
    visit.whole_tree(run := visit.find(run), "write_test")
    return visit.engine.case_from_run(visit.described(workflow, "read"), run)


@reads
def backtest(visit: Asking, workflow: str | File, last: Count, reveal: bool) -> reports.BacktestReport:
    definition = visit.described(workflow, "backtest")
    if reveal:
        visit.caller.must_be_allowed("reveal")
    return visit.engine.backtest(definition, last, reveal=reveal, projects=visit.caller.projects)


@acts
def publish(
    visit: Asking, workflow: str | File, note: str, backtest: bool, drop_edits: bool
) -> reports.PublishReport:
    if isinstance(workflow, str):
        visit.version(visit.numbered(workflow)[0], deed="publish")
        target: whyflow.Workflow | str = visit.stored(workflow, "publish") if "@" in workflow else workflow
    else:
        target = visit.in_place(workflow)
    projects = visit.caller.projects
    published = visit.engine.publish(
        target, note, backtest=backtest and projects is None, drop_edits=drop_edits
    )
    if backtest and projects is not None and published["changed"]:
        published["backtest"] = visit.engine.backtest(target, projects=projects)
    return published


@reads
def missing_files(visit: Asking, outline: Json) -> list[str]:
    visit.caller.must_be_allowed("upload")
    project = outline.get("project") if isinstance(outline, dict) else None
    if not visit.caller.sees(project):
        raise whyflow.Refused(f"The project {project} is not among yours.", code="not_allowed")
    return visit.engine.missing_files(outline)


@acts
def publish_project(
    visit: Asking,
    outline: Json,
    hashes: list[str],
    note: str,
    plan: bool,
    delete_missing: bool,
    backtest: bool,
    drop_edits: bool,
) -> reports.ProjectReport:
    """The bytes with these `hashes` follow. None is read until the outline is found within the limits."""
    missing_files(visit, outline)
    sizes = {each["hash"]: each["size"] for each in outline["files"].values()}
    if len(hashes) != len(sizes.keys() & hashes):
        raise whyflow.Refused("The files that were sent are not those of the outline.", code="bad_request")
    contents = {hash: b"".join(visit.body.file(sizes[hash])) for hash in hashes}
    return visit.engine.publish_project(
        whyflow.ProjectBundle(outline, contents),
        note,
        plan=plan,
        delete_missing=delete_missing,
        backtest=backtest,
        drop_edits=drop_edits,
        projects=visit.caller.projects,
    )


@reads
def workflows(visit: Asking, deleted: bool = False) -> list[reports.WorkflowReport]:
    return visit.engine.workflows(visit.caller.projects, deleted=deleted)


@reads
def versions(visit: Asking, name: str) -> list[reports.VersionEntry]:
    return visit.engine.versions(visit.workflow(name)["name"])


@reads
def diff(visit: Asking, name: str, n: Count, m: Count) -> reports.DiffReport:
    for number in (n, m):
        visit.version(name, number)
    return visit.engine.diff(name, n, m)


@acts
def delete_workflow(visit: Asking, name: str) -> reports.DeletionReport:
    visit.version(name, deed="delete")
    return visit.engine.delete_workflow(name)


@acts
def delete_run(visit: Asking, run: str) -> list[str]:
    visit.whole_tree(run := visit.find(run), "delete")
    return visit.engine.delete_run(run)


@acts
def prune(visit: Asking, older_than: float, dry_run: bool = False) -> reports.PruneReport:
    visit.caller.must_be_allowed("delete")
    if visit.caller.projects is not None:
        raise whyflow.Refused("Pruning takes a token for all projects.", code="not_allowed")
    return visit.engine.prune(older_than, dry_run=dry_run)


@reads
def audit(
    visit: Asking,
    actions: list[str],
    by: str | None,
    workflow: str | None,
    run: str | None,
    since: float | None,
    until: float | None,
    before: str | None,
    projects: list[str] | None,
    limit: Count,
) -> list[reports.AuditEntry]:
    visit.caller.must_be_allowed("read_audit", "Seeing the audit record")
    return visit.engine.audit(
        actions=actions,
        by=by,
        workflow=workflow,
        run=run,
        since=since,
        until=until,
        before=before,
        projects=visit.caller.projects if projects is None else list(filter(visit.caller.sees, projects)),
        limit=limit,
    )


@reads
def status(visit: Asking) -> reports.StatusReport:
    found = visit.engine.status()
    if (projects := visit.caller.projects) is None:
        return found
    counts = visit.engine.count_runs(projects=projects)
    return found | {
        "unfinished": sum(
            counts.get(each, 0) for each in ("queued", "running", "waiting", "interrupted", "held")
        ),
        "needing_a_person": len({each["run"] for each in visit.engine.pending(projects)}),
        "undelivered": visit.engine.undelivered(projects=projects),
    }


@reads
def triggers(
    visit: Asking, name: str | None, start: float | None, count: Count
) -> list[reports.TriggerReport]:
    if count > 1000:
        raise whyflow.Refused("A server lists at most 1,000 times for each trigger.")
    return visit.engine.triggers(name and visit.workflow(name)["name"], start, count)


@reads
def why_not_started(visit: Asking, name: str) -> reports.WhyNotStarted:
    return visit.engine.why_not_started(visit.version(name)["workflow"])


@acts
def enable(visit: Asking, name: str) -> reports.SwitchReport:
    visit.version(name, deed="enable")
    return visit.engine.enable(name)


@acts
def disable(visit: Asking, name: str) -> reports.SwitchReport:
    visit.version(name, deed="disable")
    return visit.engine.disable(name)


@acts
def create_account(
    visit: Asking, project: str, secrets: list[str], connections: list[str], hosts: list[str], replace: bool
) -> reports.AccountReport:
    visit.caller.must_govern_accounts()
    return visit.engine.create_account(
        project, secrets=secrets, connections=connections, hosts=hosts, replace=replace
    )


@reads
def accounts(visit: Asking) -> list[reports.AccountReport]:
    visit.caller.must_be_allowed("read_accounts")
    return visit.engine.accounts(visit.caller.projects)


@acts
def disable_account(visit: Asking, project: str) -> reports.AccountReport:
    visit.caller.must_govern_accounts()
    return visit.engine.disable_account(project)


@acts
def enable_account(visit: Asking, project: str) -> reports.AccountReport:
    visit.caller.must_govern_accounts()
    return visit.engine.enable_account(project)


@reads
def plugins(visit: Asking) -> list[reports.PluginReport]:
    return visit.engine.plugins()


@reads
def node_types(visit: Asking, name: str | None = None) -> list[reports.NodeTypeReport]:
    return visit.engine.node_types(name)


@reads
def tools(visit: Asking, workflow: str) -> list[reports.ToolReport]:
    return visit.engine.tools(visit.engine.workflow(visit.stored(workflow, "list_tools")))
