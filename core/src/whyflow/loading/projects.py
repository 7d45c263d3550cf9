"""What a project gives to each of its workflows, checked once against the installed plugins."""

from __future__ import annotations

import fnmatch
from collections.abc import Callable
from pathlib import Path

import attrs

from whyflow.loading import variables
from whyflow.loading.alerts import read_alerts
from whyflow.loading.connections import read_connections
from whyflow.loading.nodes import Nodes
from whyflow.loading.project_file import ProjectFile
from whyflow.loading.references import Place
from whyflow.loading.source import SourceNode
from whyflow.loading.state import LoadState
from whyflow.registry import Registry
from whyflow.settings import Settings
from whyflow.workflow.definition import AlertDefinition, Workflow
from whyflow.workflow.within import Within


class Project:
    """A checked project. Making one raises `Invalid`.

    absent: gets what its file or its workflows name and no plugin brings.
    """

    def __init__(
        self,
        file: ProjectFile,
        registry: Registry,
        settings: Settings,
        may_read: Callable[[Path], bool] | None = None,
        absent: set[str] | None = None,
    ) -> None:
        self.file = file
        sections = file.sections
        self._state = state = LoadState(file.source, str(file.root), registry, settings, _no_child, may_read)
        state.absent = set() if absent is None else absent
        state.references.vars = sections["vars"].json() or {}
        for key in ("connections", "alerts"):
            variables.fill(sections[key], state.references.vars)
        read_connections(state, sections["connections"].entries, Place(frozenset({"secrets", "run"})))
        self._alerts = read_alerts(state, sections["alerts"].elements, shared=True)
        self._defaults = Nodes(state, sections["defaults"].entries).checked_alone()
        file.source.finish()

    def give(self, context: LoadState, root: SourceNode) -> None:
        """Let a workflow's check start from the project's values."""
        state = self._state
        context.references.vars, context.absent = state.references.vars, state.absent
        context.project_defaults = self._defaults
        own = root.value["connections"].entries if "connections" in root.value else {}
        context.connections |= {name: each for name, each in state.connections.items() if name not in own}
        context.tools |= {name: state.tools[name] for name in context.connections}
        context.references.secrets |= state.references.secrets
        variables.fill_top(root, state.references.vars or {})
        if (named := root.entries.get("project")) and (named.spelling or named.value) != self.file.name:
            message = f"This file lies in the project {self.file.name}."
            context.source.report(named, "config_invalid", message, "Remove this key.")

    def joined(self, workflow: Workflow) -> Workflow:
        """The checked workflow with the rest of what the project gives."""
        file, state = self.file, self._state
        shared = tuple(name for name, each in state.connections.items() if workflow.connections[name] is each)
        within = Within(file.target, state.references.vars or {}, shared, state.files, str(file.root))
        alerts = tuple(dict.fromkeys([*workflow.alerts, *self._alerts_of(workflow.name)]))
        return attrs.evolve(workflow, project=file.name, within=within, alerts=alerts)

    def _alerts_of(self, name: str) -> list[AlertDefinition]:
        return [
            attrs.evolve(alert, workflow=("*",))
            for alert in self._alerts
            if any(fnmatch.fnmatchcase(name, pattern) for pattern in alert.workflow)
        ]


def _no_child(context: LoadState, _: str, node: SourceNode) -> None:
    context.source.report(node, "config_invalid", "A project's connection can't include a workflow.")
