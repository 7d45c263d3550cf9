"""Where a token may go."""

import pytest

import whyflow
from tests.cli.servers import listener
from tests.cli.support import call, data
from tests.plugins.web.world import free_port
from whyflow_cli.remote.addresses import Server, checked_token, choose_server, parse_address, tie

PROD, OTHER = "https://flows.example.com", "https://other.example.com"
NO_RUNS = 200, {}, b'{"result": []}'


def code_of(function, *arguments):
    with pytest.raises(whyflow.Refused) as caught:
        function(*arguments)
    return caught.value.code


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("HTTPS://Flows.Example.com:443/", PROD),
        ("https://flows.example.com:8443", f"{PROD}:8443"),
        (" http://[::1]:8642\n", "http://[::1]:8642"),
    ],
)
def test_a_server_has_one_spelling(typed, address):
    assert parse_address(typed, "It") == address


@pytest.mark.parametrize(
    "typed",
    [
        "flows.example.com",
        "ftp://flows.example.com",
        "http://localhost@example.com",
        "https://ada:hunter2@example.com",
        "http://localhost\\.example.com",
        "http://example.com#localhost",
        "https://example.com/flows",
        "https://example.com:99999",
        "https://example.com:0",
        "https://exämple.com",
        "https://",
        "http://[:::]",
        "http://127.0.0.999",
    ],
)
def test_anything_else_is_no_address(typed):
    assert code_of(parse_address, typed, "It") == "bad_server"


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1:8642", "127.8.9.1", "[::1]:8642"])
def test_plain_http_is_for_this_machine(host):
    assert checked_token("wf_a\n", Server(f"http://{host}"), ()) == "wf_a"


@pytest.mark.parametrize(
    "host", ["example.com", "192.0.2.1", "localhost.example.com", "127.0.0.1.example.com"]
)
def test_no_tie_lets_a_token_go_over_plain_http_to_another_machine(host):
    address = f"http://{host}"
    assert code_of(checked_token, "wf_a", Server(address), [tie("wf_a", address)]) == "insecure_server"


def test_a_tie_is_for_one_token_and_one_server():
    in_file = choose_server(None, None, PROD)
    assert checked_token("wf_a", in_file, [tie("wf_a", PROD)]) == "wf_a"
    for ties in ([], [tie("wf_b", PROD)], [tie("wf_a", OTHER)], [tie("wf_a", f"{PROD}:8443")]):
        assert code_of(checked_token, "wf_a", in_file, ties) == "untrusted_server"


def test_a_server_that_the_user_names_needs_no_tie():
    assert choose_server(PROD, OTHER, OTHER) == choose_server(None, f"{PROD}/", PROD) == Server(PROD)
    assert checked_token("wf_a", Server(PROD), ()) == "wf_a"
    assert code_of(choose_server, None, PROD, OTHER) == "bad_server"


@pytest.mark.parametrize("token", [None, "", "wf_a\r\nHost: x", "wf_ä"])
def test_what_is_no_token_is_not_sent(token):
    assert code_of(checked_token, token, Server(PROD), ()) == "unauthorized"


@pytest.fixture
def token(home, monkeypatch):
    monkeypatch.setenv("WHYFLOW_TOKEN", "wf_secret")


def refusal(*words):
    return data(*words, code=2)["error"]["code"]


def test_a_token_follows_no_redirect_and_no_proxy(token, monkeypatch):
    with (
        listener(lambda *_: NO_RUNS) as other,
        listener(lambda *_: (307, {"Location": f"{other.url}/api/cli/runs"}, b"")) as server,
    ):
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert refusal("runs", "--server", server.url) == "bad_server"
    assert (len(server.seen), other.seen) == (1, [])


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ((200, {}, b"<html>\xff"), "bad_server"),
        ((200, {}, b'{"refusal": 3}'), "bad_server"),
        ((404, {}, b"[]"), "bad_server"),
        ((413, {}, b""), "too_large"),
        ((500, {}, b""), "server_error"),
    ],
)
def test_an_answer_that_is_not_whyflows_is_a_clear_refusal(token, answer, code):
    with listener(lambda *_: answer) as server:
        assert refusal("--server", server.url, "runs") == code


def test_a_server_that_is_down_is_refused_and_files_are_checked_without_it(token, monkeypatch):
    monkeypatch.setenv("WHYFLOW_SERVER", f"http://127.0.0.1:{free_port()}")
    assert refusal("runs") == "server_unreachable"
    monkeypatch.delenv("WHYFLOW_TOKEN")
    assert refusal("runs") == "unauthorized"
    for words in ("init", "check hello.yaml", "test hello.yaml", "runs --server local"):
        call(*words.split())


def test_what_needs_the_servers_machine_is_refused(token, monkeypatch):
    assert refusal("runs", "--server", "") == "usage"
    assert "own machine" in call("serve", "--server", PROD, code=2).stderr
    assert refusal("--server", PROD, "token", "list") == "not_on_server"
    monkeypatch.setenv("WHYFLOW_SERVER", PROD)
    assert refusal("token", "list") == "not_on_server"
    assert data("--server", "local", "token", "list") == []


def test_a_step_does_not_inherit_the_token(token):
    with open("flow.yaml", "w") as file:
        file.write(
            "name: a\nsteps: [{id: a, bash: 'echo ${WHYFLOW_TOKEN-none}'}]\noutput: ${{ steps.a.output }}"
        )
    assert call("run", "flow.yaml").stdout == "none\n"
