"""Splitting an event into what people see and what stays sealed, and joining the two again."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter, is_
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import attrs

from whyflow import structs
from whyflow.contracts.store import Batch
from whyflow.expressions import Condition
from whyflow.failures import Failure, FailureRecord
from whyflow.journal.codec import event_from_json, events_text, loads
from whyflow.journal.events import (
    KINDS,
    AttemptEnded,
    EffectEnded,
    EffectResolved,
    Event,
    OutputMade,
    OutputSupplied,
    Veiled,
)
from whyflow.masking import MaskRules
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.secrets import Vault
from whyflow.values import HIDDEN, Json

if TYPE_CHECKING:
    from whyflow.secrets import Redactor


# true: what steps compute with. revealed: the same without secrets, which no command ever shows.
Sight: TypeAlias = Literal["true", "revealed"]

# What `mask: true` covers. A title or an address stays readable.
_RESULTS = frozenset({"output", "value", "collected", "response", "data", "artifacts"})
_UNMASKED = "failure.unmasked"
_SHOWN, _SEALED = attrgetter("shown"), attrgetter("sealed")
# By kind of event, the fields that can hold something to hide.
_TELLING = {
    kind: kind.DATA + kind.SHOWN + tuple(name for name in ("failure", "condition") if hasattr(kind, name))
    for kind in KINDS
}


@structs.define
class Split:
    """An event in its true and its shown form.

    `sealed` has, by field, the values that redaction changed: `true`, and `revealed` where it differs.
    """

    true: Event
    shown: Event
    sealed: dict[Sight, dict[str, Json]] | None = None


def is_clear(event: Event, run_tree: RunTree, rules: MaskRules | None) -> bool:
    """A quick look. If true, it has no words and nothing to hide, and so needs no `split`."""
    for name in _TELLING[type(event)]:
        value = getattr(event, name)
        if value is not None and (rules is not None or not run_tree.redactor.is_clear(value)):
            return False
    return True


def split(event: Event, run_tree: RunTree, rules: MaskRules | None = None) -> Split:
    has_words = getattr(event, "failure", None) is not None or getattr(event, "condition", None) is not None
    if not (event.DATA or event.SHOWN or has_words):
        return Split(event, event)
    data, values = event.data_fields(), {}
    for name in data + event.SHOWN:
        if (value := getattr(event, name)) is not None:
            values[name] = value
    try:
        if rules is not None and rules.everything and _gives_a_steps_output(event):
            # Only the output is hidden wherever it turns up. An agent must still read what its tools say.
            run_tree.redactor.value(_true(values.get("output")), rules)
        shown = _redact(values, run_tree.redactor, rules) if values else values
        if shown is values and not has_words:
            return Split(event, event)
        event = _redact_words(event, run_tree.redactor, rules)
        return _seal_words(
            Split(event, event) if shown is values else _seal(event, values, shown, data, run_tree)
        )
    except Failure as failure:
        return _withheld(event, values, data, failure)


def _gives_a_steps_output(event: Event) -> bool:
    """A person's or a verify's word on a write stands for its step's output."""
    if isinstance(event, EffectEnded):
        return not event.operation
    return isinstance(event, AttemptEnded | EffectResolved | OutputMade | OutputSupplied)


def _redact(values: dict[str, Json], redactor: Redactor, rules: MaskRules | None) -> dict[str, Json]:
    """`values` itself if nothing in it is hidden."""
    seen = list(values.values())
    if rules is None and "schema" not in values and Veiled not in map(type, seen):
        shown = redactor.value(seen)
        return values if shown is seen else dict(zip(values, shown, strict=True))
    seen = [value.shown if type(value) is Veiled else value for value in seen]
    if rules is not None and rules.everything:
        seen = [HIDDEN if name in _RESULTS else each for name, each in zip(values, seen, strict=True)]
    if "schema" in values:
        shown = [_redact_field(name, each, redactor, rules) for name, each in zip(values, seen, strict=True)]
    else:
        # One pass over all fields, so that what is masked in a response is hidden in its address too.
        shown = redactor.value(seen, without_everything(rules))
    if all(map(is_, shown, values.values())):
        return values
    return dict(zip(values, shown, strict=True))


def _redact_field(name: str, value: Json, redactor: Redactor, rules: MaskRules | None) -> Json:
    if name == "schema" and isinstance(value, dict):
        shown = {key: _redact_field(name, each, redactor, rules) for key, each in value.items()}
        return value if shown == value else shown
    if name == "schema" and isinstance(value, list):
        return [_redact_field(name, each, redactor, rules) for each in value]
    return redactor.value(value, without_everything(rules))


def without_everything(rules: MaskRules | None) -> MaskRules | None:
    return attrs.evolve(rules, everything=False) if rules is not None and rules.everything else rules


def _redact_words(event: Event, redactor: Redactor, rules: MaskRules | None) -> Event:
    failure, condition = getattr(event, "failure", None), getattr(event, "condition", None)
    if isinstance(failure, FailureRecord):
        event = _with(event, {"failure": _redact_failure(failure, redactor, rules)})
    if isinstance(condition, Condition):
        words = [part.text for part in condition.parts]
        if (texts := redactor.value(words, without_everything(rules))) is not words:
            pairs = zip(condition.parts, texts, strict=True)
            parts = tuple(attrs.evolve(part, text=text) for part, text in pairs)
            event = _with(event, {"condition": (condition := attrs.evolve(condition, parts=parts))})
        if condition.near_misses:
            misses = redactor.value(list(condition.near_misses), without_everything(rules))
            event = _with(event, {"condition": attrs.evolve(condition, near_misses=tuple(misses))})
    return event


def _redact_failure(failure: FailureRecord, redactor: Redactor, rules: MaskRules | None) -> FailureRecord:
    """Its own words are always the shown ones, since other failures and events quote them."""
    true = failure.words()
    seen = redactor.value([getattr(failure, name) for name in true], without_everything(rules))
    shown = dict(zip(true, seen, strict=True))
    changed = {name: redactor.without_secrets(text) for name, text in true.items() if text != shown[name]}
    unmasked = {name: [shown[name], text] for name, text in changed.items() if text != shown[name]}
    gist = failure.gist and redactor.value(failure.gist, without_everything(rules))
    return attrs.evolve(failure, **shown, gist=gist, unmasked=unmasked or None)


def _seal_words(each: Split) -> Split:
    failure = getattr(each.true, "failure", None)
    if not isinstance(failure, FailureRecord) or failure.unmasked is None:
        return each
    sealed = each.sealed or {"true": {}, "revealed": {}}
    sealed["true"][_UNMASKED] = failure.unmasked
    return Split(each.true, _with_unmasked(each.shown, None), sealed)


def _with_unmasked(event: Any, unmasked: Json) -> Event:
    return _with(event, {"failure": attrs.evolve(event.failure, unmasked=unmasked)})


def _seal(
    event: Event, values: dict[str, Json], shown: dict[str, Json], data: tuple[str, ...], run_tree: RunTree
) -> Split:
    kept: dict[str, Json] = {}
    sealed: dict[Sight, dict[str, Json]] = {"true": {}, "revealed": {}}
    for name, value in values.items():
        true = _true(value)
        revealed = true if shown[name] is true else run_tree.redactor.without_secrets(true)
        # What is only there for people never keeps a secret, not even sealed.
        kept[name] = true if name in data else revealed
        if kept[name] is not shown[name] and kept[name] != shown[name]:
            sealed["true"][name] = kept[name]
        if revealed is not kept[name]:
            sealed["revealed"][name] = revealed
            run_tree.keep_secrets_in(true)
    return Split(_with(event, kept), _with(event, shown), sealed if sealed["true"] else None)


def _withheld(event: Event, values: dict[str, Json], data: tuple[str, ...], failure: Failure) -> Split:
    """Masking failed, so nothing of the event's values is shown, and an attempt fails."""
    hidden: dict[str, Json] = dict.fromkeys(values, HIDDEN)
    record = FailureRecord(failure.code, failure.message, "A value could not be masked", failure.fix)
    if isinstance(event, AttemptEnded):
        record = attrs.evolve(record, step=event.step, item=event.item)
        failed = attrs.evolve(event, status="failed", output=None, failure=record)
        return Split(failed, failed)
    if isinstance(getattr(event, "failure", None), FailureRecord):
        hidden["failure"] = record
    if hasattr(event, "condition"):
        hidden["condition"] = None
    true = {name: _true(value) for name, value in values.items() if name in data}
    sealed: dict[Sight, dict[str, Json]] = {"true": true, "revealed": dict.fromkeys(true, HIDDEN)}
    return Split(_with(event, hidden | true), _with(event, hidden), sealed if true else None)


def _true(value: Json) -> Json:
    return value.true if type(value) is Veiled else value


def _with(event: Any, changes: dict[str, Json]) -> Event:
    changed: Event = attrs.evolve(event, **changes)
    return changed


def to_batch(splits: Sequence[Split], vault: Vault) -> Batch:
    data = events_text(map(_SHOWN, splits))
    if not any(map(_SEALED, splits)):
        return Batch(data)
    return Batch(data, vault.seal({str(at): each.sealed for at, each in enumerate(splits) if each.sealed}))


def from_batch(batch: Batch, vault: Vault, sight: Sight = "true") -> list[Split]:
    """Raises `KeyUnavailable`. `Split.true` is the event in that sight."""
    sealed = vault.unseal(batch.sealed) if batch.sealed else {}
    splits = [Split(event, event) for event in map(event_from_json, loads(batch.data))]
    for index, parts in sealed.items():
        each = splits[int(index)]
        unmasked = parts["true"].pop(_UNMASKED, None)
        each.true = _with(each.shown, parts["true"] | parts[sight])
        if unmasked is not None:
            each.true = _with_unmasked(each.true, unmasked)
    return splits


def veiled(each: Split) -> Event:
    """An event that was stored elsewhere, ready to be recorded again."""
    if each.true is each.shown:
        return each.true
    pairs = ((name, getattr(each.true, name), getattr(each.shown, name)) for name in each.true.data_fields())
    return _with(each.shown, {name: Veiled(true, shown) for name, true, shown in pairs if true is not shown})
