"""Bytes and artifacts."""

import pytest

from tests.plugins.sql.conftest import CONNECTIONS

DATA = {"base64": "AP8="}
INSERT = "INSERT INTO files VALUES (:b)"


@pytest.fixture
def files(db):
    db.ask(f"CREATE TABLE files (b {'blob' if db.outside.name == 'sqlite' else 'bytea'})")
    return db


def store(db, value):
    (file := db.kit.folder / "a.bin").write_bytes(b"\0\xff")
    config = {"connection": "db", "execute": INSERT, "params": {"b": value}}
    return db.kit.run_node("sql", config, connections=CONNECTIONS, files={"a": file})


def test_bytes_survive_a_round_trip(files):
    store(files, DATA)
    rows = files.output(query="SELECT b FROM files WHERE b = :b", params={"b": DATA})
    files.output(execute=INSERT, params=rows)
    assert (rows, files.ask("SELECT b FROM files")) == ([{"b": DATA}], [b"\0\xff"] * 2)


def test_an_artifact_gives_its_bytes(files):
    store(files, "${{ inputs.a }}")
    assert files.ask("SELECT b FROM files") == [b"\0\xff"]


@pytest.mark.parametrize(
    "value",
    [{"base64": "no!"}, ["${{ inputs.a }}"], {"name": "a", "size": 1, "type": "a/b", "hash": "sha256:0"}],
)
def test_what_cannot_give_bytes_is_refused(files, value):
    run = store(files, value)
    assert (run.failure["code"], files.ledger(run)) == ("params_invalid", ["failed"])


def test_a_list_of_bytes_is_searched_or_refused(files):
    store(files, DATA)
    is_sqlite = files.outside.name == "sqlite"
    among = "IN (SELECT value FROM json_each(:all))" if is_sqlite else "= ANY(:all)"
    run = files.run(query=f"SELECT b FROM files WHERE b {among}", params={"all": [DATA]})
    assert run.failure["code"] == "params_invalid" if is_sqlite else run.output == [{"b": DATA}]
