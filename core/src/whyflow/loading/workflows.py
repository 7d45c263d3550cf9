"""From a file to a checked workflow, with the child workflows that it includes."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whyflow.configs.records import Record
from whyflow.failures import Invalid
from whyflow.loading import file_schema
from whyflow.loading.alerts import read_alerts
from whyflow.loading.cases import read_cases
from whyflow.loading.connections import read_connections
from whyflow.loading.documents import open_source, parse_document
from whyflow.loading.inputs import read_inputs
from whyflow.loading.project_file import ProjectFile, find_project, read_project, root_above
from whyflow.loading.references import Place
from whyflow.loading.source import Source, SourceNode, UnreadableFile, raise_limit
from whyflow.loading.state import LoadState
from whyflow.loading.steps import ROOTS, Steps
from whyflow.loading.triggers import read_triggers
from whyflow.loading.typed_credentials import refuse_evident_credentials
from whyflow.registry import Registry
from whyflow.settings import Settings
from whyflow.workflow.definition import Input, Workflow

if TYPE_CHECKING:
    from whyflow.loading.projects import Project


def load_workflow(
    path: str | os.PathLike[str],
    registry: Registry,
    settings: Settings,
    text: str | None = None,
    may_read: Callable[[Path], bool] | None = None,
    target: str | None = None,
) -> Workflow:
    """Read and check a workflow file, or a text in its place. Raises Invalid with every problem."""
    name = os.fspath(path)
    source = open_source(name, name, settings.limits, text)
    family = _Family(registry, settings, may_read)
    if target is not None and (file := find_project(name, target)):
        family.add(file)
    return family.load(source, os.path.realpath(name))


def load_held(
    path: str,
    project: Project,
    registry: Registry,
    settings: Settings,
    may_read: Callable[[Path], bool],
    text: str | None = None,
) -> Workflow:
    """The same for a file of an unpacked bundle, all of which belongs to one project."""
    full = str(project.file.root / path)
    family = _Family(registry, settings, may_read, project)
    return family.load(open_source(full, path, settings.limits, text), full)


class _Family:
    """Loads a file and its descendants, each of them once."""

    def __init__(
        self,
        registry: Registry,
        settings: Settings,
        may_read: Callable[[Path], bool] | None,
        only: Project | None = None,
    ) -> None:
        self._registry = registry
        self._settings = settings
        self._may_read = may_read
        self._ancestors: dict[str, str] = {}
        self._loaded: dict[str, Workflow | Invalid] = {}
        self._only = only
        self._projects: dict[Path, Project] = {}

    def add(self, file: ProjectFile) -> Project:
        from whyflow.loading.projects import Project

        self._projects[file.root] = project = Project(file, self._registry, self._settings)
        return project

    def _project_of(self, path: str) -> Project | None:
        if self._only or (root := root_above(os.path.dirname(path))) is None:
            return self._only
        return self._projects.get(root) or self.add(read_project(root, None))

    def load(self, source: Source, path: str) -> Workflow:
        context = LoadState(
            source, os.path.dirname(path), self._registry, self._settings, self._child, self._may_read
        )
        project = self._project_of(path)
        self._ancestors[path] = source.name
        try:
            workflow = _workflow(context, path, project)
            return project.joined(workflow) if project else workflow
        finally:
            del self._ancestors[path]

    def _child(self, parent: LoadState, written: str, node: SourceNode) -> Workflow | None:
        try:
            full, name = parent.beside(written)
        except UnreadableFile as refusal:
            parent.source.report(node, refusal.problem.code, refusal.problem.message, refusal.problem.hint)
            return None
        limits = self._settings.limits
        path = full if "\0" in full else os.path.realpath(full)
        if path in self._ancestors:
            chain = [*list(self._ancestors.values())[list(self._ancestors).index(path) :], name]
            hint = "To run a published workflow from itself, call it by name."
            parent.source.report(
                node, "workflow_cycle", f"A file includes itself: {' → '.join(chain)}.", hint
            )
            return None
        if len(self._ancestors) > limits.child_depth:
            message = f"Child workflows are nested more than {limits.child_depth} deep."
            parent.source.report(node, "limit_exceeded", message, raise_limit("child_depth"))
            return None
        if path not in self._loaded:
            try:
                source = open_source(path, name, limits)
            except Invalid as error:
                problem = error.problems[0]
                parent.source.report(node, problem.code, problem.message, problem.hint)
                return None
            self._loaded[path] = self._outcome(source, path)
        child = self._loaded[path]
        if isinstance(child, Workflow):
            return child
        for problem in child.problems:
            parent.source.add(problem)
        return None

    def _outcome(self, source: Source, path: str) -> Workflow | Invalid:
        try:
            return self.load(source, path)
        except Invalid as error:
            return error


def read_top(
    source: Source, root: SourceNode, record: Record, whole: str
) -> tuple[SourceNode, dict[str, Any]]:
    """The top mapping of a file and its checked keys, less `x-` keys and sections that were left empty."""
    ignored = [
        key
        for key, node in root.entries.items()
        if key.startswith("x-")
        or (
            node.value is None
            and key in record.fields
            and key in (*file_schema.SECTIONS, "limits")
            and key != "steps"
        )
    ]
    top = root.without(*ignored)
    return top, source.read(top, record, whole=whole)


def _root(source: Source, settings: Settings) -> SourceNode:
    root = parse_document(source, settings.limits)
    if not isinstance(root.value, dict) or root.broken:
        message = "The file is empty." if root.value is None else "This is not a workflow."
        hint = "A workflow is a mapping with the keys name and steps. whyflow init writes one to start from."
        source.report(root, "config_invalid", message, hint)
        source.finish()
    return root


def _choices(declared: Input) -> dict[str, None]:
    options = declared.schema.get("enum")
    return {each: None for each in options if isinstance(each, str)} if isinstance(options, list) else {}


def _concurrency(context: LoadState, top: SourceNode, read: Any) -> dict[str, Any]:
    if not isinstance(read, dict):
        return {"limit": read}
    if isinstance(key := read.get("key"), str):
        check = context.references.templates if "${{" in key else context.references.expression
        check(top.value["concurrency"].value["key"], Place(frozenset({"inputs", "run"})))
    return read


def _workflow(context: LoadState, path: str, project: Project | None) -> Workflow:
    source, references = context.source, context.references
    root = _root(source, context.settings).without("$schema")
    if project:
        project.give(context, root)
    habits = {each.name: each.text for each in context.registry.hints.values() if each.kind == "workflow key"}
    record = Record(file_schema.WORKFLOW.fields, {**file_schema.WORKFLOW.habits, **habits})
    top, keys = read_top(source, root, record, "A workflow")
    section = {key: top.value.get(key) or top.holding(None) for key in file_schema.SECTIONS}
    if keys.get("steps") == []:
        source.report(section["steps"], "config_invalid", "A workflow needs at least one step.", "Add one.")
    inputs = read_inputs(context, section["inputs"].entries)
    references.choices = {name: _choices(each) for name, each in inputs.items()}
    reader = Steps(context, section)
    read_connections(context, section["connections"].entries, Place(frozenset({"secrets", "inputs", "run"})))
    steps = reader.read(section["defaults"].entries)
    if "output" in keys:
        references.templates(top.value["output"], Place(ROOTS, references.body))
    triggers = read_triggers(context, section["triggers"].elements, inputs)
    alerts = read_alerts(context, section["alerts"].elements, shared=False)
    tests = read_cases(context, section["tests"].elements, inputs, reader.scopes)
    refuse_evident_credentials(context.source)
    concurrency = _concurrency(context, top, keys.get("concurrency"))
    source.finish()
    return Workflow(
        name=keys["name"],
        path=path,
        text=source.text,
        steps=steps,
        description=keys.get("description") or "",
        project=keys.get("project"),
        inputs=inputs,
        connections=context.connections,
        output=keys.get("output"),
        timeout=keys.get("timeout"),
        undo_on_failure=keys.get("undo_on_failure", False),
        concurrency=concurrency.get("limit"),
        concurrency_key=concurrency.get("key"),
        runs_on=keys.get("runs_on", ()),
        triggers=triggers,
        alerts=alerts,
        tests=tests,
        secrets=tuple(references.secrets),
        files=context.files,
        children=context.children,
        places=source.places(top.without("steps", "finally", "defaults")),
    )
