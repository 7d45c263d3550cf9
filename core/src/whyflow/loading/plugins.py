"""The check of a config against its class, in which the plugin that owns it has its say."""

from __future__ import annotations

import fnmatch
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from whyflow.configs.classes import Link, shape_of
from whyflow.configs.records import Record
from whyflow.configs.shapes import ANY, UNKNOWN, Inspection, Shape
from whyflow.contracts.checker import Checker
from whyflow.contracts.connectors import Tool
from whyflow.contracts.notifiers import Notifier
from whyflow.expressions import ExpressionError, expressions_in
from whyflow.failures import Failure, Invalid
from whyflow.loading.inputs import given_shape
from whyflow.loading.source import Source, SourceNode, UnreadableFile, read_text
from whyflow.loading.state import LoadState
from whyflow.loading.typed_credentials import refuse_credentials
from whyflow.values import Json, Keys, copied, dig, path_text, put
from whyflow.words import suggestion
from whyflow.workflow.definition import ConnectionDefinition, Workflow


class ConfigCheck:
    """The check of one config. It is also the `Checker` that the plugin gets.

    under: the path that messages give the config. whole: what they call it if there is none.
    """

    def __init__(
        self,
        context: LoadState,
        node: SourceNode,
        under: Keys,
        whole: str = "",
        *,
        is_connection: bool = False,
    ) -> None:
        self._is_connection = is_connection
        self._context = context
        self._source = context.source
        self._node = node
        self._found = Inspection(under, whole, self._link, templates=True)
        self._respelled: dict[Keys, Json] = {}

    def run(self, cls: Any, check: Callable[[Json, Checker], Any] | None) -> tuple[Json, Any]:
        """The config as written, and what `check` returned."""
        written = self._guarded(lambda: self._shape(cls))
        is_whole = isinstance(written, dict) or not isinstance(config_shape(cls), Record)
        if check is None or not is_whole or self._node.broken:
            return written, None
        # It gets a copy, so that it can't change the workflow.
        result = self._guarded(lambda: check(copied(written), self))
        for field, value in self._respelled.items():
            written = put(written, field, value)
        return written, result

    def run_partial(self, cls: Any) -> None:
        """Check a config that others will complete."""
        self._found.partial = True
        self._guarded(lambda: self._shape(cls))

    def _shape(self, cls: Any) -> Json:
        shape = shape_of(cls)
        written = self._node.json(shape)
        self._source.inspect(self._node, shape, self._found, written)
        # Only a workflow can have children. The settings are not stored, so anything may be typed there.
        if self._context.load_child is not None:
            refuse_credentials(
                self._source, self._node, shape, self._found.under, by_name=self._is_connection
            )
        return written

    def _guarded(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except Invalid:
            raise
        except Failure as failure:
            self.problem(failure.code, failure.message, failure.fix, failure.field)
        except Exception as error:
            # A config of the wrong shape has been reported, and is the likely cause.
            if not self._found.misfits:
                name = path_text(self._found.under) or self._found.whole.lower()
                message = f"The plugin failed while checking {name}: {type(error).__name__}: {error}"
                self.problem("plugin_error", message, "This is a fault in the plugin. Tell its author.")
        return None

    def _link(self, link: Link, name: str, path: Keys) -> Any:
        if link.cls is Tool and "*" in name:
            self.problem("unknown_tool", f"{name} must name one tool.", "Write CONNECTION.TOOL.", path)
        elif link.cls is Tool:
            self.check_tool(name, path)
        elif (
            (found := self._declared(name, path))
            and self._is_installed(found)
            and not (link.accepts(found.type) and self._can_serve(found, link))
        ):
            self.problem("config_invalid", link.refusal(name, found.type), "Name another connection.", path)
        return UNKNOWN

    def _can_serve(self, connection: ConnectionDefinition, link: Link) -> bool:
        return link.cls is not Notifier or self._context.registry.connectors[connection.type].notifies

    def _is_installed(self, connection: ConnectionDefinition) -> bool:
        return connection.type in self._context.registry.connectors

    def _declared(self, name: str, field: Keys) -> ConnectionDefinition | None:
        if (found := self.connection(name)) is None:
            known = [*self._context.connections, *self._context.settings.connections]
            hint = suggestion(name[:100], known[:200]) or "Declare it under connections, or in settings.yaml."
            message = f"There is no connection {name}."
            self._source.report(self._node.at(field), "unknown_connection", message, hint, (0, len(name)))
        return found

    @property
    def folder(self) -> Path:
        return Path(self._context.folder)

    def problem(self, code: str, message: str, hint: str = "", field: Keys = ()) -> None:
        self._source.report(self._node.at(field), code, message, hint)

    def templates(self, text: str) -> Sequence[str]:
        try:
            found = expressions_in(text) if isinstance(text, str) else []
        except ExpressionError:
            return []
        return [expression.source for _, expression in found if expression.references]

    def may_read(self, path: str, field: Keys = ()) -> bool:
        try:
            self._context.beside(path)
        except UnreadableFile as error:
            self.problem(error.problem.code, error.problem.message, error.problem.hint, field)
            return False
        return True

    def hold_file(self, path: str, field: Keys = (), *, optional: bool = False) -> str | None:
        context = self._context
        if path not in context.files and self._is_fixed(path, field):
            try:
                size = context.settings.limits.value_size
                context.files[path] = read_text(*context.beside(path), "value_size", size)
            except UnreadableFile as error:
                if not optional:
                    self.problem(error.problem.code, error.problem.message, error.problem.hint, field)
        return context.files.get(path)

    def hold_workflow(self, path: str, field: Keys = (), inputs: Keys = ()) -> Workflow | None:
        context = self._context
        if context.load_child is None:
            self.problem("config_invalid", "The settings can't include a workflow.", field=field)
        elif self._is_fixed(path, field) and (
            child := context.load_child(context, path, self._node.at(field))
        ):
            context.children[path] = child
            if inputs and dig(self._node.json(), inputs):
                self._respelled[inputs] = self._node.at(inputs).json(given_shape(child.inputs))
        return context.children.get(path)

    def _is_fixed(self, path: str, field: Keys) -> bool:
        if "${{" in path:
            hint = "The file is read when the workflow is checked, and kept with its version."
            self.problem("template_misplaced", "This path can't hold a template.", hint, field)
        return "${{" not in path

    def connection(self, name: str) -> ConnectionDefinition | None:
        return self._context.connection(name)

    def check_workspace_of(self, step: str, field: Keys = ()) -> None:
        if "${{" in step:
            self.problem("template_misplaced", "This can't hold a template.", "Write a step's id.", field)
        else:
            self._context.references.workspaces.append((step, self._node.at(field)))

    def check_tool(self, pattern: str, field: Keys = ()) -> None:
        if "${{" in pattern:
            return
        name, _, tool = pattern.partition(".")
        if not tool:
            example = f"{name}.TOOL" if self.connection(name) else f"CONNECTION.{name}"
            self.problem("unknown_tool", "A tool is named with its connection.", f"Write {example}.", field)
        elif self._declared(name, field):
            tools = _tools_of(self._context, name)
            if tools is not None and tool not in tools and not fnmatch.filter(tools, tool):
                message = f"The connection {name} has no tool {tool}."
                hint = suggestion(tool[:100], tools) or "It offers no tools."
                span = (len(name) + 1, len(pattern))
                self._source.report(self._node.at(field), "unknown_tool", message, hint, span)

    def check_arguments(self, tool: str, field: Keys) -> None:
        connection = self.connection(tool.partition(".")[0])
        connector = self._context.registry.connectors.get(connection.type) if connection else None
        for name in connector.code_arguments if connector else ():
            # If the arguments are one template, the path ends there.
            written = self._node.at((*field, name)).json()
            if isinstance(written, str) and self.templates(written):
                message = f"{name} can't come from ${{{{ }}}}, since the value would be run as code."
                hint = f"Write {name} out, and pass values in the tool's other arguments."
                self.problem("template_in_script", message, hint, (*field, name))


def config_shape(cls: Any) -> Shape:
    """The shape of a config class. A class that has none is reported when a config is checked against it."""
    try:
        shape = shape_of(cls)
        return shape if not isinstance(shape, Record) or shape.fields is not None else ANY
    except (TypeError, NameError):
        return ANY


def _tools_of(context: LoadState, name: str) -> Sequence[str] | None:
    """A shared connection was checked with the settings. Its check is run again, aside, for its tools."""
    if name not in context.tools:
        context.tools[name] = None
        shared = context.settings.connections.get(name)
        connector = context.registry.connectors.get(shared.type) if shared else None
        if shared and connector and (check := connector.check):
            aside = LoadState(Source("", ""), context.folder, context.registry, context.settings)
            aside.files = dict(context.settings.files)
            checker = ConfigCheck(aside, SourceNode(None, 0, 0), ())
            context.tools[name] = checker._guarded(lambda: check(copied(shared.config), checker))
    return context.tools[name]
