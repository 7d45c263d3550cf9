"""The real store as each process sees it: a place to lose its turn, to meet faults, and to be watched."""

import json

import attrs

from tests.simulator.faults import INJECTED
from tests.simulator.groups import item_of
from whyflow.storage import Holder, RunQuery, StoreUnavailable, StoreUnwritable

_FOREVER = 1e6


class Database:
    """A real store whose leases go by the simulated clock: they are granted for good, and ended when due."""

    def __init__(self, simulation, store):
        self.store = store
        self.watchers = {}
        self.last_news = simulation.scheduler.now
        self._scheduler = simulation.scheduler
        self._leases = {}

    def call(self, name, *arguments, **options):
        self._scheduler.atomic = True
        try:
            for run, (holder, _, until) in list(self._leases.items()):
                if until <= self._scheduler.now:
                    del self._leases[run]
                    self.store.renew(Holder(holder, -_FOREVER), [run])
            return getattr(self.store, name)(*arguments, **options)
        finally:
            self._scheduler.atomic = False

    def leased(self, run, holder, process):
        self._leases[run] = holder.id, process, self._scheduler.now + holder.seconds

    def released(self, run):
        self._leases.pop(run, None)

    def lapse(self, process):
        for run, (holder, owner, _) in self._leases.items():
            if owner is process:
                self._leases[run] = holder, owner, 0

    def notify(self):
        for callback, process in list(self.watchers.items()):
            if process.alive:
                callback()


def _lasting(holder):
    return holder and Holder(holder.id, _FOREVER)


class ProcessStore:
    """The `Store` of one process."""

    location = "the simulated database"

    def __init__(self, simulation, process):
        self._simulation = simulation
        self._scheduler = simulation.scheduler
        self._database = simulation.database
        self._at = simulation.faults.at
        self._process = process

    def __getattr__(self, name):
        def call(*arguments, **options):
            self._reach("before_read")
            return self._database.call(name, *arguments, **options)

        return call

    def _reach(self, *points):
        self._scheduler.pause()
        if self._scheduler.now < self._process.cut_off_until:
            raise StoreUnavailable(f"{INJECTED} can't be reached.")
        for point in points:
            self._at(point)

    def _check_writable(self):
        if self._scheduler.now < self._process.unwritable_until:
            raise StoreUnwritable(f"{INJECTED} takes no writes.")

    def commit(self, change):
        append = change.append
        events = json.loads(append.batch.data) if append and append.batch else []
        if not append and change.create and change.create[0].row.id in self._scheduler.adopters:
            events = json.loads(change.create[0].batch.data)
        records = any(event["type"] == "effect_ended" for event in events)
        if slowness := self._scheduler.current.slowness:
            self._scheduler.wait(seconds=slowness)
        self._reach("before_commit", *["before_record"] * records)
        self._check_writable()
        create = [attrs.evolve(new, holder=_lasting(new.holder)) for new in change.create]
        self._database.call("commit", attrs.evolve(change, create=create))
        self._landed(change, events)
        if any(map(_is_admission, events)):
            self._at("after_admission")
        self._at("after_commit")
        self._scheduler.pause()

    def _landed(self, change, events):
        database, append, note = self._database, change.append, self._simulation.note
        act, run = self._scheduler.current.act, append.run if append else None
        calendar, checkout = self._simulation.calendar, self._simulation.checkout
        if events and not append:
            run = change.create[0].row.id
            act = self._scheduler.adopters.pop(run)
        for new in change.create:
            row, created = new.row, json.loads(new.batch.data)[0]
            facts = {"workflow": row.workflow, "parent": row.parent, "mode": row.mode}
            facts |= {"inputs": created["inputs"], "origin": created.get("origin", {}).get("run")}
            facts |= calendar.facts_of(created) | checkout.facts_of(row)
            note("born", run=row.id, act=None if row.parent else act, **facts)
            if new.holder:
                database.leased(row.id, new.holder, self._process)
        if act is not None and (change.signals or change.puts) and not (append or change.create):
            note(
                "landed", act=act, stops=[each.run for each in change.signals if each.key.startswith("stop:")]
            )
        checkout.landed(change, act)
        calendar.landed(run, events)
        for event in events:
            self._note_write(run, event)
            self._simulation.coders.note_event(run, event)
        if append and append.release:
            database.released(append.run)
        if events or change.create or change.signals:
            database.last_news = self._scheduler.now
        if change.create or change.signals or change.hand_over or (append and append.release):
            database.notify()

    def _note_write(self, run, event):
        if event["type"] == "undo_started":
            asked = "by" in event or "asker" in event
            self._simulation.note(
                "swept",
                run=run,
                group=event.get("step"),
                item=item_of(event.get("item")),
                asked=asked,
                whole="step" not in event and "kept" not in event,
            )
        elif event["type"] == "stop_requested" and event["kind"] == "kill":
            self._simulation.note("killed", run=run)
        elif event["type"] == "effect_resolved" and event.get("by") == "verify":
            self._simulation.note("resent", run=run, entry=event["entry"])
        if event["type"] not in ("effect_started", "effect_ended"):
            return
        place = {"run": run, "step": event["step"], "item": item_of(event.get("item"))}
        place["operation"] = event.get("operation", "")
        if _is_admission(event):
            # The entry of an agent as a whole only holds its business key.
            if place["operation"] or not event["step"].startswith("agent"):
                self._process.writing.add(tuple(place.values()))
            self._simulation.note("admitted", **place, key=event["key"], process=self._process.name)
        elif event["type"] == "effect_ended":
            for process in self._simulation.processes:
                process.writing.discard(tuple(place.values()))
            self._simulation.note("recorded", **place, state=event["state"])

    def delete_runs(self, runs, puts=()):
        self._reach("before_read")
        simulation, call = self._simulation, self._database.call
        number = call("delete_runs", runs, puts)
        if number and (simulation.calendar.is_used or simulation.checkout.is_used):
            left = {row.id for row in call("runs", RunQuery(ids=runs))}
            simulation.note("deleted", runs=[run for run in runs if run not in left])
        return number

    def claim(self, claim):
        self._reach("before_read")
        self._check_writable()
        claimed = self._database.call("claim", attrs.evolve(claim, holder=_lasting(claim.holder)))
        for each in claimed:
            self._database.leased(each.row.id, claim.holder, self._process)
        if claimed:
            self._at("after_claim")
        return claimed

    def renew(self, holder, runs):
        self._reach("before_read")
        self._check_writable()
        kept = self._database.call("renew", _lasting(holder), runs)
        for run in kept:
            self._database.leased(run, holder, self._process)
        return kept

    def watch(self, callback):
        self._database.watchers[callback] = self._process
        return lambda: self._database.watchers.pop(callback)

    def now(self):
        return self._scheduler.now

    def close(self):
        pass


def _is_admission(event):
    return event["type"] == "effect_started" and event.get("state", "in_flight") == "in_flight"
