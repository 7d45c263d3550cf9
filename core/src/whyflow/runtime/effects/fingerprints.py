"""What a write with a business key asked for, so that the key never stands for a different request.

A fingerprint holds digests, and beside each a few words as people would see them. One with a digest of
something hidden is sealed, since a short value can be guessed from its digest.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TypeAlias
from weakref import WeakKeyDictionary

import attrs

from whyflow import structs
from whyflow.contracts.nodes import Target
from whyflow.explain.wording import one_line
from whyflow.expressions import GROUP_KEYS
from whyflow.journal.scope import look_up
from whyflow.journal.state import RunState
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.redaction.event_split import without_everything
from whyflow.secrets import Redactor, Vault
from whyflow.secrets.masked_keys import MaskedKeys
from whyflow.values import HIDDEN, Json, Keys, canonical, compact, dig, path_text, to_text
from whyflow.words import listing

# A path, the digest of the value there, and that value in a few words.
Part: TypeAlias = list[str]

_MOST_PARTS = 40
_MOST_NAMED = 5
_SHORTEST_CREDENTIAL = 16
_DEFAULT_KEYS = MaskedKeys()

# Every item of a loop may read the same large value.
_known: WeakKeyDictionary[RunState, dict[Keys, tuple[list[Part], bool]]] = WeakKeyDictionary()


@structs.frozen
class Fingerprint:
    """The digests of one request.

    whole: the digest of the request and its connections, with the names of secrets in place of their values.
    fields: the parts of the request. reads: the parts of the data that it read.
    target: for a workflow in a project's folder, its target, or "" if it has none.
    connections: the parts of the inputs that its connections read, such as a tenant or a recipient.
    """

    workflow: str
    step: str
    project: str | None
    destination: str | None
    whole: str
    fields: list[Part]
    reads: list[Part]
    hidden: bool
    target: str | None = None
    connections: list[Part] = attrs.Factory(list)

    def stored(self, vault: Vault) -> Json:
        return vault.seal(attrs.asdict(self)) if self.hidden else attrs.asdict(self)

    @classmethod
    def load(cls, stored: Json, vault: Vault) -> Fingerprint:
        """Raises `KeyUnavailable`."""
        return cls(**(vault.unseal(stored) if isinstance(stored, str) else stored))


def take(attempt: Attempt, target: Target) -> Fingerprint:
    state, step, received = attempt.writer.state, attempt.unit.step, attempt.received
    assert received is not None
    fields, hidden = _describe(attempt, (), received.value, received.shown)
    secrets = sorted(path_text(path) for path in received.reads if path[0] == "secrets")
    data = [_read(attempt, path) for path in received.reads if path[0] not in ("run", "secrets")]
    given = list(_secret_inputs(state, received.value))
    connections, settings = list(_connection_inputs(attempt)), _connection_settings(attempt)
    return Fingerprint(
        state.workflow.name,
        step.id,
        state.created.project,
        target.destination and digest(target.destination),
        _digest([step.type, fields[0][1], secrets, given, settings[0][1]]),
        fields[1:] + given + settings[1:],
        [part for parts, _ in data for part in parts if part[0] not in {each[0] for each in given}] + given,
        hidden or bool(given) or any(each for _, each in data + connections),
        (state.workflow.within.target or "") if state.workflow.within else None,
        [part for parts, _ in connections for part in parts],
    )


def _secret_inputs(state: RunState, request: Json) -> Iterator[Part]:
    """One that the request holds is hidden like a secret, but is data, unless it is named as a credential."""
    for name, declared in state.workflow.inputs.items():
        value = state.created.inputs.get(name)
        is_data = declared.secret and value is not None and not _DEFAULT_KEYS.masks(name)
        if is_data and any(to_text(value) in to_text(dig(request, at)) for at in _leaves(request, ())):
            yield [path_text(("inputs", name)), _digest(value), HIDDEN]


def _connection_settings(attempt: Attempt) -> list[Part]:
    """As people would see them, so that no credential counts. A shared one may have one typed into it."""
    own = attempt.writer.state.workflow.connections
    configs = {name: each.shown for name, each in attempt.resources.configs.items() if name in own}
    shown = attempt.writer.run_tree.redactor.value(configs, without_everything(attempt.resources.rules))
    return _describe(attempt, ("connections",), shown, shown)[0]


def _connection_inputs(attempt: Attempt) -> Iterator[tuple[list[Part], bool]]:
    """As `_describe` gives them. One that is named as a credential may change, and is left out."""
    state = attempt.writer.state
    for path in dict.fromkeys(path for each in attempt.resources.configs.values() for path in each.reads):
        if path[0] != "inputs" or _DEFAULT_KEYS.masks(str(path[-1])):
            continue
        if len(path) > 1 and (declared := state.workflow.inputs.get(str(path[1]))) and declared.secret:
            yield [[path_text(path), _digest(dig(state.created.inputs, path[1:])), HIDDEN]], True
        else:
            yield _read(attempt, path)


def _read(attempt: Attempt, path: Keys) -> tuple[list[Part], bool]:
    view, unit = attempt.writer.view, attempt.unit
    known = _known.setdefault(view.state, {}) if _is_same_for_all_items(view.state, path) else {}
    if path not in known:
        true, shown = (
            look_up(each, each.unit(unit.step.id, unit.item), path, len(unit.rounds) + 1)
            for each in (view.state, view.shown)
        )
        known[path] = _describe(attempt, path, _without_credentials(view.state, path, true), shown)
    return known[path]


def _is_same_for_all_items(state: RunState, path: Keys) -> bool:
    if path[0] != "steps":
        return path[0] == "inputs"
    return path[1] in state.steps and not any(key in GROUP_KEYS for key in path[2:3])


def _without_credentials(state: RunState, path: Keys, value: Json) -> Json:
    """An access token that an earlier step fetched is a secret that rotates with every run."""
    if path[0] != "steps" or any(key in GROUP_KEYS for key in path[2:3]):
        return value
    if state.workflow.by_id[str(path[1])].type == "set":
        return value

    def replace(found: Json) -> str:
        return HIDDEN if len(to_text(found)) >= _SHORTEST_CREDENTIAL else to_text(found)

    return next(iter(Redactor().value({str(path[-1]): value}, replace=replace).values()))


def _describe(attempt: Attempt, path: Keys, true: Json, shown: Json) -> tuple[list[Part], bool]:
    """The value and its first leaves, and whether it has anything hidden."""
    redactor = attempt.writer.run_tree.redactor
    true, shown = (
        redactor.without_named_secrets(true),
        redactor.value(shown, without_everything(attempt.resources.rules)),
    )
    places = dict.fromkeys([(), *itertools.islice(_leaves(true, ()), _MOST_PARTS)])
    parts = [[path_text(path + at), _digest(dig(true, at)), _words(dig(shown, at))] for at in places]
    return parts, true != shown


def _leaves(value: Json, at: Keys) -> Iterator[Keys]:
    if isinstance(value, dict | list) and value:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, (*at, key))
    else:
        yield at


def _words(value: Json) -> str:
    return "" if isinstance(value, dict | list) and value else one_line(compact(value), 60)


def _digest(value: Json) -> str:
    return digest(canonical(value))[:20]


def other_target(earlier: Fingerprint, now: Fingerprint) -> str | None:
    """As a clause. A write for one target of a project never stands for that of another."""
    if earlier.target is None or now.target is None or earlier.target == now.target:
        return None
    before, after = (f"the target {each.target}" if each.target else "no target" for each in (earlier, now))
    return f"with {before}, and this run has {after}"


def difference(earlier: Fingerprint, now: Fingerprint) -> str | None:
    """What differs, as a clause. None if the earlier write can stand for this one."""
    same_step = (earlier.workflow, earlier.step) == (now.workflow, now.step)
    changed = _changed_or_replaced(earlier.connections, now.connections)
    if earlier.whole != now.whole and same_step:
        changed += _changed_or_replaced(earlier.reads, now.reads)
    elif earlier.whole != now.whole:
        changed += _changed(earlier.fields, now.fields)
    if not changed and (same_step or earlier.whole == now.whole):
        return None
    if earlier.project != now.project:
        return "it was made in another project, and its request was not the same"
    told = [text for _, text in changed if text] or [f"{path} was not the same" for path, _ in changed]
    words = listing(list(dict.fromkeys(told)), most=_MOST_NAMED) if told else "its request was not the same"
    return words if same_step else f"it was the step {earlier.step} of {earlier.workflow}, and {words}"


def _changed_or_replaced(earlier: list[Part], now: list[Part]) -> list[tuple[str, str]]:
    return _changed(earlier, now) or _replaced(earlier, now)


def _changed(earlier: list[Part], now: list[Part]) -> list[tuple[str, str]]:
    """The paths that both have and that differ, each with its two values where those can be shown."""
    before = {path: (value, words) for path, value, words in earlier}
    return [
        (path, _both(path, before[path][1], words))
        for path, value, words in now
        if path in before and before[path][0] != value
    ]


def _replaced(earlier: list[Part], now: list[Part]) -> list[tuple[str, str]]:
    """After an edit the data may come by another path. It is other data if values both went and came."""
    gone, new = (_only_in(one, other) for one, other in ((earlier, now), (now, earlier)))
    return [(b[0], f"it read {a[0]} {a[2]} (now {b[0]} {b[2]})") for a, b in zip(gone, new, strict=False)]


def _only_in(parts: list[Part], others: list[Part]) -> list[Part]:
    known = {each for path, value, _ in others for each in (path, value)}
    return [part for part in parts if part[2] and known.isdisjoint(part[:2])]


def _both(path: str, before: str, now: str) -> str:
    if not (before and now):
        return ""
    return f"{path} was not the same" if before == now else f"{path} was {before} (now {now})"
