"""What people decide for a run: approve, answer, and settle writes in doubt."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias, cast, get_args

import attrs

from whyflow import reports
from whyflow.actions import amending, command_text, on, retrying
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, Conflict, Put, RunQuery, RunRow, Signal
from whyflow.engine import audit
from whyflow.engine.decisions.outputs import check_output
from whyflow.engine.decisions.select import (
    Selection,
    already_decided,
    choose_conflict,
    choose_entry,
    choose_request,
)
from whyflow.engine.decisions.standing import Standing, decision_key, vote_key
from whyflow.engine.following import Following
from whyflow.engine.lookup import Lookup, Run
from whyflow.engine.users import current_user
from whyflow.explain import ledger
from whyflow.explain.recorded import Repeats
from whyflow.failures import Invalid, NotFound, Problem, Refused
from whyflow.items import ItemChoice
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry
from whyflow.runtime import invitations, records
from whyflow.runtime.attempts.resources import load_secrets
from whyflow.runtime.effects import business_keys
from whyflow.runtime.effects.fingerprints import Fingerprint
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.event_split import Split, from_batch, split, to_batch
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs import replay
from whyflow.runtime.runs.signals import unit_of
from whyflow.runtime.workers.stalls import is_driven
from whyflow.schemas import faults
from whyflow.secrets import KeyUnavailable
from whyflow.values import Json, as_json, fits
from whyflow.words import size_text

Resolution: TypeAlias = Literal["done", "resend", "fail", "keep"]


class Decisions:
    """Records what people decide.

    Each call records a decision and then follows the run, unless `follow` is false.

    `detach` gives the run to the workers and returns at once. `by` is the person, by default the
    operating system's user. A request or write of a child run can be reached through its parent.
    """

    def __init__(self, host: Host, lookup: Lookup, following: Following) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._following = following

    def approve(
        self,
        run: str,
        step: str | None = None,
        *,
        item: ItemChoice = None,
        request: str | None = None,
        comment: str | None = None,
        by: str | None = None,
        follow: bool = True,
        detach: bool = False,
    ) -> Run:
        row = self._lookup.row(run)
        self._decide(row, Selection(step, item, request), "approved", comment, None, by, detach)
        return self._following.go_on(row, follow and not detach)

    def reject(
        self,
        run: str,
        step: str | None = None,
        *,
        item: ItemChoice = None,
        request: str | None = None,
        comment: str | None = None,
        by: str | None = None,
        follow: bool = True,
        detach: bool = False,
    ) -> Run:
        """Refuse an approval, or decline a question."""
        row = self._lookup.row(run)
        self._decide(row, Selection(step, item, request), "rejected", comment, None, by, detach)
        return self._following.go_on(row, follow and not detach)

    def answer(
        self,
        run: str,
        step: str | None = None,
        *,
        value: Json,
        item: ItemChoice = None,
        request: str | None = None,
        by: str | None = None,
        follow: bool = True,
        detach: bool = False,
    ) -> Run:
        """An answer that doesn't fit the question's schema raises `Invalid`, and the question stays open."""
        row = self._lookup.row(run)
        answer = self._plain(value, "The answer")
        self._decide(row, Selection(step, item, request), "answered", None, answer, by, detach)
        return self._following.go_on(row, follow and not detach)

    def _decide(
        self,
        row: RunRow,
        choice: Selection,
        verdict: Literal["approved", "rejected", "answered"],
        comment: str | None,
        value: Json,
        by: str | None,
        detach: bool,
    ) -> None:
        kind = {"approved": "approval", "answered": "question"}.get(verdict)
        state, request = choose_request(self._states(row), choice, kind)
        opened, now, by = request.opened, self._host.clock.now(), by or current_user()
        if opened.expires_at is not None and now >= opened.expires_at:
            raise already_decided(ev.RequestDecided(opened.expires_at, opened.id, "expired"), state.id)
        if (deadline := state.deadline) is not None and now >= deadline:
            raise Refused.advising(
                f"Run {state.id} is past its timeout.", "`{}` ends it.", on("resume", row.id)
            )
        standing = Standing(self._host, self._lookup.row(state.id), opened.id)
        if standing.is_withdrawn:
            raise Refused(
                f"Run {state.id} is being stopped, so its request is withdrawn.", code="not_waiting"
            )
        if refused := standing.refusal_of(by):
            raise refused
        if verdict == "answered" and opened.schema is not None:
            self._check_answer(state, opened, value)
        decided = ev.RequestDecided(now, opened.id, verdict, by, self._plain(comment, "The comment"), value)
        if verdict != "approved" or not self._vote(standing, decided, by, detach):
            self._send_decision(state, decision_key(opened.id), decided, detach, invitations.withdraw(opened))

    def _vote(self, standing: Standing, yes: ev.RequestDecided, by: str, detach: bool) -> bool:
        """Record an approval that is short of the quorum. False if it completes it, and so decides."""
        state, request = standing.state, standing.request
        opened, number = request.opened, len(request.votes)
        if request.decided is not None:
            raise already_decided(request.decided, state.id)
        if standing.has_approved(by):
            message = f"{by} has already approved, and it takes {opened.quorum} different people."
            raise Refused(message, code="already_decided", concerns=[state.id])
        if number + 1 >= opened.quorum:
            return False
        vote = ev.RequestVoted(yes.at, opened.id, number, by, yes.comment)
        try:
            self._signal(state, vote_key(opened.id, number), vote, detach, invitations.withdraw(opened, by))
        except Conflict:
            later = Standing(self._host, self._lookup.row(state.id), opened.id)
            if later.request.decided is None and len(later.request.votes) == number:
                raise Refused("The request is no longer open.", code="not_waiting") from None
            return self._vote(later, yes, by, detach)
        return True

    def _check_answer(self, state: RunState, opened: ev.RequestOpened, value: Json) -> None:
        # Masking may have changed the schema that people see, as it does a hidden text in an `enum`.
        schema = self._true_request(state, opened).schema
        if found := faults(schema, value, under=("answer",), formats=True):
            messages = [fault.message for fault in found]
            if schema != opened.schema:
                as_shown = faults(opened.schema, value, under=("answer",), formats=True)
                messages = [fault.message for fault in as_shown] or ["The answer doesn't fit the schema."]
            raise Invalid([Problem("answer_invalid", message) for message in messages])

    def _true_request(self, state: RunState, opened: ev.RequestOpened) -> ev.RequestOpened:
        return self._true_state(state).requests[opened.id].opened

    def _true_state(self, shown: RunState) -> RunState:
        return replay.load_view(self._host, self._lookup.row(shown.id))[0].state

    def resolve(
        self,
        run: str,
        step: str | None = None,
        *,
        choice: Resolution,
        output: Json = None,
        item: ItemChoice = None,
        entry: str | None = None,
        doubt: str | None = None,
        by: str | None = None,
        follow: bool = True,
        detach: bool = False,
    ) -> Run:
        """Settle a write that is in doubt or withheld, even after the run's end, or accept a key conflict.

        choice: `done` (with `output`), `resend` or `fail`; for a `key_conflict`, `keep`.
        doubt: the id of the doubt that the person was shown. If that is no longer open, it is refused.
        """
        if choice not in get_args(Resolution) or (output is not None and choice != "done"):
            raise Refused("The choice is done, resend, fail or keep, and only done takes an output.")
        row, which, by = (
            self._recovered(self._lookup.row(run)),
            Selection(step, item, entry, doubt),
            by or current_user(),
        )
        if choice == "keep":
            state = self._keep(row, which, by)
        else:
            state, found = self._doubt(row, which, choice)
            result = self._plain(output, "The output")
            if choice == "done":
                check_output(found, result)
            resolved = ev.EffectResolved(
                self._host.clock.now(), found.slot, choice, by, result, found.doubt(state.id)
            )
            key = f"resolve:{business_keys.digest(found.slot)}:{len(found.history)}"
            self._send_decision(state, key, resolved, detach)
        # Its row may be out of date: no worker looks at a run that has ended or is held.
        if (own := self._lookup.row(state.id).progress).ended_at is not None or own.status == "held":
            self._following.take_in(self._lookup.row(state.id))
            self._following.take_in_settlements()
        return self._following.go_on(row, follow and not detach)

    def check_resolve(
        self,
        run: str,
        step: str | None = None,
        *,
        choice: Resolution,
        item: ItemChoice = None,
        entry: str | None = None,
        doubt: str | None = None,
    ) -> reports.EffectReport | None:
        """Refuse as `resolve` would, before a person is asked. Gives the write's ledger entry, if any."""
        row, which = self._recovered(self._lookup.row(run)), Selection(step, item, entry, doubt)
        if choice == "keep":
            choose_conflict(self._states_with_ended(row), which)
            return None
        state, found = self._doubt(row, which, choice)
        return ledger.effect(state, found, Repeats())

    def _doubt(self, row: RunRow, which: Selection, choice: ev.Choice) -> tuple[RunState, Entry]:
        below = [each for each in self._lookup.below(row) if each.progress.needs_person]
        state, found = choose_entry([replay.Reader(self._host, each).state for each in (row, *below)], which)
        if choice == "resend" and found.unit.phase == "ended":
            hint = f"If the write did not arrive, use --fail, and then `{command_text(retrying(state.id))}`."
            actions = [amending(choice=["fail"]), retrying(state.id)]
            raise Refused(f"{found.unit.step.id} has ended, so it can't send again.", hint, actions=actions)
        return state, found

    def _keep(self, row: RunRow, which: Selection, by: str) -> RunState:
        state, unit = choose_conflict(self._states_with_ended(row), which)
        conflict = self._true_state(state).unit(unit.step.id, unit.item).conflict
        assert conflict is not None
        stored = records.BUSINESS_KEYS.read(self._store, conflict.key_hash)
        if (record := stored.value) is None or record.run != conflict.run:
            message = f"The key no longer belongs to the write of run {conflict.run}."
            refused = Refused.advising(
                message, "To meet it afresh: {}", retrying(state.id), code="already_decided"
            )
            refused.concerns = [conflict.run]
            raise refused
        request = Fingerprint(**conflict.request).stored(self._host.vault)
        accepted = attrs.evolve(record, kept=[*record.kept, request])
        kept = ev.ConflictKept(self._host.clock.now(), unit.step.id, unit.item, by)
        signal = Signal(
            state.id,
            f"keep:{business_keys.digest(unit.slot())}",
            to_batch([Split(kept, kept)], self._host.vault),
        )
        try:
            self._store.commit(Change(signals=[signal], puts=[stored.replace(accepted)]))
        except Conflict:
            return self._keep(row, which, by)
        return state

    def _states_with_ended(self, row: RunRow) -> list[RunState]:
        return [replay.Reader(self._host, each).state for each in (row, *self._lookup.below(row))]

    def _recovered(self, row: RunRow) -> RunRow:
        """A dead worker's write is only in doubt once somebody has looked, so do that, and nothing more."""
        self._following.take_in_settlements()
        for each in self._store.runs(RunQuery(tree=row.tree, statuses=["running"])):
            if not is_driven(self._host, each):
                self._following.take_in(each)
        return self._lookup.row(row.id)

    def _states(self, row: RunRow) -> list[RunState]:
        return [
            replay.Reader(self._host, each, light=True).state
            for each in (row, *self._lookup.asking_below(row))
        ]

    def _plain(self, value: object, what: str) -> Json:
        try:
            plain = as_json(value)
        except ValueError as error:
            raise Refused(f"{what} is not a JSON value: {error}.") from None
        if not fits(plain, limit := self._host.settings.limits.value_size):
            raise Refused(f"{what} is larger than the limit of {size_text(limit)} for one value.")
        return plain

    def _send_decision(
        self, state: RunState, key: str, event: ev.Event, detach: bool, puts: Sequence[Put] = ()
    ) -> None:
        try:
            self._signal(state, key, event, detach, puts)
        except Conflict:
            raise already_decided(self._first_decision(state.id, key, event), state.id) from None

    def _signal(self, state: RunState, key: str, event: ev.Event, detach: bool, puts: Sequence[Put]) -> None:
        """A `Conflict` if the key has been used."""
        run_tree, unit = self._run_tree_for(state, event), unit_of(state, event)
        batch = to_batch([split(event, run_tree, unit.step.mask if unit else None)], self._host.vault)
        signal = Signal(state.id, key, batch, exclusive=True)
        tree = state.created.tree if detach else None
        self._store.commit(Change(signals=[signal], puts=[*run_tree.news(), *puts], hand_over=tree))

    def _run_tree_for(self, state: RunState, decision: ev.Event) -> RunTree:
        """Knowing all that the run hides. A bare yes or no can be given without the key."""
        run_tree = self._host.run_trees.of(state.created.tree)
        try:
            run_tree.refresh()
            secret = any(declared.secret for declared in state.workflow.inputs.values())
            inputs = self._true_state(state).created.inputs if secret else {}
        except KeyUnavailable:
            if any(getattr(decision, name) is not None for name in decision.DATA if name != "by"):
                raise
            inputs = {}
        load_secrets(self._host, run_tree, state.workflow, inputs)
        return run_tree

    def _first_decision(self, run: str, key: str, second: ev.Event) -> ev.Event:
        for signal in self._store.signals([run]):
            if signal.key == key:
                return from_batch(attrs.evolve(signal.batch, sealed=None), self._host.vault)[0].shown
        state = replay.Reader(self._host, self._lookup.row(run)).state
        unit = unit_of(state, second)
        alike = (each for each in reversed(state.events) if type(each) is type(second))
        return next((each for each in alike if unit_of(state, each) is unit), second)

    def forget(self, key: str, *, by: str | None = None) -> reports.KeyReport:
        """Release a business key, so that its write can be made again. Returns the entry that had it."""
        stored = records.BUSINESS_KEYS.read(self._store, business_keys.hash_of_typed(self._store, key))
        if (record := stored.value) is None or (record.state == "undone" and not record.half_done):
            hint = "Keys are matched exactly, as they were rendered."
            raise NotFound("No write has that business key.", hint)
        if record.state == "in_flight" and not business_keys.is_abandoned(self._store, record):
            raise Refused.advising(
                f"Run {record.run} is making that write now.",
                "Let it finish, or use `{}`.",
                on("resume", record.run),
            )
        if record.state == "in_doubt":
            message = f"The write of run {record.run} with that key may or may not have arrived."
            raise Refused.advising(message, "Settle it first: {}", on("resolve", record.run))
        if record.state == "undoing" and self._store.runs(RunQuery(ids=[record.run])):
            message = f"Run {record.run} has not finished undoing the write with that key."
            raise Refused.advising(message, "`{}` says where it stands.", on("why", record.run))
        text = f"Forgot the business key {record.key}, which run {record.run} had."
        deed = Deed("forget_key", text, workflow=record.workflow, run=record.run, by=by)
        entry = audit.entry(self._host, audit.placed(self._host, deed))
        left = business_keys.released(attrs.evolve(record, half_done=[]))
        try:
            self._store.commit(Change(puts=[stored.replace(left), entry]))
        except Conflict:
            return self.forget(key, by=by)
        return cast("reports.KeyReport", business_keys.report(record))
