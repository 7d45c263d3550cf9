"""Whether a change would compute with a masked value. Its findings would give the value away, bit by bit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from whyflow.expressions import (
    GROUP_KEYS,
    Expression,
    Scope,
    Unavailable,
    evaluate,
    expressions_in,
    parse_bare,
)
from whyflow.failures import Failure
from whyflow.values import Json, Keys, dig, same, texts_in
from whyflow.workflow.definition import Step

# By its place, each text that holds expressions, with them.
Written: TypeAlias = dict[Keys, tuple[str, list[Expression]]]


def templates(value: Json) -> Written:
    found = ((place, text, [each for _, each in expressions_in(text)]) for place, text in texts_in(value))
    return {place: (text, expressions) for place, text, expressions in found if expressions}


def written(step: Step | None, part: str) -> Written:
    """The expressions that a step's move evaluates: its `if`, `for_each`, `repeat`, `output` or `request`."""
    if step is None:
        return {}
    if part == "request":
        return templates([step.config, step.idempotency_key])
    if part == "output":
        return templates(step.output)
    repeat = [step.repeat.until, step.repeat.collect] if step.repeat else []
    sources = {"if": [step.condition], "for_each": [step.for_each], "repeat": repeat}[part]
    return {(index,): (source, [parse_bare(source)]) for index, source in enumerate(sources) if source}


def changed_expressions(
    old: Written, then: Scope | None, new: Written, now: Scope
) -> Iterator[tuple[Expression, Scope]]:
    """Those of either version that the other lacks, or that compute with other values, with their scopes.

    The old ones count, since putting a guess in place of one would tell whether the guess is right.
    """
    for place in old.keys() | new.keys():
        (old_text, before), (new_text, after) = old.get(place, ("", [])), new.get(place, ("", []))
        if then is not None and old_text == new_text:
            before = after = [each for each in after if not (each.path or _reads_alike(each, then, now))]
        yield from ((each, now) for each in after)
        yield from ((each, then) for each in before if then is not None)


def looks_at_masked(expression: Expression, scope: Scope) -> bool:
    twin = scope.shown
    if twin is None or _reads_alike(expression, scope, twin):
        return False
    try:
        result = evaluate(expression, scope)
    except (Failure, Unavailable):
        return True
    return result.shown is not result.value


def _reads_alike(expression: Expression, first: Scope, second: Scope) -> bool:
    paths = [each.keys for each in expression.references] + [(root,) for root in expression.inner_roots]
    return all(same(_at(first, path), _at(second, path)) for path in paths)


def _at(scope: Scope, path: Keys) -> Json:
    if path[:1] != ("steps",):
        root = scope.roots.get(str(path[0])) if path else None
        return None if isinstance(root, Unavailable) else dig(root, path[1:])
    if len(path) > 2 and path[2] in GROUP_KEYS:
        return dig(scope.group(str(path[1])), path[2:])
    if len(path) < 2 or (step := scope.step(str(path[1]))) is None:
        return None
    fields = {"output": step.output, "status": step.status, "failure": step.failure_value}
    return dig(fields | {"failed_items": step.failed_items, "artifacts": step.artifacts}, path[2:])
