"""The addresses at which anyone who has them can send one key's event.

An address ends in the event's id and the engine's signature of that, so every run that gives out a key's
address gives the same one. Once a write that gave it out is undone, the key has a new address and no event.
"""

from __future__ import annotations

import hmac
import re
from collections.abc import Iterable, Iterator

from whyflow.contracts.store import Put
from whyflow.failures import Failure
from whyflow.items import Item
from whyflow.journal.callbacks import givers
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.runtime import outside_events, records
from whyflow.runtime.host import Host
from whyflow.runtime.outbox.links import base_url
from whyflow.runtime.outside_events import ID_LENGTH
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.secrets import KeyUnavailable
from whyflow.workflow.definition import Step

PATH = "/callbacks/"
STAND_IN = f"https://whyflow.invalid{PATH}stand-in"
_TOKEN = re.compile(f"[0-9a-f]{{{2 * ID_LENGTH}}}")


def address(host: Host, run_tree: RunTree, id: str) -> str:
    """Its last part is hidden in the run's tree from now on."""
    if (base := base_url(host)) is None:
        message = "A callback address needs the setting public_url, and there is none."
        fix = "Set public_url in settings.yaml to where the other side reaches whyflow serve."
        raise Failure("no_address", message, fix=fix, sent=False, retry="never")
    host.vault.prepare()
    token = id + _signature(host, id, _undos(host, id))
    run_tree.redactor.add_derived(token)
    return base + PATH + token


def event_of(host: Host, token: str) -> str | None:
    """The id of the event that the last part of an address stands for, if this engine's key signed it."""
    id = token[:ID_LENGTH]
    try:
        tries = range(_undos(host, id) + 1) if _TOKEN.fullmatch(token) else ()
        return id if any(hmac.compare_digest(token, id + _signature(host, id, n)) for n in tries) else None
    except KeyUnavailable:
        return None


def is_current(host: Host, token: str) -> bool:
    """Whether the address of an event was given out since the last undo."""
    id = token[:ID_LENGTH]
    return token == id + _signature(host, id, _undos(host, id))


def given(state: RunState, giver: Unit, receiver: str, id: str) -> list[Put]:
    """The notes by which an undo finds the event of a `receive`, and who else needs it."""
    notes, step, item = records.ADDRESSES_GIVEN, giver.step, giver.item
    return [
        notes.of(state.id).put(_note_name(step, item, receiver), id, run=state.id),
        notes.of(id).put(_write_name(state, step, item), "", run=state.id),
    ]


def withdrawn(host: Host, state: RunState, owners: Iterable[Unit]) -> Iterator[Put]:
    """What takes back the addresses of those units that are now undone, and the events that came to them.

    An address stays while another write has given it out too.
    """
    notes, gone = records.ADDRESSES_GIVEN, set[tuple[str, str]]()
    for step, item in _undone_givers(state, owners):
        for name in (_note_name(step, item, receiver) for receiver in step.callbacks):
            if id := notes.of(state.id).get(host.store, name):
                gone.add((id, write := _write_name(state, step, item)))
                yield from (notes.of(state.id).put(name, None), notes.of(id).put(write, None))
                if all((id, each) in gone for each, _ in notes.of(id).items(host.store, limit=len(gone) + 1)):
                    yield records.EVENT_UNDOS.put(id, _undos(host, id) + 1)
                    yield from outside_events.cleared(host, id)


def _undone_givers(state: RunState, owners: Iterable[Unit]) -> Iterator[tuple[Step, Item]]:
    assert state.undoing is not None
    for owner in owners:
        found = list(givers(state.workflow, owner.step.id, owner.item))
        if found and {each.outcome for each in state.undoing.of_owner[owner]} - {"nothing"} == {"undone"}:
            yield from found


def _note_name(giver: Step, item: Item, receiver: str) -> str:
    return f"{giver.id}[{item}] {receiver}"


def _write_name(state: RunState, giver: Step, item: Item) -> str:
    """The same in all runs that make one write between them: under a business key, or as tries at a job."""
    readers = (each for each in state.workflow.inside[giver.group] if giver.id in each.reads)
    if any(each.idempotency_key for each in (readers if giver.type == "set" else [giver])):
        return "keyed"
    return f"{state.job} {giver.id}[{item}]"


def _undos(host: Host, id: str) -> int:
    return records.EVENT_UNDOS.get(host.store, id) or 0


def _signature(host: Host, id: str, undos: int) -> str:
    return host.vault.sign(f"callback {id}~{undos}" if undos else f"callback {id}")[:ID_LENGTH]
