import pytest

import whyflow
from tests.plugins.bash.support import Bench
from tests.postgres_server import postgres_server, postgres_url  # noqa: F401


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "work").mkdir()
    with whyflow.Engine(home=tmp_path / "home") as engine:
        yield Bench(engine, tmp_path / "work")
