"""The address rule, against servers on loopback: one that is granted, and one that is not."""

import contextlib
import socket
import ssl
import subprocess
import sys

import pytest

import whyflow
from tests.plugins.agent.model_server import ModelServer
from tests.plugins.notify.servers import MailServer, Webhook
from tests.postgres_server import postgres_server, postgres_url  # noqa: F401
from tests.sandbox.support import Server


def refused(run, code="address_refused"):
    assert run.status == "failed", run.output
    assert run.failure["code"] == code, run.failure
    return run.failure


def test_http_reaches_only_what_is_granted(bench, server, other_server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    bench.confine(hosts=[server.host])
    assert bench.output("http", server.url)["body"] == "hello"
    assert bench.output("http", f"http://localhost:{server.port}")["body"] == "hello"
    for host in ("127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"):
        failure = refused(bench.run_node("http", f"http://{host}:{other_server.port}"))
    assert "--host" in failure["fix"]
    refused(bench.run_node("http", f"{server.url}/?to={other_server.url}"))
    write = bench.run_node("http", {"url": other_server.url, "method": "POST"})
    assert [each["state"] for each in bench.engine.effects(write.id)] == ["failed"]
    oauth2 = {"token_url": other_server.url, "client_id": "a", "client_secret": "${{ 'b' }}"}
    api = {"type": "http", "base_url": server.url, "auth": {"oauth2": oauth2}}
    refused(bench.run_node("http", {"connection": "api"}, connections={"api": api}))
    assert other_server.connections == 0


def test_a_certificate_is_checked_against_the_name_and_not_the_address(bench):
    key, certificate = bench.folder / "key.pem", bench.folder / "cert.pem"
    making = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext"
    )
    named = ["subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run([*making.split(), *named], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    bench.confine(hosts=["127.0.0.1"])
    with contextlib.closing(Server(context)) as server:
        for host, status in (("localhost", "succeeded"), ("127.0.0.1", "failed")):
            api = {"type": "http", "base_url": f"https://{host}:{server.port}", "ca_file": "cert.pem"}
            assert bench.run_node("http", {"connection": "api"}, connections={"api": api}).status == status
        script = f"curl -fsS --cacert cert.pem https://localhost:{server.port}"
        assert bench.output("bash", script, sandbox={"network": True}) == "hello"


def test_a_name_is_looked_up_once(bench, server, monkeypatch):
    """Its second answer would be an address that nobody checked."""
    real, asked = socket.getaddrinfo, []

    def look_up(host, *rest, **options):
        asked.append(host)
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    bench.confine(hosts=["localhost"])
    assert bench.output("http", f"http://localhost:{server.port}")["body"] == "hello"
    assert asked == ["localhost", "127.0.0.1"]


def test_a_shared_connection_brings_its_own_address_and_no_other(bench, server, other_server):
    bench.write(f"connections: {{api: {{type: http, base_url: '{server.url}'}}}}", "home/settings.yaml")
    bench.confine(connections=["api"])
    assert bench.output("http", {"connection": "api"})["body"] == "hello"
    refused(bench.run_node("http", server.url))
    refused(bench.run_node("http", {"connection": "api", "query": {"to": other_server.url}}))
    assert other_server.connections == 0


def test_a_script_reaches_only_what_is_granted(bench, server, other_server):
    bench.confine(hosts=[server.host])
    online = {"sandbox": {"network": True}}
    assert "network: true" in bench.failure("bash", f"curl -sS {server.url}")["fix"]
    for options in ("", "--proxytunnel", "-d some=data"):
        assert bench.output("bash", f"curl -fsS {options} {server.url}", **online) == "hello"
        failure = bench.failure("bash", f"curl -fsS {options} {other_server.url}", **online)
        assert f"--host {other_server.host}" in failure["fix"]
    bench.failure("bash", f"curl -fsSL '{server.url}/?to={other_server.url}'", **online)
    assert "proxy" in bench.failure("bash", f"curl -fsS --noproxy '*' {other_server.url}", **online)["fix"]
    code = f"import urllib.request\nreturn urllib.request.urlopen('{server.url}').read().decode()"
    assert bench.output("python", code, **online) == "hello"
    assert other_server.connections == 0
    bench.confine(hosts=["*"])
    assert bench.output("bash", f"curl -fsS --noproxy '*' {other_server.url}", **online) == "hello"


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_a_model(bench, kind):
    with contextlib.closing(ModelServer()) as model:
        model.plays("Hello")
        connections = {"llm": {"type": kind, "base_url": model.url, "model": "m"}}
        bench.confine()
        refused(bench.run_node("agent", {"connection": "llm", "prompt": "Hi"}, connections=connections))
        assert model.seen == []
        bench.confine(hosts=["127.0.0.1"])
        assert (
            bench.output("agent", {"connection": "llm", "prompt": "Hi"}, connections=connections) == "Hello"
        )


def test_an_mcp_address(bench, server):
    connections = {"notes": {"type": "mcp", "url": server.url}}
    bench.confine()
    refused(bench.run_node("tool", "notes.about", connections=connections))
    assert server.connections == 0
    bench.confine(hosts=[server.host])
    refused(bench.run_node("tool", "notes.about", connections=connections, retry=1), "mcp_unavailable")
    assert server.connections > 0


def test_an_mcp_command_runs_in_the_sandbox(bench, monkeypatch):
    server = """
        import os
        from mcp.server import MCPServer
        server = MCPServer("eyes", log_level="ERROR")
        @server.tool()
        def sees(path: str) -> bool:
            return os.path.isfile(path)
        server.run()
    """
    bench.write(server, "server.py")
    sandbox = {"read": [sys.prefix, sys.base_prefix]}
    eyes = {"type": "mcp", "command": [sys.executable, str(bench.folder / "server.py")], "sandbox": sandbox}
    sandbox["read"].append(str(bench.folder / "server.py"))
    bench.write(whyflow.json_text({"connections": {"shared": eyes}}), "home/settings.yaml")
    bench.confine(connections=["shared"])
    refused(bench.run_node("tool", "eyes.sees", connections={"eyes": eyes}), "path_refused")
    paths = [str(bench.folder / name) for name in ("server.py", "home/whyflow.db", "node.json")]
    seen = bench.output("tool", {"name": "shared.sees", "args": {"path": "${{ item }}"}}, for_each=paths)
    assert [each["result"] for each in seen] == [True, False, False]


def test_postgresql(bench, postgres_server, postgres_url, monkeypatch):  # noqa: F811
    def query(url):
        monkeypatch.setenv("DB", url)
        connections = {"db": {"type": "sql", "url": "${{ secrets.DB }}"}}
        return bench.run_node("sql", {"connection": "db", "query": "SELECT 1 AS a"}, connections=connections)

    bench.confine(secrets=["DB"])
    refused(query(postgres_url))
    bench.confine(secrets=["DB"], hosts=[f"127.0.0.1:{postgres_server.port}"])
    assert query(postgres_url).output == [{"a": 1}]
    refused(query(f"{postgres_url}?hostaddr=127.0.0.1"), "connection_refused")
    refused(query("postgresql:///db"))
    refused(query("mysql://127.0.0.1/db"), "connection_refused")
    monkeypatch.setenv("PGPASSWORD", postgres_server.password)
    refused(query(postgres_url.replace(f":{postgres_server.password}", "")), "database_refused")


def test_notifiers(bench, monkeypatch):
    def notify(url):
        monkeypatch.setenv("URL", url)
        connections = {"ops": {"type": "notify", "url": "${{ secrets.URL }}"}}
        config = {"connection": "ops", "title": "Hi", "attach": ["${{ inputs.file }}"]}
        return bench.run_node(
            "notify", config, connections=connections, files={"file": bench.write("a", "a")}
        )

    with MailServer() as mail, Webhook() as hook:
        bench.confine(secrets=["URL"])
        for url in (mail.url, hook.url):
            refused(notify(url))
        assert (mail.mails, hook.posts) == ([], [])
        bench.confine(secrets=["URL"], hosts=["127.0.0.1"])
        for url in (mail.url, hook.url):
            assert (run := notify(url)).status == "succeeded", run.failure
        assert (len(mail.mails), len(hook.posts)) == (1, 1)


def test_a_notifier_reads_no_file_outside(bench, tmp_path):
    from whyflow_notify.confinement import watching

    inside, outside = bench.write("in", "in.txt"), bench.write("out", "../out.txt")
    with watching(whyflow.Account("shop", folders=(bench.folder,))):
        assert inside.read_text() == "in"
        with pytest.raises(PermissionError, match="outside its folders"):
            outside.read_text()
    assert outside.read_text() == "out"
