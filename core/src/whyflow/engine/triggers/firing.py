"""Starting runs for triggers, once, and recording each firing along with what it did."""

from __future__ import annotations

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs

from whyflow import reports, structs
from whyflow.contracts.engine import Binding, Cursor
from whyflow.contracts.store import Change, Conflict, Put, RunQuery, StoreError
from whyflow.engine.lookup import Lookup
from whyflow.engine.starting import run_key
from whyflow.engine.triggers.bindings import Bindings, by_identity
from whyflow.engine.triggers.events import Declined, accept
from whyflow.engine.triggers.kept_event import kept_event
from whyflow.engine.workflows import Workflows
from whyflow.explain.wording import when
from whyflow.failures import Invalid, Refused
from whyflow.runtime import records
from whyflow.runtime.accounts import INACTIVE
from whyflow.runtime.artifacts.uploads import Uploads
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.records import Snapshot
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs.create import RunSpec, build_run
from whyflow.runtime.runs.writer import announce
from whyflow.runtime.workers.stalls import is_asking
from whyflow.times import date_text, time_text, zone_named
from whyflow.values import Json

KEPT = 200
_KEPT_OF_EACH = 10
_SLACK = 20
_LONGEST_TEXT = 1000

log = logging.getLogger("whyflow")


class Unsealed(NamedTuple):
    """An event in both its forms, and the records by which its run keeps hiding the difference."""

    true: Json
    shown: Json
    learned: list[Put]


@structs.frozen
class Occasion:
    """What one firing is for.

    guards: records that only one firing can write. chain: the workflows whose runs led to it.
    unseal: gives the true form of an event that has hidden parts, and teaches the new run to hide those.
    """

    binding: Binding
    key: str | None = None
    scheduled_for: float | None = None
    guards: Sequence[Put] = ()
    after_run: str | None = None
    chain: Sequence[str] = ()
    key_for: tuple[str, float] | None = None
    unseal: Callable[[RunTree], Unsealed] | None = None
    uploads: Uploads | None = None


class Firings:
    """Starts a run for a trigger's event, once, and records each firing."""

    def __init__(self, host: Host, lookup: Lookup, workflows: Workflows, bindings: Bindings) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._workflows = workflows
        self._bindings = bindings

    def fire(
        self,
        binding: Binding,
        event: Json,
        key: str | None = None,
        scheduled_for: float | None = None,
        *,
        cursor: Cursor | None = None,
        key_for: tuple[str, float] | None = None,
        uploads: Uploads | None = None,
    ) -> reports.FiringReport:
        """Start a run for the workers if the trigger admits the event, and record the firing either way.

        If it starts nothing, its `reason` is `duplicate` (`run` is the earlier one), `disabled`,
        `no_live_version`, `removed`, `condition_false`, `event_refused`, `input_refused`,
        `account_inactive` or `unavailable`.

        key: names a delivery. It, a slot and the trigger's own `key` each start one run at most.
        cursor: moves in the same commit. If it has moved since it was read, somebody else has dealt with
            the event: nothing is started or recorded, and the reason is `taken`.
        key_for: a second key and a number of seconds, for which it starts no other run of the workflow.
        uploads: has the artifacts that stand in the event.
        """
        occasion = Occasion(
            binding, key, scheduled_for, _moving(binding, cursor), key_for=key_for, uploads=uploads
        )
        return self.fire_for(occasion, event)

    def record_firing(
        self,
        binding: Binding,
        reason: str,
        text: str,
        scheduled_for: float | None = None,
        *,
        run: str | None = None,
        cursor: Cursor | None = None,
    ) -> reports.FiringReport:
        """Record a firing that the service itself declined, and return it as `fire` does.

        `text` is a sentence, and is stored as it is. `run` is the run that it gave way to.
        """
        occasion = Occasion(binding, None, scheduled_for, _moving(binding, cursor))
        return self._decline(occasion, Declined(reason, text, run))

    def cursor(self, binding: Binding) -> Cursor:
        """The trigger's cursor, whose value is None at first. All daemons share it."""
        stored = records.CURSORS.of(binding.workflow).read(self._store, binding.id)
        return Cursor(stored.value, stored)

    def move_cursor(self, binding: Binding, cursor: Cursor) -> bool:
        """Move it without a firing. False if it has moved since it was read."""
        try:
            self._store.commit(Change(puts=_moving(binding, cursor)))
        except Conflict:
            return False
        return True

    def run_at_work(self, binding: Binding) -> str | None:
        """An unfinished run of this trigger, unless it, or a child that it waits for, needs a person."""
        query = RunQuery(workflow=binding.workflow, triggers=[binding.kind], ended=False)
        for row in self._store.runs(query):
            if is_asking(row) or self.cause(row.id).get("trigger") != binding.id:
                continue
            if not any(map(is_asking, self._lookup.asking_below(row))):
                return row.id
        return None

    def cause(self, run: str) -> dict[str, Json]:
        return records.CAUSES.get(self._store, run) or {}

    def fire_for(self, occasion: Occasion, event: Json) -> reports.FiringReport:
        try:
            return self._start_for(occasion, event)
        except Declined as declined:
            return self._decline(occasion, declined)
        except StoreError:
            raise
        except Invalid as invalid:
            return self._decline(
                occasion, Declined("input_refused", f"Its input was refused: {invalid.message}")
            )
        except Refused as refusal:
            text = f"{refusal.message} {refusal.hint}".strip()
            return self._decline(
                occasion, Declined(INACTIVE if refusal.code == INACTIVE else "unavailable", text)
            )

    def _start_for(self, occasion: Occasion, event: Json) -> reports.FiringReport:
        binding, run = self._current(occasion), new_id()
        occasion, delivery = attrs.evolve(occasion, binding=binding), _delivery(occasion)
        self._refuse_repeat(binding.workflow, delivery, None)
        timed = self._take_timed_key(occasion, run)
        workflow = self._host.versions.workflow(binding.workflow, binding.version)
        self._workflows.check_installed(workflow)
        # Held until the run is conceived, which so learns to hide what was hidden in the event.
        run_tree = self._host.run_trees.of(run)
        true, shown, learned = occasion.unseal(run_tree) if occasion.unseal else Unsealed(event, None, [])
        trigger = by_identity(workflow)[binding.id]
        admitted = accept(self._host, run_tree, workflow, trigger, true, shown)
        key = None if admitted.key is None else run_key(admitted.key)
        for each in (key, *map(run_key, admitted.older_keys)):
            self._refuse_repeat(binding.workflow, None, each)
        firing = self._document(occasion, run, None, f"It started run {run}.")
        kept, cut = kept_event(run_tree, workflow, trigger, admitted, true, shown)
        spec = RunSpec(
            workflow=workflow,
            version=binding.version,
            inputs=admitted.inputs,
            shown_inputs=admitted.shown_inputs,
            defaulted=admitted.defaulted,
            trigger={"kind": binding.kind, "id": binding.id, "run": occasion.after_run},
            event=kept,
            event_cut=cut,
            driver="workers",
            key=key or delivery,
            scheduled_for=occasion.scheduled_for,
            date=self._date(occasion),
            puts=[
                *occasion.guards,
                self._entry(firing),
                *timed,
                *learned,
                *_marks(occasion, run, delivery, key),
                *self._host.versions.holding_files(workflow),
            ],
            id=run,
            uploads=occasion.uploads,
            lenders=[occasion.after_run] if occasion.after_run else [],
        )
        if self._stored(spec):
            return self._recorded(firing)
        self._refuse_repeat(binding.workflow, delivery, key)
        self._take_timed_key(occasion, run)
        self._host.versions.holding_files(workflow)  # It refuses, if they have just been pruned.
        return self._taken(occasion)

    def _date(self, occasion: Occasion) -> str | None:
        binding, slot = occasion.binding, occasion.scheduled_for
        kind = self._host.registry.triggers.get(binding.kind)
        if kind is None or kind.zone is None or binding.config is None:
            return None
        return date_text(
            self._host.clock.now() if slot is None else slot, zone_named(kind.zone(binding.config))
        )

    def _stored(self, spec: RunSpec) -> bool:
        """False if another firing has taken its key or one of its guards."""
        pending = build_run(self._host, spec)
        try:
            self._store.commit(Change(create=[pending.new_run(self._host)], puts=pending.puts))
        except Conflict:
            return False
        announce(self._host, spec.id, pending.splits)
        return True

    def _current(self, occasion: Occasion) -> Binding:
        """A service's list of bindings may be a moment old. What counts is what is live now."""
        name, kind = occasion.binding.workflow, occasion.binding.kind
        head = self._host.versions.head(name)
        if head.live is None:
            raise Declined("no_live_version", f"{name} has been deleted, so it has no live version.")
        binding = next(
            (each for each in self._bindings.of_head(head, [kind]) if each.id == occasion.binding.id), None
        )
        if binding is None:
            raise Declined("removed", f"The live version, v{head.live}, no longer has this trigger.")
        if not binding.enabled:
            raise Declined("disabled", f"{name} is disabled.")
        # A publish that is still to come was dated by a clock that was ahead.
        slot = occasion.scheduled_for
        if slot is not None and slot < binding.since <= self._host.clock.now():
            raise Declined("disabled", "Its time came before the trigger was published or enabled.")
        return binding

    def _refuse_repeat(self, name: str, delivery: str | None, key: str | None) -> None:
        for what, each in (("This event", delivery), ("Its key", key)):
            if each is None:
                continue
            rows = self._store.runs(RunQuery(workflow=name, key=each))
            if run := rows[0].id if rows else records.SPENT_KEYS.of(name).get(self._store, each):
                raise Declined("duplicate", f"{what} has already started run {run}.", run)

    def _take_timed_key(self, occasion: Occasion, run: str) -> list[Put]:
        """What gives it to this run once committed. Raises `Declined` while another run has it."""
        if occasion.key_for is None:
            return []
        (key, seconds), now = occasion.key_for, self._host.clock.now()
        stored = records.TIMED_KEYS.read(self._store, digest(f"{occasion.binding.workflow}:{key}"))
        if (last := stored.value) and last.holds(now):
            text = f"An equal event started run {last.run} at {time_text(last.at)}."
            raise Declined("duplicate", text, last.run)
        return [stored.replace(records.TimedKey(run, now, seconds))]

    def _decline(self, occasion: Occasion, declined: Declined) -> reports.FiringReport:
        firing = self._document(occasion, declined.run, declined.reason, declined.text)
        try:
            self._store.commit(Change(puts=[*occasion.guards, self._entry(firing)]))
        except Conflict:
            return self._taken(occasion)
        return self._recorded(firing)

    def _taken(self, occasion: Occasion) -> reports.FiringReport:
        return self._document(occasion, None, "taken", "It has been dealt with elsewhere.")

    def _document(
        self, occasion: Occasion, run: str | None, reason: str | None, text: str
    ) -> reports.FiringReport:
        binding, slot = occasion.binding, occasion.scheduled_for
        return {
            "at": time_text(self._host.clock.now()),
            "workflow": binding.workflow,
            "version": binding.version,
            "project": binding.project,
            "trigger": binding.id,
            "kind": binding.kind,
            "scheduled_for": when(slot),
            "started": reason is None,
            "run": run,
            "reason": reason,
            "text": text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…",
            # The reason for declining may quote the event, which is the summary of `after_run`.
            "concerns": [each for each in (run, reason and occasion.after_run) if each],
        }

    def _entry(self, firing: reports.FiringReport) -> Put:
        return records.FIRINGS.of(firing["workflow"]).put(f"{time.time_ns():020}-{new_id()}", firing)

    def recorded(self, name: str) -> list[reports.FiringReport]:
        return [self._whole(each) for each in records.FIRINGS.of(name).values(self._store, descending=True)]

    def _whole(self, firing: reports.FiringReport) -> reports.FiringReport:
        """0.1 didn't record whose event it declined."""
        if "concerns" not in firing:
            project = self._host.versions.workflow(firing["workflow"], firing["version"]).project
            firing |= {"project": project, "concerns": [firing["run"]] if firing["run"] else None}
        return firing

    def _recorded(self, firing: reports.FiringReport) -> reports.FiringReport:
        slot = f" for {firing['scheduled_for']}" if firing["scheduled_for"] else ""
        words = " ".join(firing["text"].split())
        log.info("The %s trigger of %s fired%s. %s", firing["kind"], firing["workflow"], slot, words)
        # The firing stands whatever happens now, and the next one trims what this one couldn't.
        with contextlib.suppress(StoreError):
            self._trim(firing["workflow"])
        return firing

    def _trim(self, name: str) -> None:
        """Keep the newest, and a few of each live trigger, so that a busy one can't crowd out a rare one."""
        firings = (kind := records.FIRINGS.of(name)).items(self._store, descending=True)
        if len(firings) <= KEPT + _SLACK:
            return
        live, seen, stale = self._bindings.live(self._host.versions.head(name)).triggers, Counter[str](), []
        for place, (key, value) in enumerate(firings):
            seen[trigger := value["trigger"]] += 1
            if place >= KEPT and (trigger not in live or seen[trigger] > _KEPT_OF_EACH):
                stale.append(kind.put(key, None))
        if stale:
            self._store.commit(Change(puts=stale))


def _moving(binding: Binding, cursor: Cursor | None) -> list[Put]:
    if cursor is None:
        return []
    read = cursor._read or Snapshot(records.CURSORS.of(binding.workflow), binding.id, None)
    return [read.replace(cursor.value)]


def _delivery(occasion: Occasion) -> str | None:
    if occasion.key:
        return digest(f"delivery:{occasion.binding.id}:{occasion.key}")
    if occasion.scheduled_for is not None:
        return time_key(occasion.binding.id, occasion.scheduled_for)
    return None


def time_key(trigger: str, moment: float) -> str:
    """The key of the first run for one time of a schedule."""
    return digest(f"slot:{trigger}:{time_text(moment)}")


def _marks(occasion: Occasion, run: str, delivery: str | None, key: str | None) -> list[Put]:
    """A key or a delivery stays spent whatever becomes of the run. A slot never comes again."""
    binding, kind = occasion.binding, records.SPENT_KEYS.of(occasion.binding.workflow)
    spent = [each for each in (key, delivery if occasion.key else None) if each]
    # A backfill that takes a slot spends it.
    unspent = [kind.put(delivery, None, if_absent=True)] if delivery and not occasion.key else []
    cause = {"trigger": binding.id, "chain": list(occasion.chain)}
    return [
        records.CAUSES.put(run, cause, run=run),
        *(kind.put(each, run, if_absent=True) for each in spent),
        *unspent,
    ]
