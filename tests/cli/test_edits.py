"""Publishing a file over an edit, locally and against a server."""

import contextlib

import pytest

import whyflow
from tests.cli.servers import Server
from tests.cli.support import call, data, write

TEXT = "name: edited\nsteps:\n  - id: a\n    set: 1\n"


@pytest.mark.parametrize("where", ["local", "server"])
@pytest.mark.parametrize("joins_a_project", [False, True])
def test_publish_keeps_an_edit_unless_told_to_drop_it(home, tmp_path, monkeypatch, where, joins_a_project):
    with contextlib.ExitStack() as stack:
        if where == "server":
            server = stack.enter_context(Server(tmp_path / "server", services=["web"]))
            monkeypatch.setenv("WHYFLOW_SERVER", server.url)
            monkeypatch.setenv("WHYFLOW_TOKEN", server.token())
        engine = server.engine if where == "server" else stack.enter_context(whyflow.Engine(home))
        call("publish", file := write(TEXT))
        engine.publish(f"edited@{engine.save_edit('edited', TEXT.replace('1', '2'), 'Two', by='maria')}")
        if joins_a_project:
            write("project: shop\ninclude: ['*.yaml']\n", "whyflow.yaml")
        refusal = data("publish", file, code=2)["error"]
        assert refusal["code"] == "edits_dropped" and "maria (Two)" in refusal["message"]
        assert "--drop-edits" in refusal["hint"] and engine.version("edited")["version"] == 2
        assert "an edit of v1" in call("versions", "edited").stdout
        call("publish", file, "--drop-edits")
        assert engine.version("edited")["text"] == TEXT


def test_the_retry_on_an_edits_failure_card_does_not_go_back_to_the_older_file(home):
    def failing(word):
        return TEXT.replace("set: 1", "set: ${{ `{}`." + word + " }}")

    def retried():
        assert run.failure["command"] == f"whyflow retry {run.id} --version latest"
        return engine.retry(run.id, version="latest").failure["cause"]

    call("publish", write(failing("file")))
    with whyflow.Engine(home) as engine:
        engine.publish(f"edited@{engine.save_edit('edited', failing('edit'), 'One')}")
        run = engine.run("edited")
        draft = engine.save_edit("edited", failing("next"), "Two")
        assert "edit" in retried()
        engine.publish(f"edited@{draft}")
        assert "next" in retried()
        write(failing("fixed"))
        assert "fixed" in retried()
