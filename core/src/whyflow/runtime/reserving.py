"""Taking a business key before its write is made."""

from __future__ import annotations

import attrs

from whyflow.contracts.nodes import Target
from whyflow.contracts.store import Put
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.runtime import keys
from whyflow.runtime.attempt import Attempt
from whyflow.runtime.hiding import without_everything
from whyflow.runtime.writer import Writer
from whyflow.values import Json


@attrs.frozen
class AlreadyDone:
    run: str
    output: Json


def reserve(attempt: Attempt, key_hash: str, shown_key: str, target: Target) -> AlreadyDone | ev.Wait | None:
    """None if the key is now this attempt's, and its write may leave."""
    writer, mine = attempt.writer, _claim(attempt, shown_key, target)
    store, state = writer.host.store, writer.state
    while True:
        record = keys.find(store, key_hash)
        if record is not None and record.run == state.id and writer.pending:
            # Its own latest word on the key may not be stored yet.
            writer.commit()
            continue
        if record is not None and record.state == "done":
            return _done(writer, record, mine)
        if record is not None and (record.run, record.slot) == (mine.run, mine.slot):
            return None
        if record is not None and not keys.is_abandoned(store, record):
            return _wait_for(record, key_hash)
        expected = None if record is None else record.text()
        if writer.reserve(Put(keys.KIND, key_hash, mine.text(), if_absent=record is None, if_value=expected)):
            return None


def _claim(attempt: Attempt, shown_key: str, target: Target) -> keys.KeyRecord:
    writer, rules = attempt.writer, without_everything(attempt.links.rules)
    key, where = writer.family.redactor.value([shown_key, target.destination], rules)
    destination = target.destination and keys.digest(target.destination)
    run, workflow, slot = writer.state.id, writer.state.workflow.name, attempt.unit.slot()
    return keys.KeyRecord("in_flight", run, workflow, slot, key, writer.now(), destination, where)


def wake_unblocked(writer: Writer) -> None:
    """Let the steps that wait for a business key look at it again, if it has changed."""
    with writer.lock:
        for unit in list(writer.state.blocked):
            if unit.wait is not None and keys.has_changed(writer.host.store, unit.wait):
                writer.record(ev.StepWoke(writer.now(), unit.step.id, unit.item))


def _wait_for(record: keys.KeyRecord, key_hash: str) -> ev.Wait:
    asks = record.state == "in_doubt"
    return ev.Wait("in_doubt", "key", entry=record.slot, run=record.run, key_hash=key_hash, needs_person=asks)


def _done(writer: Writer, record: keys.KeyRecord, mine: keys.KeyRecord) -> AlreadyDone:
    if record.destination != mine.destination:
        earlier, now = (
            f"at {each.where}" if each.where else "by another kind of step" for each in (record, mine)
        )
        raise Failure(
            "key_conflict",
            f"Run {record.run} used the key {mine.key} {earlier}, and this write would be made {now}.",
            fix="Give this write a key of its own, or release the key with `whyflow forget KEY`.",
            sent=False,
            retry="never",
        )
    return AlreadyDone(record.run, keys.recorded_output(writer.host, record, writer.family))
