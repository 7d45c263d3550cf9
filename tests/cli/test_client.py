"""Commands reach the engine through the `Client` protocol alone."""

import ast
import contextlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import whyflow
import whyflow_cli
from tests.cli.support import GATED, call, data, write
from whyflow_cli.client import Client
from whyflow_cli.remote.client import FOLLOWING, LOCAL, RemoteClient
from whyflow_web.cli_calls import CALLS

ROOT = Path(whyflow_cli.__file__).parent
MEMBERS = {name for name in vars(Client) if not name.startswith("_")}


def nodes():
    for path in ROOT.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path.relative_to(ROOT).as_posix(), node


def test_only_local_commands_and_connect_name_the_engine():
    naming = [
        file for file, node in nodes() if "Engine" in (getattr(node, "attr", ""), getattr(node, "name", ""))
    ]
    assert [file for file in naming if not file.startswith("local/")] == ["client.py"]


def test_the_protocol_asks_for_nothing_that_no_command_uses():
    used = {
        node.attr
        for _, node in nodes()
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("client", "self._client")
    }
    assert used == MEMBERS


@pytest.mark.parametrize("name", sorted(MEMBERS - LOCAL - set(vars(RemoteClient))))
def test_a_server_has_a_function_for_each_method(name):
    """Add it to the web plugin's `cli_calls`, with the same parameters less those about following."""
    ours = list(inspect.signature(getattr(Client, name)).parameters.values())[1:]
    theirs = list(CALLS[name].signature.parameters.values())[1:]

    def shape(parameters):
        return {each.name: each.default is each.empty for each in parameters if each.name not in FOLLOWING}

    assert shape(theirs) == shape(ours) | ({"files": True} if "inputs" in shape(ours) else {})


def test_a_local_command_imports_no_http_library(home):
    code = "import sys, whyflow_cli\ntry: whyflow_cli.main(['runs'])\nfinally: print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "whyflow_cli.where" in loaded
    assert not {"httpx2", "http.client", "whyflow_cli.remote"} & set(loaded)


def test_commands_work_with_a_client_that_is_no_engine(home, monkeypatch):
    real = whyflow.Engine

    @contextlib.contextmanager
    def stand_in(**options):
        with real(**options) as engine:
            yield type("StandIn", (), {name: getattr(engine, name) for name in MEMBERS})

    monkeypatch.setattr(whyflow, "Engine", stand_in)
    call("run", write(GATED), code=3)
    assert "Pay 250 EUR?" in call("pending").stdout
    assert call("approve", "last").stdout == "paid\n"
    assert [run["status"] for run in data("runs")] == ["succeeded"]
