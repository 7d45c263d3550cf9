"""Checks what expressions read against what exists where they stand."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping

import attrs

from whyflow import lazy, structs
from whyflow.expressions import (
    GROUP_KEYS,
    ROOTS,
    STEP_KEYS,
    Expression,
    ExpressionError,
    Reference,
    expressions_in,
    locate_bare,
)
from whyflow.loading.source import Source, SourceNode
from whyflow.loading.variables import fill
from whyflow.values import Json, Keys, path_text
from whyflow.words import listing, nearest, suggestion

RUN_KEYS = (
    "id", "root_id", "workflow", "version", "mode", "started_at", "date", "trigger", "scheduled_for",
    "last_success",
)  # fmt: skip
_FINAL_RUN_KEYS = ("status", "failure")
_RUN_CHOICES = {
    "status": ("succeeded", "failed", "cancelled", "expired", "rejected"),
    "mode": ("live", "test"),
}
_STEP_ENDINGS = ("succeeded", "failed", "skipped", "stopped", "not_run")
_MOST_COMPARED = 200
_WHERE = {
    "item": "in a step or group with for_each, outside for_each itself",
    "index": "in a step or group with for_each, outside for_each itself",
    "previous": "in a step or group with repeat, outside its if and for_each",
    "output": "in until and collect, under repeat",
    "event": "in a trigger's if, key and inputs",
    "secrets": "in a node type's fields, in connections and in a trigger's own settings",
}
_ALMOST_TEMPLATE = lazy.pattern(r"(?:\{\{|\$\{|\$ \{\{) *(?:(inputs|steps|secrets|run|vars)\.(\w+)|item\b)")
_BARE_NAME = lazy.pattern(r"\{\{ *(\w+) *\}\}")
_Finding = tuple[str, str, str, int]


@structs.frozen
class Place:
    """What an expression may read.

    steps: it reads the steps whose position is lower. own: the id of the step that it stands in.
    groups: those that it stands in, outermost first.
    """

    roots: frozenset[str]
    steps: int = 0
    own: str | None = None
    final: bool = False
    groups: tuple[str, ...] = ()

    def also(self, *roots: str) -> Place:
        return Place(self.roots.union(roots), self.steps, self.own, self.final, self.groups)


@structs.define
class Reads:
    """What some expressions read. `groups` are those around them whose item or round they read."""

    steps: dict[str, None] = attrs.Factory(dict)
    roots: set[str] = attrs.Factory(set)
    groups: set[str] = attrs.Factory(set)


@structs.frozen
class CallbackRead:
    """A `run.callbacks.ID` in a step's fields. It is checked once all steps have been read."""

    giver: str
    receiver: str
    node: SourceNode
    span: tuple[int, int]


class References:
    """`positions` has each step's place in the file; those from `body` on stand under `finally`.

    `choices` has the `enum` of each input that has one. `vars` is None outside a project.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.inputs: Collection[str] = ()
        self.choices: Mapping[str, Collection[str]] = {}
        self.positions: Mapping[str, int] = {}
        self.body = 0
        self.group_of: dict[str, str] = {}  # For each step that is in one.
        self.group_keys: dict[str, tuple[str, ...]] = {}  # What each group's steps may read of it.
        self.secrets: dict[str, None] = {}
        self.callbacks: list[CallbackRead] = []
        self.workspaces: list[tuple[str, SourceNode]] = []  # The steps that the last config named so.
        self.vars: dict[str, Json] | None = None

    def templates(self, node: SourceNode, place: Place, reads: Reads | None = None) -> None:
        """Check every template in a value."""
        if isinstance(node.value, str):
            if "{" in node.value:
                self._text(node, place, reads or Reads())
            return
        for member in node.elements or node.entries.values():
            if member.key and "${{" in member.key.value:
                hint = 'If the whole is one value, put it in quotes: YAML took its ": " for a key.'
                self.source.report(member.key, "template_misplaced", "A key can't hold a template.", hint)
            else:
                self.templates(member, place, reads)

    def expression(self, node: SourceNode, place: Place, reads: Reads | None = None) -> None:
        """Check an expression that is bare or wrapped in one `${{ }}`."""
        try:
            found = locate_bare(node.spelling or node.value)
        except ExpressionError as error:
            self._syntax(node, error)
        else:
            self._check(node, *found, place, reads or Reads())

    def literal(self, node: SourceNode, what: str) -> None:
        """Refuse templates in a value that is never rendered, but for those that `vars` can fill now."""
        fill(node, self.vars or {})
        for text in node.texts():
            if (start := text.value.find("${{")) >= 0:
                hint = "Write the value itself."
                message = f"{what} can't hold a template."
                self.source.report(text, "template_misplaced", message, hint, (start, start + 3))
                text.broken = True

    def check_workspaces(self, place: Place, reads: Reads) -> None:
        """Unlike its output, a step's workspace is open to the step itself, and from outside its group."""
        while self.workspaces:
            name, node = self.workspaces.pop()
            if name == place.own:
                continue
            name = self.closed_to(name, place) or name
            if finding := self._step(name, place):
                self.source.report(node, *finding[:3])
            else:
                reads.steps[name] = None

    def step_hint(self, name: str, known: Iterable[str] | None = None) -> str:
        """Suggest a step. In a long file only some are compared, which keeps checking linear."""
        names = self.positions if known is None else known
        if len(self.positions) > _MOST_COMPARED:
            alike = (each for each in names if each[:2] == name[:2] or each[-2:] == name[-2:])
            names = itertools.islice(alike, _MOST_COMPARED)
        return suggestion(name[:100], names)

    def input_hint(self, name: str) -> str:
        hint = suggestion(name[:100], itertools.islice(self.inputs, _MOST_COMPARED))
        return hint or f"Declare it at the top: inputs: {{{name}: {{type: string}}}}"

    def _text(self, node: SourceNode, place: Place, reads: Reads) -> None:
        try:
            found = expressions_in(node.value)
        except ExpressionError as error:
            self._syntax(node, error)
            return
        position = 0
        for offset, expression in found:
            self._check(node, offset, expression, place, reads)
            self._almost_templates(node, position, offset, place)
            position = offset + len(expression.source)
        self._almost_templates(node, position, len(node.value), place)

    def _almost_templates(self, node: SourceNode, start: int, end: int, place: Place) -> None:
        """Other tools' `{{ }}` pass, unless they name something that this workflow has."""
        message = "This is not a template, so it would stay as it is written."
        for match in _ALMOST_TEMPLATE.finditer(node.value, start, end):
            root, name = match.groups()
            names = {
                "inputs": self.inputs,
                "steps": self.positions,
                "run": RUN_KEYS,
                "vars": self.vars or (),
            }.get(root, (name,))
            if name in names and (root or "item" in place.roots) and match[0] != "${item":
                hint = "A template has a dollar sign and two braces: ${{ ... }}."
                self.source.report(node, "dollar_missing", message, hint, match.span())
        for match in _BARE_NAME.finditer(node.value, start, end):
            if match[1] in self.inputs:
                hint = f"Write ${{{{ inputs.{match[1]} }}}}. For the braces as text, write ${{{{ '{{{{' }}}}."
                self.source.report(node, "dollar_missing", message, hint, match.span())

    def _syntax(self, node: SourceNode, error: ExpressionError) -> None:
        self.source.report(node, "expression_invalid", error.message, error.hint, (error.start, error.end))

    def _check(
        self, node: SourceNode, offset: int, expression: Expression, place: Place, reads: Reads
    ) -> None:
        for mistake in expression.mistakes:
            span = (offset + mistake.start, offset + mistake.end)
            self.source.report(node, mistake.code, mistake.message, mistake.hint, span)
        reads.roots |= expression.inner_roots & place.roots
        for reference in expression.references:
            if finding := self._reference(reference, place, reads):
                code, message, hint, index = finding
                start, end = reference.spans[index] if reference.spans else (0, len(expression.source))
                self.source.report(node, code, message, hint, (offset + start, offset + end))
            elif reference.keys[:2] == ("run", "callbacks") and place.own is not None:
                span = (offset + reference.spans[2][0], offset + reference.spans[2][1])
                self.callbacks.append(CallbackRead(place.own, str(reference.keys[2]), node, span))
            elif reference.against:
                self._possible(node, offset, reference)

    def _possible(self, node: SourceNode, offset: int, reference: Reference) -> None:
        """A misspelt status would switch a step off for good, such as a rollback."""
        choices = self._choices_of(reference.keys)
        for text, (start, end) in reference.against:
            if choices and text not in choices:
                message = f"{path_text(reference.keys)} is never '{text}'."
                hint = suggestion(text[:100], itertools.islice(choices, _MOST_COMPARED))
                self.source.report(node, "value_impossible", message, hint, (offset + start, offset + end))

    def _choices_of(self, keys: Keys) -> Collection[str]:
        match keys:
            case ("steps", _, "status"):
                return _STEP_ENDINGS
            case ("inputs", str(name)):
                return self.choices.get(name, ())
            case ("run", str(key)):
                return _RUN_CHOICES.get(key, ())
        return ()

    def _reference(self, reference: Reference, place: Place, reads: Reads) -> _Finding | None:
        """The code, message and hint of what is wrong, and the index of the key at fault."""
        root, name, key = (*reference.keys, None, None, None)[:3]
        if not isinstance(root, str):
            return "unknown_root", "A path must start with a root.", _roots_hint(place), 0
        if root not in ROOTS:
            return "unknown_root", f"There is no root {root}.", self._root_hint(root, place), 0
        if root == "vars":
            return self._var(name)
        reads.roots.add(root)
        if root not in place.roots:
            where = f"It exists only {_WHERE[root]}. " if root in _WHERE else ""
            return "root_unavailable", f"{root} can't be read here.", where + _roots_hint(place), 0
        if root in ("steps", "secrets") and not isinstance(name, str):
            example = "steps.ID.output" if root == "steps" else "secrets.NAME"
            return "name_missing", f"{root} can't be read as a whole.", f"Name one: {example}.", 0
        if root == "steps" and name in place.groups:
            return self._own_group(str(name), key, reads)
        if root == "steps":
            return self._step(str(name), place) or _step_key(reference, str(name), key, reads)
        if root == "secrets":
            self.secrets[str(name)] = None
        if root == "inputs" and name is not None and name not in self.inputs:
            return "unknown_input", f"There is no input {name}.", self.input_hint(str(name)), 1
        if (root, name) == ("run", "callbacks"):
            return _callback(key, place)
        return _run_key(str(name), place) if root == "run" and name is not None else None

    def _var(self, name: str | int | None) -> _Finding | None:
        if self.vars is None:
            hint = "It comes from a whyflow.yaml in the workflow's folder or above: whyflow init --project"
            return "root_unavailable", "vars can be read only in a project's workflows.", hint, 0
        if name is None or name in self.vars:
            return None
        hint = suggestion(str(name)[:100], itertools.islice(self.vars, _MOST_COMPARED))
        return "unknown_var", f"There is no var {name}.", hint or "Add it under vars in whyflow.yaml.", 1

    def _root_hint(self, root: str, place: Place) -> str:
        if root in self.positions:
            return f"Did you mean steps.{root}.output?"
        if root in self.inputs:
            return f"Did you mean inputs.{root}?"
        if root in (self.vars or ()):
            return f"Did you mean vars.{root}?"
        if root == "env":
            return "Read an environment variable as secrets.NAME, or pass it as an input."
        if root.lower() in ("true", "false", "null", "none", "yes", "no"):
            return f"Write true, false or null in lower case. For text, use single quotes: '{root}'."
        if meant := nearest(root[:100], ROOTS):
            return f"Did you mean {meant}?"
        return f"For text, use single quotes: '{root}'. {_roots_hint(place)}"

    def closed_to(self, name: str, place: Place) -> str | None:
        """The outermost group that a step stands in and the place doesn't."""
        outside = None
        while (group := self.group_of.get(name)) is not None and group not in place.groups:
            name = outside = group
        return outside

    def _own_group(self, name: str, key: str | int | None, reads: Reads) -> _Finding | None:
        known = self.group_keys[name]
        if key in known:
            reads.groups.add(name)
            return None
        hint = f"Here it can be followed by {listing(known, 'or')}." if known else "Name one of its steps."
        if key in GROUP_KEYS:
            lacks = "repeat" if key == "previous" else "for_each"
            return "root_unavailable", f"{name} has no {key}, since it has no {lacks}.", hint, 2
        return "step_below", f"{name} is the group around this, and has not ended yet.", hint, 1

    def _step(self, name: str, place: Place) -> _Finding | None:
        position = self.positions.get(name)
        if position is None:
            hint = self.step_hint(name, itertools.islice(self.positions, place.steps))
            return "unknown_step", f"There is no step {name}.", hint or "No step stands above this one.", 1
        if outside := self.closed_to(name, place):
            hint = f"Read it as part of the output of {outside}."
            if self.group_of[name] == outside and not self.group_keys[outside]:
                hint = f"Did you mean steps.{outside}.output.{name}?"
            return "step_inside", f"{name} stands inside the group {outside}, and this does not.", hint, 1
        if name == place.own:
            hint = "Under repeat, this round's output is output and the last one's is previous."
            return "step_below", f"{name} can't read itself.", hint, 1
        if position >= self.body and not place.final:
            hint = "The run's steps and its output are settled before finally starts."
            return "step_below", f"{name} stands under finally, so it can't be read here.", hint, 1
        if position >= place.steps:
            hint = f"A step reads only steps above it. Move {name} up."
            return "step_below", f"{name} stands below this step.", hint, 1
        return None


def _step_key(reference: Reference, name: str, key: str | int | None, reads: Reads) -> _Finding | None:
    reads.steps[name] = None
    if key in STEP_KEYS:
        return None
    if isinstance(key, str) and (meant := nearest(key[:100], STEP_KEYS)):
        hint = f"Did you mean {path_text(('steps', name, meant, *reference.keys[3:]))}?"
    else:
        hint = f"Did you mean {path_text(('steps', name, 'output', *reference.keys[2:]))}?"
    message = f"steps.{name} must be followed by {listing(STEP_KEYS, 'or')}."
    return "output_missing", message, hint, 1 if key is None else 2


def _callback(receiver: str | int | None, place: Place) -> _Finding | None:
    if "secrets" not in place.roots or place.own is None:
        hint = "It is hidden like a secret, and only the fields of a step's node type can give it out."
        return "root_unavailable", "run.callbacks can't be read here.", hint, 1
    if not isinstance(receiver, str):
        hint = "Name a receive step below: run.callbacks.ID."
        return "name_missing", "run.callbacks can't be read as a whole.", hint, 1
    return None


def _run_key(key: str, place: Place) -> _Finding | None:
    known = RUN_KEYS + _FINAL_RUN_KEYS * place.final
    if key in known:
        return None
    if key in _FINAL_RUN_KEYS:
        hint = "To see how one step ended, read steps.ID.status."
        return "root_unavailable", f"run.{key} can be read only under finally.", hint, 1
    return "unknown_key", f"run has no key {key}.", suggestion(key[:100], (*known, "callbacks")), 1


def _roots_hint(place: Place) -> str:
    return f"Here a path starts with {listing([root for root in ROOTS if root in place.roots], 'or')}."
