"""Safeguards of the engine that can be taken out, to show that the simulator notices."""

import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import attrs


@dataclass(frozen=True)
class Mutation:
    """`weaken` gets what `target` names, and gives what takes its place. `seed` then shows `violation`."""

    target: str
    weaken: Callable
    violation: str
    seed: int

    def apply(self):
        owner, _, name = self.target.rpartition(".")
        owner = pkgutil.resolve_name(owner)
        setattr(owner, name, self.weaken(getattr(owner, name)))


def _always(result):
    return lambda _: lambda *arguments, **options: result


def _any_skip_opens(is_open):
    return lambda gate: gate.skip is not None or is_open(gate)


def _any_reading_counts(_):
    return lambda step, gate: gate.step.id in step.reads


def _one_id_for_all_doubts(doubt):
    return lambda entry, run: doubt(entry, run) and f"{run} {entry.slot}"


def _ended_runs_need_nobody(progress_of):
    def weakened(state, now):
        progress = progress_of(state, now)
        return attrs.evolve(progress, needs_person=progress.needs_person and progress.ended_at is None)

    return weakened


def _unknown_is_failed(state_after):
    return lambda entry, failure: state_after(entry, failure).replace("in_doubt", "failed")


def _all_are_wanted(_):
    return lambda driver, writer, launched: launched


def _always_untouched(retry_if):
    return lambda self, _, *arguments, **options: retry_if(self, lambda: True, *arguments, **options)


def _anything_kept_counts(keeps):
    def weakened(carry, lineage, item):
        somewhere = lineage[1:] and any(step == lineage[-1].id for step, _ in carry.results)
        return bool(somewhere) or keeps(carry, lineage, item)

    return weakened


def _counts_as_undone(_):
    return lambda state, sweep, undo: None if undo.reversal.run else ("undone", None)


def _forgets_undone_writes(conclude):
    return lambda state, undo, outcome: conclude(state, undo, "nothing")


def _unkilled(before_end):
    def weakened(view, group, end):
        halt, view.state.halt = view.state.halt, None
        try:
            return before_end(view, group, end)
        finally:
            view.state.halt = halt

    return weakened


def _never(_):
    return property(lambda _: False)


def _without_conditions(_):
    return lambda snapshot, value, run=None: snapshot._kind.put(snapshot._key, value, run=run)


def _keeps_every_key(kept_runs):
    def weakened(origin, target, _):
        return kept_runs(origin, target, [(each.step.id, each.item) for each in origin.all_units()])

    return weakened


def _forgets_successes(standing):
    return lambda time: (standing(time)[0].replace("succeeded", "failed"), standing(time)[1])


def _all_at_once(line_up):
    return lambda runs, _: line_up(runs, len(runs))


def _backfills_first(admit):
    def weakened(session, queue):
        pkgutil.resolve_name("whyflow.sql.changes._admit_paced")(session, queue[0])
        admit(session, queue)

    return weakened


def _one_by_one(going_live):
    def weakened(publishing, *arguments):
        publishing.host.versions._commit(*going_live(publishing, *arguments))
        return ()

    return weakened


def _one_copy_for_all(copy):
    firsts = {}
    return lambda files, digest: copy(files, firsts.setdefault(files.own, digest))


def _any_approval_serves(_):
    return lambda stint, rulings: any(each.decision.verdict == "approved" for each in rulings)


def _opens_without_locking(_):
    return lambda folder: os.open(folder, os.O_RDONLY)


MUTATIONS = {
    "a_late_write_is_waited_for": Mutation(
        "whyflow.journal.verifying.may_resend", _always(True), "sent_twice", 1803
    ),
    "a_living_sender_is_waited_for": Mutation(
        "whyflow.runtime.effects.looking.Look._is_sender_gone", _always(True), "sent_twice", 1833
    ),
    "an_undo_is_sent": Mutation(
        "whyflow.journal.sweeping._without_work", _counts_as_undone, "undone_but_there", 1900
    ),
    "the_ledger_tells_of_undos": Mutation(
        "whyflow.journal.undos.conclude", _forgets_undone_writes, "done_but_gone", 1900
    ),
    "users_of_a_key_are_noted": Mutation(
        "whyflow.runtime.effects.key_reservation._note_use", _always(True), "undone_under_run", 1916
    ),
    "reused_writes_need_consent": Mutation(
        "whyflow.runtime.undo.reliance.reusers", _always(()), "undone_under_run", 1913
    ),
    "an_undone_key_is_renewed": Mutation(
        "whyflow.runtime.effects.business_keys.renewed",
        lambda _: lambda key, undos: key,
        "undone_key_reused",
        1975,
    ),
    "a_kill_starts_no_undo": Mutation(
        "whyflow.journal.sweeping.before_end", _unkilled, "undone_after_kill", 1928
    ),
    "skipped_gate_stays_closed": Mutation(
        "whyflow.journal.gates.is_open", _any_skip_opens, "gate_passed", 24
    ),
    "only_an_if_handles_a_refusal": Mutation(
        "whyflow.journal.gates._tests_status", _any_reading_counts, "gate_passed", 56
    ),
    "a_group_passes_its_gates_on": Mutation(
        "whyflow.journal.gates.closed_within", _always(None), "gate_passed", 2065
    ),
    "plans_look_into_groups": Mutation(
        "whyflow.journal.carry.Carry._keeps", _anything_kept_counts, "reused_step_ran", 2015
    ),
    "repeats_are_withheld": Mutation(
        "whyflow.runtime.effects.admission._unconsented", _always(()), "sent_twice", 14
    ),
    "admission_looks_twice": Mutation(
        "whyflow.runtime.effects.admission.overtaken", _always(()), "sent_twice", 175
    ),
    "undone_work_is_not_reused": Mutation(
        "whyflow.runtime.effects.relatives.Relatives.undoing", _always(()), "undone_reused", 101
    ),
    "stale_decisions_are_refused": Mutation(
        "whyflow.journal.units.Entry.doubt", _one_id_for_all_doubts, "sent_twice", 156
    ),
    "unknown_is_not_failed": Mutation(
        "whyflow.runtime.effects.ledger.state_after", _unknown_is_failed, "wrong_verdict", 0
    ),
    "plans_name_failed_writes": Mutation(
        "whyflow.journal.units.Entry.tried_and_failed", _never, "promise_broken", 10
    ),
    "doubts_outlast_their_run": Mutation(
        "whyflow.runtime.runs.writer.progress_of", _ended_runs_need_nobody, "doubt_lost", 2
    ),
    "settled_counts_as_done": Mutation(
        "whyflow.journal.units.Entry.settled_as_done", _never, "settled_resent", 53
    ),
    "held_runs_keep_their_slot": Mutation(
        "whyflow.runtime.runs.recovery._still_at_work", _always(None), "slot_lost", 47
    ),
    "a_stop_overtakes_a_commit": Mutation(
        "whyflow.runtime.runs.driver.Driver._still_wanted", _all_are_wanted, "started_after_stop", 297
    ),
    "business_keys_compare_requests": Mutation(
        "whyflow.runtime.effects.fingerprints.difference", _always(None), "request_swallowed", 15
    ),
    "run_keys_compare_inputs": Mutation(
        "whyflow.engine.starting.Starter._check_same_inputs", _always(None), "run_swallowed", 8
    ),
    "a_retry_holds_its_files": Mutation(
        "whyflow.runtime.artifacts.loans.take", _always([]), "file_lost", 1005
    ),
    "receipts_are_kept": Mutation(
        "whyflow.runtime.effects.receipts.leave", _always(None), "wrong_verdict", 1101
    ),
    "a_person_votes_once": Mutation(
        "whyflow.engine.decisions.standing.Standing.has_approved", _always(False), "gate_passed", 1203
    ),
    "starters_are_kept_out": Mutation(
        "whyflow.journal.events.RequestOpened.objection_to", _always(None), "gate_passed", 1206
    ),
    "a_stop_withdraws_a_request": Mutation(
        "whyflow.engine.decisions.standing.Standing.is_withdrawn", _never, "gate_passed", 1511
    ),
    "links_are_posted": Mutation("whyflow.runtime.invitations.post", _always([]), "link_lost", 1200),
    "messages_are_retried": Mutation(
        "whyflow.runtime.outbox.courier.Courier._failed", _always(None), "alert_lost", 1312
    ),
    "no_output_stands_in_for_people": Mutation(
        "whyflow.engine.retry.outputs._is_for_people", _always(False), "gate_passed", 1404
    ),
    "a_half_done_key_is_kept": Mutation(
        "whyflow.runtime.effects.key_reservation.check_not_half_done",
        _always(None),
        "half_done_repeated",
        931,
    ),
    "a_group_is_retried_once": Mutation(
        "whyflow.engine.retry.service.Retries.retry_if", _always_untouched, "retried_twice", 12461
    ),
    "ended_calls_count_against_the_rate": Mutation(
        "whyflow.runtime.sharing.usage.Traffic._spend", _always(None), "rate_exceeded", 1600
    ),
    "places_are_counted": Mutation(
        "whyflow.runtime.sharing.usage.Traffic.occupied", _always({}), "too_many_at_once", 1605
    ),
    "lost_places_are_freed": Mutation(
        "whyflow.runtime.sharing.lines.WaitingLine.evict_the_lost", _always(None), "waits_for_ever", 1605
    ),
    "each_key_has_its_queue": Mutation(
        "whyflow.runtime.runs.queues.digest", _always("one"), "queued_for_nothing", 1703
    ),
    "workers_claim_what_fits": Mutation("whyflow.sql.store.fits", _always(True), "wrong_worker", 1700),
    "a_disabled_account_holds_its_runs": Mutation(
        "whyflow.runtime.accounts.Accounts.obstacle", _always(None), "went_on_while_disabled", 2100
    ),
    "a_wait_and_its_event_meet": Mutation(
        "whyflow.runtime.records.Snapshot.replace", _without_conditions, "event_lost", 2202
    ),
    "a_retry_keeps_its_address": Mutation("whyflow.journal.carry.kept_runs", _always({}), "event_lost", 2229),
    "a_new_write_has_a_new_address": Mutation(
        "whyflow.journal.carry.kept_runs", _keeps_every_key, "wrong_event", 2218
    ),
    "a_success_is_left_out": Mutation(
        "whyflow.engine.backfill.turns._standing", _forgets_successes, "success_repeated", 2528
    ),
    "pruned_times_are_remembered": Mutation(
        "whyflow.engine.pruning._pruned_hours", _always([]), "pruned_time_repeated", 2544
    ),
    "a_backfill_keeps_its_pace": Mutation(
        "whyflow.engine.backfill.service._line_up", _all_at_once, "backfill_hurried", 2501
    ),
    "other_runs_pass_a_backfill": Mutation("whyflow.sql.changes._admit", _backfills_first, "held_up", 2509),
    "a_backfill_is_no_last_success": Mutation(
        "whyflow.runtime.runs.create.BACKFILL", lambda _: "none", "last_success_moved", 2519
    ),
    "a_publish_is_one_commit": Mutation(
        "whyflow.engine.projects.publishing.Publishing._going_live", _one_by_one, "publish_torn", 2604
    ),
    "a_version_in_use_holds_its_files": Mutation(
        "whyflow.runtime.held_files.HeldFiles.holding", _always([]), "files_swept", 2605
    ),
    "each_version_has_its_copy": Mutation(
        "whyflow.runtime.held_files.HeldFiles.copy", _one_copy_for_all, "wrong_files", 2610
    ),
    "an_approval_serves_once": Mutation(
        "whyflow_coder.stint.Stint._spend_approval", _any_approval_serves, "approval_reused", 2410
    ),
    "a_workspace_is_locked": Mutation(
        "whyflow.runtime.workspaces.holds.try_lock", _opens_without_locking, "workspace_shared", 2411
    ),
    "a_run_stays_with_its_workspace": Mutation(
        "whyflow.runtime.attempts.workspaces.tied",
        lambda _: lambda needs, machine: needs,
        "workspace_left",
        2407,
    ),
}
