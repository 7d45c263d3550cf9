"""Which expressions are sure to give a new run what they gave an earlier one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set

import attrs

from whyflow.expressions import Expression, expressions_in, parse_bare
from whyflow.journal.carry import Carry
from whyflow.journal.scope import SAME_IN_RERUNS, SAME_IN_RETRIES
from whyflow.values import Json, Keys, dig, same
from whyflow.workflow.definition import Step, Workflow


class StableInputs:
    """Decides whether a template will give the same in a new run. If unsure, it says no.

    moved: the inputs that may differ. retry: the runs share a `root_id`.
    """

    def __init__(self, old: Workflow, new: Workflow, carried: Carry, moved: Set[str], retry: bool) -> None:
        self._workflow = new
        self._moved = moved
        self._vars = old.vars, new.vars
        self._run_keys = SAME_IN_RETRIES if retry else SAME_IN_RERUNS
        self._outputs: set[str] = set()
        self._lists: set[str] = set()
        for step in new.steps:
            before = old.by_id.get(step.id)
            if (step.id, None) in carried.results or self._same_list(step, before):
                self._lists.add(step.id)
            if carried.reuses(step.id) or (step == before and self._only_computes(step)):
                self._outputs.add(step.id)

    def holds(self, template: Json, step: Step, secret: Callable[[str], bool] = lambda _: False) -> bool:
        """Whether a template of this step renders as before. `secret` says if one of those is unchanged."""
        return all(self._gives_the_same(each, step, secret) for each in _expressions(template))

    def _same_list(self, step: Step, before: Step | None) -> bool:
        if step.for_each is None or before is None or before.for_each != step.for_each:
            return False
        return self._gives_the_same(
            parse_bare(step.for_each), attrs.evolve(step, for_each=None), lambda _: False
        )

    def _only_computes(self, step: Step) -> bool:
        plain = step.condition is None and step.else_of is None and step.repeat is None
        looped = step.for_each is None or step.id in self._lists
        return step.type == "set" and plain and looped and self.holds(step.config, step)

    def _gives_the_same(self, expression: Expression, step: Step, secret: Callable[[str], bool]) -> bool:
        paths: list[Keys] = [each.keys for each in expression.references]
        paths += [(root,) for root in expression.inner_roots]
        return all(path and self._is_steady(path, step, secret) for path in paths)

    def _is_steady(self, path: Keys, step: Step, secret: Callable[[str], bool]) -> bool:
        root, name = path[0], str(path[1]) if len(path) > 1 else None
        if root == "inputs":
            return name not in self._moved if name else not self._moved
        if root == "steps" and path[2:3] in (("item",), ("index",)):
            return path[2] == "index" or name in self._lists
        if root == "steps":
            return name in self._outputs
        if root == "vars":
            return same(*(dig(each, path[1:2]) for each in self._vars))
        if root == "run":
            return name in self._run_keys
        if root == "secrets":
            return name is not None and secret(name)
        loops = [each.id for each in (*self._workflow.lineage(step.id)[:-1], step) if each.for_each]
        return root == "index" or (root == "item" and any(loop in self._lists for loop in loops[-1:]))


def _expressions(template: Json) -> Iterator[Expression]:
    if isinstance(template, str):
        yield from (expression for _, expression in expressions_in(template))
    elif isinstance(template, dict | list):
        for each in template.values() if isinstance(template, dict) else template:
            yield from _expressions(each)
