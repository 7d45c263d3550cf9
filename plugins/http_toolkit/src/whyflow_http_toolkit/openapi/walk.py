"""From a document's paths to operations."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

import attrs

import whyflow
from whyflow import Json
from whyflow_http_toolkit.addresses import origin
from whyflow_http_toolkit.messages import FORM, essence, is_json
from whyflow_http_toolkit.openapi.document import Document, Unusable
from whyflow_http_toolkit.openapi.schemas import BYTES, Schemas, is_binary, unique
from whyflow_http_toolkit.operations import PLACEHOLDER, Operation, Parameter, Payload

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_USUAL_STYLES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form"}
# OpenAPI says to ignore the first three as parameters, and the last follows from the body.
_NO_PARAMETERS = ("accept", "content-type", "authorization", "content-length")
_FORMS = (FORM, "multipart/form-data")


@attrs.frozen
class Api:
    """`server` is the document's first one, if that is a whole address."""

    operations: tuple[Operation, ...] = ()
    server: str | None = None


@functools.lru_cache(maxsize=8)
def read_api(text: str) -> Api:
    """Raises Unusable. Only what requests need is read, so a fault elsewhere in the document does no harm."""
    try:
        document = Document(text)
        walk = _Walk(document)
        operations = tuple(walk.operations())
    except RecursionError:
        raise Unusable("it is nested too deeply.") from None
    if not operations:
        raise Unusable("it has no operations under paths.")
    _check_schemas(operations, walk.schemas.definitions)
    return Api(operations, _server(document.root))


class _Walk:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.schemas = Schemas(document)
        self._names: set[str] = set()

    def operations(self) -> Iterator[Operation]:
        for path, entry in self._document.object(self._document.root.get("paths"), "paths").items():
            item = {} if path.startswith("x-") else self._document.object(entry, f"the path {path}")
            for method in (key for key in item if key in _METHODS):
                try:
                    yield self._operation(method, path, item)
                except Unusable as error:
                    raise Unusable(f"in {method.upper()} {path}, {error.message}", error.hint) from None

    def _operation(self, method: str, path: str, item: Json) -> Operation:
        written = self._document.object(item[method], "the operation")
        used: set[str] = set()
        payload = self._payload(written.get("requestBody"), used)
        parameters, taken = [], {"body"} if payload else set()
        for (place, name), each in self._declared(path, item, written).items():
            argument = unique(f"{place}_{name}" if name in taken else name, taken)
            taken.add(argument)
            parameters.append(self._parameter(argument, name, place, each, used))
        texts = (written.get(key) for key in ("summary", "description"))
        description = "\n\n".join(dict.fromkeys(text.strip() for text in texts if isinstance(text, str)))
        name = self._name(str(written.get("operationId") or ""), f"{method} {path}")
        definitions = self.schemas.reachable(used)
        return Operation(name, method.upper(), path, description, tuple(parameters), payload, definitions)

    def _name(self, operation_id: str, fallback: str) -> str:
        """In the characters that both `CONNECTION.TOOL` and the model providers take."""
        words = ("_".join(re.findall(r"[A-Za-z0-9_-]+", text)) for text in (operation_id, fallback))
        name = unique(next(filter(None, words)), self._names)
        self._names.add(name)
        return name

    def _declared(self, path: str, item: Json, operation: Json) -> dict[tuple[str, str], Json]:
        """By place and name, with the path's first. The operation's own replace those of its path."""
        found: dict[tuple[str, str], Json] = {("path", name): {} for name in PLACEHOLDER.findall(path)}
        for entries in (item.get("parameters") or [], operation.get("parameters") or []):
            if not isinstance(entries, list):
                raise Unusable("parameters is not a list.")
            for entry in entries:
                each = self._document.object(entry, "a parameter")
                place, name = str(each.get("in")), each.get("name")
                if place not in _USUAL_STYLES or not isinstance(name, str | int):
                    raise Unusable(
                        "a parameter lacks a name, or is not in the path, query, header or cookie."
                    )
                ignored = place == "header" and str(name).lower() in _NO_PARAMETERS
                if not ignored and (place != "path" or (place, str(name)) in found):
                    found[place, str(name)] = each
        return found

    def _parameter(self, argument: str, name: str, place: str, written: Json, used: set[str]) -> Parameter:
        style, explode = _style(written, _USUAL_STYLES[place])
        media_type, media = self._media(written)
        schema = _described(self.schemas.convert(media.get("schema", written.get("schema")), used), written)
        required = place == "path" or written.get("required") is True
        style = "json" if is_json(media_type) else style
        return Parameter(argument, name, place, schema, required, style, explode)

    def _payload(self, entry: Json, used: set[str]) -> Payload | None:
        written = self._document.object(entry, "requestBody")
        media_type, media = self._media(written)
        if not media_type:
            return None
        shape = self._document.resolve(media.get("schema"))
        if "*" in media_type and not is_binary(shape):
            media_type = "application/json"
        structured = is_json(media_type) or essence(media_type) in _FORMS
        schema = self.schemas.convert(media.get("schema"), used) if structured else BYTES
        encodings = self._document.object(media.get("encoding"), "encoding")
        styles = {
            name: _style(each, "form")
            for name, each in encodings.items()
            if isinstance(each, dict) and each.keys() & {"style", "explode"}
        }
        files = frozenset(self._files(shape) if essence(media_type) == "multipart/form-data" else ())
        return Payload(
            media_type, _described(schema, written), written.get("required") is True, styles, files
        )

    def _media(self, written: Json) -> tuple[str, Json]:
        """The media type to send: JSON, else a form, else the first."""
        content = self._document.object(written.get("content"), "content")
        if not content:
            return "", {}
        best = min(content, key=_preference)
        if not (best.isascii() and best.isprintable()):
            raise Unusable(f"{best!r} is not a media type.")
        return best, self._document.object(content[best], best)

    def _files(self, shape: Json) -> Iterator[str]:
        properties = shape.get("properties") if isinstance(shape, dict) else None
        for name, entry in properties.items() if isinstance(properties, dict) else ():
            each = self._document.resolve(entry)
            if is_binary(each) or (
                isinstance(each, dict) and is_binary(self._document.resolve(each.get("items")))
            ):
                yield name


def _preference(media_type: str) -> tuple[bool, ...]:
    kind = essence(media_type)
    return kind != "application/json", "*" in kind, not is_json(kind), kind not in _FORMS


def _style(written: Json, usual: str) -> tuple[str, bool]:
    style = str(written.get("style", usual))
    return style, bool(written.get("explode", style == "form"))


def _described(schema: Json, written: Json) -> Json:
    """A schema with what its parameter or request body says about it, which models go by."""
    if not isinstance(schema, dict):
        return schema
    description = (
        {"description": written["description"]} if isinstance(written.get("description"), str) else {}
    )
    return schema | description | ({"examples": [written["example"]]} if "example" in written else {})


def _check_schemas(operations: tuple[Operation, ...], definitions: dict[str, Json]) -> None:
    # All at once first: operations share definitions, and compiling them for each would be quadratic.
    bare = [attrs.evolve(each, definitions={}).schema() for each in operations]
    if whyflow.schema_error({"anyOf": bare, "$defs": definitions}) is None:
        return
    for each in operations:
        if error := whyflow.schema_error(each.schema()):
            raise Unusable(f"in {each.method} {each.path}, a schema is not valid: {error}")


def _server(root: Json) -> str | None:
    servers = root.get("servers")
    first = servers[0] if isinstance(servers, list) and servers else None
    if not isinstance(first, dict):
        return None
    address, variables = str(first.get("url")), first.get("variables")
    for name, variable in variables.items() if isinstance(variables, dict) else ():
        if isinstance(variable, dict) and "default" in variable:
            address = address.replace(f"{{{name}}}", str(variable["default"]))
    return address if origin(address) and "{" not in address else None
