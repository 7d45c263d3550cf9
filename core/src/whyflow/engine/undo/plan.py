"""The plan of an undo: the writes of a run and its children, last first, and what becomes of each."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Sequence

import attrs

from whyflow import reports, structs
from whyflow.explain.wording import name, note, whole_line
from whyflow.failures import Refused
from whyflow.items import item_fields
from whyflow.journal import events as ev
from whyflow.journal import reversals
from whyflow.journal.state import RunState
from whyflow.journal.sweeping import write_name
from whyflow.journal.units import Entry, Unit
from whyflow.runtime.effects.relatives import Members, Relatives
from whyflow.runtime.host import Host
from whyflow.runtime.undo import reliance
from whyflow.words import count, listing, suggestion

_MOST_WRITES = 1000
_MOST_LINES = 20


@structs.define
class Planned:
    """A write, or a step as a whole. `why` it is blocked or stays. `users` count on it."""

    run: str
    unit: Unit
    slot: str
    fate: str
    why: str = ""
    users: list[str] = attrs.Factory(list)


class Plan:
    """Looks through a run and those that it would ask. `done` and `leave` are as a person gave them."""

    def __init__(
        self, host: Host, state: RunState, pending: bool, done: Collection[str], leave: Collection[str]
    ) -> None:
        self._host, self._state, self._relatives = host, state, Relatives(host)
        self._given = {"done": set(done), "leave": set(leave)}
        self._pending = pending
        self._unused = {*done, *leave}
        self._seen: set[tuple[str, str]] = set()
        self._jobs: dict[str, Members] = {}
        self.named: dict[str, list[str]] = {"done": [], "leave": []}
        self.consent: list[str] = []
        self.writes: list[Planned] = []
        self.staying: list[Planned] = []
        self.reversals = reversals.of_units(state, units := list(state.all_units()), pending=pending)
        if pending:
            owed = {undo.reversal.name for undo in state.undoing.owed} if state.undoing else set()
            self.reversals = tuple(each for each in self.reversals if each.name in owed)
        self._look(state, self.reversals, () if pending else units, (), [])
        for given in self._unused - {"all"}:
            names = [self._name(each) for each in self.writes]
            raise Refused(f"The plan has no write {given}.", suggestion(given, names), code="not_found")

    def _look(
        self,
        state: RunState,
        found: Sequence[ev.Reversal],
        units: Iterable[Unit],
        askers: tuple[str, ...],
        users_above: list[str],
    ) -> None:
        if state.job not in self._jobs:
            self._jobs[state.job] = self._relatives.members(state.job)
        others = Members([each for each in self._jobs[state.job].states if each.id != state.id])
        below = (*askers, *reliance.line_of(state, others))
        makers = self._relatives.read(list({each.run: None for each in found if each.run}))
        for reversal in found:
            users = [*reliance.reusers(state, reversal, others, askers)]
            users += reliance.key_users(self._host.store, state, reversal)
            self.consent += (reliance.consent_name(state.id, reversal, each) for each in users)
            users = list(dict.fromkeys([*users_above, *users]))
            if (maker := makers.get(reversal.run or "")) is None:
                self._add(state, reversal, users)
                continue
            theirs = reversals.requested_units(maker, [(reversal.step, reversal.item)] * reversal.kept)
            within = reversals.of_units(maker, theirs, assumed=reversal.assumed, pending=self._pending)
            self._look(maker, within, theirs, below, users)
        self._note_staying(state, found, units)

    def _add(self, state: RunState, reversal: ev.Reversal, users: list[str]) -> None:
        if (state.id, reversal.slot) in self._seen:
            return
        self._seen.add((state.id, reversal.slot))
        unit = state.unit(reversal.step, reversal.item)
        why = _obstacle(state, reversal)
        planned = Planned(state.id, unit, reversal.slot, "blocked" if why else "undo", why, users)
        entry = None if reversal.whole or reversal.run else state.entries[reversal.slot]
        if entry and not why and not (reversals.was_made(entry) and (reversal.assumed or _reverses(entry))):
            return
        for fate, given in self._given.items():
            if words := given & {"all", reversal.step, self._name(planned)}:
                self._unused -= words
                self._take_word(planned, fate, write_name(state.id, reversal))
        self.writes.append(planned)

    def _take_word(self, planned: Planned, fate: str, write: str) -> None:
        if planned.fate == "done" or (fate == "done" and planned.fate == "blocked"):
            why = planned.why or "is also to be left"
            raise Refused(f"{self._name(planned)} can't be marked as undone: it {why}.", code="not_allowed")
        planned.fate, planned.why, planned.users = fate, "", []
        self.named[fate].append(write)

    def _note_staying(self, state: RunState, found: Sequence[ev.Reversal], units: Iterable[Unit]) -> None:
        slots, whole = {each.slot for each in found}, {(each.step, each.item) for each in found if each.whole}
        for unit in (each for each in units if (each.step.id, each.item) not in whole):
            whys = [(each.slot, _why_it_stays(each)) for each in unit.entries]
            wrote = (
                each for each in unit.children if each.ended and each.ended.wrote and not each.ended.undoable
            )
            whys += [(each.slot, "its child run has no undo") for each in wrote]
            self.staying += (
                Planned(state.id, unit, slot, "stays", why) for slot, why in whys if why and slot not in slots
            )

    def _name(self, planned: Planned) -> str:
        return planned.slot if planned.run == self._state.id else f"{planned.run}/{planned.slot}"

    def report(self) -> reports.UndoPlan:
        state, everything = self._state, [*self.writes, *self.staying]
        relied_on = [each for each in self.writes if each.users]
        reasons = _first([self._reason(each) for each in relied_on], "that other runs count on")
        title = f"Undo run {state.id} of {state.workflow.name}, last write first."
        lines: list[reports.LineReport] = [{"kind": "title", "label": "", "text": title}]
        for group, rest in ((self.writes, "after these"), (self.staying, "that stay")):
            lines += map(note, _first([self._text(each) for each in group], rest))
        lines += (note(each) | {"kind": "reason"} for each in reasons)
        shown = "\n".join(sorted(set(self.consent))).encode(errors="replace")
        return {
            "run": state.id,
            "workflow": state.workflow.name,
            "writes": [self._document(each) for each in everything[:_MOST_WRITES]],
            "undo_count": sum(each.fate == "undo" for each in self.writes),
            "needs_consent": bool(reasons),
            "consent": hashlib.blake2s(shown, digest_size=10).hexdigest() if reasons else None,
            "reasons": reasons,
            "lines": list(map(whole_line, lines)),
            "line_parts": lines,
            "concerns": sorted({run for each in everything for run in (each.run, *each.users)} - {state.id}),
        }

    def _document(self, planned: Planned) -> reports.PlannedUndo:
        return {
            "run": planned.run,
            "step": planned.unit.step.id,
            **item_fields(planned.unit.item),
            "name": self._name(planned),
            "fate": planned.fate,
            "users": planned.users,
            "text": self._text(planned),
            "concerns": [each for each in [planned.unit.carried and planned.unit.carried.run] if each],
        }

    def _text(self, planned: Planned) -> str:
        what = self._name(planned)
        return {
            "undo": f"Undo {what}.",
            "done": f"Count {what} as undone by hand.",
            "leave": f"Leave {what} as it is.",
            "blocked": f"Stop at {what} for a person: it {planned.why}.",
            "stays": f"{what} stays: {planned.why}.",
        }[planned.fate]

    def _reason(self, planned: Planned) -> str:
        users = listing(planned.users, most=3)
        who = f"Run {users} has" if len(planned.users) == 1 else f"Runs {users} have"
        return f"{who} reused the write of {name(planned.unit)}, or relied on it, and would lose it."


def _reverses(entry: Entry) -> bool:
    return reversals.has_undo(entry) and not entry.stands_for_step


def _obstacle(state: RunState, reversal: ev.Reversal) -> str:
    if reversal.run is not None:
        return "was made in a run that has been deleted"
    undo = state.undoing.undos.get(reversal.name) if state.undoing else None
    entry = None if reversal.whole else state.entries[reversal.slot]
    if (doubt := undo.doubt if undo else entry) is None or doubt.state != "in_doubt":
        return ""
    return f"{'has an undo that is' if doubt.unit.undo else 'is'} in doubt until `whyflow resolve` settles it"


def _why_it_stays(entry: Entry) -> str:
    if entry.state == "deduplicated":
        return "another write stood in for it"
    if entry.stands_for_step:
        return ""
    if entry.state in ("done", "in_doubt"):
        return "it was left" if reversals.has_undo(entry) else "it has no undo"
    return "it failed, and whatever it did before that isn't known" if entry.tried_and_failed else ""


def _first(texts: list[str], of_the_rest: str) -> list[str]:
    more = len(texts) - _MOST_LINES
    return texts[:_MOST_LINES] + [f"And {count(more, 'more write')} {of_the_rest}."] * (more > 0)
