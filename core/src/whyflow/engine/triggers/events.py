"""What a trigger's `if`, `key` and `inputs` make of an event."""

from __future__ import annotations

import contextlib
import re

from whyflow import loading, structs
from whyflow.expressions import (
    Rendered,
    Scope,
    check_condition,
    compile_template,
    parse_bare,
    render,
    render_key,
)
from whyflow.failures import Failure, Invalid
from whyflow.runtime.attempts.resources import load_secrets
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.inputs import input_rules
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs.create import defaulted
from whyflow.values import HIDDEN, Json, to_text
from whyflow.words import listing
from whyflow.workflow.definition import TriggerDefinition, Workflow


class Declined(Exception):
    """A firing starts nothing. `run` is the one that it gives way to."""

    def __init__(self, reason: str, text: str, run: str | None = None) -> None:
        super().__init__(text)
        self.reason = reason
        self.text = text
        self.run = run


@structs.frozen
class Accepted:
    inputs: dict[str, Json]
    shown_inputs: dict[str, Json]
    defaulted: tuple[str, ...]
    key: str | None
    older_keys: list[str]


def accept(
    host: Host,
    run_tree: RunTree,
    workflow: Workflow,
    trigger: TriggerDefinition,
    event: Json,
    shown: Json = None,
) -> Accepted:
    """Raises `Declined`, in words that hide what a run would hide. The family learns what that is.

    shown: the event as people see it, if it comes with hidden parts.
    """
    foreseen, rules = (
        _foreseen_inputs(trigger, {"event": event, **workflow.fixed_roots}),
        input_rules(workflow),
    )
    load_secrets(host, run_tree, workflow, foreseen)
    try:
        if rules is not None:
            run_tree.redactor.value(foreseen, rules)
        shown = run_tree.redactor.value(event if shown is None else shown, rules)
        twin = None if shown is event else Scope({"event": shown, **workflow.fixed_roots})
        scope = Scope(
            {"event": event, **workflow.fixed_roots}, shown=twin, max_size=host.settings.limits.value_size
        )
        _check_condition(trigger, scope)
        given = render(compile_template({} if trigger.inputs is None else trigger.inputs), scope)
        inputs = _checked(host, workflow, given)
        seen = inputs | {name: given.shown[name] for name in _hidden(given)}
        return Accepted(inputs, seen, defaulted(inputs, given.value), *_key(trigger, scope))
    except Failure as failure:
        text = f"The event doesn't fit the trigger: {failure.message} {failure.fix}"
        raise Declined("event_refused", run_tree.redactor.text(text.strip())) from None
    except Declined as declined:
        raise Declined(declined.reason, run_tree.redactor.text(declined.text)) from None


def _foreseen_inputs(trigger: TriggerDefinition, roots: dict[str, Json]) -> dict[str, object]:
    """What would become a secret input must be hidden in the words of a false condition too."""
    found: dict[str, object] = {}
    written = trigger.inputs
    for part in [{name: each} for name, each in written.items()] if isinstance(written, dict) else [written]:
        with contextlib.suppress(Failure):
            value = render(compile_template(part), Scope(roots)).value
            found |= value if isinstance(value, dict) else {}
    return found


def _check_condition(trigger: TriggerDefinition, scope: Scope) -> None:
    if trigger.condition is not None:
        condition, _ = check_condition(parse_bare(trigger.condition), scope)
        if not condition.result:
            words = listing([part.text for part in condition.parts if part.result is False])
            raise Declined("condition_false", f"Its condition was false: {words}.")


def _hidden(given: Rendered) -> list[str]:
    if not isinstance(given.value, dict) or given.shown is given.value:
        return []
    if not isinstance(given.shown, dict) or given.shown.keys() != given.value.keys():
        given.shown = dict.fromkeys(given.value, HIDDEN)
    return [name for name, value in given.value.items() if given.shown[name] != value]


def _checked(host: Host, workflow: Workflow, given: Rendered) -> dict[str, Json]:
    try:
        return loading.check_inputs(workflow, given.value, host.settings.limits)
    except Invalid as invalid:
        hidden = _hidden(given)
        words = dict.fromkeys(_without_value(problem.message, hidden) for problem in invalid.problems)
        raise Declined("input_refused", f"Its input was refused: {' '.join(words)}") from None


def _without_value(message: str, hidden: list[str]) -> str:
    """A message may quote the start of a value, which no redactor would know."""
    name = next((name for name in hidden if re.search(rf"\b{re.escape(name)}\b", message)), None)
    return message if name is None else f"The input {name} doesn't allow its value, which is hidden."


def _key(trigger: TriggerDefinition, scope: Scope) -> tuple[str | None, list[str]]:
    """The key, and its older spellings."""
    if trigger.key is None:
        return None, []
    key, older = render_key(compile_template(trigger.key), scope)
    if key.value in (None, "", [], {}):
        raise Declined("event_refused", "Its key is empty, so it can't be told from other events.")
    return to_text(key.value), older
