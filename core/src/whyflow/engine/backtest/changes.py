"""What two versions of a workflow say differently about one step, apart from its expressions."""

from __future__ import annotations

from collections.abc import Set

import attrs

from whyflow.expressions import expressions_in
from whyflow.values import Json, canonical, same, texts_in
from whyflow.workflow.definition import Step, Workflow


def same_step(old: Step, new: Step) -> bool:
    """Whether the two would give the same result from the same values."""
    first, second = (attrs.evolve(each, config=None, name=None, mock=None) for each in (old, new))
    return first == second and same(old.config, new.config)


class Changes:
    """The connections and held files that differ between two versions."""

    def __init__(self, old: Workflow, new: Workflow) -> None:
        self._new = new
        self._files = _differing(_files(old), _files(new))
        self._children = _differing(
            *({path: _held(each) for path, each in w.children.items()} for w in (old, new))
        )
        self._connections = _differing(*map(_connections, (old, new)))
        self._connections |= self._reading(_differing(old.vars, new.vars), "vars")
        for name, connection in new.connections.items():
            named = {text for _, text in texts_in(connection.config)} & _files(new).keys()
            # A document that no connection names is one that another document refers to.
            if named & self._files or (named and self._files - self._named_files()):
                self._connections.add(name)

    def _named_files(self) -> set[str]:
        configs = [each.config for each in self._new.connections.values()]
        configs += [step.config for step in self._new.steps]
        return {text for _, text in texts_in(configs)}

    def behind(self, config: Json, inputs: Set[str]) -> str | None:
        """A changed connection or file that a rendered config names. `inputs` are those that differ."""
        connections = self._connections | self._reading(inputs, "inputs") if inputs else self._connections
        if not (connections or self._files or self._children):
            return None
        for _, text in texts_in(config):
            if text in self._files or text in self._children:
                return f"file {text}"
            if (name := text.partition(".")[0]) in connections:
                return f"connection {name}"
        return None

    def _reading(self, names: Set[str], root: str) -> set[str]:
        if not names:
            return set()
        paths = {(root,), *((root, name) for name in names)}
        return {
            name
            for name, connection in self._new.connections.items()
            for _, text in texts_in(connection.config)
            for _, expression in expressions_in(text)
            if any(each.keys[:2] in paths for each in expression.references)
        }


def _differing(old: dict[str, Json], new: dict[str, Json]) -> set[str]:
    return {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


def _files(workflow: Workflow) -> dict[str, Json]:
    return {**(workflow.within.files if workflow.within else {}), **workflow.files}


def _connections(workflow: Workflow) -> dict[str, Json]:
    return {name: (each.type, canonical(each.config)) for name, each in workflow.connections.items()}


def _held(workflow: Workflow) -> Json:
    children = {path: _held(child) for path, child in workflow.children.items()}
    # These may change with its project's file alone.
    given = workflow.within and (workflow.vars, _connections(workflow), workflow.steps)
    return workflow.text, _files(workflow), children, given
