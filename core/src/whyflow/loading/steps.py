"""The steps of a workflow: their keys, what they read, and how they refer to each other."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs

from whyflow import lazy
from whyflow.configs.records import Record
from whyflow.contracts.nodes import NodeType
from whyflow.loading import file_schema
from whyflow.loading.nodes import Nodes
from whyflow.loading.references import Place, Reads
from whyflow.loading.source import SourceNode, raise_limit
from whyflow.loading.state import LoadState, mask_rules
from whyflow.loading.variables import fill
from whyflow.values import in_backticks
from whyflow.words import listing, nearest
from whyflow.workflow.definition import Mock, Repeat, Retry, Sandbox, Step

if TYPE_CHECKING:
    from whyflow.loading import companions
else:
    companions = lazy.module("whyflow.loading.companions")

ROOTS = frozenset({"inputs", "steps", "run"})
_LOOP = ("item", "index")
_NOT_FIXED = frozenset(
    {"if", "for_each", "repeat", "idempotency_key", "mock", "verify", "undo", "steps", "output"}
)
_LOOKS_LIKE_PATH = lazy.pattern(r"(inputs|steps|run)\.\w|.*\$\{\{", re.DOTALL)


class Steps:
    """Reads the body and `finally` of one file.

    scopes: by id, what a step's mock may read.
    """

    def __init__(self, context: LoadState, sections: dict[str, SourceNode]) -> None:
        self._context = context
        self._source = context.source
        self._references = context.references
        body, final = (sections[key].elements if key in sections else [] for key in ("steps", "finally"))
        self._around: list[Place] = []  # For each step, what its groups let it read.
        self._ends: dict[int, int] = {}  # For each group, the position that follows its last step.
        self._all = list(self._flatten(body, Place(ROOTS)))
        self._references.body = len(self._all)
        self._all += self._flatten(final, Place(ROOTS, final=True))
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
        whole = tuple(step for step in steps if step)
        if self._source.problems or not (
            self._references.callbacks or any(each.type == "receive" for each in whole)
        ):
            return whole
        from whyflow.loading.callbacks import link_callbacks

        return link_callbacks(self._context, whole, self._all)

    def _flatten(self, steps: list[SourceNode], around: Place) -> Iterator[SourceNode]:
        """Each step, and after a group its own."""
        for node in steps:
            position, name = len(self._around), _id_of(node)
            self._around.append(around)
            yield node
            if name in self._references.group_keys or name in self._references.group_of:
                name = None  # It stands twice, which is reported later.
            if around.groups and name is not None:
                self._references.group_of[name] = around.groups[-1]
            if "steps" in node.entries:
                keys = (*_LOOP * ("for_each" in node.value), *["previous"] * ("repeat" in node.value))
                self._references.group_keys[name := name or f"#{position}"] = keys
                within = attrs.evolve(around.also(*keys), groups=(*around.groups, name))
                yield from self._flatten(node.value["steps"].elements, within)
                self._ends[position] = len(self._around)

    def _check_count(self) -> None:
        if len(self._all) > (limit := self._context.settings.limits.steps):
            node, message = self._all[limit], f"The workflow has more than the limit of {limit:,} steps."
            self._source.report_at(node.start, node.end, "limit_exceeded", message, raise_limit("steps"))
            self._source.finish()

    def _find_ids(self) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, step in enumerate(self._all):
            if (name := _id_of(step)) is None:
                continue
            if (first := positions.setdefault(name, position)) != position:
                line = self._source.line_of(self._all[first].value["id"])
                message = f"The step on line {line} already has the id {name}."
                self._source.report(step.value["id"], "duplicate_id", message, "Give each step its own id.")
        return positions

    def _step(self, node: SourceNode, position: int, nodes: Nodes) -> Step | None:
        if not isinstance(node.value, dict):
            hint = "For example: - {id: hello, set: hi}"
            self._source.report(
                node, "config_invalid", "A step is a mapping with an id and a node type.", hint
            )
            return None
        if "steps" in node.value:
            return self._group(node, position)
        node_type, keys = nodes.type_of(node), self._keys(node, file_schema.STEP)
        place = self._place(position, keys)
        if "undo_on_failure" in node.value:
            message = "undo_on_failure applies only to a group, or to the whole file."
            self._misplaced(node.value["undo_on_failure"], message, "Move it to the group around this step.")
        reads = Reads()
        per_item = self._check_control(node, keys, place, reads)
        self._check_order(node, keys, place)
        inner = self._check_work(node, keys, place, reads)
        self._check_key(node, keys, node_type, inner, reads)
        if "sandbox" in node.value and node_type and not node_type.starts_processes:
            message = f"sandbox applies only to a step that starts processes, and {node_type.name} doesn't."
            self._misplaced(node.value["sandbox"], message, "Move it to the step that runs a program.")
        if node_type is None:
            return None
        config_node, config = nodes.config(node, node_type)
        self._references.templates(config_node, inner.also("secrets"), reads)
        self._references.check_workspaces(inner, reads)
        if "verify" in keys or "undo" in keys:
            keys |= companions.Companions(self._context, nodes, _fields).read(
                node, keys, node_type, inner, reads
            )
            self._references.check_workspaces(inner, reads)
        if "undo" in keys:
            self.scopes[f"{place.own}.undo"] = companions.after(inner)
        if self._source.problems:
            return None
        return Step(
            type=node_type.name,
            config=config,
            per_item=per_item,
            gate=node_type.gate,
            final=place.final,
            group=place.groups[-1] if place.groups else None,
            reads=tuple(reads.steps),
            places=self._source.places(node.holding(node.value | {node_type.name: config_node})),
            **_fields(keys),
        )

    def _place(self, position: int, keys: dict[str, Any]) -> Place:
        around = self._around[position]
        return Place(around.roots, position, keys.get("id"), around.final, around.groups)

    def _group(self, node: SourceNode, position: int) -> Step | None:
        """The group itself. Its steps follow it."""
        self._refuse_in_group(node)
        keys = self._keys(node, file_schema.GROUP)
        if keys.pop("steps", None) == []:
            self._source.report(node.value["steps"], "config_invalid", "A group needs a step.", "Add one.")
        place, reads = self._place(position, keys), Reads()
        per_item = self._check_control(node, keys, place, reads)
        self._check_order(node, keys, place)
        end = self._ends[position]
        within = attrs.evolve(self._around[position + 1], steps=end) if end > position + 1 else place
        self._check_work(node.without("mock"), keys, within, reads)
        if "output" in keys:
            self._references.templates(node.value["output"], within, reads)
        if self._source.problems:
            return None
        return Step(
            type="group",
            per_item=per_item,
            final=place.final,
            group=place.groups[-1] if place.groups else None,
            reads=tuple(name for name in reads.steps if self._positions[name] < position),
            places=self._source.places(node.without("steps")),
            **_fields(keys | {"is_group": True}),
        )

    def _refuse_in_group(self, node: SourceNode) -> None:
        for key, each in node.without(*file_schema.GROUP.fields).entries.items():
            if key in self._context.registry.node_types:
                message = f"A group has steps in place of a node type, and this one has {key} too."
                self._source.report(each.label, "node_type_repeated", message, "Make it one of its steps.")
            elif key in file_schema.STEP.fields:
                self._misplaced(each, f"A group has no {key}.", "Put it on the steps within.")
            else:
                known = list(file_schema.GROUP.fields)
                meant = nearest(key[:100], known)
                hint = f"Did you mean {meant}?" if meant else f"It takes {listing(known)}."
                habit = file_schema.GROUP.habits.get(key)
                self._source.report(each.label, "unknown_key", f"A group has no key {key}.", habit or hint)

    def _keys(self, node: SourceNode, record: Record) -> dict[str, Any]:
        """The step keys that were written and are right."""
        own = node.holding({key: each for key, each in node.value.items() if key in record.fields})
        for key in own.value.keys() - _NOT_FIXED:
            self._references.literal(own.value[key], key)
        if "repeat" in own.value:
            fill(own.value["repeat"].without("until", "collect"), self._references.vars or {})
        return dict(self._source.read(own, record, whole="This step"))

    def _check_control(self, node: SourceNode, keys: dict[str, Any], place: Place, reads: Reads) -> bool:
        """Check `for_each` and `if`. True if the condition is tested per item."""
        looped = "for_each" in node.value
        if "repeat" in node.value:
            # Its own rounds haven't begun, and those of a group around it would pass for them.
            place = attrs.evolve(place, roots=place.roots - {"previous"})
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
        if "steps" not in node.value:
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
        elif outside := self._references.closed_to(name, place):
            code, message = (
                "step_inside",
                f"{name} stands inside the group {outside}, and this step does not.",
            )
            hint = f"Name {outside}."
        elif name in place.groups:
            message, hint = f"{name} is the group around this step.", "Name a step above it."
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
        node, own, known = step.value["idempotency_key"], Reads(), len(self._source.problems)
        self._references.templates(node, place, own)
        reads.steps |= own.steps
        effect = keys.get("effect", node_type and node_type.effect)
        if effect in ("none", "read"):
            message = f"idempotency_key guards a write, and the effect of this step is {effect}."
            hint = "Move the key to the step that writes."
            if node_type and node_type.name == "workflow":
                hint = "To count the whole child as one write, add effect: write."
            self._misplaced(node, message, hint)
        elif not self._tells_items_apart(step, place, own) and len(self._source.problems) == known:
            message = "Every item would have the same key, so only the first would be written."
            self._source.report(
                node, "key_invalid", message, "Add what tells them apart, such as ${{ item.id }}."
            )
        self._check_prefix(node, keys["idempotency_key"].partition("${{")[0], keys.get("id", "refund"))

    def _tells_items_apart(self, step: SourceNode, place: Place, key: Reads) -> bool:
        """Whether a key reads anything that differs between the items of the innermost loop."""
        if not key.roots.isdisjoint(_LOOP):
            return True
        if "for_each" in step.value:
            return False
        loops = [at for at, name in enumerate(place.groups) if "item" in self._references.group_keys[name]]
        within = place.groups[loops[-1] :] if loops else ()
        read = (*key.groups, *map(self._references.group_of.get, key.steps))
        return not loops or any(group in within for group in read)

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


def _id_of(step: SourceNode) -> str | None:
    node = step.entries.get("id")
    return name if node and isinstance(name := node.spelling or node.value, str) else None


def _fields(keys: dict[str, Any]) -> dict[str, Any]:
    """The fields of a Step, from the keys of a step that has no problem."""
    fields = {"condition" if key == "if" else key: value for key, value in keys.items()}
    if "needs" in keys:
        fields["needs"] = tuple(dict.fromkeys(keys["needs"]))
    if isinstance(keys.get("for_each"), list):
        fields["for_each"] = f"`{in_backticks(keys['for_each'])}`"
    if "repeat" in keys:
        usual = {"every": 0.0, "max": 1000} if "collect" in keys["repeat"] else {"every": 10.0, "max": 30}
        usual |= {"every": 0.0} if keys.get("is_group") else {}
        fields["repeat"] = Repeat(**usual | keys["repeat"])
    if "retry" in keys:
        fields["retry"] = _retry(keys["retry"])
    if "mask" in keys:
        fields["mask"] = mask_rules(keys["mask"])
    if "mock" in keys:
        fields["mock"] = Mock(keys["mock"])
    if (sandbox := fields.pop("sandbox", False)) is not False:
        fields["sandbox"] = Sandbox(**{} if sandbox is True else sandbox)
        if fields.get("undo"):
            fields["undo"] = attrs.evolve(fields["undo"], sandbox=fields["sandbox"])
    return fields


def _retry(written: int | dict[str, Any]) -> Retry:
    if isinstance(written, int):
        return Retry(written)
    # A delay that was asked for is not cut short by a max_delay that wasn't.
    return Retry(**{"max_delay": max(Retry(1).max_delay, written.get("delay", 0.0))} | written)
