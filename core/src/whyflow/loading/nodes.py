"""A step's node type, and its config with the main field and the defaults filled in."""

from __future__ import annotations

from whyflow.configs.records import Record
from whyflow.contracts.nodes import NodeType
from whyflow.loading import file_schema
from whyflow.loading.plugins import ConfigCheck, config_shape
from whyflow.loading.references import Place
from whyflow.loading.source import SourceNode, raise_limit
from whyflow.loading.state import LoadState
from whyflow.values import Json
from whyflow.words import listing, nearest


class Nodes:
    """The node types of one file's steps, with their defaults."""

    def __init__(self, context: LoadState, defaults: dict[str, SourceNode]) -> None:
        self._context = context
        self._source = context.source
        self._types = context.registry.node_types
        self._defaults: dict[str, SourceNode] = {}
        self._written = defaults
        self._used: set[str] = set()
        self._inherited = self._inherited_text = 0
        for name, node in defaults.items():
            if name in self._types:
                self._defaults[name] = _filled(node, self._types[name])
            else:
                context.report_absent(node.label, "node type", name, self._types)

    def type_of(self, step: SourceNode) -> NodeType | None:
        """Reports every key of a step that is neither a step key nor its one node type."""
        others = [key for key in step.entries if key not in file_schema.STEP.fields]
        named = [key for key in others if key in self._types]
        for key in named[1:]:
            message = f"A step has one node type, and this one has {named[0]} and {key}."
            self._source.report(step.value[key].label, "node_type_repeated", message, "Make it two steps.")
        node_type = self._types[named[0]] if named else None
        strays = [self._stray(step, key, node_type) for key in others if key not in named]
        if not node_type and not any(strays):
            hint = f"Add one of {listing(sorted(self._types), 'or')}."
            self._source.report(step, "node_type_missing", "This step doesn't say what to do.", hint)
        return node_type

    def config(self, step: SourceNode, node_type: NodeType) -> tuple[SourceNode, Json]:
        """The config of a step, as nodes and as a value."""
        name = node_type.name
        node = _filled(step.value[name], node_type)
        if name in self._defaults:
            self._count(name, self._written[name], self._written[name].label)
            node = _merged(self._defaults[name], node)
        if (shared := self._context.project_defaults.get(name)) is not None:
            self._count(name, shared, step.value[name].label)
            node = _merged(_moved(shared, step.value[name].label), node)
        return node, ConfigCheck(self._context, node, (name,)).run(node_type.config, node_type.check)[0]

    def check_unused_defaults(self, place: Place) -> None:
        """The others were checked as part of each step that starts from them."""
        for name, node in self._defaults.items():
            if name not in self._used:
                ConfigCheck(self._context, node, (name,)).run_partial(self._types[name].config)
                self._context.references.templates(node, place)

    def checked_alone(self) -> dict[str, SourceNode]:
        """A project's defaults. What their templates read is checked with each step that starts from them."""
        for name, node in self._defaults.items():
            ConfigCheck(self._context, node, ("defaults", name)).run_partial(self._types[name].config)
            node.size, node.length = self._written[name].size, self._written[name].length
        return self._defaults

    def _count(self, name: str, node: SourceNode, at: SourceNode) -> None:
        """Each step gets a copy of its defaults, so they count as an alias does."""
        self._used.add(name)
        limits = self._context.settings.limits
        self._inherited += node.size
        self._inherited_text += node.length
        if self._inherited > limits.nodes or self._inherited_text > limits.value_size:
            limit = "nodes" if self._inherited > limits.nodes else "value_size"
            message = "These defaults are too large to be copied into so many steps."
            self._source.report_at(at.start, at.end, "limit_exceeded", message, raise_limit(limit))
            self._source.finish()

    def _stray(self, step: SourceNode, key: str, node_type: NodeType | None) -> bool:
        """Report an unknown key. True if it was probably meant as the node type."""
        label, told = step.value[key].label, self._context.registry.hints.get(("node type", key))
        habit = told.text if told and not told.plugin else file_schema.STEP.habits.get(key, "")
        absent = [name for name in file_schema.STEP.fields if name not in step.value]
        meant = nearest(key[:100], absent if node_type else [*absent, *self._types])
        if node_type is None and ((told and told.plugin) or (meant not in absent and not habit)):
            self._context.report_absent(label, "node type", key, sorted(self._types))
            return True
        shape = config_shape(node_type.config) if node_type else None
        if node_type and isinstance(shape, Record) and key in shape.fields:
            hint = f"It belongs to {node_type.name}, so indent it under that key."
            if node_type.main_field and step.value[node_type.name].is_scalar:
                hint += f" What stands there now goes under {node_type.main_field}."
        else:
            hint = habit or (f"Did you mean {meant}?" if meant else file_schema.STEP.advice(None))
        self._source.report(label, "unknown_key", f"A step has no key {key}.", hint)
        return told is not None or key in file_schema.TYPE_HABITS


def _filled(node: SourceNode, node_type: NodeType) -> SourceNode:
    """The long form of a config that was written short, or not at all."""
    shape, main = config_shape(node_type.config), node_type.main_field
    if node.value is None and isinstance(shape, Record) and not (main and node.spelling):
        return node.holding({})
    if main and (node.is_scalar or (node.elements and shape.member({}, main).takes([]))):
        return node.holding({main: node})
    return node


def _moved(node: SourceNode, to: SourceNode) -> SourceNode:
    """A node of another file, at a place in this one."""
    value = node.value
    if isinstance(value, dict):
        value = {key: _moved(each, to) for key, each in value.items()}
    elif isinstance(value, list):
        value = [_moved(each, to) for each in value]
    return SourceNode(value, to.start, to.end, node.spelling)


def _merged(base: SourceNode, own: SourceNode) -> SourceNode:
    if not isinstance(base.value, dict) or not isinstance(own.value, dict):
        return own
    merged = {
        key: _merged(base.value[key], node) if key in base.value else node for key, node in own.value.items()
    }
    return own.holding(base.value | merged)
