"""What a version of a project's workflow must meet to go live on a server."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from whyflow.failures import Refused
from whyflow.runtime.host import Host
from whyflow.workflow.definition import Workflow


def live_workflows(host: Host, project: str) -> Iterator[tuple[Workflow, int]]:
    """The live versions that were published from the project's folder, each with its number."""
    for head in host.versions.heads():
        if head.project == project and head.live and host.versions.version(head.name, head.live).tree:
            yield host.versions.workflow(head.name, head.live), head.live


def check_target(host: Host, project: str, target: str | None) -> None:
    for workflow, _ in live_workflows(host, project):
        if workflow.within and (taken := workflow.within.target) != target:
            has, wanted = (f"the target {each}" if each else "no target" for each in (taken, target))
            message = (
                f"This server runs {project} with {has}, so it can't take it with {wanted}. "
                "The two would share their workflows' names and business keys."
            )
            same = f"with --target {taken}" if taken else "without --target"
            raise Refused(message, f"Publish {same}, or to another server.", code="target_taken")


def check_name(host: Host, workflow: Workflow, projects: Sequence[str] | None) -> None:
    """A project may take over a lone workflow, but not another project's. `projects` are the caller's."""
    head = host.versions.find_head(workflow.name)
    if head is None or head.project == workflow.project:
        return
    is_foreign = projects is not None and head.project not in projects
    if is_foreign or (head.project is not None and head.live is not None):
        owner = "outside your projects" if is_foreign else f"of the project {head.project}"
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
    if not (files := host.versions.held_files(workflow.project)).has(workflow.within.tree):
        raise files.gone()
