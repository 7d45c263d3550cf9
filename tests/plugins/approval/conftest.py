import pytest

import whyflow
from tests.plugins.bash.support import Bench


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "work").mkdir()
    with whyflow.Engine(home=tmp_path / "home") as engine:
        yield Bench(engine, tmp_path / "work")
