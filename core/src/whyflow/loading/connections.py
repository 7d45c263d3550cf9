"""The `connections` of a workflow or of the settings."""

from __future__ import annotations

from typing import Any

from whyflow.configs.records import Field
from whyflow.configs.shapes import ANY, TEXT, UNKNOWN, MapOf
from whyflow.contracts.connectors import Connector
from whyflow.loading import file_schema
from whyflow.loading.plugins import ConfigCheck, config_shape
from whyflow.loading.references import Place
from whyflow.loading.source import SourceNode
from whyflow.loading.state import LoadState, check_name, mask_rules
from whyflow.words import listing
from whyflow.workflow.definition import ConnectionDefinition

_CONNECTION = MapOf(ANY, "{type: TYPE, ...}")


def read_connections(context: LoadState, nodes: dict[str, SourceNode], place: Place) -> None:
    """Fill in the context's connections. A faulty one is kept, so that its users aren't blamed too."""
    for name, node in nodes.items():
        check_name(context.source, node, "a connection")
        context.tools[name] = None
        context.connections[name] = ConnectionDefinition(_type(context, name, node), node.json())
    for name, node in nodes.items():
        context.connections[name] = _connection(context, name, node, place)


def _type(context: LoadState, name: str, node: SourceNode) -> str:
    source, connectors = context.source, context.registry.connectors
    if source.read(node, _CONNECTION, "connections", name) is UNKNOWN:
        return ""
    if "type" not in node.entries:
        hint = f"Choose from {listing(list(connectors), 'or')}." if connectors else ""
        source.report(node, "key_missing", f"The connection {name} needs the key type.", hint)
        return ""
    kind = source.read(node.value["type"], TEXT, "connections", name, "type")
    if kind is UNKNOWN:
        return ""
    if kind not in connectors:
        context.report_absent(node.value["type"], "connection type", kind, connectors)
    return str(kind)


def _connection(context: LoadState, name: str, node: SourceNode, place: Place) -> ConnectionDefinition:
    kind, config = context.connections[name].type, node.without("type", "mask")
    connector, person = context.registry.connectors.get(kind), None
    if connector and connector.notifies and (named := node.entries.get("person")):
        context.references.literal(named, "person")
        read = context.source.read(named, file_schema.PERSON, "connections", name, "person")
        config, person = config.without("person"), None if read is UNKNOWN else read
    limits = _limits(context, name, node, connector)
    config = config.without(*limits)
    context.references.templates(config, place)
    mask = None
    if rules := node.entries.get("mask"):
        context.references.literal(rules, "mask")
        mask = mask_rules(context.source.read(rules, file_schema.MASK, "connections", name, "mask"))
    written = config.json()
    if connector:
        check = ConfigCheck(context, config, ("connections", name), is_connection=True)
        written, context.tools[name] = check.run(connector.config, connector.check)
    return ConnectionDefinition(kind, written, mask, person, **limits)


def limit_keys(connector: Connector | None) -> dict[str, Field]:
    """The keys that limit a connection, less any that its type gives a meaning of its own."""
    own = getattr(config_shape(connector.config), "fields", ()) if connector else ()
    return {key: field for key, field in file_schema.CONNECTION_LIMITS.items() if key not in own}


def _limits(context: LoadState, name: str, node: SourceNode, connector: Connector | None) -> dict[str, Any]:
    limits = {}
    for key, field in limit_keys(connector).items():
        if written := node.entries.get(key):
            context.references.literal(written, key)
            read = context.source.read(written, field.shape, "connections", name, key)
            limits[key] = None if read is UNKNOWN else read
    return limits
