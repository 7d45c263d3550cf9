import json

import pytest

from tests.plugins.http_toolkit.support import code, in_doubt, ledger, output, raw, reply

TOOLS = {
    "getInvoice": {
        "description": "Fetch one invoice.",
        "path": "/invoices/{number}",
        "parameters": {"number": {"type": "string", "pattern": "^INV-"}, "lines": {"default": True}},
        "ok_status": 404,
    },
    "addNote": {
        "method": "POST",
        "path": "/invoices/{number}/notes",
        "parameters": {
            "text": {"type": "string"},
            "by": {"type": "object", "required": ["name"]},
            "due": {"type": "string", "required": False},
            "notify": {"type": "array", "in": "query"},
            "X-Trace": {"in": "header"},
        },
    },
    "search": {"method": "POST", "path": "/search", "effect": "read"},
    "remove": {"method": "DELETE", "path": "/invoices/{number}"},
}


@pytest.fixture
def api(server):
    return {"base_url": server.url, "tools": TOOLS}


def test_effects_follow_the_method_and_the_idempotency_header(flows, api):
    assert [tool["effect"] for tool in flows.tools(api).values()] == ["read", "write", "read", "write"]
    assert flows.tools(api | {"idempotency_header": "Key"})["remove"]["effect"] == "idempotent"


def test_a_read_sends_its_defaults_and_is_tried_again(flows, server, api):
    server.will(reply(500), reply(404))
    report = flows.tool("getInvoice", {"number": "INV-1/2"}, api=api)
    assert output(report)["status"] == 404
    assert [each.path for each in server.requests] == ["/invoices/INV-1%2F2?lines=true"] * 2


def test_each_parameter_goes_to_its_place(flows, server, api):
    arguments = {"number": 7, "text": "hi", "by": {"name": "a"}, "notify": ["x", "y"], "X-Trace": 1}
    assert ledger(flows.tool("addNote", arguments, api=api)) == ["done"]
    [seen] = server.requests
    assert (seen.path, seen.headers["x-trace"]) == ("/invoices/7/notes?notify=x&notify=y", "1")
    assert json.loads(seen.body) == {"text": "hi", "by": {"name": "a"}}


@pytest.mark.parametrize(
    ("name", "number"), [("getInvoice", "X-1"), ("getInvoice", None), ("remove", ".."), ("remove", "")]
)
def test_wrong_arguments_are_logged_as_not_sent(flows, server, api, name, number):
    step = {"tool": {"name": f"api.{name}", "args": {"number": "${{ inputs.v }}"}}}
    report = flows.run(step, api=api, given={"v": number})
    assert (code(report), report["calls"][0]["sent"], server.requests) == ("arguments_invalid", False, [])


def test_a_tools_unanswered_write_is_in_doubt(flows, server, api):
    server.will(raw())
    assert in_doubt(flows.tool("remove", {"number": 1}, api=api, retry=3))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("tools", "words"),
    [
        ({"a.b": {"path": "/"}}, "name of a tool"),
        ({"a": {"path": "/", "method": "GETT"}}, "Did you mean GET?"),
        ({"a": {"path": "http://b.test/"}}, "whole address"),
        ({"a": {"path": "/", "parameters": {"n": "string"}}}, "needs a JSON Schema"),
        ({"a": {"path": "/", "parameters": {"n": {"type": "strng"}}}}, "Did you mean string?"),
        ({"a": {"path": "/", "parameters": {"n": {"in": "qurey"}}}}, "Did you mean query?"),
        ({"a": {"path": "/", "parameters": {"n": {"in": "path"}}}}, "has no {n}"),
        ({"a": {"path": "/{n}", "parameters": {"n": {"in": "body"}}}}, "stands in the path"),
    ],
)
def test_mistakes_are_found_by_the_check(flows, tools, words):
    [problem] = flows.problems(api={"base_url": "http://a.test", "tools": tools})
    assert words in problem


def test_an_unknown_tool_is_found_by_the_check(flows, api):
    [problem] = flows.problems({"tool": {"name": "api.getInvoce"}}, api=api)
    assert "getInvoice" in problem


def test_a_tool_does_not_delete_without_its_filter(flows, server, api):
    api["tools"] = {
        "clear": {"method": "DELETE", "path": "/orders", "parameters": {"ids": {"type": "array"}}}
    }
    assert (code(flows.tool("clear", {"ids": []}, api=api)), server.requests) == ("arguments_invalid", [])
