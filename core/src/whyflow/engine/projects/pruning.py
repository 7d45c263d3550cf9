"""Deleting held files that no version needs, and idle copies of them."""

from __future__ import annotations

import functools

import attrs

from whyflow.contracts.store import RunQuery
from whyflow.runtime import records
from whyflow.runtime.host import Host

_PAGE = 500


def prune_files(host: Host, cutoff: float) -> None:
    """A version needs its files while it has a stored run, is newer than `cutoff`, or can be gone back to."""
    for project, _ in records.PROJECT_STAMPS.items(host.store):
        host.versions.held_files(project).delete_all_but(functools.partial(_needed, host, cutoff))


def _needed(host: Host, cutoff: float) -> set[str]:
    """Of all projects, since a workflow may have moved to another."""
    needed: set[str] = set()
    for head in host.versions.heads():
        held = [each for each in host.versions.all(head.name) if each.tree]
        entries = records.PUBLICATIONS.of(head.name).values(host.store) if held else []
        is_kept = head.deleted_at is None or head.deleted_at > cutoff
        published = {each["version"] for each in entries} if is_kept else set()
        needed |= {each.tree or "" for each in held if each.number in published or each.at >= cutoff}
        if doubtful := {each.number: each.tree or "" for each in held if each.tree not in needed}:
            used = _versions_run(host, RunQuery(workflow=head.name))
            needed |= {tree for number, tree in doubtful.items() if (head.name, number) in used}
    return needed


def _versions_run(host: Host, query: RunQuery) -> set[tuple[str, int]]:
    found: set[tuple[str, int]] = set()
    while rows := host.store.runs(query, _PAGE):
        found |= {(row.workflow, row.version) for row in rows}
        query = attrs.evolve(query, before=rows[-1].number)
    return found


def clear_copies(host: Host) -> None:
    for copies in host.home.glob("projects/*/copies"):
        project = copies.parent.name
        in_use = _versions_run(host, RunQuery(projects=[project], ended=False))
        in_use |= {
            (each.name, each.live) for each in host.versions.heads() if each.live and each.project == project
        }
        trees = {host.versions.version(*each).tree or "" for each in in_use}
        host.versions.held_files(project).clear_copies(trees)
