"""Publishing a project to a server, and the page that leads there, typed as it stands."""

import contextlib
import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.cli.servers import Server, listener, relay
from tests.cli.support import call, data, write
from tests.environments import ROOT
from tests.plugins.http_toolkit.test_client_certificates import issue
from tests.plugins.web.world import free_port
from tests.test_docs import fences

ADDRESS = "https://flows.example.com"


def test_the_page_leads_from_a_repository_to_a_running_server(home, tmp_path):
    serving, starting, project, trying, job, running, going_back = (
        each.content for each in fences(ROOT / "docs/deploying.md")
    )
    issue(tmp_path, "proxy")
    tls, port = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), free_port()
    tls.load_cert_chain(tmp_path / "proxy.both")
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "SSL_CERT_FILE": str(tmp_path / "proxy.pem"),
        **{
            f"GIT_{who}_{what}": "ada@example.com"
            for who in ("AUTHOR", "COMMITTER")
            for what in ("NAME", "EMAIL")
        },
    }

    def sh(script, folder="shop", code=0, **more):
        words = ["bash", "-ec", script.replace(ADDRESS, proxy.url)]
        done = subprocess.run(words, cwd=folder, env=env | more, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout if code == 0 else done.stderr

    def push():
        """The job's own commands, in a checkout that is gone afterwards."""
        sh("git clone -q shop ci", ".")
        for step in yaml.safe_load(job.replace(ADDRESS, proxy.url))["jobs"]["whyflow"]["steps"]:
            if step.get("run", "").startswith("whyflow"):
                given = {k: ci if "secrets." in v else v for k, v in step.get("env", {}).items()}
                sh(step["run"], "ci", WHYFLOW_HOME=str(tmp_path / "ci-home"), **given)
        shutil.rmtree("ci")

    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(relay(lambda *_: (f"http://127.0.0.1:{port}", True), tls))
        script = serving.replace("whyflow serve", f"exec whyflow serve --port {port}").replace(
            ADDRESS, proxy.url
        )
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        server = stack.enter_context(subprocess.Popen(["bash", "-ec", script], env=env, **pipes))
        stack.callback(server.send_signal, signal.SIGTERM)
        ci, maria = server.stdout.readline().strip(), server.stdout.readline().strip()
        assert any("Open the inspector" in line for line in server.stderr)

        sh(starting, ".")
        write(project.replace(ADDRESS, proxy.url), "shop/whyflow.yaml")
        assert "Hello from dev, world!" in sh(trying)
        push()
        assert "Hello from prod, Ada!" in sh(running, WHYFLOW_TOKEN=maria)
        sh("echo 'echo Changed' > flows/greet.sh && git commit -qam 'Change the greeting'")
        push()
        printed = sh(going_back, WHYFLOW_TOKEN=maria)
        assert "+echo Changed" in printed and printed.endswith("Hello from prod, world!\n")
        assert sh("git rev-parse HEAD")[:7] in printed
        unknown = sh("whyflow runs --target prod", code=2, WHYFLOW_TOKEN=maria, SSL_CERT_FILE="")
        assert "certificate" in unknown.lower()


@pytest.fixture
def project(home):
    call("init", "--project")

    def aim_at(url):
        write(f"project: shop\nvars: {{stage: dev}}\ntargets:\n  prod: {{server: '{url}'}}", "whyflow.yaml")

    return aim_at


def test_a_token_goes_to_a_targets_server_only_once_they_are_tied(project, monkeypatch):
    monkeypatch.setenv("WHYFLOW_TOKEN", "wf_secret")
    no_runs = 200, {}, b'{"result": []}'
    with listener(lambda *_: no_runs) as ours, listener(lambda *_: no_runs) as theirs:
        project(ours.url)
        for command in ("runs", "publish", "run flows/hello.yaml"):
            assert data(*command.split(), "--target", "prod", code=2)["error"]["code"] == "untrusted_server"
        assert ours.seen == []
        call("trust", ours.url)
        call("runs", "--target", "prod")
        assert ours.seen[0][1]["Authorization"] == "Bearer wf_secret"
        project(theirs.url)
        write(f"WHYFLOW_SERVER={theirs.url}", ".env")
        call("runs", "--target", "prod", code=2)
        monkeypatch.setenv("WHYFLOW_SERVER", ours.url)
        assert data("runs", "--target", "prod", code=2)["error"]["code"] == "bad_server"
        monkeypatch.delenv("WHYFLOW_SERVER")
        project(ours.url)
        call("trust", ours.url, "--forget")
        call("runs", "--target", "prod", code=2)
    assert (len(ours.seen), theirs.seen) == (1, [])


def test_a_project_that_is_named_from_elsewhere_goes_to_its_own_server(project, monkeypatch):
    project(ADDRESS)
    monkeypatch.chdir("..")
    assert data("publish", "work", "--target", "prod", code=2)["error"]["code"] == "unauthorized"
    assert data("runs", "--target", "prod", code=2)["error"]["code"] == "no_project"


def test_only_an_admin_of_the_project_uploads_and_only_what_is_lacking(project, tmp_path, monkeypatch):
    (tmp_path / "server").mkdir()
    (tmp_path / "server/settings.yaml").write_text("limits: {project_size: 2MiB}")
    Path("model.bin").write_bytes(os.urandom(1 << 20))
    lost = set()

    def route(name, key):
        first = name == "publish_project" and key not in lost
        lost.add(key)
        return server.url, not first

    def publish(token, *more, code=0):
        monkeypatch.setenv("WHYFLOW_TOKEN", token)
        losing.sizes.clear()
        return data("publish", "--server", losing.url, *more, code=code), max(losing.sizes)

    with Server(tmp_path / "server") as server, relay(route) as losing:
        project(ADDRESS)
        for name, role, own in (("a", "publisher", "shop"), ("b", "admin", "other")):
            refused, sent = publish(server.token(role, own, name=name), code=2)
            assert refused["error"]["code"] == "not_allowed" and sent < 10_000
        admin = server.token("admin", "shop")
        assert not publish(admin, "--plan")[0]["published"] and server.engine.workflows() == []
        report, sent = publish(admin)
        assert [each["change"] for each in report["workflows"]] == ["new"] and sent > 1 << 20
        write("echo Changed", "flows/greet.sh")
        report, sent = publish(admin)
        assert [each["version"] for each in report["workflows"]] == [2] and sent < 10_000
        Path("more.bin").write_bytes(os.urandom(1 << 20))
        refused, sent = publish(admin, code=2)
        assert "2 MiB" in json.dumps(refused) and sent < 10_000
        assert len(server.engine.audit(actions=["publish"])) == 2
