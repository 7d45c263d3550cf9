"""The refusal of credentials that are typed into a workflow file, which is stored with each version."""

from __future__ import annotations

import re
from collections.abc import Iterator

from whyflow import lazy
from whyflow.configs.records import Record
from whyflow.configs.shapes import ANY, Either, Shape
from whyflow.loading.source import Source, SourceNode
from whyflow.secrets.credentials import (
    evident_credentials,
    is_ordinary,
    is_path,
    is_placeholder,
    is_random,
    names_credential,
    passwords_in,
)
from whyflow.values import Keys, path_text, to_text

_TEMPLATE = "${{"
_TEMPLATES = lazy.pattern(r"\$\{\{.*?(?:\}\}|\Z)", re.DOTALL)
_SHORTEST = 6
_SCHEME = lazy.pattern(r"(?i)^(?:bearer|basic|token) +")


def refuse_credentials(
    source: Source, config: SourceNode, shape: Shape, under: Keys, *, by_name: bool
) -> None:
    """Report what is typed into the fields that a plugin marks as credentials.

    by_name: also what stands under a name such as `Authorization`, and the password of a connection string.
    """
    for path, node, marked in _scalars(config, [shape], under, False):
        text = to_text(node.value)
        if (marked and _is_typed(text)) or (by_name and _looks_typed(path, text)):
            message = f"{path_text(path)} holds a credential, which would be stored with the workflow."
            hint = "Write ${{ secrets.NAME }} here, and set NAME in the environment or in .env."
            source.report(node, "credential_in_file", message, hint)


def refuse_evident_credentials(source: Source) -> None:
    """Report those anywhere else in the text, as in a script or a comment. One is told for each line."""
    told = {each.line for each in source.problems if each.code == "credential_in_file"}
    for start, end in evident_credentials(source.text):
        if (line := source.position(start)[0]) not in told:
            told.add(line)
            message = "This looks like a credential, which would be stored with the workflow."
            hint = "Set NAME in the environment or in .env, and give ${{ secrets.NAME }} to a script by env."
            source.report_at(start, end, "credential_in_file", message, hint)


def refuse_secret_default(source: Source, name: str, default: SourceNode) -> None:
    if isinstance(default.value, str) and is_random(default.value):
        message = f"The default of the secret input {name} would be stored with the workflow."
        hint = "Remove it, or read ${{ secrets.NAME }} in place of the input."
        source.report(default, "credential_in_file", message, hint)


def _is_typed(text: str) -> bool:
    return _TEMPLATE not in text and not is_placeholder(_SCHEME.sub("", text))


def _looks_typed(path: Keys, text: str) -> bool:
    # The first two keys are `connections` and the connection's own name.
    name = next((key for key in reversed(path[2:]) if isinstance(key, str)), "")
    if (
        names_credential(name)
        and len(text) >= _SHORTEST
        and not (is_ordinary(text) or is_path(text))
        and _is_typed(text)
    ):
        return True
    # A template may hold spaces and quotes, which would end a password early.
    return any(map(_is_typed, passwords_in(_TEMPLATES.sub(_TEMPLATE, text))))


def _scalars(
    node: SourceNode, shapes: list[Shape], path: Keys, marked: bool
) -> Iterator[tuple[Keys, SourceNode, bool]]:
    """Each text and number, and whether it lies within a marked field. `shapes` are those it may have."""
    if node.is_scalar:
        if node.value is not None and not node.broken:
            yield path, node, marked
        return
    shapes = [each for shape in shapes for each in (shape.members if isinstance(shape, Either) else [shape])]
    members: list[tuple[str | int, SourceNode]] = [*node.entries.items(), *enumerate(node.elements)]
    for key, member in members:
        inner = [each for shape in shapes if (each := shape.member(node.value, key)) is not ANY]
        yield from _scalars(member, inner, (*path, key), marked or any(_marks(each, key) for each in shapes))


def _marks(shape: Shape, key: str | int) -> bool:
    field = shape.fields.get(str(key)) if isinstance(shape, Record) else None
    return field is not None and field.credential
