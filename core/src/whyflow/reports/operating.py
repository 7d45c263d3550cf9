"""The reports on an installation: its services, its plugins and its upkeep."""

from __future__ import annotations

from typing import TypedDict

from whyflow.reports.rules import Admin, Open, Owner, Time, Value
from whyflow.reports.troubles import UndeliveredReport
from whyflow.values import Json


class ServiceReport(TypedDict):
    service: Open[str]
    machine: Admin[str]
    pid: Admin[int]
    since: Open[Time]
    labels: Open[list[str]]


class StatusReport(TypedDict):
    home: Admin[str]
    database: Admin[str]
    services: Open[list[ServiceReport]]
    workers: Open[int]
    scheduler: Open[bool]
    unfinished: Admin[int]
    needing_a_person: Admin[int]
    undelivered: Admin[list[UndeliveredReport]]


class PruneReport(TypedDict):
    """How many runs went, and how many stay for each reason. A reason follows the word "it"."""

    deleted: Admin[int]
    kept: Admin[dict[str, int]]


class KeyReport(TypedDict):
    """The write that has a business key. A look-up adds the fields of its ledger entry, if any."""

    key: Value[str]
    state: Open[str]
    run: Owner
    workflow: Open[str]
    step: Open[str]
    entry: Value[str]
    at: Open[Time]
    destination: Value[Json]


class PluginReport(TypedDict):
    name: Open[str]
    distribution: Open[str | None]
    version: Open[str | None]
    error: Admin[str | None]
    hooks: Open[list[str]]
    node_types: Open[list[str]]
    connectors: Open[list[str]]
    triggers: Open[list[str]]
    services: Open[list[str]]


class FieldReport(TypedDict):
    name: Open[str]
    type: Open[str]
    required: Open[bool]
    default: Open[Json]
    doc: Open[str]


class NodeTypeReport(TypedDict):
    name: Open[str]
    plugin: Open[str]
    doc: Open[str]
    effect: Open[str]
    main_field: Open[str | None]
    gate: Open[bool]
    fields: Open[list[FieldReport]]
    schema: Open[Json]


class ToolReport(TypedDict):
    name: Value[str]
    effect: Value[str]
    description: Value[str]
    schema: Value[Json]
