"""Real agents against a mock model. `make test-coder` runs this with no network but loopback."""

import contextlib
import json
import socket
import subprocess
import sys
import time

import pytest

from tests.environments import ROOT
from tests.plugins.coder.mock_model import MockModel
from tests.waiting import until

INSTALLED = ROOT / ".agents/node_modules"
MODEL = "claude-sonnet-4-5"

pytestmark = pytest.mark.timeout(600)


def claude(url):
    off = (
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_AUTOUPDATER",
    )
    return {
        "command": str(INSTALLED / ".bin/claude-agent-acp"),
        "env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_MODEL": MODEL, **dict.fromkeys(off, "1")},
        "home_files": {
            ".claude/settings.json": json.dumps({"permissions": {"defaultMode": "default", "ask": ["Bash"]}})
        },
    }


def opencode(url):
    settings = {
        "model": f"anthropic/{MODEL}",
        "enabled_providers": ["anthropic"],
        "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
        "permission": {"bash": "ask"},
        "share": "disabled",
    }
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    env = {f"OPENCODE_DISABLE_{each}": "1" for each in off} | {
        "OPENCODE_PURE": "1",
        "npm_config_offline": "true",
    }
    return {
        "command": [str(INSTALLED / "opencode-linux-x64/bin/opencode"), "acp"],
        "env": env | {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)},
    }


@pytest.fixture
def model():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this through make test-coder."
    with contextlib.closing(MockModel()) as started:
        yield started


@pytest.fixture(params=[claude, opencode])
def connection(request, model, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "sk-only-for-the-mock")
    return {
        "type": "acp",
        "keys": {"ANTHROPIC_API_KEY": ["${{ secrets.MODEL_KEY }}"]},
        **request.param(model.url),
    }


def workflow(shop, connection, **config):
    return shop.file([], top={"connections": {"agent": connection}}, step={"retry": 1}, **config)


def test_it_edits_a_file_is_killed_and_goes_on(shop, model, connection):
    code = "import sys, whyflow; e = whyflow.Engine(sys.argv[1]); print(e.run(e.load(sys.argv[2])).failure)"
    with subprocess.Popen(
        [sys.executable, "-c", code, shop.folder / "home", workflow(shop, connection)]
    ) as engine:
        try:
            until(lambda: model.stalled.is_set() or engine.poll() is not None, 300)
            run = shop.engine.get("last")
            assert (engine.poll(), shop.text(run)) == (None, "one\ntwo\n")
            until(lambda: any(each["role"] == "tool" for each in shop.messages(run)))
            # An agent saves its session in the background.
            time.sleep(2)
        finally:
            engine.kill()
    until(lambda: not shop.left_running(run))
    model.go_on.set()
    run = shop.engine.resume(run.id)
    assert run.status == "succeeded", run.failure
    assert (run.output["answer"], run.output["files"]) == ("Both lines are there.", ["a.txt"])
    assert (shop.text(run), shop.remarks(run)) == ("one\ntwo\nthree\n", "It goes on in its earlier session.")
    assert sum(each["role"] == "tool" for each in shop.messages(run)) == 2
    assert run.summary["cost_usd"] > 0


def test_each_command_waits_for_approval_across_a_restart(shop, model, connection):
    model.go_on.set()
    run = shop.run(workflow(shop, connection, needs_approval=["execute"]))
    for text in ("one\n", "one\ntwo\n"):
        assert (run.status, shop.text(run), shop.left_running(run)) == ("waiting", text, []), run.failure
        shop.restart()
        run = shop.engine.approve(run.id)
    assert (run.status, shop.text(run)) == ("succeeded", "one\ntwo\nthree\n"), run.failure
    assert "starts over" not in shop.remarks(run)
