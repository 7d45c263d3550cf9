"""Starting runs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import TypeAlias

import attrs

from whyflow import loading
from whyflow.contracts.store import Change, Conflict, Holder, RunQuery, RunRow
from whyflow.engine.following import Following
from whyflow.engine.lookup import Lookup, Run
from whyflow.engine.users import checked_name, current_user
from whyflow.engine.workflows import Workflows
from whyflow.failures import Refused
from whyflow.runtime import records
from whyflow.runtime.artifacts.library import Owner
from whyflow.runtime.artifacts.uploads import Uploads
from whyflow.runtime.host import Host
from whyflow.runtime.request_marks import marking
from whyflow.runtime.runs.create import PendingRun, RunSpec, build_run, defaulted, with_files_stored
from whyflow.runtime.runs.replay import load_view
from whyflow.runtime.runs.writer import announce
from whyflow.runtime.store_retry import store_new_run
from whyflow.runtime.workers.foreground import Follower
from whyflow.runtime.workers.worker import Worker
from whyflow.values import Json, same
from whyflow.words import listing
from whyflow.workflow.definition import Workflow

OnStart: TypeAlias = Callable[[str], None]


class Starter:
    """Stores new runs, and follows them if asked."""

    def __init__(self, host: Host, lookup: Lookup, following: Following, workflows: Workflows) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._following = following
        self._workflows = workflows

    def run(
        self,
        workflow: Workflow | str,
        inputs: Mapping[str, Json] | None = None,
        *,
        test: bool = False,
        key: str | None = None,
        detach: bool = False,
        by: str | None = None,
        on_behalf_of: str | None = None,
        trigger: str = "manual",
        on_start: OnStart | None = None,
        uploads: Uploads | None = None,
    ) -> Run:
        """Start a loaded workflow, `NAME` or `NAME@N`, and follow it until it ends or needs a person.

        key: gives the same run again, and is refused with other inputs.
        detach: leave it to the workers and return. on_start: gets the run's id as soon as it is stored.
        on_behalf_of: an application's own user, who counts as its starter along with `by`.
        uploads: has the artifacts that stand in `inputs`.
        """
        definition, number = (
            self._workflows.stored(workflow) if isinstance(workflow, str) else (workflow, None)
        )
        checked = loading.check_inputs(definition, inputs or {}, self._host.settings.limits)
        self._workflows.check_installed(definition)
        if not test and definition.within and definition.project and not definition.holds_files:
            from whyflow.engine.projects.admission import check_target

            check_target(self._host, definition.project, definition.within.target, "Run it")
        by, on_behalf_of = by or current_user(), checked_name(on_behalf_of)
        spec = RunSpec(
            workflow=definition,
            version=number or self._host.versions.save(definition, self._host.clock.now(), by),
            inputs=checked,
            defaulted=defaulted(checked, inputs or {}),
            mode="test" if test else "live",
            trigger={"kind": trigger},
            driver="workers" if detach else "command",
            by=by,
            on_behalf_of=on_behalf_of,
            key=None if key is None else run_key(key, test),
            uploads=uploads,
        )
        return self.start(spec, follow=not detach, on_start=on_start)

    def uploads(self) -> Uploads:
        """A place for files that are handed in with a start: `with engine.uploads() as uploads`."""
        return Uploads(self._host.artifacts, self._host.settings.limits.artifact_size)

    def start(self, spec: RunSpec, *, follow: bool, on_start: OnStart | None = None) -> Run:
        """Store a run. If its key is taken, the run that has it stands in."""
        self._check_key(spec)
        spec = with_files_stored(self._host, spec) if spec.workflow.inputs else spec
        if spec.workflow.holds_files:
            spec = attrs.evolve(spec, puts=[*spec.puts, *self._host.versions.holding_files(spec.workflow)])
        drives = follow and spec.driver == "command"
        pending = build_run(self._host, spec, at_once=drives and not self._host.stops)
        with Worker(self._host) if drives else contextlib.nullcontext() as worker:
            if worker is not None and on_start is None and _can_wait_for_its_first_commit(pending):
                worker.adopt(pending, stored=False)
                return self._following.see_through(pending.row, Follower(worker, pending.row))
            row = self._create(spec, pending, worker.holder if worker else None)
            if row.id != spec.id:
                self._host.artifacts.release(
                    Owner(spec.id), self._host.artifacts.held_in(spec.inputs, spec.id)
                )
                self._check_same_inputs(row, spec)
            mine = worker if row.id == spec.id else None
            if mine is not None:
                mine.adopt(pending, stored=True)
            if on_start is not None:
                on_start(row.id)
            if mine is not None:
                return self._following.see_through(row, Follower(mine, row))
        if follow:
            return self._following.follow_row(row)
        if row.id == spec.id and row.concurrency is None:
            # The store has added nothing to it, as it would a place in a queue.
            return self._lookup.new_run(row)
        return self._lookup.after(row, None)

    def _create(self, spec: RunSpec, pending: PendingRun, holder: Holder | None) -> RunRow:
        row, new = pending.row, pending.new_run(self._host)
        new.holder = holder
        try:
            store_new_run(self._store, Change(create=[new], puts=pending.puts))
        except Conflict:
            if row.key and (rows := self._store.runs(RunQuery(workflow=row.workflow, key=row.key))):
                return rows[0]
            self._host.versions.holding_files(spec.workflow)  # It refuses, if they have just been pruned.
            raise
        announce(self._host, row.id, pending.splits)
        return row

    def _check_same_inputs(self, first: RunRow, spec: RunSpec) -> None:
        """The run that has a key can only stand in for the same request."""
        created = load_view(self._host, first)[0].state.created
        if created.on_behalf_of != spec.on_behalf_of:
            message = f"This key already started run {first.id}, with another on_behalf_of."
            raise Refused(message, "Give each user's start a key of its own.", code="key_conflict")
        earlier = created.inputs
        usual = {name: each.schema.get("default") for name, each in spec.workflow.inputs.items()}
        other = [name for name, value in spec.inputs.items() if not same(value, (usual | earlier)[name])]
        if other:
            message = f"This key already started run {first.id}, with another value for {listing(other)}."
            raise Refused(message, "To start a run with these inputs, give another key.", code="key_conflict")

    def _check_key(self, spec: RunSpec) -> None:
        """Pruning a run must not make its key start the same work again."""
        name = spec.workflow.name
        run = spec.key and records.SPENT_KEYS.of(name).get(self._store, spec.key)
        if run and not self._store.runs(RunQuery(workflow=name, key=spec.key)):
            message = f"This key already started run {run} of {name}, which has since been pruned."
            raise Refused(message, "To do the work again, give another key.", code="key_spent")


def _can_wait_for_its_first_commit(pending: PendingRun) -> bool:
    """Whether nothing can refuse it, and nobody must find it before then, as a switch of its account must."""
    row, view = pending.row, pending.view
    has_ties = row.key or row.project or row.concurrency is not None or pending.puts
    # What is hidden has to be sealed, and the key for that may be missing.
    return not has_ties and view.shown is view.state and marking.get() is None


def run_key(key: str, test: bool = False) -> str:
    """Hashed, since it may hold anything. A test run never takes the key of a live one."""
    if not key:
        raise Refused("The key is empty, so every such start would give the same run.")
    from whyflow.runtime.effects.business_keys import digest

    return digest(f"{'test' if test else 'live'}:{key}")
