"""How the held files of two versions differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from whyflow import reports
from whyflow.explain.definitions import text_diff
from whyflow.runtime.host import Host
from whyflow.workflow.definition import Workflow

if TYPE_CHECKING:
    from whyflow.projects.bundle import Tree

_LARGEST_SHOWN = 256 * 1024


def changed_files(old: Tree, new: Tree) -> list[reports.ChangedFile]:
    return [
        {"path": path, "change": "added" if path not in old else "removed" if path not in new else "changed"}
        for path in sorted(old.keys() | new.keys())
        if old.get(path) != new.get(path)
    ]


def tree_of(host: Host, workflow: Workflow) -> Tree | None:
    """None if it holds no files, or they have been pruned."""
    tree = workflow.within and workflow.within.tree
    if not tree or not (files := host.versions.held_files(workflow.project or "")).has(tree):
        return None
    return files.tree(tree)


def held_changes(host: Host, a: Workflow, b: Workflow) -> list[reports.ChangedText] | None:
    """All but the workflow's own file. None unless the files of both are stored."""
    old, new = tree_of(host, a), tree_of(host, b)
    if old is None or new is None:
        return None
    readers = [host.versions.held_files(each.project or "").read for each in (a, b)]
    return [
        {"path": path, "change": each["change"], "diff": "".join(_diff(path, [old, new], readers))}
        for each in changed_files(old, new)
        if (path := each["path"]) not in (a.path, b.path)
    ]


def _diff(path: str, trees: list[Tree], readers: Sequence[Callable[[str], bytes]]) -> Iterator[str]:
    files = [tree.get(path) for tree in trees]
    if files[0] and files[1] and files[0]["executable"] != files[1]["executable"]:
        yield f"{path} is {'now' if files[1]['executable'] else 'no longer'} executable.\n"
    if any(each and each["size"] > _LARGEST_SHOWN for each in files):
        return
    data = [read(each["hash"]) if each else b"" for each, read in zip(files, readers, strict=True)]
    if not any(b"\0" in each for each in data):
        yield text_diff(data[0].decode(errors="replace"), data[1].decode(errors="replace"), path)
