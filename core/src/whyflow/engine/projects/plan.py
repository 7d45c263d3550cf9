"""The plan of a publish: what it would change on this server, and what the server lacks for it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from whyflow import explain, reports
from whyflow.engine.projects import admission
from whyflow.engine.projects.changes import changed_files, tree_of
from whyflow.engine.projects.staging import Staged
from whyflow.runtime.host import Host
from whyflow.runtime.workers.fitting import unmet
from whyflow.workflow.definition import Workflow


def plan_of(host: Host, staged: Staged, delete_missing: bool) -> reports.ProjectReport:
    outline = staged.outline
    live = {each.name: (each, number) for each, number in admission.live_workflows(host, outline["project"])}
    entries = [_planned(host, each) for each in staged.workflows]
    entries += [
        _entry(path, "blocked", path, None, [f"{each.message} {each.hint}".strip() for each in problems])
        for path, problems in staged.blocked.items()
    ]
    if outline["workflows"] is None and not staged.blocked:
        entries += [
            _entry(name, "deleted" if delete_missing else "missing", workflow.path, number, [])
            for name, (workflow, number) in sorted(live.items())
            if name not in {each.name for each in staged.workflows}
        ]
    last = max(live, key=lambda name: host.versions.head(name).published_at or 0, default=None)
    before = tree_of(host, live[last][0]) if last else None
    return {
        "project": outline["project"],
        "target": outline["target"],
        "commit": outline["commit"],
        "dirty": outline["dirty"],
        "published": False,
        "workflows": entries,
        "files": len(outline["files"]),
        "size": sum(each["size"] for each in outline["files"].values()),
        "changed_files": changed_files(before or {}, outline["files"]),
        "lacks": _lacking(host, staged),
    }


def _planned(host: Host, workflow: Workflow) -> reports.PlannedWorkflow:
    name, versions = workflow.name, host.versions
    head = versions.find_head(name)
    if head is None or head.live is None:
        return _entry(name, "new", workflow.path, None, [])
    if versions.version(name, head.live).digest == versions.digest(workflow):
        return _entry(name, "unchanged", workflow.path, head.live, []) | {"version": head.live}
    sentences = explain.version_changes(versions.workflow(name, head.live), workflow)["sentences"]
    return _entry(name, "changed", workflow.path, head.live, sentences)


def _entry(
    name: str, change: reports.PlannedChange, path: str, previous: int | None, sentences: list[str]
) -> reports.PlannedWorkflow:
    return {
        "workflow": name,
        "change": change,
        "path": path,
        "version": None,
        "previous": previous,
        "sentences": sentences,
        "tests": [],
        "backtest": None,
    }


def _lacking(host: Host, staged: Staged) -> reports.Lacking:
    every = {each.path: each for top in staged.workflows for each in _with_children(top)}.values()
    secrets = {name: each for each in every for name in each.secrets}
    return {
        "secrets": sorted(name for name, each in secrets.items() if not _has_secret(host, name, each)),
        "plugins": sorted(staged.absent),
        "labels": sorted({label for each in every if each.runs_on for label in _lacking_labels(host, each)}),
    }


def _lacking_labels(host: Host, workflow: Workflow) -> Sequence[str]:
    lack = unmet(host, workflow)
    return lack.labels if lack else ()


def _with_children(workflow: Workflow) -> Iterator[Workflow]:
    found = {workflow.path: workflow}
    for each in (pending := [workflow]):
        yield each
        pending += [child for child in each.children.values() if child.path not in found]
        found |= {child.path: child for child in each.children.values()}


def _has_secret(host: Host, name: str, workflow: Workflow) -> bool:
    # A provider that fails would fail the step too.
    with contextlib.suppress(Exception):
        return bool(host.find_secret(name, *workflow.secret_folders))
    return False
