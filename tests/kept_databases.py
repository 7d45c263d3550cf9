"""Fixtures that open the databases which releases have kept."""

import gzip
import shutil
from pathlib import Path

import psycopg
import pytest

from tests.fixtures.surroundings import KEY
from tests.fixtures.writing import open_engine
from whyflow.testing import FakeClock

FIXTURES = Path(__file__).parent / "fixtures"
STORED = sorted(FIXTURES.glob("*/*.gz"))


def store_of(path):
    return path.name.partition(".")[0]


def name_of(path):
    return f"{path.parent.name}-{store_of(path)}"


def written_by(release):
    """Runs a test on that release's databases alone."""
    paths = [path for path in STORED if path.parent.name == release]
    assert paths
    return pytest.mark.parametrize("kept", paths, ids=name_of)


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture(autouse=True)
def sent(tmp_path, monkeypatch):
    """Gives the lines that scripts have written since the database was opened."""
    (path := tmp_path / "sends").touch()
    monkeypatch.setenv("SENDS", str(path))
    monkeypatch.delenv("BROKEN", raising=False)
    return lambda: path.read_text().splitlines()


@pytest.fixture
def database(request, kept, tmp_path):
    """The address of a copy of `kept`, whose files are in the home folder."""
    if (files := kept.with_name(f"{store_of(kept)}.zip")).exists():
        shutil.unpack_archive(files, tmp_path)
    content = gzip.decompress(kept.read_bytes())
    if store_of(kept) == "sqlite":
        (tmp_path / "whyflow.db").write_bytes(content)
        return ""
    with psycopg.connect(url := request.getfixturevalue("postgres_url")) as connection:
        connection.execute(content)
    return url


@pytest.fixture
def engine(database, tmp_path, monkeypatch, clock):
    monkeypatch.setenv("WHYFLOW_KEY", KEY)
    with open_engine(home=tmp_path, database=database, clock=clock) as engine:
        yield engine


def runs_of(engine, *workflows):
    """Oldest first."""
    return [run for run in reversed(engine.runs(limit=1000)) if run["workflow"] in workflows]
