"""Rendering an attempt's config, and recording its start with what it received."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from whyflow import configs, expressions, lazy
from whyflow.contracts.nodes import Target
from whyflow.expressions import Rendered, Scope, Template, render, render_plainly
from whyflow.failures import Failure, FailureRecord
from whyflow.journal import events as ev
from whyflow.journal.reading import LARGE, template_of
from whyflow.runtime import accounts
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.values import HIDDEN, Json, Keys, dig, fits, put

if TYPE_CHECKING:
    from whyflow.runtime.effects import business_keys
else:
    business_keys = lazy.module("whyflow.runtime.effects.business_keys")


class Unrenderable(Exception):
    """The failure of a template. Its record already points at the field that holds it."""

    def __init__(self, record: FailureRecord) -> None:
        self.record = record


def render_field(
    attempt: Attempt,
    value: Json,
    field: Keys,
    in_parts: frozenset[str] = frozenset(),
    how: Callable[[Template, Scope, frozenset[str]], Rendered] = render,
) -> Rendered:
    writer, unit = attempt.writer, attempt.unit
    secret = _with_addresses(attempt) if unit.step.callbacks else attempt.resources.secret
    scope = writer.view.scope(unit.step.id, unit.item, secret=secret)
    try:
        if how is render and not in_parts and (plain := render_plainly(value, scope)) is not None:
            return plain
        rendered = how(template_of(writer.state.workflow, value), scope, in_parts)
    except Failure as failure:
        raise Unrenderable(FailureRecord.of(failure, unit.step.id, unit.item, field)) from None
    for derived in () if attempt.resources.pretended else rendered.from_secrets:
        writer.run_tree.redactor.add_derived(derived)
    return rendered


def _with_addresses(attempt: Attempt) -> Callable[[str], str]:
    from whyflow.runtime.attempts.callbacks import secret_or_address

    return lambda name: secret_or_address(attempt, name)


def business_key(attempt: Attempt) -> Rendered:
    """The step's business key, in the spelling under which it is stored if that is an older one."""

    def as_stored(template: Template, scope: Scope, _: frozenset[str]) -> Rendered:
        key, older = expressions.render_key(template, scope)
        if older and attempt.writer.state.created.mode == "live":
            text = business_keys.stored_spelling(attempt.writer.host.store, key.value, older)
            key.value, key.shown = text, text if key.shown == key.value else key.shown
        return key

    return render_field(attempt, attempt.unit.step.idempotency_key, ("idempotency_key",), how=as_stored)


def configure(attempt: Attempt) -> None:
    node, step = attempt.node, attempt.unit.step
    if account := attempt.resources.account:
        accounts.check_node_type(account.project, node)
    attempt.received = render_field(attempt, step.config, (step.type,), configs.in_parts(node.config))
    if node.starts_processes or attempt.writer.state.workflow.within:
        from whyflow.runtime.attempts.project_files import prepare

        prepare(attempt)
    attempt.config = config = configs.structure(node.config, attempt.received.value, attempt.resources)
    attempt.configured = True
    attempt.effect = step.effect or (node.effect(config) if callable(node.effect) else node.effect)
    attempt.policy = node.retry(config) if callable(node.retry) else node.retry
    if step.timeout is None and callable(node.timeout):
        attempt.set_timeout(node.timeout(config))
    if attempt.effect not in ("none", "read", "idempotent", "write", "managed"):
        raise ValueError(f"{node.name} gave {attempt.effect!r}, which is not an effect class")


def target_of(attempt: Attempt) -> Target:
    node = attempt.node
    return node.target(attempt.config) if node.target and attempt.configured else Target(node.name)


def record_start(attempt: Attempt, *, simulated: bool = False) -> None:
    unit = attempt.unit
    attempt.record(ev.AttemptResumed(*attempt.here) if unit.phase == "woken" else _start(attempt, simulated))


def start_unguarded(attempt: Attempt) -> bool:
    """Record the start of an attempt that needs no new entry in the ledger. It always runs."""
    record_start(attempt)
    return True


def _start(attempt: Attempt, simulated: bool) -> ev.AttemptStarted:
    event = ev.AttemptStarted(*attempt.here)
    event.simulated, event.replay_version = simulated, attempt.node.replay_version
    if attempt.received is not None:
        received = recorded_config(attempt)
        event.effect = attempt.effect if attempt.configured or simulated else None
        event.reads, event.near_misses = received.reads, list(attempt.received.near_misses) or None
        event.scripts = attempt.scripts
        event.received, event.links = _without_large(attempt, received)
    if attempt.unit.supplied_by is not None:
        event.effect = attempt.effect
    return event


def recorded_config(attempt: Attempt) -> Rendered:
    """The rendered config as it is recorded."""
    received, rules = attempt.received, attempt.resources.rules
    assert received is not None
    if attempt.node.config is Json and rules is not None and rules.everything:
        # Such a node may hand on what it got, so that is as hidden as its output.
        return Rendered(received.value, HIDDEN, received.reads)
    left_out = configs.unrecorded(attempt.node.config)
    if not left_out or not isinstance(received.value, dict):
        return received
    value, shown = (
        {key: each for key, each in config.items() if key not in left_out}
        for config in (received.value, received.shown)
    )
    # A config that is one whole template can't be referred to, since that would bring the field back.
    links = tuple(link for link in received.links if link[0] and link[0][0] not in left_out)
    return Rendered(value, value if received.shown is received.value else shown, received.reads, links)


def _without_large(attempt: Attempt, received: Rendered) -> tuple[Json, tuple[tuple[Keys, Keys], ...]]:
    value, shown = received.value, received.shown
    if not received.links or fits(value, LARGE):
        return ev.veil(value, shown), ()
    large = tuple(
        (place, path)
        for place, path in received.links
        if not fits(dig(value, place), LARGE) and not _masked_here(attempt, place)
    )
    for place, _ in large:
        value, shown = put(value, place, None), put(shown, place, None)
    return ev.veil(value, value if received.shown is received.value else shown), large


def _masked_here(attempt: Attempt, place: Keys) -> bool:
    """Then the step keeps its own copy of a value, since the original isn't masked in the same way."""
    if attempt.resources.rules is not None:
        return True
    keys = {key: 0 for key in place if isinstance(key, str)}
    return attempt.writer.run_tree.redactor.value(keys) is not keys
