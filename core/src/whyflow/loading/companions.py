"""A step's companions: the nodes under its `verify` and its `undo`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from whyflow.configs.records import Record
from whyflow.contracts.nodes import NodeType
from whyflow.loading import file_schema
from whyflow.loading.nodes import Nodes
from whyflow.loading.references import Place, Reads
from whyflow.loading.source import SourceNode
from whyflow.loading.state import LoadState
from whyflow.words import listing
from whyflow.workflow.definition import Mock, Step, Verify

_EVALUATED = ("if", "happened", "output", "mock", "verify")
# They wait, which a look can't.
_NO_READS = ("workflow", "wait")


class Companions:
    """Reads the companions of one file's steps. `fields` turns step keys into the fields of a `Step`."""

    def __init__(
        self, context: LoadState, nodes: Nodes, fields: Callable[[dict[str, Any]], dict[str, Any]]
    ) -> None:
        self._source = context.source
        self._references = context.references
        self._nodes = nodes
        self._fields = fields

    def read(
        self, step: SourceNode, keys: dict[str, Any], owner: NodeType, place: Place, reads: Reads
    ) -> dict[str, Any]:
        """The fields `verify` and `undo` of a step. What `undo` reads doesn't order the steps."""
        found: dict[str, Any] = {}
        if "verify" in step.value and self._has_a_write(step, "verify", keys, owner):
            found["verify"] = self._verify(step.value["verify"], owner, place, reads)
        if "undo" in step.value and self._has_a_write(step, "undo", keys, owner):
            found["undo"] = self._undo(step.value["undo"], after(place))
        return found

    def _has_a_write(self, step: SourceNode, key: str, keys: dict[str, Any], owner: NodeType) -> bool:
        effect, inside = keys.get("effect", owner.effect), owner.name == "workflow"
        if (inside or effect == "managed") and key == "verify":
            message = f"verify looks for one write, and {owner.name} may make many."
            hint = "Put it on the step that writes, or use a tool that brings its own."
        elif effect in ("none", "read") and not inside:
            message = f"{key} belongs to a write, and the effect of this step is {effect}."
            hint = "Move it to the step that writes."
        else:
            return True
        self._source.report(step.value[key].label, "key_misplaced", message, hint)
        return False

    def _verify(self, node: SourceNode, owner: NodeType, place: Place, reads: Reads) -> Verify | None:
        if (keys := self._keys(node, "verify", file_schema.VERIFY)) is None:
            return None
        rest = node.without(*file_schema.VERIFY.fields, *file_schema.STEP.fields)
        timing = {key: keys[key] for key in ("look_for", "resend_after", "timeout") if key in keys}
        ships_one = owner.verify is not None or owner.name == "tool"
        if ships_one and not rest.value and keys.keys().isdisjoint(("happened", "output")):
            return Verify(**timing)
        found = self._node(rest, "verify", place, reads)
        if found and (found[0].gate or found[0].effect == "managed" or found[0].name in _NO_READS):
            message = f"verify is a read that answers at once, and {found[0].name} is not."
            self._source.report(
                rest.value[found[0].name].label, "key_misplaced", message, "Use a plain read."
            )
        if "happened" in keys:
            self._references.expression(node.value["happened"], place.also("output"), reads)
        elif "happened" not in node.value:
            hint = "Add a condition on the read's output, such as happened: length(output.body) > 0"
            self._source.report(node, "config_invalid", "verify needs happened.", hint)
        if "output" in keys:
            self._references.templates(node.value["output"], place.also("output"), reads)
        if found is None or self._source.problems:
            return None
        output = Mock(keys["output"]) if "output" in keys else None
        return Verify(found[0].name, found[2], keys["happened"], output, **timing)

    def _undo(self, node: SourceNode, place: Place) -> Step | None:
        if (keys := self._keys(node, "undo", file_schema.UNDO)) is None:
            return None
        found = self._node(node.without(*file_schema.STEP.fields), "undo", place, Reads())
        if "mock" in keys:
            self._references.templates(node.value["mock"], place)
        if found is None:
            return None
        node_type, config_node, config = found
        if node_type.gate:
            message = f"{node_type.name} decides whether steps run, and reverses nothing."
            self._source.report(node.value[node_type.name].label, "key_misplaced", message, "Use a write.")
        keys |= self.read(node.without("undo"), keys, node_type, place, Reads())
        if self._source.problems:
            return None
        places = self._source.places(node.holding(node.value | {node_type.name: config_node}))
        return Step("undo", node_type.name, config, places=places, **self._fields(keys))

    def _keys(self, node: SourceNode, whole: str, record: Record) -> dict[str, Any] | None:
        """Its own keys. None if it isn't a mapping."""
        if not isinstance(node.value, dict):
            hint = "Write it like a step without an id, with the node type as a key."
            self._source.report(node, "config_invalid", f"{whole} is a mapping with a node type.", hint)
            return None
        for key, each in node.value.items():
            if key in record.fields and key not in _EVALUATED:
                self._references.literal(each, key)
            elif key in file_schema.STEP.fields and key not in record.fields:
                hint = f"Beside its node type, it takes {listing(list(record.fields))}."
                self._source.report(each.label, "key_misplaced", f"{whole} has no key {key}.", hint)
        own = node.holding({key: each for key, each in node.value.items() if key in record.fields})
        return dict(self._source.read(own, record, whole=whole))

    def _node(
        self, node: SourceNode, whole: str, place: Place, reads: Reads
    ) -> tuple[NodeType, SourceNode, Any] | None:
        if not node.value:
            hint = "Add a node type, as in a step."
            self._source.report(node, "node_type_missing", f"This {whole} doesn't say what to do.", hint)
        if not node.value or (node_type := self._nodes.type_of(node)) is None:
            return None
        config_node, config = self._nodes.config(node, node_type)
        self._references.templates(config_node, place.also("secrets"), reads)
        return node_type, config_node, config


def after(place: Place) -> Place:
    """What a step's undo may read: all that the step may, and the step's own output."""
    return attrs.evolve(place, steps=place.steps + 1, own=None).also("output")
