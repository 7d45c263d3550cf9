import contextlib

import pytest

from tests.plugins.scheduler.rig import Rig


@pytest.fixture
def rig(tmp_path):
    with contextlib.closing(Rig(tmp_path, None)) as rig:
        yield rig


@pytest.fixture(params=["sqlite", "postgres"])
def any_rig(request, tmp_path):
    database = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    with contextlib.closing(Rig(tmp_path, database)) as rig:
        yield rig
