from __future__ import annotations

from typing import Literal

import attrs
import pytest

from whyflow.configs import describe, in_parts, json_schema, structure, unrecorded
from whyflow.contracts.connectors import Connection, Tool
from whyflow.contracts.fields import Duration, field
from whyflow.expressions import Text
from whyflow.failures import Failure
from whyflow.schemas import faults
from whyflow.values import Json


class Api(Connection):
    type = "api"


class Other(Connection):
    type = "other"


class Links:
    def connection(self, name):
        if name == "locked":
            raise Failure("secret_missing", "TOKEN is not set.")
        return Api() if name == "api" else Other()

    def tool(self, name):
        return Tool(name, print)


@attrs.frozen
class Bearer:
    bearer: str


@attrs.frozen
class Basic:
    user: str
    password: str


@attrs.frozen
class Request:
    url: str = field(doc="Where to.", in_parts=True)
    method: Literal["GET", "POST"] = "GET"
    headers: dict[str, str] = field(attrs.Factory(dict), recorded=False)
    body: Json = None
    tries: int = attrs.field(default=1, validator=attrs.validators.gt(0))
    weight: float = 1.0
    follow: bool = False
    wait: Duration | None = field(90.0)
    keys: str | list[str] | None = None
    port: int | str = 80
    auth: Bearer | Basic | None = None
    via: Connection | None = field(None, connection_types=("api",))
    exact: Api | None = None
    tools: tuple[Tool, ...] = ()
    from_: str = ""
    then: Request | None = None

    def __attrs_post_init__(self):
        if self.body and self.method == "GET":
            raise ValueError("A GET has no body")


def build(**value):
    return structure(Request, {"url": "u"} | value, Links())


def test_values_become_their_types():
    request = build(
        wait="1m", tries=2.0, weight=2, auth={"user": "u", "password": 1}, then={"url": "v"}, **{"from": "me"}
    )
    assert request == Request(
        "u", wait=60, tries=2, weight=2, auth=Basic("u", "1"), from_="me", then=Request("v")
    )
    assert (type(request.tries), type(request.weight)) == (int, float)


def test_numbers_become_text_only_where_no_number_is_taken():
    request = build(headers={"a": 1.5, "b": True}, keys=7, port=7)
    assert (request.headers, request.keys, request.port) == ({"a": "1.5", "b": "true"}, "7", 7)


def test_text_keeps_its_parts():
    text = Text.of([("a", False), ("b", True)])
    assert build(url=text).url is text


def test_json_fields_are_copies_but_a_json_config_is_not():
    body = {"a": [1]}
    build(method="POST", body=body).body["a"].append(2)
    assert body == {"a": [1]}
    assert structure(Json, body, Links()) is body


def test_names_are_linked():
    request = build(via="api", exact="api", tools=["api.get"])
    assert (type(request.via), type(request.exact), request.tools[0].name) == (Api, Api, "api.get")


def test_a_failure_of_the_links_passes_through():
    with pytest.raises(Failure, match="TOKEN") as raised:
        build(via="locked")
    assert raised.value.code == "secret_missing"


@pytest.mark.parametrize(
    ("value", "path", "message"),
    [
        ({"tries": "3"}, ("tries",), "tries must be a whole number, not text."),
        ({"tries": True}, ("tries",), "tries must be a whole number, not a boolean."),
        ({"tries": 1.5}, ("tries",), "tries must be a whole number."),
        ({"tries": 0}, ("tries",), "'tries' must be > 0: 0."),
        ({"weight": 10**400}, ("weight",), "weight must be smaller."),
        ({"follow": "false"}, ("follow",), "follow must be true or false, not text."),
        ({"url": None}, ("url",), "url must be text, but it has no value."),
        ({"method": "PUT"}, ("method",), "method must be GET or POST."),
        ({"headers": {"a b": []}}, ("headers", "a b"), 'headers."a b" must be text, not a list.'),
        ({"wait": 5}, ("wait",), "wait: 5 is not a duration."),
        ({"keys": {}}, ("keys",), "keys must be text or a list of texts, not a mapping."),
        ({"tools": "ab"}, ("tools",), "tools must be a list of tool names, not text."),
        ({"auth": {"user": "u", "pasword": "p"}}, ("auth", "pasword"), "auth has no key pasword."),
        ({"then": {}}, ("then",), "then needs the key url."),
        ({"then": {"url": "v", "body": 1}}, ("then",), "A GET has no body."),
        ({"via": "db"}, ("via",), "The connection db is of the type other, and this needs api."),
        ({"exact": "db"}, ("exact",), "The connection db is of the type other, and this needs another."),
        ({"x": 1, "y": 2}, ("x",), "The config has no key x.\nThe config has no key y."),
    ],
)
def test_faults_are_worded_and_placed(value, path, message):
    with pytest.raises(Failure) as raised:
        build(**value)
    failure = raised.value
    assert (failure.code, failure.sent, failure.retry) == ("config_invalid", False, "never")
    assert (failure.field, failure.message) == (path, message)


def test_a_class_describes_itself():
    fields = {each.pop("name"): each for each in describe(Request)}
    assert fields["url"] == {"type": "text", "required": True, "default": None, "doc": "Where to."}
    assert fields["wait"] == {"type": "a duration", "required": False, "default": "1m30s", "doc": ""}
    assert (in_parts(Request), unrecorded(Request)) == ({"url"}, {"headers"})
    assert (describe(Json), in_parts(Json), json_schema(Json)) == ([], set(), {})


def test_the_schema_takes_templates_only_when_asked():
    value = {"url": "u", "tries": "${{ inputs.n }}", "wait": "1h30m", "then": {"url": "v"}}
    assert [fault.path for fault in faults(json_schema(Request), value)] == [("tries",)]
    assert faults(json_schema(Request, templates=True), value) == []


@attrs.frozen
class Flat:
    name: str = attrs.field(validator=attrs.validators.min_len(1))
    count: int = 0
    share: float = 0.0
    from_: str = ""


def test_a_flat_config_is_converted_and_checked_like_any_other():
    assert structure(Flat, {"name": "a", "count": 2, "share": 0.5}, Links()) == Flat("a", 2, 0.5)
    converted = structure(Flat, {"name": 7, "count": 2.0, "share": 1, "from": "b"}, Links())
    assert repr(converted) == repr(Flat("7", 2, 1.0, "b"))
    for faulty in ({"name": ""}, {"name": "a", "count": True}, {"name": "a", "count": 10**309}, {"count": 1}):
        with pytest.raises(Failure) as raised:
            structure(Flat, faulty, Links())
        assert raised.value.code == "config_invalid"
