"""What a version of a project's workflow must meet to go live on a server."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

from whyflow.failures import Refused
from whyflow.runtime.host import Host
from whyflow.workflow.definition import Workflow


def live_workflows(host: Host, project: str) -> Iterator[tuple[Workflow, int]]:
    """The live versions that were published from the project's folder, each with its number."""
    for head in host.versions.heads():
        if head.project == project and head.live and host.versions.version(head.name, head.live).tree:
            yield host.versions.workflow(head.name, head.live), head.live


def check_target(host: Host, project: str, target: str | None, deed: str = "Publish") -> None:
    for workflow, _ in live_workflows(host, project):
        if workflow.within and (taken := workflow.within.target) != target:
            has, wanted = (f"the target {each}" if each else "no target" for each in (taken, target))
            message = (
                f"This server runs {project} with {has}, so it can't take it with {wanted}. "
                "The two would share their workflows' names and business keys."
            )
            same = f"with --target {taken}" if taken else "without --target"
            raise Refused(message, f"{deed} {same}, or use another server.", code="target_taken")


def check_names(host: Host, workflows: Sequence[Workflow], projects: Sequence[str] | None) -> None:
    """A project may take over a lone workflow, but not another project's. `projects` are the caller's.

    A child's file counts as a workflow, since its versions, queue and alerts go by its name too.
    """
    heads = {each.name: each for each in host.versions.heads()}
    ours = {each.project for each in workflows}
    called = {
        child.name: project
        for project in {each.project for each in heads.values() if each.project} - ours
        for parent, _ in live_workflows(host, project)
        for child in _with_children([parent])
    }
    for workflow in _with_children(workflows):
        head = heads.get(workflow.name)
        if workflow.name in called:
            _refuse_name(workflow, called[workflow.name], projects)
        if head is None or head.project in ours:
            continue
        if (projects is not None and head.project not in projects) or (head.project and head.live):
            _refuse_name(workflow, head.project, projects)


def _with_children(workflows: Iterable[Workflow]) -> Iterator[Workflow]:
    """Each file once, however many call it."""
    pending, seen = list(workflows), set()
    for workflow in pending:
        if workflow.path not in seen:
            seen.add(workflow.path)
            pending += workflow.children.values()
            yield workflow


def _refuse_name(workflow: Workflow, project: str | None, projects: Sequence[str] | None) -> NoReturn:
    is_foreign = projects is not None and project not in projects
    owner = "outside your projects" if is_foreign else f"of the project {project}"
    hint = f"Rename it in {workflow.path}" + ("." if is_foreign else ", or delete the other one.")
    raise Refused(f"The name {workflow.name} belongs to a workflow {owner}.", hint, code="name_taken")


def check_version(host: Host, workflow: Workflow) -> None:
    """For a version that is to go live by itself."""
    if workflow.within is None or workflow.project is None:
        return
    if workflow.within.tree is None:
        message = f"That version of {workflow.name} ran in place, and holds none of its project's files."
        raise Refused(message, "Publish the project, or name a version that was published.", code="not_held")
    check_target(host, workflow.project, workflow.within.target)
    check_names(host, [workflow], None)
    if not (files := host.versions.held_files(workflow.project)).has(workflow.within.tree):
        raise files.gone()
