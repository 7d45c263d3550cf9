"""An attempt's workspaces: finding or making one, and having it alone until the attempt ends."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Mapping
from pathlib import Path

import attrs

from whyflow.contracts.store import Append, Change
from whyflow.contracts.workspaces import Workspace
from whyflow.failures import Failure
from whyflow.items import path_of
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.ids import new_id
from whyflow.runtime.records import WORKSPACE_USES, WorkspaceUse
from whyflow.runtime.workers.fitting import tied
from whyflow.runtime.workers.machine import machine_of
from whyflow.runtime.workspaces import holds
from whyflow.values import Json

_LOOK_SECONDS = 0.1


class Workspaces:
    """What serves the context's calls on workspaces and their recipes."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._writer, self._host = attempt, attempt.writer, attempt.writer.host
        # An undo works where its step did.
        self._step = attempt.unit.step.id.partition(".")[0]
        self._locks: dict[Path, int] = {}

    def find(self, of: str | None, rebuild: bool) -> Workspace:
        while True:
            top = self._take(of or self._step, rebuild)
            # It may be deleted while this waits for its turn there.
            with contextlib.suppress(FileNotFoundError):
                return self._open(top)

    def _take(self, step: str, rebuild: bool) -> Path:
        # Under the lock, so that steps which miss a workspace at the same time get one replacement.
        with self._attempt.recording():
            use = self._use_of(step)
            name = use.name
            if not holds.workspace_at(holds.top_of(self._host) / name).folder.is_dir():
                sharers = self._sharers(name) if rebuild else {}
                if not any(each.recipe for each in sharers.values()):
                    message = f"The workspace of {step} is gone. It was on the machine {use.machine}."
                    fix = f"Make it again, by retrying with --from {step}."
                    raise _failure("workspace_gone", message, fix)
                name = self._create(sharers)
            own = self._use_at(place := self._place(self._step))
            self._hold(name, {place: own if own and own.name == name else None})
        return holds.top_of(self._host) / name

    def make(self) -> Workspace:
        return self._open(holds.top_of(self._host) / self._create({self._place(self._step): None}))

    def keep_recipe(self, recipe: Json) -> None:
        with self._attempt.recording():
            own = self._use_of(self._step)
            sealed, edition = self._host.vault.seal(recipe), self._latest(own.name).edition + 1
            self._hold(own.name, {self._place(self._step): attrs.evolve(own, recipe=sealed, edition=edition)})

    def recipe(self) -> Json:
        with self._attempt.recording():
            sealed = self._latest(self._use_of(self._step).name).recipe
            return self._host.vault.unseal(sealed) if sealed else None

    def _use_of(self, step: str) -> WorkspaceUse:
        if (use := self._use_at(self._place(step))) is None:
            fix = "Name a step that has made one, and that is neither skipped nor mocked."
            raise _failure("workspace_missing", f"The step {step} has no workspace in this run.", fix)
        return use

    def _use_at(self, place: str) -> WorkspaceUse | None:
        uses = WORKSPACE_USES.of(self._writer.row.id)
        return self._host.patience.retrying(lambda: uses.get(self._host.store, place))

    def _sharers(self, name: str) -> dict[str, WorkspaceUse]:
        uses = WORKSPACE_USES.of(self._writer.row.id)
        found = self._host.patience.retrying(lambda: uses.items(self._host.store))
        return {place: use for place, use in found if use.name == name}

    def _latest(self, name: str) -> WorkspaceUse:
        return max(self._sharers(name).values(), key=lambda use: use.edition)

    def _create(self, users: Mapping[str, WorkspaceUse | None]) -> str:
        top = holds.top_of(self._host) / new_id()
        try:
            self._hold(top.name, users)
            for folder in (top.parent, top, *attrs.astuple(holds.workspace_at(top))):
                folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            message = f"A workspace can't be made in {top.parent}: {error.strerror}."
            raise _failure("workspace_gone", message, "Mend that, then retry.") from None
        return top.name

    def _place(self, step: str) -> str:
        workflow = self._writer.state.workflow
        if step not in workflow.by_id:
            raise _failure("workspace_missing", f"There is no step {step}.", "Name a step above this one.")
        theirs, ours = (
            [each.id for each in workflow.lineage(id) if each.for_each is not None]
            for id in (step, self._step)
        )
        if ours[: len(theirs)] != theirs:
            message = f"The step {step} has a workspace for each item of {theirs[-1]}."
            raise _failure("workspace_missing", message, "Put both steps in one group with that for_each.")
        return holds.place_of(step, path_of(self._attempt.unit.item)[: len(theirs)])

    def _hold(self, name: str, users: Mapping[str, WorkspaceUse | None]) -> None:
        """Give it to these places, each with the recipe of its use, and tie the run to this machine."""
        writer, machine = self._writer, machine_of(self._host.home)
        row, use = writer.row, WorkspaceUse(name, machine, writer.now())
        uses = {
            place: attrs.evolve(use, recipe=old.recipe, edition=old.edition) if old else use
            for place, old in users.items()
        }
        puts = holds.holding(row.id, uses)
        with self._attempt.recording():
            row.needs = tied(row.needs, machine)
            lease = Append(row.id, row.fence, writer.length)
            writer.send(Change(lease, puts=puts, needs={row.id: row.needs}))

    def _open(self, top: Path) -> Workspace:
        stopped = threading.Event()
        with self._attempt.on_stop(stopped.set):
            while top not in self._locks:
                if (lock := holds.try_lock(top)) is not None:
                    self._locks[top] = lock
                elif stopped.wait(_LOOK_SECONDS):
                    raise self._attempt.stop_error()
        return holds.workspace_at(top)

    def close(self) -> None:
        while self._locks:
            os.close(self._locks.popitem()[1])


def _failure(code: str, message: str, fix: str) -> Failure:
    return Failure(code, message, fix=fix, sent=False, retry="never")
