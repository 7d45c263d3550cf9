"""Taking a business key before its write is made."""

from __future__ import annotations

import attrs

from whyflow.contracts.nodes import Target
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.runtime import records
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.effects import admission, business_keys, fingerprints
from whyflow.runtime.effects.admission import AlreadyDone, Verdict
from whyflow.runtime.effects.fingerprints import Fingerprint
from whyflow.runtime.effects.half_done import check_not_half_done
from whyflow.runtime.records import KeyRecord
from whyflow.runtime.redaction.event_split import without_everything
from whyflow.values import HIDDEN, Json

_MOST_USERS = 50


class KeyConflict(Failure):
    """The failure of a key that stood for another request. `event` is for a person who accepts that."""

    def __init__(self, message: str, event: ev.KeyConflicted) -> None:
        super().__init__("key_conflict", message, sent=False, retry="never")
        self.event = event


def reserve(
    attempt: Attempt, write: ev.EffectStarted, shown_key: str, target: Target, request: Json
) -> Verdict | ev.Wait:
    """None if the key is now this attempt's, and its write may leave."""
    writer, store, key_hash = attempt.writer, attempt.writer.host.store, write.key_hash
    assert key_hash is not None
    plain, key = write.key, ev.true_of(write.key)
    while True:
        stored = records.BUSINESS_KEYS.read(store, key_hash)
        record = stored.value
        if record is not None and record.run == writer.state.id and writer.pending:
            # Its own latest word on the key may not be stored yet.
            writer.commit()
            continue
        if record is not None and record.state == "done":
            done = AlreadyDone(
                record.run, *business_keys.recorded_result(writer.host, record, writer.run_tree)
            )
            _check_request(attempt, key_hash, record, target)
            admission.check_reuse_of_key(writer, attempt.unit, record.run)
            if not _note_use(attempt, stored):
                continue
            return admission.with_files_of(writer, business_keys.holder(key_hash), done)
        holder = (record.run, record.slot) if record is not None and record.state != "undone" else None
        is_mine = holder == (writer.state.id, attempt.unit.slot())
        if record is not None and not is_mine and not business_keys.is_abandoned(store, record):
            return _wait_for(record, key_hash)
        if record is not None and not is_mine:
            check_not_half_done(attempt, record)
        undos = record.undos if record else 0
        write.key = (
            ev.veil(*(business_keys.renewed(each, undos) for each in (key, shown_key))) if undos else plain
        )
        if (verdict := admission.judge(attempt, write, request)) is not None or is_mine:
            return verdict
        if writer.reserve(stored.replace(_claim(attempt, shown_key, target, record))):
            return None


def take_by_hand(attempt: Attempt, key_hash: str, shown_key: str, target: Target) -> str | ev.Wait | None:
    """For a write that a person made. None if the key is now this attempt's, or the run that has done it."""
    writer, store = attempt.writer, attempt.writer.host.store
    while True:
        writer.commit()  # Its own latest word on the key may not be stored yet.
        stored = records.BUSINESS_KEYS.read(store, key_hash)
        if (record := stored.value) is not None and not business_keys.is_abandoned(store, record):
            if (record.run, record.slot) == (writer.state.id, attempt.unit.slot()):
                return None
            if record.state == "done" and not _note_use(attempt, stored):
                continue
            return record.run if record.state == "done" else _wait_for(record, key_hash)
        if writer.reserve(stored.replace(_claim(attempt, shown_key, target, record))):
            return None


def _note_use(attempt: Attempt, stored: records.Snapshot[KeyRecord]) -> bool:
    """Keep a write that this step counts on from being undone unasked. False if its record changed."""
    record, user = stored.value, [attempt.writer.state.id, attempt.unit.slot()]
    assert record is not None
    # A few are enough to make it ask, unless they are all its own run's.
    has_enough = len(record.users) >= _MOST_USERS and not record.users[-1][0] == record.run != user[0]
    if not record.undoable or user in record.users or has_enough:
        return True
    return attempt.writer.reserve(stored.replace(attrs.evolve(record, users=[*record.users, user])))


def _claim(attempt: Attempt, shown_key: str, target: Target, earlier: KeyRecord | None) -> KeyRecord:
    writer = attempt.writer
    key, where = _shown(attempt, [shown_key, target.destination])
    place = writer.state.id, writer.state.workflow.name, attempt.unit.slot()
    record = KeyRecord(
        "in_flight", *place, key, writer.now(), where=where, project=writer.state.created.project
    )
    if earlier is not None:
        record = attrs.evolve(record, undos=earlier.undos, half_done=earlier.half_done)
    if not attempt.configured:  # A person made the write, and what it asked for isn't known.
        return record
    taken = fingerprints.take(attempt, target)
    return attrs.evolve(record, destination=taken.destination, request=taken.stored(writer.host.vault))


def _shown(attempt: Attempt, value: Json) -> Json:
    return attempt.writer.run_tree.redactor.value(value, without_everything(attempt.resources.rules))


def _wait_for(record: KeyRecord, key_hash: str) -> ev.Wait:
    return ev.Wait(
        "in_doubt",
        "key",
        entry=record.slot,
        run=record.run,
        key_hash=key_hash,
        needs_person=record.needs_person,
        doubt=record.doubt,
        undoing=record.state == "undoing",
    )


def _check_request(attempt: Attempt, key_hash: str, record: KeyRecord, target: Target) -> None:
    vault = attempt.writer.host.vault
    earlier = record.request and Fingerprint.load(record.request, vault)
    mine = fingerprints.take(attempt, target)
    if record.destination != mine.destination:
        places = (record.where, _shown(attempt, target.destination))
        before, now = (f"at {where}" if where else "by another kind of step" for where in places)
        how = f"{before}, and this write would be made {now}"
    elif earlier and (elsewhere := fingerprints.other_target(earlier, mine)):
        how = elsewhere
    elif earlier is None or attempt.unit.step.on_key_conflict == "skip":
        return  # A key that was stored without its request has nothing to compare.
    elif difference := fingerprints.difference(earlier, mine):
        how = f"for another request: {difference}"
    else:
        return
    for kept in (Fingerprint.load(each, vault) for each in record.kept):
        is_same_place = kept.destination == mine.destination and not fingerprints.other_target(kept, mine)
        if is_same_place and fingerprints.difference(kept, mine) is None:
            return
    request = attrs.asdict(mine)
    request = ev.veil(request, HIDDEN if mine.hidden else request)
    event = ev.KeyConflicted(*attempt.here, key_hash=key_hash, run=record.run, request=request)
    raise KeyConflict(f"Run {record.run} used the key {record.key} {how}.", event)
