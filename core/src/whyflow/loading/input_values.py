"""The input values that a run is given: from Python, the command line or a file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from whyflow import lazy
from whyflow.configs.shapes import kind_words
from whyflow.expressions import first_undecodable
from whyflow.failures import Invalid, Problem
from whyflow.journal.artifact_values import file_inputs, takes_file
from whyflow.jsontext import json_text
from whyflow.loading.documents import parse_document
from whyflow.loading.input_files import as_paths, take_files
from whyflow.loading.inputs import given_shape
from whyflow.loading.source import MOST_PROBLEMS, Source, SourceNode, UnreadableFile, raise_limit, read_text
from whyflow.numbers import whole_as_int
from whyflow.settings import Limits
from whyflow.values import Json, as_json, fits, kind_of
from whyflow.words import nearest, size_text, suggestion
from whyflow.workflow.definition import Input, Workflow

if TYPE_CHECKING:
    from whyflow import schemas
    from whyflow.loading import typed_values
else:
    schemas = lazy.module("whyflow.schemas")
    typed_values = lazy.module("whyflow.loading.typed_values")

_LONGEST_QUOTE = 60


def check_inputs(workflow: Workflow, given: Mapping[str, object], limits: Limits) -> dict[str, Json]:
    """A run's input, with the defaults filled in. Raises Invalid with every problem.

    A `format: path` value that is still relative leads from the workflow's data folder. A text that this
    gives for a `format: file` input is the path of a local file that is yet to be stored.
    """
    if not isinstance(given, Mapping):
        message = f"The input must be a mapping of names to values, not {kind_of(given)}."
        raise Invalid([Problem("input_invalid", message)])
    if not (given or workflow.inputs):
        return {}
    strays = [name for name in given if name not in workflow.inputs]
    problems = [_undeclared(workflow, str(name)) for name in strays[:MOST_PROBLEMS]]
    values: dict[str, Json] = {}
    files = file_inputs(workflow)
    defaults = {
        name: each["default"] for name in files if "default" in (each := workflow.inputs[name].schema)
    }
    given = {**as_paths(workflow, defaults, workflow.folder), **given} if defaults else given
    for name, declared in workflow.inputs.items():
        if name in given and name in files:
            problems += take_files(name, declared, given[name], limits, values)
        elif name in given:
            problems += _take(name, declared, given[name], limits, values)
        elif "default" in declared.schema:
            values[name] = whole_as_int(as_json(declared.schema["default"]))
        else:
            problems.append(_missing(name, declared))
    if problems:
        raise Invalid(problems)
    return _with_absolute_paths(workflow, values, workflow.data_folder)


def _undeclared(workflow: Workflow, name: str) -> Problem:
    hint = suggestion(name[:100], workflow.inputs) or "It takes no inputs."
    return Problem("unknown_input", f"{workflow.name} has no input {name[:100]}.", hint)


def _missing(name: str, declared: Input) -> Problem:
    about = str(declared.schema.get("description", "")).strip().rstrip(".")
    message = f"The input {name} is required" + (f": {about}." if about else ".")
    return Problem("input_missing", message, f"On the command line, add -i {name}=VALUE.")


def _take(
    name: str, declared: Input, given: object, limits: Limits, values: dict[str, Json]
) -> Iterator[Problem]:
    """Put a value among `values`, and yield what is wrong with it."""
    try:
        values[name] = value = as_json(given)
        size = len(json_text(value, spaces=True).encode()) if fits(value, 2 * limits.value_size) else None
    except UnicodeEncodeError:
        yield Problem("input_invalid", f"The input {name} is not valid Unicode text.", "Give it as UTF-8.")
    except ValueError as error:
        yield Problem("input_invalid", f"The input {name} is not a JSON value: {error}.")
    else:
        if size is None or size > limits.value_size:
            message = f"The input {name} is larger than the limit of {size_text(limits.value_size)}."
            yield Problem(
                "limit_exceeded", message, f"Pass a file's path instead. {raise_limit('value_size')}"
            )
        elif first_undecodable(value):
            message = f"The input {name} holds text that could not be decoded."
            yield Problem("input_invalid", message, "Set `encoding` where the text comes from.")
        elif value is not None or declared.schema.get("default", ...) is not None:
            values[name] = whole_as_int(value)
            yield from (
                _misfit(name, declared, fault)
                for fault in schemas.faults(declared.schema, value, (name,), formats=True)
            )


def _misfit(name: str, declared: Input, fault: schemas.SchemaFault) -> Problem:
    if declared.secret:
        # Even the keys of a secret object may be secret.
        message = fault.message if len(fault.path) == 1 else f"{name} doesn't fit its schema."
        return Problem("input_invalid", f"The input {message}")
    shown = json_text(fault.given, spaces=True) if fits(fault.given, _LONGEST_QUOTE) else ""
    hint = f"It was given as {shown}." if shown and fault.given is not None else ""
    options = [each for each in declared.schema.get("enum", ()) if isinstance(each, str)]
    if shown and isinstance(fault.given, str) and (meant := nearest(fault.given, options)):
        hint += f" Did you mean {meant}?"
    elif isinstance(fault.given, int | float) and fault.expected == "text":
        hint += " Put it in quotes."
    elif isinstance(fault.given, str) and fault.expected in ("a list", "an object"):
        hint += " Write it as JSON, such as " + ('["a", "b"].' if fault.expected == "a list" else '{"a": 1}.')
    return Problem("input_invalid", f"The input {fault.message}", hint.strip())


def read_typed(workflow: Workflow, pairs: Sequence[tuple[str, str]]) -> dict[str, Json]:
    """Values typed as text, each read by its input's type. One that can't be read stays text.

    Of a name that is given twice, the last value counts, unless it takes a list of files.
    """
    inputs = workflow.inputs
    values = {
        name: typed_values.read_typed_value(inputs[name].schema, text) if name in inputs else text
        for name, text in pairs
    }
    values = _as_typed_here(workflow, values)
    for name in values.keys() & file_inputs(workflow):
        texts = [text for each, text in pairs if each == name]
        files = texts[-1] if takes_file(inputs[name].schema) else texts
        values[name] = None if texts[-1] == "null" else files
    return as_paths(workflow, values)


def _absolute(path: str, folder: str | Path) -> str:
    if os.path.isabs(path):
        return path
    whole = os.path.abspath(os.path.join(folder, os.path.expanduser(path)))
    # To rsync and cp, a closing slash means the folder's contents.
    return os.path.join(whole, "") if path.endswith("/") else whole


def _as_typed_here(workflow: Workflow, values: dict[str, Json]) -> dict[str, Json]:
    """A path leads from the current folder, unless it is for a published project, which may run elsewhere."""
    return values if workflow.holds_files else _with_absolute_paths(workflow, values, "")


def _with_absolute_paths(workflow: Workflow, values: dict[str, Json], folder: str | Path) -> dict[str, Json]:
    for key, declared in workflow.inputs.items():
        if declared.schema.get("format") == "path" and isinstance(values.get(key), str) and values[key]:
            values[key] = _absolute(values[key], folder)
    return values


def read_inputs_file(workflow: Workflow, path: str | os.PathLike[str], limits: Limits) -> dict[str, Json]:
    """The values in a JSON or YAML file, not yet checked. Raises Invalid if it can't be read.

    A relative path in a `format: path` input leads from the current folder, as it does with `-i`.
    """
    name = os.fspath(path)
    try:
        text = read_text(name, name, "value_size", limits.value_size, pipes=True)
    except UnreadableFile as error:
        raise Invalid([attrs.evolve(error.problem, file=name)]) from None
    try:
        root = _mapping(Source(name, text), limits)
    except Invalid as error:
        has_secrets = any(each.secret for each in workflow.inputs.values())
        raise Invalid([_discreet(each) if has_secrets else each for each in error.problems]) from None
    return as_paths(workflow, _as_typed_here(workflow, root.json(given_shape(workflow.inputs)) or {}))


def _mapping(source: Source, limits: Limits) -> SourceNode:
    root = parse_document(source, limits)
    if root.value is not None and not isinstance(root.value, dict):
        message = f"An inputs file holds a mapping of names to values, not {kind_words(root.value)}."
        source.report(root, "input_invalid", message, 'Write one "name: value" a line.')
    source.finish()
    return root


def _discreet(problem: Problem) -> Problem:
    """A problem without any text of a file that may hold secrets."""
    hint = "Try the value in quotes. The line isn't shown, since it may hold a secret."
    quotes_the_file = problem.code.startswith("yaml_")
    return attrs.evolve(problem, source_line="", hint=hint if quotes_the_file else problem.hint)
