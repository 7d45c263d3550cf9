import contextlib

import pytest

from tests.core.engine.bench import Bench


@pytest.fixture(params=["sqlite", "postgres"])
def bench(request, tmp_path):
    database = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    with contextlib.closing(Bench(tmp_path, database)) as bench:
        yield bench
