"""The steps of a workflow: their keys, what they read, and how they refer to each other."""

from __future__ import annotations

import itertools
import re
from typing import Any

from whyflow.contracts.nodes import NodeType
from whyflow.loading import file_schema
from whyflow.loading.companions import Companions
from whyflow.loading.nodes import Nodes
from whyflow.loading.references import Place, Reads
from whyflow.loading.source import SourceNode, raise_limit
from whyflow.loading.state import LoadState, mask_rules
from whyflow.values import in_backticks
from whyflow.workflow.definition import Mock, Repeat, Retry, Step

ROOTS = frozenset({"inputs", "steps", "run"})
_LOOP = ("item", "index")
_LOOKS_LIKE_PATH = re.compile(r"(inputs|steps|run)\.\w|.*\$\{\{", re.DOTALL)


class Steps:
    """Reads the body and `finally` of one file.

    scopes: by id, what a step's mock may read.
    """

    def __init__(self, context: LoadState, sections: dict[str, SourceNode]) -> None:
        self._context = context
        self._source = context.source
        self._references = context.references
        body, final = (sections[key].elements if key in sections else [] for key in ("steps", "finally"))
        self._all = body + final
        self._references.body = len(body)
        self._check_count()
        self._references.positions = self._positions = self._find_ids()
        self._per_item: set[str] = set()
        self._prefixes: dict[str, SourceNode] = {}
        self.scopes: dict[str, Place] = {}

    def read(self, defaults: dict[str, SourceNode]) -> tuple[Step, ...]:
        nodes = Nodes(self._context, defaults)
        steps = [self._step(node, position, nodes) for position, node in enumerate(self._all)]
        anywhere = Place(ROOTS, len(self._all), final=True).also(*_LOOP, "previous", "secrets")
        nodes.check_unused_defaults(anywhere)
        return tuple(step for step in steps if step)

    def _check_count(self) -> None:
        if len(self._all) > (limit := self._context.settings.limits.steps):
            node, message = self._all[limit], f"The workflow has more than the limit of {limit:,} steps."
            self._source.report_at(node.start, node.end, "limit_exceeded", message, raise_limit("steps"))
            self._source.finish()

    def _find_ids(self) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, step in enumerate(self._all):
            node = step.entries.get("id")
            if node is None or not isinstance(name := node.spelling or node.value, str):
                continue
            if (first := positions.setdefault(name, position)) != position:
                line = self._source.line_of(self._all[first].value["id"])
                message = f"The step on line {line} already has the id {name}."
                self._source.report(node, "duplicate_id", message, "Give each step its own id.")
        return positions

    def _step(self, node: SourceNode, position: int, nodes: Nodes) -> Step | None:
        if not isinstance(node.value, dict):
            hint = "For example: - {id: hello, set: hi}"
            self._source.report(
                node, "config_invalid", "A step is a mapping with an id and a node type.", hint
            )
            return None
        node_type, keys = nodes.type_of(node), self._keys(node)
        place = Place(ROOTS, position, keys.get("id"), final=position >= self._references.body)
        reads = Reads()
        per_item = self._check_control(node, keys, place, reads)
        self._check_order(node, keys, place)
        inner = self._check_work(node, keys, place, reads)
        self._check_key(node, keys, node_type, inner, reads)
        if node_type is None:
            return None
        config_node, config = nodes.config(node, node_type)
        self._references.templates(config_node, inner.also("secrets"), reads)
        if "verify" in keys or "undo" in keys:
            keys |= Companions(self._context, nodes, _fields).read(node, keys, node_type, inner, reads)
        if self._source.problems:
            return None
        return Step(
            type=node_type.name,
            config=config,
            per_item=per_item,
            gate=node_type.gate,
            final=place.final,
            reads=tuple(reads.steps),
            places=self._source.places(node.holding(node.value | {node_type.name: config_node})),
            **_fields(keys),
        )

    def _keys(self, node: SourceNode) -> dict[str, Any]:
        """The step keys that were written and are right."""
        own = node.holding({key: each for key, each in node.value.items() if key in file_schema.STEP.fields})
        for key in own.value.keys() - {
            "if",
            "for_each",
            "repeat",
            "idempotency_key",
            "mock",
            "verify",
            "undo",
        }:
            self._references.literal(own.value[key], key)
        return dict(self._source.read(own, file_schema.STEP, whole="This step"))

    def _check_control(self, node: SourceNode, keys: dict[str, Any], place: Place, reads: Reads) -> bool:
        """Check `for_each` and `if`. True if the condition is tested per item."""
        looped = "for_each" in node.value
        if isinstance(keys.get("for_each"), str):
            self._references.expression(node.value["for_each"], place, reads)
        elif "for_each" in keys:
            self._check_literal_list(node.value["for_each"])
        for key in ("parallel", "on_item_error"):
            if key in node.value and not looped:
                hint = "Add for_each, or remove it." + " Steps run side by side through needs." * (
                    key == "parallel"
                )
                self._misplaced(node.value[key], f"{key} applies only to a step with for_each.", hint)
        condition = Reads(reads.steps)
        if "if" in keys:
            self._references.expression(node.value["if"], place.also(*_LOOP * looped), condition)
        if per_item := looped and not condition.roots.isdisjoint(_LOOP):
            self._per_item.add(keys.get("id", ""))
        return per_item

    def _check_literal_list(self, node: SourceNode) -> None:
        for text in node.texts():
            if _LOOKS_LIKE_PATH.match(text.value):
                message = "A list that is written out under for_each holds plain values, not expressions."
                hint = 'Write the whole list as one expression, in quotes: "[inputs.a, inputs.b]".'
                self._source.report(text, "template_misplaced", message, hint)

    def _check_work(self, node: SourceNode, keys: dict[str, Any], place: Place, reads: Reads) -> Place:
        """Check `repeat` and `mock`, and give the place of what is evaluated per item and round."""
        inner = place.also(*_LOOP * ("for_each" in node.value), *["previous"] * ("repeat" in node.value))
        self.scopes[keys.get("id", "")] = inner
        for key in ("until", "collect"):
            if key in keys.get("repeat", ()):
                self._references.expression(node.at(("repeat", key)), inner.also("output"), reads)
        if "mock" in node.value:
            self._references.templates(node.value["mock"], inner, reads)
        return inner

    def _check_order(self, node: SourceNode, keys: dict[str, Any], place: Place) -> None:
        for index, name in enumerate(keys.get("needs", ())):
            self._is_above(node.at(("needs", index)), name, "needs", place)
        name, written = keys.get("else_of"), node.at(("else_of",))
        if name is None or not self._is_above(written, name, "else_of", place):
            return
        if "if" not in self._all[self._positions[name]].value:
            message = f"{name} has no if, so this step would never run."
            self._source.report(written, "key_misplaced", message, "Name the step that has the condition.")
        elif name in self._per_item:
            message = f"The if of {name} is tested per item, so this step would never run."
            self._source.report(written, "key_misplaced", message, "Give this step the opposite if instead.")
        elif name in keys.get("needs", ()):
            message = f"This step needs {name} to succeed and to be skipped, so it would never run."
            self._source.report(written, "key_misplaced", message, f"Take {name} out of needs.")

    def _is_above(self, node: SourceNode, name: str, key: str, place: Place) -> bool:
        position, code = self._positions.get(name), "step_below"
        if position is None:
            hint = self._references.step_hint(name, itertools.islice(self._positions, place.steps))
            code, message = "unknown_step", f"There is no step {name}."
        elif position == place.steps:
            message, hint = f"{key} can't name the step itself.", "Name a step above it."
        elif position > place.steps:
            message, hint = (
                f"{name} stands below this step.",
                f"{key} names only steps above. Move {name} up.",
            )
        else:
            return True
        self._source.report(node, code, message, hint)
        return False

    def _check_key(
        self, step: SourceNode, keys: dict[str, Any], node_type: NodeType | None, place: Place, reads: Reads
    ) -> None:
        if "on_key_conflict" in step.value and "idempotency_key" not in step.value:
            message = "on_key_conflict applies only to a step with idempotency_key."
            self._misplaced(step.value["on_key_conflict"], message, "Add idempotency_key, or remove it.")
        if "idempotency_key" not in keys:
            return
        node, own, known = step.value["idempotency_key"], Reads(reads.steps), len(self._source.problems)
        self._references.templates(node, place, own)
        effect = keys.get("effect", node_type and node_type.effect)
        if effect in ("none", "read"):
            message = f"idempotency_key guards a write, and the effect of this step is {effect}."
            self._misplaced(node, message, "Move the key to the step that writes.")
        elif "for_each" in step.value and own.roots.isdisjoint(_LOOP) and len(self._source.problems) == known:
            message = "Every item would have the same key, so only the first would be written."
            self._source.report(
                node, "key_invalid", message, "Add what tells them apart, such as ${{ item.id }}."
            )
        self._check_prefix(node, keys["idempotency_key"].partition("${{")[0], keys.get("id", "refund"))

    def _check_prefix(self, node: SourceNode, prefix: str, step_id: str) -> None:
        hint = f"Keys are shared by all workflows. Start with a word for this write, such as {step_id}:"
        if not prefix.strip():
            self._source.report(node, "key_invalid", "A business key must start with fixed text.", hint)
        elif first := self._prefixes.get(prefix):
            message = f"The key on line {self._source.line_of(first)} also starts with {prefix}"
            self._source.report(
                node, "key_invalid", f"{message}, so one write could pass for the other.", hint
            )
        else:
            self._prefixes[prefix] = node

    def _misplaced(self, node: SourceNode, message: str, hint: str) -> None:
        self._source.report(node.label, "key_misplaced", message, hint)


def _fields(keys: dict[str, Any]) -> dict[str, Any]:
    """The fields of a Step, from the keys of a step that has no problem."""
    fields = {"condition" if key == "if" else key: value for key, value in keys.items()}
    if "needs" in keys:
        fields["needs"] = tuple(dict.fromkeys(keys["needs"]))
    if isinstance(keys.get("for_each"), list):
        fields["for_each"] = f"`{in_backticks(keys['for_each'])}`"
    if "repeat" in keys:
        usual = {"every": 0.0, "max": 1000} if "collect" in keys["repeat"] else {"every": 10.0, "max": 30}
        fields["repeat"] = Repeat(**usual | keys["repeat"])
    if "retry" in keys:
        fields["retry"] = _retry(keys["retry"])
    if "mask" in keys:
        fields["mask"] = mask_rules(keys["mask"])
    if "mock" in keys:
        fields["mock"] = Mock(keys["mock"])
    return fields


def _retry(written: int | dict[str, Any]) -> Retry:
    if isinstance(written, int):
        return Retry(written)
    # A delay that was asked for is not cut short by a max_delay that wasn't.
    return Retry(**{"max_delay": max(Retry(1).max_delay, written.get("delay", 0.0))} | written)
