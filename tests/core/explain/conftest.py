import contextlib

import pytest

from tests.core.engine.bench import Bench


@pytest.fixture
def bench(tmp_path):
    """Reports are made from the journal alone, so one database is enough."""
    with contextlib.closing(Bench(tmp_path, None)) as bench:
        yield bench
