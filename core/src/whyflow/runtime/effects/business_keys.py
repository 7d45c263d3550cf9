"""Business keys: one record for each, shared by all runs and kept when they are pruned."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

import attrs

from whyflow import lazy
from whyflow.contracts.store import Batch, Put, RunQuery, Store
from whyflow.failures import Refused
from whyflow.journal import events as ev
from whyflow.journal.reversals import is_undoable
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry
from whyflow.runtime import records
from whyflow.runtime.artifacts.library import Owner
from whyflow.runtime.host import Host
from whyflow.runtime.records import KeyRecord
from whyflow.runtime.redaction.event_split import from_batch, split, to_batch, veiled
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.times import time_text
from whyflow.values import Json

if TYPE_CHECKING:
    from whyflow.journal import carry
    from whyflow.runtime.artifacts import sweep
else:
    carry = lazy.module("whyflow.journal.carry")
    sweep = lazy.module("whyflow.runtime.artifacts.sweep")


def report(record: KeyRecord) -> dict[str, Json]:
    state = "failed" if record.state == "undone" and record.half_done else record.state
    facts = {"key": record.key, "state": state, "run": record.run, "workflow": record.workflow}
    place = {"step": carry.step_of(record.slot), "entry": record.slot}
    return facts | place | {"at": time_text(record.at), "destination": record.where}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def find(store: Store, key_hash: str) -> KeyRecord | None:
    record = records.BUSINESS_KEYS.get(store, key_hash)
    return None if record is None or record.state == "undone" else record


def find_used(store: Store, key_hash: str) -> KeyRecord | None:
    """For a person, who also asks about a key whose work is half done."""
    record = records.BUSINESS_KEYS.get(store, key_hash)
    return record if record is not None and (record.state != "undone" or record.half_done) else None


def released(record: KeyRecord, *, undone: bool = False) -> KeyRecord | None:
    """What is left of a key that is free again."""
    place, undos = (record.run, record.workflow, record.slot), record.undos + undone
    left = KeyRecord("undone", *place, record.key, record.at, undos=undos, half_done=record.half_done)
    return left if undos or record.half_done else None


def renewed(key: str, undos: int) -> str:
    """The key that goes out after so many undos."""
    return f"{key}~{undos}" if undos else key


def hash_for(host: Host, state: RunState, key: str) -> str:
    """An account has keys of its own, and those that its project used before it had the account."""
    if (account := host.accounts.of_run(state)) is None:
        return digest(key)
    own = _of_account(account.project, key)
    earlier = None if find(host.store, own) else find(host.store, digest(key))
    return digest(key) if earlier and _project_of(host, earlier) == account.project else own


def _of_account(project: str, key: str) -> str:
    return digest(f"{project}\0{key}")


def _project_of(host: Host, record: KeyRecord) -> str | None:
    """Older records don't say."""
    if record.project:
        return record.project
    rows = host.store.runs(RunQuery(ids=[record.run]))
    found = rows[0] if rows else host.versions.find_head(record.workflow)
    return found.project if found else None


def hash_of_typed(store: Store, text: str) -> str:
    """For a key that a person names. One that several projects have is `PROJECT::KEY`, or `::KEY`."""
    projects = [each.project for each in records.ACCOUNTS.values(store)]
    hashes = [digest(text), *(_of_account(each, text) for each in projects)]
    project, found, key = text.partition("::")
    if len(known := [each for each in hashes if find_used(store, each)]) > 1:
        hint = "Write it as PROJECT::KEY, or as ::KEY for the one outside the accounts."
        raise Refused("More than one project has that business key.", hint, code="ambiguous")
    if known or not found:
        return known[0] if known else hashes[0]
    return _of_account(project, key) if project else digest(key)


def stored_spelling(store: Store, key: str, older: list[str]) -> str:
    """The key, unless it has a record only under one of its older spellings."""
    found = next((each for each in older if find(store, digest(each))), None)
    return key if found is None or find(store, digest(key)) else found


def is_abandoned(store: Store, record: KeyRecord) -> bool:
    """Its run reserved the key and ended without sending: a write that had left would be in doubt."""
    if record.state == "undone":
        return True
    return record.state == "in_flight" and not store.runs(RunQuery(ids=[record.run], ended=False), 1)


def update(host: Host, view: View, run_tree: RunTree, slot: str) -> list[Put]:
    """What brings a key's record up to date with its entry."""
    entry = view.state.entries[slot]
    key_hash = entry.started.key_hash
    assert key_hash is not None
    record = find(host.store, key_hash)
    if record is None or (record.run, record.slot) != (view.state.id, slot):
        return []  # A person has released the key.
    if entry.state == "failed" and _wrote_within(entry) and [record.run, slot] not in record.half_done:
        record = attrs.evolve(record, half_done=[*record.half_done, [record.run, slot]])
    if entry.state in ("failed", "withheld", "deduplicated", "undone"):
        return [records.BUSINESS_KEYS.put(key_hash, released(record, undone=entry.state == "undone"))]
    if record.state == "undoing":
        return [records.BUSINESS_KEYS.put(key_hash, _after_undo(view.state, entry, record))]
    if record.state == entry.state == "done":
        return []  # Other runs may be adding to it.
    doubt = entry.version(record.run) if entry.state == "in_doubt" else None
    record = attrs.evolve(
        record, state=entry.state, at=entry.history[-1].at, doubt=doubt, sought=entry.is_sought
    )
    if entry.state != "done":
        return [records.BUSINESS_KEYS.put(key_hash, record)]
    output = ev.veil(entry.result, view.shown.entries[slot].result)
    events: list[ev.Event] = [ev.RunEnded(record.at, "succeeded", output)]
    if entry.artifacts:
        events.append(ev.ArtifactsKept(record.at, entry.unit.step.id, None, artifacts_of(view, slot)))
    batch = to_batch([split(event, run_tree) for event in events], host.vault)
    result, undoable = [batch.data, batch.sealed], is_undoable(entry.unit)
    record = attrs.evolve(record, result=result, undoable=undoable, half_done=[])
    # The write can't be made again, so its files last as long as its key.
    files = host.artifacts.held_in([entry.result, entry.artifacts], view.state.id)
    return [records.BUSINESS_KEYS.put(key_hash, record), *map(Owner(holder(key_hash)).holding, files)]


def _wrote_within(entry: Entry) -> bool:
    unit = entry.unit
    if any(child.ended is None or child.ended.wrote for child in unit.children):
        return True
    return any(each.started.operation and each.may_have_arrived for each in unit.entries)


def _after_undo(state: RunState, entry: Entry, record: KeyRecord) -> KeyRecord:
    """An undo that clearly did nothing gives the key back to its write."""
    undos = state.undoing.of_owner[entry.unit] if state.undoing else []
    undos = [each for each in undos if entry.stands_for_step or each.entry is entry]
    half = any(each.outcome == "undone" for each in undos) and any(each.outcome is None for each in undos)
    if not (half or any(each.is_unsure for each in undos)):
        return attrs.evolve(record, state="done", sought=False)
    return attrs.evolve(record, sought=any(each.sweep.ended is None for each in undos))


def holder(key_hash: str) -> str:
    """The name under which a key holds artifacts."""
    return sweep.KEY_PREFIX + key_hash


def artifacts_of(view: View, slot: str) -> Json:
    true = view.state.entries[slot].artifacts
    return (
        ev.veil(true, view.shown.entries[slot].artifacts) if true and view.shown is not view.state else true
    )


def recorded_result(host: Host, record: KeyRecord, run_tree: RunTree) -> tuple[Json, Json]:
    """Its output and its artifacts. Raises `KeyUnavailable`."""
    data, sealed = record.result or [None, None]
    result, *kept = from_batch(Batch(data or "", sealed), host.vault)
    assert isinstance(result.true, ev.RunEnded) and isinstance(result.shown, ev.RunEnded)
    run_tree.learn_from(result.true.output, result.shown.output)
    artifacts = getattr(veiled(kept[0]), "artifacts", None) if kept else None
    return ev.veil(result.true.output, result.shown.output), artifacts


def has_changed(store: Store, wait: ev.Wait) -> bool:
    """Whether a step that waits for a key should look at it again."""
    record = find(store, wait.key_hash or "")
    if record is None or (record.run, record.slot) != (wait.run, wait.entry) or is_abandoned(store, record):
        return True
    is_open = record.state in (("undoing",) if wait.undoing else ("in_flight", "in_doubt"))
    return not is_open or (record.doubt, record.needs_person) != (wait.doubt, wait.needs_person)
