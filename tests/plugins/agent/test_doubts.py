"""Writes whose answer doesn't say whether they were made."""

import json

import pytest

import whyflow
from tests.plugins.agent.model_server import call
from tests.plugins.agent.support import output
from tests.plugins.http_toolkit.support import QUICK, Handler, Server, raw, reply, serving
from whyflow_agent.mcp_config import McpConfig
from whyflow_agent.mcp_connection import McpConnection

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "bank", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]},
}


def error(code, request=None):
    return reply(200, {"jsonrpc": "2.0", "id": request, "error": {"code": code, "message": "Oops"}})


class Bank(Handler):
    """Speaks just enough MCP, and gives the server's answers to calls of its tool."""

    def do_POST(self):
        self.close_connection = True
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if message["method"] == "tools/call":
            self.server.requests.append(message)
            answer = self.server.answers[0]
        elif message["method"] in RESULTS:
            answer = reply(200, {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS[message["method"]]})
        else:
            answer = error(-32601, message["id"]) if "id" in message else reply(202)
        answer(self)

    def do_GET(self):
        reply(405)(self)

    def end_headers(self):
        self.send_header("Connection", "close")
        super().end_headers()


@pytest.fixture
def bank():
    server = Server()
    server.RequestHandlerClass = Bank
    with serving(server):
        yield server


def pay(rig, bank, **step):
    steps = [{"id": "work", "tool": {"name": "bank.pay"}, **step}]
    return rig.run(connections={"bank": {"type": "mcp", "url": bank.url}}, top={"steps": steps})


def in_doubt(rig, run):
    return ([wait["kind"] for wait in run.waiting], rig.effects(run)) == (["in_doubt"], ["in_doubt"])


def dies_after_taking_it(handler):
    handler.server.shutdown()
    handler.server.socket.close()
    raw(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\nid: 1\nretry: 1\ndata:\n\n")(handler)


UNCLEAR = {
    **{str(status): reply(status) for status in (502, 504, 520, 524)},
    "cut off": raw(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{"),
    "a relay's timeout": error(-32001),
    "can't be resumed": dies_after_taking_it,
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_an_mcp_write_with_an_unclear_answer_is_in_doubt(rig, bank, case):
    bank.will(UNCLEAR[case])
    assert in_doubt(rig, pay(rig, bank, retry=QUICK))
    assert len(bank.requests) == 1


@pytest.mark.parametrize("answer", [reply(500), reply(503), error(-32603)], ids=["500", "503", "internal"])
def test_an_mcp_server_error_is_a_doubt_with_a_business_key(rig, bank, answer):
    bank.will(answer)
    assert rig.effects(pay(rig, bank)) == ["failed"]
    assert in_doubt(rig, pay(rig, bank, idempotency_key="pay:1", retry=QUICK))
    assert len(bank.requests) == 2


@pytest.mark.parametrize("answer", [reply(429), reply(503, retry_after=0)], ids=["429", "503"])
def test_an_mcp_write_that_is_turned_away_is_tried_again(rig, bank, answer):
    bank.will(answer)
    assert rig.effects(pay(rig, bank, idempotency_key="pay:1")) == ["failed"]
    assert len(bank.requests) == 3


def test_an_mcp_tool_sends_no_key(bank, tmp_path):
    connection = McpConnection(McpConfig(url=bank.url), whyflow.Surroundings("bank", tmp_path, {}, 1000))
    try:
        assert [tool.sends_key for tool in connection.tools()] == [False]
    finally:
        connection.close()


def agent_pays(rig, model, server, **api):
    model.plays(call("api__pay"), "Done")
    api |= {"type": "http", "base_url": server.url, "tools": {"pay": {"method": "POST", "path": "/"}}}
    return rig.engine.approve(rig.run(connections={"api": api}, tools=["api.pay"]).id)


@pytest.mark.parametrize("status", [520, 524])
def test_an_agents_http_write_that_a_gateway_lost_is_in_doubt(rig, model, status):
    with serving(Server()) as server:
        server.will(reply(status))
        assert in_doubt(rig, agent_pays(rig, model, server))
    assert (len(server.requests), len(model.seen)) == (1, 1)


def test_the_model_is_told_that_a_write_arrived_whose_result_is_lost(rig, model):
    with serving(Server()) as server:
        server.will(reply(504))
        assert output(rig.engine.resolve(agent_pays(rig, model, server).id, choice="done")) == "Done"
    assert model.seen[-1].results == ["The call succeeded, and has no result to show."]


def test_an_agents_idempotent_write_is_tried_again_with_its_key(rig, model):
    with serving(Server()) as server:
        server.will(reply(524), reply())
        assert output(agent_pays(rig, model, server, idempotency_header="X-Once")) == "Done"
    first, second = (each.headers["x-once"] for each in server.requests)
    assert first and first == second
