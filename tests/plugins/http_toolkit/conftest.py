import json

import attrs
import pytest

from tests.plugins.http_toolkit.support import Flows, Server, serving
from whyflow_http_toolkit import connection, node


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def flows(tmp_path, monkeypatch):
    """The default retry keeps its number of attempts, but pauses for a millisecond rather than seconds."""
    quick = attrs.evolve(connection.RETRY, delay=0.001)
    monkeypatch.setattr(connection, "RETRY", quick)
    monkeypatch.setattr(node, "NODE_TYPE", attrs.evolve(node.NODE_TYPE, retry=quick))
    made = Flows(tmp_path)
    with made.engine:
        yield made


@pytest.fixture
def server():
    with serving(Server()) as started:
        yield started


@pytest.fixture
def api(flows, server):
    def hold(content, **more):
        (flows.folder / "api.yaml").write_text(content if isinstance(content, str) else json.dumps(content))
        return {"base_url": server.url, "openapi": "api.yaml", **more}

    return hold


@pytest.fixture
def other():
    with serving(Server()) as started:
        yield started
