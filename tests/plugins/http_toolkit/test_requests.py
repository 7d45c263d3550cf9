"""What leaves: addresses, queries, headers and bodies."""

import json
import subprocess
import sys

import pytest

from tests.plugins.http_toolkit.support import code, ledger, output, reply

VALUE = "${{ inputs.v }}"


def test_a_scalar_is_the_url_and_the_call_is_logged(flows, server):
    server.will(reply(200, {"n": 1}, X_Custom="Yes"))
    report = flows.run({"http": f"{server.url}/a"})
    result, [call] = output(report), report["calls"]
    assert (result["status"], result["body"], result["headers"]["x-custom"]) == (200, {"n": 1}, "Yes")
    assert (call["method"], call["url"], call["status"], call["sent"]) == (
        "GET",
        f"{server.url}/a",
        200,
        True,
    )
    assert (call["response"], report["effects"]) == ({"n": 1}, [])


@pytest.mark.parametrize(
    ("value", "sent"),
    [("../admin", "..%2Fadmin"), ("a?b=c#d", "a%3Fb%3Dc%23d"), ("50%2F é", "50%252F%20%C3%A9"), (7, "7")],
)
def test_a_value_stays_in_its_segment(flows, server, value, sent):
    steps = [
        {"http": f"{server.url}/x/{VALUE}/y?q={VALUE}"},
        {"http": {"connection": "api", "path": f"/x/{VALUE}"}},
        {"http": {"connection": "api", "path": VALUE}},
    ]
    output(flows.run(*steps, api={"base_url": f"{server.url}/v1/"}, given={"v": value}))
    assert [each.path for each in server.requests] == [
        f"/x/{sent}/y?q={sent}",
        f"/v1/x/{sent}",
        f"/v1/{sent}",
    ]


@pytest.mark.parametrize(("path", "value"), [(VALUE, ".."), (VALUE, "."), (VALUE, ""), (f".{VALUE}/b", ".")])
def test_a_value_that_would_select_another_path_is_not_sent(flows, server, path, value):
    report = flows.http({"url": f"{server.url}/users/{path}", "method": "DELETE"}, given={"v": value})
    assert (code(report), ledger(report), server.requests) == ("config_invalid", ["failed"], [])
    assert report["calls"][0]["sent"] is False


@pytest.mark.parametrize("method", ["DELETE", "patch"])
@pytest.mark.parametrize("value", [None, []])
def test_a_change_does_not_go_out_without_its_filter(flows, server, method, value):
    report = flows.http({"url": server.url, "method": method, "query": {"id": VALUE}}, given={"v": value})
    assert (code(report), ledger(report), server.requests) == ("config_invalid", ["failed"], [])


def test_a_template_that_opens_the_url_is_taken_as_it_is(flows, server):
    output(flows.http({"url": f"{VALUE}&c=3", "query": {"d": 4}}, given={"v": f"{server.url}/a/b?x=1"}))
    assert server.requests[0].path == "/a/b?x=1&c=3&d=4"


def test_query_adds_to_the_queries_of_path_and_base_url(flows, server):
    query = {"tag": ["a b", "c&d"], "on": True, "none": None, "where": {"a": 1}}
    output(flows.http({"path": "/p?own=1", "query": query}, api={"base_url": f"{server.url}/v1?version=2"}))
    assert (
        server.requests[0].path == "/v1/p?own=1&version=2&tag=a%20b&tag=c%26d&on=true&where=%7B%22a%22%3A1%7D"
    )


def test_unquoted_numbers_keep_their_spelling(flows, server):
    path = flows.folder / "flow.yaml"
    step = f"{{id: a, http: {{url: '{server.url}', query: {{v: [1.10]}}, headers: {{X-V: 1.10}}}}}}"
    path.write_text(f"name: flow\nsteps: [{step}]")
    flows.engine.run(flows.engine.load(path))
    assert (server.requests[0].path, server.requests[0].headers["x-v"]) == ("/?v=1.10", "1.10")


@pytest.mark.parametrize(
    ("config", "media_type", "content"),
    [
        ({"json": {"a": [1, None]}}, "application/json", b'{"a":[1,null]}'),
        ({"json": False}, "application/json", b"false"),
        ({"json": {}, "headers": {"Content-Type": "application/x+json"}}, "application/x+json", b"{}"),
        ({"form": {"a": "b&c", "n": [1, 2]}}, "application/x-www-form-urlencoded", b"a=b%26c&n=1&n=2"),
        ({"body": "é\n"}, "text/plain; charset=utf-8", "é\n".encode()),
        ({"body": {"base64": "AP8="}}, "application/octet-stream", b"\x00\xff"),
        ({}, None, b""),
    ],
)
def test_bodies(flows, server, config, media_type, content):
    report = flows.http({"url": server.url, "method": "post", **config})
    [seen] = server.requests
    assert (seen.method, seen.headers["content-type"], seen.body) == ("POST", media_type, content)
    assert ledger(report) == ["done"]


def test_headers_are_merged_in_any_case_and_never_stored(flows, server):
    api = {"base_url": server.url, "headers": {"X-A": "connection", "X-B": "kept"}}
    report = flows.http({"headers": {"x-a": "${{ upper('private-words') }}", "X-None": None}}, api=api)
    sent = server.requests[0].headers
    assert (sent.get_all("x-a"), sent["x-b"], sent["x-none"]) == (["PRIVATE-WORDS"], "kept", None)
    assert b"PRIVATE-WORDS" not in flows.stored() + json.dumps(report).encode()


def test_a_line_break_in_a_header_is_not_sent(flows, server):
    report = flows.http({"url": server.url, "headers": {"X-A": VALUE}}, given={"v": "a\r\nX-Admin: 1"})
    assert (code(report), server.requests) == ("config_invalid", [])
    assert "x-a holds a line break" in report["failure"]["cause"]


@pytest.mark.parametrize(
    "url", ["", "example", "file:///x", "http://", "http://127.0.0.1:99999", "http://[x"]
)
def test_a_bad_address_from_a_template_is_not_in_doubt(flows, url):
    report = flows.http({"url": VALUE, "method": "POST"}, given={"v": url})
    assert (code(report), ledger(report)) == ("config_invalid", ["failed"])


def test_a_connection_takes_a_whole_url_only_at_its_own_origin(flows, server, other):
    api = {"base_url": f"{server.url}/v1", "auth": {"bearer": "${{ 'token-123' }}"}}
    output(flows.http({"url": VALUE}, api=api, given={"v": f"{server.url}/page/2"}))
    assert server.requests[0].headers["authorization"] == "Bearer token-123"
    for elsewhere in (other.url, f"{server.url}@{other.url.removeprefix('http://')}", ""):
        assert code(flows.http({"url": VALUE}, api=api, given={"v": elsewhere})) == "config_invalid"
    assert (len(server.requests), other.requests) == (1, [])


def test_cookies_are_neither_passed_on_nor_shown(flows, server):
    server.will(
        reply(302, location="/b", set_cookie="sid=cookie-value"), reply(set_cookie="sid=cookie-value")
    )
    step = {"http": {"connection": "api", "path": "/a"}}
    report = flows.run(step, step, api={"base_url": server.url})
    assert [each.headers["cookie"] for each in server.requests] == [None] * 3
    assert output(report)["headers"]["set-cookie"] == "***"


def test_the_proxy_of_the_environment_is_used(flows, server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    output(flows.http({"url": f"{server.url}/a"}))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    output(flows.http({"url": f"{server.url}/b"}))
    assert [each.path for each in other.requests + server.requests] == [f"{server.url}/a", "/b"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"method": "GET"}, "has no address"),
        ({"url": "example.com/a"}, "not a valid http or https address"),
        ({"path": "/a"}, "needs a connection"),
        ({"url": "http://a.test", "path": "/a"}, "not both"),
        ({"connection": "api", "path": "https://a.test/b"}, "can't be a whole address"),
        ({"url": "http://a.test", "method": "PSOT"}, "Did you mean POST?"),
        ({"url": "http://a.test", "json": {}}, "Add method: POST"),
        ({"url": "http://a.test", "method": "PUT", "json": {}, "form": {}}, "json and form"),
        ({"url": "http://a.test", "method": "PUT", "body": {"a": 1}}, "as json"),
        ({"url": "http://a.test", "headers": {"Content-Length": "1"}}, "follows from the body"),
        ({"url": "http://a.test", "headers": {"a b": "1"}}, "name of a header"),
        ({"url": "http://a.test", "ok_status": [4040]}, "not an HTTP status"),
    ],
)
def test_mistakes_are_found_by_the_check(flows, config, words):
    [problem] = flows.problems({"http": config}, api={"base_url": "http://a.test"})
    assert words in problem


def test_checking_does_not_import_the_http_library(flows):
    path = flows.write(
        {"http": "http://a.test"}, {"http": {"connection": "api"}}, api={"base_url": "http://a.test"}
    )
    script = "import sys, whyflow; whyflow.Engine(sys.argv[1]).load(sys.argv[2]); print(*sys.modules)"
    found = subprocess.check_output(
        [sys.executable, "-c", script, flows.engine.home, path], text=True
    ).split()
    assert "whyflow_http_toolkit" in found
    assert not {"httpx2", "referencing"} & set(found)


def test_a_test_run_needs_no_secret_and_sends_nothing(flows, server):
    api = {"base_url": "${{ secrets.NOT_SET_URL }}", "auth": {"bearer": "${{ secrets.NOT_SET_TOKEN }}"}}
    steps = [{"http": {"connection": "api", "method": "POST"}}, {"http": server.url, "mock": {"status": 200}}]
    report = flows.engine.report(
        flows.engine.run(flows.engine.load(flows.write(*steps, api=api)), test=True).id
    )
    assert (output(report), ledger(report), server.requests) == ({"status": 200}, ["simulated"], [])


@pytest.mark.parametrize(
    ("config", "words"),
    [({"body": '{"to": "${{ run.id }}"}'}, "isn't escaped"), ({"json": '[{"to": 1}]'}, "one quoted string")],
)
def test_json_typed_as_text_is_refused(flows, config, words):
    [problem] = flows.problems({"http": {"url": "http://a.test", "method": "POST", **config}})
    assert words in problem


def test_json_text_with_escaped_values_is_sent(flows, server):
    config = {"url": server.url, "method": "POST", "body": '{"to": ${{ to_json(inputs.to) }} }'}
    output(flows.http(config, given={"to": 'O"Brien'}))
    assert server.requests[0].body == b'{"to": "O\\"Brien" }'
