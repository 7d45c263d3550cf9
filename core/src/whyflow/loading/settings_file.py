"""The reader of `settings.yaml`."""

from __future__ import annotations

import os
from typing import Any

import attrs

from whyflow.configs.classes import shape_of
from whyflow.configs.records import Field, Record
from whyflow.configs.shapes import ANY
from whyflow.loading import file_schema
from whyflow.loading.alerts import read_alerts
from whyflow.loading.connections import read_connections
from whyflow.loading.documents import open_source, parse_document
from whyflow.loading.references import Place
from whyflow.loading.state import LoadState
from whyflow.loading.workflows import read_top
from whyflow.registry import Registry
from whyflow.settings import Limits, Settings


def read_settings(path: str, registry: Registry, foreign: list[str]) -> Settings:
    """`foreign` are the keys that aren't core's."""
    source = open_source(path, path, Limits())
    root = parse_document(source, Limits())
    if root.value is not None and not isinstance(root.value, dict):
        source.read(root, file_schema.SETTINGS, whole="The settings file")
        source.finish()
    record = Record({**dict.fromkeys(foreign, Field(ANY)), **file_schema.SETTINGS.fields})
    top, keys = read_top(source, root, record, "The settings file")
    keys = {name: keys[name] for name in file_schema.SETTINGS.fields if name in keys}
    added: dict[str, Any] = {}
    for cls in dict.fromkeys(registry.settings.values()):
        part = top.without(*(name for name in top.entries if registry.settings.get(name) is not cls))
        if isinstance(read := source.read(part, shape_of(cls), whole="The settings file"), cls):
            added |= {name: getattr(read, name) for name in attrs.fields_dict(cls)}
    declared, limits = keys.pop("connections", None), Limits(**keys.pop("limits", {}))
    alerted = keys.pop("alerts", None)
    settings = Settings(limits, **keys, added=added)
    context = LoadState(source, os.path.dirname(path), registry, settings)
    if declared:
        read_connections(context, top.value["connections"].entries, Place(frozenset({"secrets"})))
    if alerted:
        settings = attrs.evolve(
            settings, alerts=read_alerts(context, top.value["alerts"].elements, shared=True)
        )
    if settings.heartbeat_url:
        context.references.templates(top.value["heartbeat_url"], Place(frozenset({"secrets"})))
    source.finish()
    secrets = tuple(context.references.secrets)
    return attrs.evolve(settings, connections=context.connections, files=context.files, secrets=secrets)
