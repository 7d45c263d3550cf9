"""Every operation of some public documents, against what a separate reading of each document expects."""

import functools
import json
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from tests.plugins.http_toolkit.support import output

FOLDER = Path(__file__).parents[3].parent / "shared" / "conformance" / "openapi"
OPERATIONS = {"link-example": 6, "petstore-expanded": 4, "swagger-petstore": 19, "tictactoe": 3, "uspto": 3}


def resolved(root, value):
    if "$ref" not in value:
        return value
    return resolved(root, functools.reduce(dict.get, value["$ref"].split("/")[1:], root))


def sample(root, schema):
    schema = resolved(root, schema)
    if "enum" in schema:
        return schema["enum"][-1]
    if schema["type"] == "array":
        return [sample(root, schema["items"])] * 2
    if schema["type"] == "object":
        return {name: sample(root, each) for name, each in schema["properties"].items()}
    return {"string": "a b/c&d", "integer": 2, "boolean": True}[schema["type"]]


def texts(value):
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def cases(root):
    for path, item in root["paths"].items():
        for method in item.keys() & {"get", "put", "post", "delete"}:
            operation = item[method]
            declared = [
                resolved(root, each) for each in item.get("parameters", []) + operation.get("parameters", [])
            ]
            given = {place: {} for place in ("path", "query", "header")}
            for each in declared:
                given[each["in"]][each["name"]] = sample(root, each["schema"])
            content = operation.get("requestBody", {}).get("content", {})
            media_type = next(iter(content), None)
            body = {"body": sample(root, content[media_type]["schema"])} if content else {}
            yield operation["operationId"].replace(" ", "_"), method.upper(), path, given, media_type, body


@pytest.mark.skipif(not FOLDER.is_dir(), reason="the public OpenAPI documents are not beside the checkout")
@pytest.mark.parametrize("name", OPERATIONS)
def test_every_operation_sends_what_its_document_describes(flows, server, name):
    shutil.copy(FOLDER / f"{name}.yaml", flows.folder / "api.yaml")
    expected = list(cases(yaml.safe_load((flows.folder / "api.yaml").read_text())))
    api = {"base_url": f"{server.url}/base", "openapi": "api.yaml"}
    effects = {tool: "read" if method == "GET" else "write" for tool, method, *_ in expected}
    assert {tool: found["effect"] for tool, found in flows.tools(api).items()} == effects
    assert len(expected) == OPERATIONS[name]

    steps = [
        {"tool": {"name": f"api.{tool}", "args": given["path"] | given["query"] | given["header"] | body}}
        for tool, _, _, given, _, body in expected
    ]
    output(flows.run(*steps, api=api))

    for seen, (_, method, path, given, media_type, body) in zip(server.requests, expected, strict=True):
        url = urlsplit(seen.path)
        spelled = {key: "2" if value == 2 else "a%20b%2Fc%26d" for key, value in given["path"].items()}
        assert (seen.method, url.path) == (method, "/base" + path.format(**spelled))
        assert parse_qs(url.query) == {key: texts(value) for key, value in given["query"].items()}
        assert {key: seen.headers[key] for key in given["header"]} == given["header"]
        assert seen.headers["content-type"] == media_type
        if media_type == "application/json":
            assert json.loads(seen.body) == body["body"]
        elif re.search("form", media_type or ""):
            assert parse_qs(seen.body.decode()) == {key: texts(value) for key, value in body["body"].items()}
        else:
            assert seen.body.decode() == body.get("body", "")
