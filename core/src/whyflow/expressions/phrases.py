"""Names for paths and values, as a sentence would have them."""

from __future__ import annotations

import json

from whyflow.expressions.tree import Node
from whyflow.values import HIDDEN, Json, Keys, fits, kind_of, path_text, to_text
from whyflow.words import count, listing

_LONGEST = 80
_ROOT_NAMES = {
    "inputs": "the inputs",
    "item": "the item",
    "index": "the index",
    "output": "the output",
    "previous": "the previous round's output",
    "event": "the event",
    "run": "the run",
}
_OF_ONE = {
    "length": "the length of", "sum": "the sum of", "avg": "the average of", "max": "the largest of",
    "min": "the smallest of", "type": "the type of", "keys": "the keys of", "values": "the values of",
    "abs": "the absolute value of",
}  # fmt: skip
_CHANGED = {
    "to_number": "as a number", "to_string": "as text", "lower": "in lower case", "upper": "in upper case",
    "trim": "trimmed", "round": "rounded", "floor": "rounded down", "ceil": "rounded up",
}  # fmt: skip


def path_name(keys: Keys) -> str:
    """`steps.fetch.output.body` is "body of fetch", and `inputs.limit` is "the input limit"."""
    root, rest = keys[0], keys[1:]
    if root == "steps" and len(rest) > 1:
        if rest[1] == "output" and len(rest) > 2:
            lead = "output" if isinstance(rest[2], int) else ""
            return f"{lead}{path_text(rest[2:])} of {rest[0]}"
        return f"the {path_text(rest[1:])} of {rest[0]}"
    if root in ("inputs", "secrets", "steps", "vars") and rest:
        return f"the {str(root).removesuffix('s')} {path_text(rest)}"
    if root == "run" and rest:
        return f"the run's {path_text(rest)}"
    if root not in _ROOT_NAMES or (rest and isinstance(rest[0], int)):
        return path_text(keys)
    name = _ROOT_NAMES[str(root)]
    return f"{path_text(rest)} of {name}" if rest else name


def name_of(node: Node, source: str) -> str:
    if node.kind == "read" and node.value:
        return path_name(node.value)
    if node.kind == "call" and len(node.children) == 1:
        if node.value in _OF_ONE:
            return f"{_OF_ONE[node.value]} {name_of(node.children[0], source)}"
        if node.value in _CHANGED:
            return f"{name_of(node.children[0], source)} {_CHANGED[node.value]}"
    return " ".join(line.strip() for line in node.text(source).splitlines())


def with_value(node: Node, source: str, value: Json) -> str:
    """An operand and what it held: "the input limit (1000)". A literal speaks for itself."""
    return value_text(value) if node.kind == "literal" else f"{name_of(node, source)} ({value_text(value)})"


def value_text(value: Json) -> str:
    """A value whole, or else described. Never a part of it: redaction can't recognise half a secret."""
    if isinstance(value, str):
        if len(value) > _LONGEST:
            return f"text of {count(len(value), 'character')}"
        if value == HIDDEN:
            return HIDDEN
        return f"'{value}'" if value.isprintable() and "'" not in value else json.dumps(value)
    if isinstance(value, int) and value.bit_length() > 3 * _LONGEST:
        return "a very large number"
    if isinstance(value, list) and not fits(value, _LONGEST):
        return f"a list of {count(len(value), 'element')}"
    if isinstance(value, dict) and not fits(value, _LONGEST):
        return f"an object with {count(len(value), 'key')}"
    return to_text(value)


def keys_text(keys: list[str]) -> str:
    """As in "with the keys amount and customer"."""
    if not keys:
        return "no keys"
    return f"the key{'s' if len(keys) > 1 else ''} {listing([*map(key_text, keys[:12]), *keys[12:]])}"


def key_text(key: str | int) -> str:
    return f"({value_text(key)})" if len(str(key)) > _LONGEST else path_text((key,))


def shape_text(value: Json) -> str:
    """What a value is, without its content."""
    if isinstance(value, list):
        return f"a list of {count(len(value), 'element')}" if value else "an empty list"
    return "an empty object" if value == {} else kind_of(value)


def sentence(text: str) -> str:
    """Start with a capital, unless the first word is a name that someone chose."""
    return text[0].upper() + text[1:] if text.startswith(("the ", "this ", "a ", "an ")) else text
