"""A durable workflow engine whose runs explain themselves. Every public name is here."""

import importlib
from typing import TYPE_CHECKING

from whyflow import reports
from whyflow.actions import command_text
from whyflow.contracts.accounts import Account
from whyflow.contracts.artifacts import Artifact, StepArtifact
from whyflow.contracts.checker import Checker
from whyflow.contracts.connectors import Call, Connection, Connector, Surroundings, Tool
from whyflow.contracts.context import Context, Decision, Vote
from whyflow.contracts.deeds import Deed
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
from whyflow.engine import Engine, Run, Watch
from whyflow.engine.face import default_home
from whyflow.explain.shortening import shorten
from whyflow.expressions import Condition, Text, require_decoded
from whyflow.failures import Failure, FailureRecord, Invalid, NotFound, Problem, Refused
from whyflow.items import ITEM_PATTERN, ItemChoice
from whyflow.jsontext import json_text, parse_json
from whyflow.loading.project_file import ProjectFile, find_project
from whyflow.loading.typed_values import read_typed_value
from whyflow.numbers import decimal_of
from whyflow.printed import printed_gist
from whyflow.registry import HookAnswer, call_each
from whyflow.runtime.artifacts.uploads import Uploads
from whyflow.runtime.host import Clock
from whyflow.schemas import faults as schema_faults
from whyflow.schemas import schema_error
from whyflow.times import duration_text, parse_duration, parse_time, time_text
from whyflow.undecodable import Undecodable, decode_text
from whyflow.values import HIDDEN, Json, to_text
from whyflow.words import listing, size_text, suggestion
from whyflow.workflow.definition import Effect, Retry, Sandbox, Workflow

if TYPE_CHECKING:
    from whyflow.projects.bundle import ProjectBundle
    from whyflow.projects.gathering import gather_project
    from whyflow.projects.listing import workflow_files
else:

    def __getattr__(name):
        """What only the commands for projects need is imported on first use."""
        modules = {"ProjectBundle": "bundle", "gather_project": "gathering", "workflow_files": "listing"}
        if name not in modules:
            raise AttributeError(f"module 'whyflow' has no attribute {name!r}")
        return getattr(importlib.import_module(f"whyflow.projects.{modules[name]}"), name)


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
    "suggestion",
    "time_text",
    "to_text",
    "workflow_files",
]
