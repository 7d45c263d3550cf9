"""JSON Schema of the workflow file, for editors. It knows shapes; only a check knows references."""

from __future__ import annotations

import inspect

import attrs

from whyflow.configs.records import Record
from whyflow.configs.shapes import TEMPLATE_SCHEMA
from whyflow.contracts.connectors import Connector
from whyflow.contracts.nodes import NodeType
from whyflow.contracts.services import Trigger
from whyflow.loading import file_schema
from whyflow.loading.connections import limit_keys
from whyflow.loading.inputs import KEYWORDS, TYPES
from whyflow.loading.plugins import config_shape
from whyflow.registry import Registry
from whyflow.values import Json

_NULL = {"type": "null"}


def workflow_schema(registry: Registry) -> Json:
    """The schema of a file that uses what this registry has."""
    configs = {name: _node_config(node_type) for name, node_type in registry.node_types.items()}
    step_or_group = {"anyOf": [{"$ref": f"#/definitions/{kind}"} for kind in ("step", "group")]}
    steps = {"type": "array", "items": step_or_group}
    sections = {
        "inputs": _by_name(_input()),
        "connections": _by_name(_any_of([_connection(each) for each in registry.connectors.values()])),
        "defaults": {"type": ["object", "null"], "properties": configs, "additionalProperties": False},
        "steps": steps | {"minItems": 1},
        "finally": steps | {"type": ["array", "null"]},
        "triggers": _list_of(_any_of([_trigger(each) for each in registry.triggers.values()])),
        "alerts": _list_of(file_schema.ALERT.schema()),
        "tests": _list_of(_case()),
    }
    schema = file_schema.WORKFLOW.schema()
    for key, section in sections.items():
        schema["properties"][key] = section | {"description": file_schema.SECTIONS[key].doc}
    schema["properties"]["$schema"] = {"type": "string"}
    step = file_schema.STEP.schema()
    step["properties"] |= configs | {key: {"$ref": f"#/definitions/{key}"} for key in ("verify", "undo")}
    step["oneOf"] = [{"required": [name]} for name in configs]
    step["dependencies"] = {
        "parallel": ["for_each"],
        "on_item_error": ["for_each"],
        "on_key_conflict": ["idempotency_key"],
    }
    definitions = {"step": step, "group": _group(steps), **_companions(configs)}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "whyflow workflow"}
    return head | schema | {"patternProperties": {"^x-": {}}, "definitions": definitions}


def project_schema(registry: Registry) -> Json:
    """The schema of `whyflow.yaml`. A target may give only a part of a connection."""
    schema, known = file_schema.PROJECT.schema(), workflow_schema(registry)["properties"]
    schema["properties"] |= {key: known[key] for key in ("connections", "defaults", "$schema")}
    schema["properties"]["alerts"] = _list_of(file_schema.SHARED_ALERT.schema())
    target = file_schema.TARGET.schema() | {"type": ["object", "null"]}
    schema["properties"]["targets"] = _by_name(target)
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "whyflow project"}
    return head | schema | {"patternProperties": {"^x-": {}}}


def _group(steps: Json) -> Json:
    group = file_schema.GROUP.schema()
    group["properties"]["steps"] |= steps | {"minItems": 1}
    return group | {"dependencies": {"parallel": ["for_each"], "on_item_error": ["for_each"]}}


def _companions(configs: dict[str, Json]) -> dict[str, Json]:
    verify, undo = file_schema.VERIFY.schema(), file_schema.UNDO.schema()
    nodes = {name: {"$ref": f"#/definitions/step/properties/{name}"} for name in configs}
    verify["properties"] |= nodes
    undo["properties"] |= nodes | {"verify": {"$ref": "#/definitions/verify"}}
    undo["oneOf"] = [{"required": [name]} for name in configs]
    both = {"verify": verify, "undo": undo}
    return {key: each | {"description": file_schema.STEP.fields[key].doc} for key, each in both.items()}


def _node_config(node_type: NodeType) -> Json:
    """Nothing in a config is required, since `defaults` may supply it."""
    shape = config_shape(node_type.config)
    own_doc = inspect.getdoc(node_type.config) if attrs.has(node_type.config) else ""
    described = {"description": node_type.doc or own_doc or ""}
    if not isinstance(shape, Record):
        return shape.schema(templates=True) | described
    forms = [_optional(_mapping(shape)), TEMPLATE_SCHEMA, _NULL]
    if node_type.main_field:
        short = shape.member({}, node_type.main_field).schema(templates=True)
        forms.append({"allOf": [short, {"not": {"type": "object"}}]})
    return {"anyOf": forms} | described


def _optional(schema: Json) -> Json:
    if isinstance(schema, list):
        return [_optional(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _optional(each) for key, each in schema.items() if key != "required" or isinstance(each, dict)
    }


def _mapping(shape: object) -> Json:
    """The schema of a config that must be written out as a mapping."""
    if isinstance(shape, Record):
        return shape.schema(templates=True)["anyOf"][0]
    return {"type": "object", "properties": {}}


def _connection(connector: Connector) -> Json:
    schema = _mapping(config_shape(connector.config))
    schema["properties"] |= {"type": {"const": connector.type}, "mask": file_schema.MASK.schema()}
    schema["properties"] |= Record(limit_keys(connector)).schema()["properties"]
    if connector.notifies:
        schema["properties"]["person"] = file_schema.PERSON.schema()
    return schema | {"required": ["type", *schema.get("required", ())]}


def _trigger(trigger: Trigger) -> Json:
    shape = config_shape(trigger.config)
    schema = _mapping(shape)
    if isinstance(shape.member({}, trigger.kind), Record):
        schema["properties"][trigger.kind]["anyOf"].append(_NULL)
    schema["properties"] |= file_schema.TRIGGER.schema()["properties"]
    return schema | {"required": list({trigger.kind: None} | dict.fromkeys(schema.get("required", ())))}


def _input() -> Json:
    known = {"type": {"anyOf": [{"enum": list(TYPES)}, {"type": "array"}]}, "secret": {"type": "boolean"}}
    return {
        "type": ["object", "null"],
        "properties": {keyword: {} for keyword in KEYWORDS} | known | {"required": {"type": "array"}},
        "patternProperties": {r"^(x-|\$)": {}},
        "additionalProperties": False,
    }


def _case() -> Json:
    schema = file_schema.CASE.schema()
    for key in ("inputs", "mocks", "failures", "expect"):
        schema["properties"][key]["type"] = ["object", "null"]
    return schema


def _any_of(schemas: list[Json]) -> Json:
    return {"anyOf": schemas} if schemas else False


def _by_name(schema: Json) -> Json:
    names = {"pattern": f"^{file_schema.KEY_NAME.pattern}$"}
    return {"type": ["object", "null"], "propertyNames": names, "additionalProperties": schema}


def _list_of(schema: Json) -> Json:
    return {"type": ["array", "null"], "items": schema}
