"""A durable workflow engine whose runs explain themselves. Every public name is here."""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow import reports
    from whyflow.actions import command_text
    from whyflow.contracts.accounts import Account
    from whyflow.contracts.artifacts import Artifact, StepArtifact
    from whyflow.contracts.checker import Checker
    from whyflow.contracts.connectors import Call, Connection, Connector, Surroundings, Tool
    from whyflow.contracts.context import Context, Decision, Vote
    from whyflow.contracts.deeds import Deed
    from whyflow.contracts.deferred import Deferred
    from whyflow.contracts.engine import Binding, Cursor, EngineReader, ServiceEngine
    from whyflow.contracts.fields import Duration, field
    from whyflow.contracts.hooks import hookimpl, hookspec
    from whyflow.contracts.nodes import Explanation, LedgerEntry, NodeType, Outcome, Reconciled, Target
    from whyflow.contracts.notifiers import Message, Notifier, NotifierName
    from whyflow.contracts.processes import Process, Program
    from whyflow.contracts.services import SecretProvider, Service, Trigger
    from whyflow.contracts.store import StoreError
    from whyflow.contracts.words import FailureCode, Hint
    from whyflow.contracts.workspaces import Workspace
    from whyflow.doubts import curl_leaves_doubt, status_leaves_doubt
    from whyflow.engine.face import Engine, default_home
    from whyflow.engine.lookup import Run
    from whyflow.engine.watch import Watch
    from whyflow.explain.shortening import shorten
    from whyflow.expressions import Condition, Text, require_decoded
    from whyflow.failures import Failure, FailureRecord, Invalid, NotFound, Problem, Refused
    from whyflow.items import ITEM_PATTERN, ItemChoice
    from whyflow.jsontext import json_text, parse_json
    from whyflow.loading.project_file import ProjectFile, find_project
    from whyflow.loading.typed_values import read_typed_value
    from whyflow.numbers import decimal_of
    from whyflow.printed import printed_gist
    from whyflow.projects.bundle import ProjectBundle
    from whyflow.projects.gathering import gather_project
    from whyflow.projects.listing import workflow_files
    from whyflow.registry import HookAnswer, call_each
    from whyflow.runtime.artifacts.uploads import Uploads
    from whyflow.runtime.host import Clock
    from whyflow.schemas import schema_error, schema_faults
    from whyflow.times import duration_text, parse_duration, parse_time, time_text
    from whyflow.undecodable import Undecodable, decode_text
    from whyflow.values import HIDDEN, Json, to_text
    from whyflow.words import listing, size_text, suggestion
    from whyflow.workflow.definition import Effect, Retry, Sandbox, Workflow
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "actions": "command_text",
            "contracts.accounts": "Account",
            "contracts.artifacts": "Artifact StepArtifact",
            "contracts.checker": "Checker",
            "contracts.connectors": "Call Connection Connector Surroundings Tool",
            "contracts.context": "Context Decision Vote",
            "contracts.deeds": "Deed",
            "contracts.deferred": "Deferred",
            "contracts.engine": "Binding Cursor EngineReader ServiceEngine",
            "contracts.fields": "Duration field",
            "contracts.hooks": "hookimpl hookspec",
            "contracts.nodes": "Explanation LedgerEntry NodeType Outcome Reconciled Target",
            "contracts.notifiers": "Message Notifier NotifierName",
            "contracts.processes": "Process Program",
            "contracts.services": "SecretProvider Service Trigger",
            "contracts.store": "StoreError",
            "contracts.words": "FailureCode Hint",
            "contracts.workspaces": "Workspace",
            "doubts": "curl_leaves_doubt status_leaves_doubt",
            "engine.face": "Engine default_home",
            "engine.lookup": "Run",
            "engine.watch": "Watch",
            "explain.shortening": "shorten",
            "expressions": "Condition Text require_decoded",
            "failures": "Failure FailureRecord Invalid NotFound Problem Refused",
            "items": "ITEM_PATTERN ItemChoice",
            "jsontext": "json_text parse_json",
            "loading.project_file": "ProjectFile find_project",
            "loading.typed_values": "read_typed_value",
            "numbers": "decimal_of",
            "printed": "printed_gist",
            "projects.bundle": "ProjectBundle",
            "projects.gathering": "gather_project",
            "projects.listing": "workflow_files",
            "registry": "HookAnswer call_each",
            "reports": "",
            "runtime.artifacts.uploads": "Uploads",
            "runtime.host": "Clock",
            "schemas": "schema_faults schema_error",
            "storage": "",
            "times": "duration_text parse_duration parse_time time_text",
            "undecodable": "Undecodable decode_text",
            "values": "HIDDEN Json to_text",
            "words": "listing size_text suggestion",
            "workflow.definition": "Effect Retry Sandbox Workflow",
        },
    )

__all__ = [
    "HIDDEN",
    "ITEM_PATTERN",
    "Account",
    "Artifact",
    "Binding",
    "Call",
    "Checker",
    "Clock",
    "Condition",
    "Connection",
    "Connector",
    "Context",
    "Cursor",
    "Decision",
    "Deed",
    "Deferred",
    "Duration",
    "Effect",
    "Engine",
    "EngineReader",
    "Explanation",
    "Failure",
    "FailureCode",
    "FailureRecord",
    "Hint",
    "HookAnswer",
    "Invalid",
    "ItemChoice",
    "Json",
    "LedgerEntry",
    "Message",
    "NodeType",
    "NotFound",
    "Notifier",
    "NotifierName",
    "Outcome",
    "Problem",
    "Process",
    "Program",
    "ProjectBundle",
    "ProjectFile",
    "Reconciled",
    "Refused",
    "Retry",
    "Run",
    "Sandbox",
    "SecretProvider",
    "Service",
    "ServiceEngine",
    "StepArtifact",
    "StoreError",
    "Surroundings",
    "Target",
    "Text",
    "Tool",
    "Trigger",
    "Undecodable",
    "Uploads",
    "Vote",
    "Watch",
    "Workflow",
    "Workspace",
    "call_each",
    "command_text",
    "curl_leaves_doubt",
    "decimal_of",
    "decode_text",
    "default_home",
    "duration_text",
    "field",
    "find_project",
    "gather_project",
    "hookimpl",
    "hookspec",
    "json_text",
    "listing",
    "parse_duration",
    "parse_json",
    "parse_time",
    "printed_gist",
    "read_typed_value",
    "reports",
    "require_decoded",
    "schema_error",
    "schema_faults",
    "shorten",
    "size_text",
    "status_leaves_doubt",
    "suggestion",
    "time_text",
    "to_text",
    "workflow_files",
]
