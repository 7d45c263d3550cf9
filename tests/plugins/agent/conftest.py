import pytest

from tests.plugins.agent.model_server import ModelServer
from tests.plugins.agent.support import Rig


@pytest.fixture
def model():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def protocol():
    return "openai"


@pytest.fixture
def rig(tmp_path, model, protocol):
    rig = Rig(tmp_path, model, protocol)
    yield rig
    rig.engine.close()
