"""Deleting runs. A tree of them goes as one, since its topmost run owns what they have learned to hide."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import attrs

from whyflow import reports, structs
from whyflow.actions import on, undoing
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, Put, RunQuery, RunRow
from whyflow.engine import audit
from whyflow.engine.lookup import Lookup
from whyflow.engine.projects.pruning import clear_copies, prune_files
from whyflow.explain.briefs import read_summary
from whyflow.failures import Refused
from whyflow.runtime import records
from whyflow.runtime.artifacts.sweep import sweep
from whyflow.runtime.host import Host
from whyflow.runtime.runs import job_members
from whyflow.runtime.runs.create import last_success, reads_last_success
from whyflow.runtime.workspaces.holds import sweep_workspaces
from whyflow.times import duration_text
from whyflow.words import count

_BATCH = 200


@structs.frozen
class _Need:
    """Why a tree must stay. `reason` is said of `run`, and `hint` has a place for `action`."""

    run: str
    reason: str
    hint: str = ""
    action: reports.Action | None = None


class Pruner:
    """Deletes runs that nothing needs any more."""

    def __init__(self, host: Host, lookup: Lookup) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup

    def delete_run(self, run: str, *, by: str | None = None) -> list[str]:
        """Delete an ended run with its children. Returns their ids, its own first."""
        row = self._lookup.row(run)
        if row.tree != row.id:
            message = f"Run {row.id} is part of run {row.tree}, and is only deleted along with it."
            raise Refused.advising(
                message, "To delete them all: {}", on("delete", row.tree), code="run_needed"
            )
        tree = self._tree(row)
        if need := self._need(tree):
            actions = filter(None, [need.action])
            refused = Refused.advising(
                f"Run {need.run} {need.reason}.", need.hint, *actions, code="run_needed"
            )
            refused.concerns = [need.run]
            raise refused
        children = f", with {count(len(tree) - 1, 'child run')}" if len(tree) > 1 else ""
        text = f"Deleted run {row.id} of {row.workflow}{children}."
        deed = Deed("delete_run", text, workflow=row.workflow, run=row.id, project=row.project, by=by)
        self._delete(tree, [deed])
        sweep(self._host.artifacts)
        sweep_workspaces(self._host)
        return [each.id for each in reversed(tree)]

    def prune(
        self, older_than: float, *, dry_run: bool = False, by: str | None = None
    ) -> reports.PruneReport:
        """Delete runs that ended more than so many seconds ago.

        Business keys stay, and so do the keys that runs were started with, and the audit record.
        """
        if not older_than >= 0:
            raise Refused(f"{older_than} is not an age.", "Give a duration such as 30d.")
        cutoff, deleted, kept = self._host.clock.now() - older_than, 0, Counter[str]()
        remembered = self._last_successes()
        for page in self._pages(RunQuery(ended_before=cutoff)):
            doomed: list[RunRow] = []
            for tree in (self._tree(row) for row in page if row.tree == row.id):
                if need := self._need(tree) or _need_of_others(tree, cutoff, remembered):
                    kept[need.reason] += len(tree)
                else:
                    doomed += tree
            deeds = _prunings(doomed, older_than, by)
            deleted += len(doomed) if dry_run else self._delete(doomed, deeds, _spent_keys(doomed))
        if not dry_run:
            prune_files(self._host, cutoff)
            self.clear_away()
        return {"deleted": deleted, "kept": dict(kept)}

    def clear_away(self) -> None:
        """Delete the artifacts and workspaces that nobody holds, and the files that crashes have left."""
        sweep(self._host.artifacts)
        sweep_workspaces(self._host)
        self._host.scratch.sweep()
        clear_copies(self._host)

    def _pages(self, query: RunQuery) -> Iterator[list[RunRow]]:
        while not self._host.stops and (rows := self._store.runs(query, _BATCH)):
            yield rows
            query = attrs.evolve(query, before=rows[-1].number)

    def _tree(self, top: RunRow) -> list[RunRow]:
        return self._store.runs(RunQuery(tree=top.id))

    def _need(self, tree: Sequence[RunRow]) -> _Need | None:
        for row in reversed(tree):
            if row.progress.ended_at is None:
                return _Need(row.id, "has not ended", "End it first: {}", on("cancel", row.id))
            if row.progress.needs_person and (undo := _summary(row).get("undo")) and undo["owed"]:
                return _Need(
                    row.id, "is only partly undone", "Finish that first: {}", undoing(row.id, pending=True)
                )
            if row.progress.needs_person:
                reason = "has a write in doubt"
                return _Need(row.id, reason, "Settle it first: {}", on("resolve", row.id))
        # Without the record of what these wrote, each write of that run would have to ask a person.
        for row in reversed(tree):
            others = [run for run in job_members.members(self._store, _summary(row)["job"]) if run != row.id]
            for other in self._store.runs(RunQuery(ids=others, ended=False), 1) if others else ():
                hint = f"Wait for run {other.id}, or cancel it."
                return _Need(row.id, "has a retry or rerun that has not ended", hint, on("cancel", other.id))
        return None

    def _last_successes(self) -> set[str]:
        """The runs that a workflow's next run would read as `run.last_success`."""
        versions, runs = self._host.versions, set[str]()
        for head in versions.heads():
            in_use = {head.latest, head.live or head.latest} if head.deleted_at is None else set()
            if any(reads_last_success(versions.workflow(head.name, number)) for number in in_use):
                runs.update(row.id for row in [last_success(self._host, head.name)] if row)
        return runs

    def _delete(self, rows: Sequence[RunRow], deeds: Sequence[Deed], first: Sequence[Put] = ()) -> int:
        if first:
            self._store.commit(Change(puts=first))
        entries = [audit.entry(self._host, deed) for deed in deeds] + _pruned_hours(rows)
        deleted = self._store.delete_runs([row.id for row in rows], entries) if rows else 0
        emptied = {_summary(row)["job"] for row in rows}
        if leftovers := [put for job in emptied for put in job_members.leftovers(self._store, job)]:
            self._store.commit(Change(puts=leftovers))
        return deleted


def _prunings(rows: Sequence[RunRow], older_than: float, by: str | None) -> list[Deed]:
    """One for each project, so that its own admins see it."""
    deeds = []
    for project, number in Counter(row.project for row in rows).items():
        text = f"Pruned {count(number, 'run')} that ended over {duration_text(older_than)} ago."
        deeds.append(Deed("prune", text, project=project, detail={"runs": number}, by=by))
    return deeds


def _need_of_others(tree: Sequence[RunRow], cutoff: float, remembered: set[str]) -> _Need | None:
    for row in tree:
        if row.id in remembered:
            return _Need(row.id, "holds the last success of a workflow that reads run.last_success")
        if (row.progress.ended_at or 0) >= cutoff:
            return _Need(row.id, "has a child that ended later")
    return None


def _spent_keys(rows: Sequence[RunRow]) -> list[Put]:
    """A schedule's time never fires again, so its key needn't be remembered."""
    return [
        records.SPENT_KEYS.of(row.workflow).put(row.key, row.id)
        for row in rows
        if row.key is not None and row.mode == "live" and _summary(row)["scheduled_for"] is None
    ]


def _pruned_hours(rows: Sequence[RunRow]) -> list[Put]:
    """So that a backfill can tell a time whose record is gone from one that never ran."""
    summaries = (_summary(row) for row in rows if row.mode == "live" and row.parent is None)
    hours = {
        (each["workflow"], records.hour_of(each["scheduled_for"])): each["id"]
        for each in summaries
        if each["started_at"] and each["scheduled_for"]
    }
    # The value changes with each deletion, so that a backfill which was planned before it is planned again.
    return [records.PRUNED_HOURS.of(name).put(hour, run) for (name, hour), run in hours.items()]


def _summary(row: RunRow) -> reports.StoredSummary:
    return read_summary(row.progress.summary)
