"""The JSON value that stands for a kept file. Its shape proves nothing: only a run's hold makes it open."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from whyflow import lazy
from whyflow.values import HIDDEN, Json, canonical, dig
from whyflow.workflow.definition import Workflow

_KEYS = frozenset({"name", "size", "type", "hash"})
_HASH = lazy.pattern("sha256:[0-9a-f]{64}")


def has_artifact_shape(value: Json) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() == _KEYS
        and type(value["size"]) is int
        and all(isinstance(value[key], str) for key in ("name", "type", "hash"))
        and _HASH.fullmatch(value["hash"]) is not None
    )


def shaped_in(value: Json) -> Iterator[Json]:
    """Whatever has the shape of an artifact, at any depth and in order."""
    if has_artifact_shape(value):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            if isinstance(each, dict | list):
                yield from shaped_in(each)


def replace_shaped(value: Json, replace: Callable[[Json], Json]) -> Json:
    if has_artifact_shape(value):
        return replace(value)
    if isinstance(value, dict):
        return {key: replace_shaped(each, replace) for key, each in value.items()}
    return [replace_shaped(each, replace) for each in value] if isinstance(value, list) else value


def as_shown(artifacts: list[Json], shown: Json) -> list[Json]:
    """The artifacts of a value, with those hidden that can't be seen in what is shown of it."""
    seen = set(map(canonical, shaped_in(shown)))
    return [each if canonical(each) in seen else HIDDEN for each in artifacts]


def by_name(earlier: Json, kept: Json) -> Json:
    """`earlier` with a list of artifacts added. What people see of a masked one is not a list."""
    if not isinstance(kept, list) or not isinstance(earlier, dict):
        return HIDDEN
    return earlier | {str(dig(each, ("name",))): each for each in kept}


def as_list(named: Json) -> Json:
    return list(named.values()) if isinstance(named, dict) else named


def takes_file(schema: Json) -> bool:
    return isinstance(schema, dict) and schema.get("format") == "file"


def file_inputs(workflow: Workflow) -> list[str]:
    """The inputs that take a file, or a list of files."""
    schemas = ((name, each.schema) for name, each in workflow.inputs.items())
    return [name for name, schema in schemas if takes_file(schema) or takes_file(dig(schema, ("items",)))]
