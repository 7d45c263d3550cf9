"""What is installed, and what a workflow can use."""

from __future__ import annotations

import contextlib
import inspect
from typing import TYPE_CHECKING

from whyflow import configs, installed, loading, reports
from whyflow.contracts.connectors import Connector
from whyflow.contracts.nodes import NodeType
from whyflow.contracts.services import Service, Trigger
from whyflow.failures import Failure, NotFound, Refused
from whyflow.journal.events import RunCreated
from whyflow.journal.state import RunState
from whyflow.registry import Plugin
from whyflow.runtime.attempts.resources import Resources
from whyflow.runtime.host import Host
from whyflow.values import Json
from whyflow.words import suggestion
from whyflow.workflow.definition import Workflow

if TYPE_CHECKING:
    from importlib.metadata import Distribution


class Catalog:
    """Lists what is installed."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def plugins(self) -> list[reports.PluginReport]:
        self._host.registry.load_all()
        found = installed.distributions()
        return [_plugin(each, found.get(each.target or "")) for each in self._host.registry.plugins]

    def node_types(self, name: str | None = None) -> list[reports.NodeTypeReport]:
        """Every node type with its fields, or just one."""
        registry = self._host.registry
        registry.load_all()
        if name is not None and name not in registry.node_types:
            raise NotFound(f"There is no node type {name}.", suggestion(name, registry.node_types))
        found = ((plugin, each) for plugin in registry.plugins for each in plugin.contributions)
        return [
            _node(each, plugin)
            for plugin, each in found
            if isinstance(each, NodeType) and name in (None, each.name)
        ]

    def schema(self, *, project: bool = False) -> Json:
        """The JSON Schema of a workflow file, or of a project's, with the installed plugins."""
        return (loading.project_schema if project else loading.workflow_schema)(self._host.registry)

    def tools(self, workflow: Workflow) -> list[reports.ToolReport]:
        """The tools of a workflow's connections and of the shared ones.

        Only a connection whose tools are known to the other side alone is asked, and needs its secrets.
        """
        connections = self._host.fresh_settings().connections | workflow.connections
        return [tool for name, each in connections.items() for tool in self._tools(workflow, name, each.type)]

    def _tools(self, workflow: Workflow, name: str, kind: str) -> list[reports.ToolReport]:
        # No run supplies the inputs, and only a connection's address is likely to read one.
        inputs = {
            key: each.schema.get("default", "http://localhost") for key, each in workflow.inputs.items()
        }
        created = RunCreated(
            self._host.clock.now(),
            id="",
            workflow=workflow.name,
            version=0,
            mode="test",
            root_id="",
            tree="",
            inputs=inputs,
            trigger={"kind": "manual"},
        )
        run_tree, remote = self._host.run_trees.of(""), self._host.registry.connectors[kind].remote_tools
        with contextlib.closing(
            Resources(self._host, RunState(workflow, created), run_tree, None, pretend=not remote)
        ) as resources:
            try:
                tools = resources.tools(f"{name}.*")
            except Failure as failure:
                raise Refused(
                    *run_tree.redactor.value([failure.message, failure.fix]), code=failure.code
                ) from None
        return [
            {
                "name": each.full_name,
                "effect": each.effect,
                "description": each.description,
                "schema": each.schema,
            }
            for each in tools
        ]


def _plugin(plugin: Plugin, distribution: Distribution | None) -> reports.PluginReport:
    def names(kind: type, attribute: str) -> list[str]:
        return [getattr(each, attribute) for each in plugin.contributions if isinstance(each, kind)]

    return {
        "name": plugin.name,
        "distribution": distribution.name if distribution else None,
        "version": distribution.version if distribution else None,
        "error": plugin.error,
        "hooks": plugin.hooks,
        "node_types": names(NodeType, "name"),
        "connectors": names(Connector, "type"),
        "triggers": names(Trigger, "kind"),
        "services": names(Service, "name"),
    }


def _node(node: NodeType, plugin: Plugin) -> reports.NodeTypeReport:
    return {
        "name": node.name,
        "plugin": plugin.name,
        "doc": node.doc or ("" if node.config is Json else inspect.cleandoc(node.config.__doc__ or "")),
        "effect": node.effect if isinstance(node.effect, str) else "depends on its config",
        "main_field": node.main_field,
        "gate": node.gate,
        "fields": configs.describe(node.config),
        "schema": configs.json_schema(node.config),
    }
