"""The evaluator of a bound tree in a scope: a mistake fails, and every read is recorded."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NoReturn

from whyflow.expressions import missing
from whyflow.expressions.budget import Budget
from whyflow.expressions.decoding import first_undecodable
from whyflow.expressions.evaluator import has
from whyflow.expressions.faults import Fault, together
from whyflow.expressions.gaps import Gap
from whyflow.expressions.key_checking import KeyCheckingEvaluator
from whyflow.expressions.phrases import name_of, sentence, value_text, with_value
from whyflow.expressions.scope import CALLBACK, RESULT_KEYS, STEP_KEYS, Scope, StepView, Unavailable
from whyflow.expressions.tree import SUFFIXES, Node
from whyflow.failures import Failure
from whyflow.jsontext import spelled
from whyflow.undecodable import Undecodable
from whyflow.values import Json, Keys, kind_of

# The current value outside any projection or pipe, where paths start at the roots.
TOP: Json = object()

_CLASHES = ({"text", "a number"}, {"text", "a boolean"})
_SIMPLE = frozenset({str, int, float, bool})


def plain_read(path: Keys, scope: Scope) -> Json:
    """The text, number or boolean at a path, if it is there and nothing is hidden. Otherwise None.

    Most templates are such reads, and an evaluator would only add its bookkeeping.
    """
    if scope.shown is not None:
        return None
    if path[0] != "steps":
        value, keys = scope.roots.get(path[0]), path[1:]  # type: ignore[arg-type]
    elif path[2:3] == ("output",) and (step := scope.step(str(path[1]))) and step.status == "succeeded":
        value, keys = step.output, path[3:]
    else:
        return None
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value if type(value) in _SIMPLE else None


class StrictEvaluator(KeyCheckingEvaluator):
    # Whether a read gave null for something that isn't there.
    absent = False
    read_secret = False

    def __init__(self, source: str, scope: Scope) -> None:
        self.source = source
        self.scope = scope
        self.max_size = scope.max_size
        self.lenient = scope.lenient
        self.reads: dict[Keys, Json] = {}
        self.budget = Budget(scope.max_size)

    @functools.cached_property
    def _surveys(self) -> dict[tuple[int, str], tuple[Sequence[Json], bool]]:
        """Whether a list's elements have a key. Each list is kept too, so that its id stays its own."""
        return {}

    def read(self, node: Node) -> Json:
        """The value at a path from a root."""
        keys = node.value
        if len(keys) < 2 and keys in ((), ("steps",), ("secrets",)):
            fix = "Name what you need, as in inputs.name, steps.ID.output or secrets.NAME."
            raise Fault("expression_failed", "This can't be read as a whole.", fix, span=node.span)
        if keys[0] == "steps":
            value = self._read_step(node)
        elif keys[0] == "secrets":
            self.read_secret = True
            value = self.descend(node, 2, self.secret(node))
        elif keys[0] == "run" and len(keys) > 2 and keys[1] == "callbacks":
            self.read_secret = True
            value = self.descend(node, 3, self.secret(node))
        else:
            value = self._read_root(node)
        if isinstance(value, (list, dict, Undecodable)):
            self._beware(node, value)
        self.reads[keys] = value
        self.budget.read(value)
        return value

    def _beware(self, node: Node, value: Json) -> None:
        """Undecodable text fails once it is read by itself, or is used as part of a larger value."""
        keys = node.value
        if not self.wary and keys not in self.reads:
            step = self.scope.step(str(keys[1])) if keys[0] == "steps" else None
            may_hold = step.undecodable if step else keys[0] in ("output", "previous", "event")
            may_hold |= step is not None and keys[2:3] == ("previous",)
            self.wary = may_hold and first_undecodable(value) is not None
        if type(value) is Undecodable:
            self.wary = True
            self.require_decoded(node, value)

    def secret(self, node: Node) -> Json:
        if self.scope.secret is None:
            fix = "Secrets can be read only in a node type's fields, in connections and in triggers."
            raise Fault("expression_failed", "A secret can't be read here.", fix, span=node.span)
        try:
            keys = node.value
            return self.scope.secret(str(keys[1]) if keys[0] == "secrets" else f"{CALLBACK}{keys[2]}")
        except Failure as failure:
            if failure.code != "secret_missing":
                raise
            if node.guarded:
                return None
            raise Fault(failure.code, failure.message, failure.fix, span=node.spans[1]) from None

    def descend(self, node: Node, start: int, value: Json, step: StepView | None = None) -> Json:
        """Follow a path's keys from `start` on."""
        keys = node.value
        for depth in range(start, len(keys)):
            key = keys[depth]
            if (type(value) is dict and key in value) or has(value, key):
                value = value[key]
            elif type(value) is Undecodable:
                break  # Nobody can tell whether the key is in there, so no guard may call it absent.
            else:
                return self.not_there(node, depth, value, step)
        return value

    def not_there(self, node: Node, depth: int, holder: Json, step: StepView | None) -> Json:
        # `failure` can always be read, and is null where there was none.
        failures = ("run", "failure"), ("steps", node.value[1], "failure")
        no_failure = holder is None and node.value[:depth] in failures
        if node.guarded and isinstance(holder, dict):
            self.let_pass(Gap(node, depth, [holder]))
        if node.guarded or no_failure:
            self.absent = True
            return None
        if step is not None and node.value[2:depth] == ("artifacts",) and isinstance(holder, dict):
            raise missing.missing_artifact(node, holder, step.unmocked)
        if holder is None and step is not None and step.unmocked:
            raise missing.missing_mock(node, depth)
        raise missing.missing_key(node, depth, holder)

    def _read_root(self, node: Node) -> Json:
        try:
            root = self.scope.roots[node.value[0]]
        except KeyError:
            if node.guarded and node.value[0] in ("item", "index", "output", "previous", "event"):
                self.absent = True
                return None
            raise missing.missing_root(node, [*self.scope.roots, "steps"]) from None
        if type(root) is not Unavailable:
            return self.descend(node, 1, root)
        if not node.guarded:
            raise Unavailable(root.step)
        self.absent = True
        return None

    def _read_step(self, node: Node) -> Json:
        keys = node.value
        if len(keys) > 2 and keys[2] not in STEP_KEYS:
            if keys[2] in (around := self.scope.group(str(keys[1]))):
                return self.descend(node, 3, around[keys[2]])
            raise missing.missing_step_key(node)
        step = self.scope.step(str(keys[1]))
        if step is not None:
            if len(keys) == 2:
                return {key: _part_of(step, key) for key in STEP_KEYS}
            if keys[2] not in RESULT_KEYS:
                return self.descend(node, 3, _part_of(step, keys[2]))
            if step.status == "succeeded":
                return self.descend(node, 3, getattr(step, keys[2]), step)
        if not (node.guarded or self.lenient):
            raise missing.missing_step(node) if step is None else Unavailable(keys[1])
        self.absent = True
        return None

    def each(self, nodes: Sequence[Node], current: Json) -> list[Json]:
        """Go on after a fault, so that one failure names every missing value."""
        values: list[Json] = []
        faults: list[Fault] = []
        for node in nodes:
            try:
                values.append(self.visit(node, current))
            except Fault as fault:
                if fault.code != "value_missing":
                    raise
                faults += fault, *fault.others
        if faults:
            raise together(faults)
        return values

    def _read(self, node: Node, current: Json) -> Json:
        return self.read(node)

    def _either(self, node: Node, current: Json) -> Json:
        name = node.value[0]
        if name not in self.scope.roots or has(current, name) or self._some_element_has(name):
            return self._path(node, current)
        return self.read(node)

    def _some_element_has(self, key: str) -> bool:
        place = (id(self.elements), key)
        if place not in self._surveys:
            self._surveys[place] = self.elements, any(has(element, key) for element in self.elements)
        return self._surveys[place][1]

    def holds(self, node: Node, current: Json) -> bool:
        if node.kind in ("and", "or"):
            return (all if node.kind == "and" else any)(self.holds(part, current) for part in node.children)
        if node.kind == "not":
            return not self.holds(node.children[0], current)
        return self.test(node, self.visit(node, current))

    def test(self, node: Node, value: Json) -> bool:
        """Whether a part of a condition that gave `value` holds."""
        if value is None or isinstance(value, bool):
            return bool(value)
        source, name = node.text(self.source), name_of(node, self.source)
        lead = "A condition must give true or false, but"
        message = f"{lead} {with_value(node, self.source, value)} is {kind_of(value)}."
        fix = f"Say what to test, as in {_comparison(source, value)}."
        raise Fault("type_mismatch", message, fix, blind=f"{lead} {name} is neither.", span=node.span)

    def wrong_base(self, node: Node, value: Json, wanted: str) -> Json:
        base = node.children[0]
        if value is None or node.guarded or self.elements:
            return None
        name = sentence(name_of(base, self.source))
        fixes = {"text": "If the text is JSON, use from_json(); to cut it up, use split()."}
        fixes["an object"] = "For the values of an object, use .* or values()."
        fix = (
            "For the elements of a list, use [*]."
            if isinstance(value, list)
            else fixes.get(kind_of(value), "")
        )
        message = f"{name} is {kind_of(value)}, not {wanted}."
        raise Fault("type_mismatch", message, fix, blind=f"{name} is not {wanted}.", span=base.span)

    def compare(self, node: Node, left: Json, right: Json) -> Json:
        result = super().compare(node, left, right)
        if result is None:
            if not any(map(_drops_out, node.children, (left, right))):
                self._clash(node, left, right, "ordered")
        elif type(left) is not type(right) and {kind_of(left), kind_of(right)} in _CLASHES:
            self._clash(node, left, right, "compared")
        return result

    def _clash(self, node: Node, left: Json, right: Json, verb: str) -> NoReturn:
        first, second = node.children
        told = [
            f"{with_value(child, self.source, value)} is {kind_of(value)}"
            for child, value in ((first, left), (second, right))
        ]
        message = f"{sentence(told[0])} and {told[1]}, so they can't be {verb}."
        names = f"{sentence(name_of(first, self.source))} and {name_of(second, self.source)}"
        fix = self._conversion(first, left, right) or self._conversion(second, right, left)
        fix = fix or "Only two numbers or two texts can be ordered. For the size of a list, use length()."
        blind = f"{names} have types that can't be {verb}."
        raise Fault("type_mismatch", message, fix, blind=blind, span=node.span)

    def _conversion(self, node: Node, value: Json, other: Json) -> str:
        source = node.text(self.source)
        if value is None:
            return f"Give it a default, as in not_null({source}, 0), or test {source} != null first."
        if not isinstance(value, str) or not isinstance(other, int | float):
            return ""
        convert = "from_json" if isinstance(other, bool) else "to_number"
        if node.kind == "literal":
            return f"Write {value_text(value)} without quotes, or convert the other side with to_string()."
        return f"Convert the text: {convert}({source})."

    def apply(self, node: Node, arguments: list[Json]) -> Json:
        result = super().apply(node, arguments)
        if self.scope.spell and node.value in ("to_json", "to_string") and not isinstance(arguments[0], str):
            return spelled(arguments[0], self.scope.spell)
        if node.value == "contains" and result is False:
            self._check_search(node, *arguments)
        elif node.value == "to_number" and result is None and arguments[0] is not None and not node.guarded:
            child = node.children[0]
            message = f"to_number() can't make a number of {with_value(child, self.source, arguments[0])}."
            blind = f"to_number() can't make a number of {name_of(child, self.source)}."
            fix = f"If that is expected, give a default: not_null({node.text(self.source)}, 0)."
            raise Fault("type_mismatch", message, fix, blind=blind, span=child.span)
        return result

    def _check_search(self, node: Node, whole: Json, part: Json) -> None:
        """Fail a contains() that could never have been true, such as text among numbers."""
        kind = kind_of(part)
        if isinstance(whole, str):
            futile = kind != "text" and not _drops_out(node.children[1], part)
        else:
            futile = bool(whole) and all({kind, kind_of(element)} in _CLASHES for element in whole)
        if futile:
            among = "text" if isinstance(whole, str) else kind_of(whole[0])
            names = [name_of(child, self.source) for child in node.children]
            blind = f"contains() can't look for {names[1]} in {names[0]}: their types differ."
            message = (
                f"contains() can't find {names[1]}, which is {kind}, in {names[0]}, which holds {among}."
            )
            convert = {"text": "to_string", "a number": "to_number"}.get(among, "from_json")
            fix = f"Convert it: {convert}({node.children[1].text(self.source)})."
            raise Fault("type_mismatch", message, fix, blind=blind, span=node.children[1].span)

    def wrong_argument(self, node: Node, index: int, value: Json) -> Json:
        if _drops_out(node.children[index], value):
            return None
        return super().wrong_argument(node, index, value)


def _part_of(step: StepView, key: str) -> Json:
    if key in RESULT_KEYS:
        return getattr(step, key) if step.status == "succeeded" else None
    return step.failure_value if key == "failure" else getattr(step, key)


def _drops_out(node: Node, value: Json) -> bool:
    """Whether this is an element's null in a filter. A null from a root would drop every element."""
    return value is None and node.in_filter and _reads_element(node)


def _reads_element(node: Node) -> bool:
    if node.kind in ("path", "either"):
        return True
    return any(map(_reads_element, node.children[:1] if node.kind in SUFFIXES else node.children))


def _comparison(source: str, value: Json) -> str:
    if isinstance(value, str):
        return f"{source} == 'true' or {source} != ''"
    return f"length({source}) > 0" if isinstance(value, list | dict) else f"{source} != 0"
