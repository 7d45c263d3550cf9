"""The attempt of a step whose output a person supplied. It sends nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial

from whyflow.contracts.nodes import Target
from whyflow.expressions import Rendered, Unavailable
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal.artifact_values import as_shown
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.rendering import Unrenderable, business_key, configure, record_start, target_of
from whyflow.runtime.effects import business_keys, key_reservation, ledger
from whyflow.values import Json


def prepare_supplied(attempt: Attempt) -> Callable[[], bool]:
    """Its config says what was written, if it can be filled in. That may be just what went wrong."""
    step, state = attempt.unit.step, attempt.writer.state
    with contextlib.suppress(Failure, Unrenderable, Unavailable):
        configure(attempt)
    if not attempt.configured:
        declared = attempt.node.effect
        attempt.effect = step.effect or (declared if isinstance(declared, str) else "write")
    if attempt.effect == "managed":
        attempt.effect = "write"  # It has no operations to say what the person did in its place.
    files = attempt.writer.host.artifacts.held_in(state.supplied[step.id, attempt.unit.item].output, state.id)
    if state.created.mode == "test" or (attempt.effect in ("none", "read") and not step.idempotency_key):
        return partial(_end, attempt, files, None)
    key = business_key(attempt) if step.idempotency_key else None
    return partial(_enter, attempt, files, target_of(attempt), key)


def _enter(attempt: Attempt, files: list[Json], target: Target, key: Rendered | None) -> bool:
    writer, unit = attempt.writer, attempt.unit
    default = ledger.default_key(writer.state, unit.slot())
    write = ev.EffectStarted(*attempt.here, connector=target.connector, key=default)
    if key is None:
        shown, others = writer.view.shown, writer.other_members(recheck=False)
        earlier = writer.relatives.repeated_by(
            shown, shown.unit(unit.step.id, unit.item), others, unit.slot()
        )
        write.run = next((each.run for each in reversed(earlier) if each.state == "done"), None)
    else:
        write.key, write.key_hash = (
            ev.veil(key.value, key.shown),
            business_keys.hash_for(attempt.writer.host, attempt.writer.state, key.value),
        )
        holder = key_reservation.take_by_hand(attempt, write.key_hash, key.shown, target)
        if isinstance(holder, ev.Wait):
            attempt.record(ev.StepParked(*attempt.here, holder))
            return False
        write.run = holder
    write.state = "in_flight" if write.run is None else "deduplicated"
    return _end(attempt, files, write)


def _end(attempt: Attempt, files: list[Json], write: ev.EffectStarted | None) -> bool:
    """`files` are the artifacts in the output, which become the step's own."""
    view, unit = attempt.writer.view, attempt.unit
    true, shown = (each.supplied[unit.step.id, unit.item] for each in (view.state, view.shown))
    output = ev.veil(true.output, shown.output)
    record_start(attempt)
    if files:
        attempt.record(ev.ArtifactsKept(*attempt.here, ev.veil(files, as_shown(files, shown.output))))
    if write is not None:
        write.at = attempt.writer.now()
        attempt.record(write)
        if write.state == "in_flight":
            attempt.record(ev.EffectResolved(write.at, unit.slot(), "done", true.by, output))
    attempt.record(ev.AttemptEnded(*attempt.here, "succeeded", output))
    return False
