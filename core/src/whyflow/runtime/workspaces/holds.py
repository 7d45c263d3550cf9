"""Which runs hold a workspace. A hold goes with its run, and a workspace with its last hold."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from whyflow.contracts.store import Put
from whyflow.contracts.workspaces import Workspace
from whyflow.items import path_of
from whyflow.journal import events as ev
from whyflow.runtime.artifacts import scratch
from whyflow.runtime.host import Host
from whyflow.runtime.records import WORKSPACE_HOLDS, WORKSPACE_TIES, WORKSPACE_USES, WorkspaceUse


def top_of(host: Host) -> Path:
    return host.home / "workspaces"


def workspace_at(top: Path) -> Workspace:
    return Workspace(top / "files", top / "private")


def place_of(step: str, path: Sequence[int]) -> str:
    """The key of a step or item, which is the same in all rounds."""
    return ".".join([step, *map(str, path)])


def holding(run: str, uses: Mapping[str, WorkspaceUse]) -> list[Put]:
    """The run is tied to the machine of the last."""
    puts = (
        put
        for place, use in uses.items()
        for put in (
            WORKSPACE_USES.of(run).put(place, use, run=run),
            WORKSPACE_HOLDS.of(use.name).put(run, "", run=run),
            WORKSPACE_TIES.put(run, use.machine, run=run),
        )
    )
    return list({(put.kind, put.key): put for put in puts}.values())


def inherited(host: Host, origin: str, run: str, carried: Sequence[ev.Event]) -> tuple[list[Put], str | None]:
    """A retry's holds on the workspaces of the steps that it keeps or goes on with, and their machine."""
    if not (uses := WORKSPACE_USES.of(origin).items(host.store)):
        return [], None
    kept = {
        place_of(each.step, path_of(each.item))
        for each in carried
        if isinstance(each, ev.ResultCarried | ev.CheckpointCarried)
    }
    uses = sorted(((place, use) for place, use in uses if place in kept), key=lambda each: each[1].at)
    return holding(run, dict(uses)), uses[-1][1].machine if uses else None


def try_lock(folder: Path) -> int | None:
    """A descriptor that locks the workspace until it is closed, or None while another has that."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def sweep_workspaces(host: Host) -> None:
    """Remove those of this machine that no run holds. A hold is stored before its folder is made."""
    for folder in top_of(host).glob("*"):
        if not WORKSPACE_HOLDS.of(folder.name).items(host.store, limit=1):
            with contextlib.suppress(OSError):
                if (lock := try_lock(folder)) is not None:
                    scratch.remove(folder)
                    os.close(lock)
