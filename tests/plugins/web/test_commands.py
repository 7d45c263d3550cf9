import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner

import whyflow
import whyflow_cli
from whyflow.testing import FakeClock
from whyflow_web.tokens import Tokens


def command(*words):
    return CliRunner().invoke(whyflow_cli.main, words)


def test_a_token_is_printed_once_and_stored_as_a_hash(tmp_path):
    [token] = command("token", "create", "ci", "--role", "operator", "--project", "shop").stdout.splitlines()
    with whyflow.Engine() as engine:
        assert Tokens(engine).bearer(token).projects == ("shop",)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())
    assert b"operator" in stored and token.encode() not in stored
    [listed] = json.loads(command("token", "list", "--json").stdout)
    assert listed.keys() == {"name", "role", "projects", "created_at"}
    assert command("token", "list").stdout.split()[:2] == ["ci", "operator"]
    assert json.loads(command("token", "revoke", "ci", "--json").stdout)["name"] == "ci"
    assert json.loads(command("token", "list", "--json").stdout) == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["create", "ci", "--role", "admin"], "already a token"),
        (["create", "a\x1b[2J", "--role", "admin"], "can't be the name"),
        (["create", "b", "--role", "admin", "--project", ""], "can't be the name"),
        (["create", "b"], "--role"),
        (["revoke", "nobody"], "no token named"),
    ],
)
def test_mistakes_are_refused(words, said):
    command("token", "create", "ci", "--role", "viewer")
    result = command("token", *words)
    assert (result.exit_code, result.stdout) == (2, "") and said in result.stderr


def test_logins_and_sessions_run_out():
    clock = FakeClock()
    with whyflow.Engine(clock=clock) as engine:
        tokens = Tokens(engine)
        late, session = tokens.new_login(), tokens.session_from_login(tokens.new_login())
        clock.advance("1h")
        assert tokens.session_from_login(late) is None and tokens.session(session).role == "admin"
        clock.advance("7d")
        assert tokens.session(session) is None


def test_a_busy_port_is_a_clear_refusal():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with whyflow.Engine(settings={"port": port}) as engine, pytest.raises(whyflow.Refused) as refused:
            engine.serve(["web"])
    assert f"Port {port}" in refused.value.message and "--port" in refused.value.hint


def test_serve_prints_an_address_that_logs_in_and_stops_on_a_signal():
    words = [Path(sys.executable).with_name("whyflow"), "serve", "--only", "web", "--port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            with httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
                landed = client.get(address).url
                assert client.get(landed.join("/api/v1/me")).json()["role"] == "admin"
        finally:
            server.terminate()
        assert address.startswith("http://127.0.0.1:") and "code" not in str(landed)
        assert address.partition("code=")[2] not in server.stderr.read()
    assert server.returncode == 0


def test_loading_the_plugin_imports_no_server():
    code = "import sys, whyflow_web; print(sorted({'click', 'fastapi', 'uvicorn'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
