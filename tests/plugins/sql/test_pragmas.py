"""SQLite's pragmas take effect or are refused."""

import pytest

import whyflow

REBUILD = """CREATE TABLE new (id integer PRIMARY KEY, name text); INSERT INTO new SELECT id, NULL FROM cust;
    DROP TABLE cust; ALTER TABLE new RENAME TO cust"""


@pytest.fixture
def shop(sqlite):
    sqlite.ask("CREATE TABLE cust (id integer PRIMARY KEY)")
    sqlite.ask("CREATE TABLE orders (cust REFERENCES cust ON DELETE CASCADE)")
    sqlite.ask("INSERT INTO cust VALUES (1)")
    sqlite.ask("INSERT INTO orders VALUES (1), (99)")
    return sqlite


@pytest.mark.parametrize(
    "script",
    ["PRAGMA foreign_keys=OFF; {}; PRAGMA foreign_keys=ON", "pragma main.\"Foreign_Keys\"('0'); {}"],
)
def test_a_table_is_rebuilt_without_a_cascade(shop, script):
    shop.output(execute=script.format(REBUILD))
    assert (shop.ask("SELECT cust FROM orders"), shop.ask("SELECT name FROM cust")) == ([1, 99], [None])
    shop.output(execute="DELETE FROM cust")
    assert shop.ask("SELECT cust FROM orders") == [99]


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("PRAGMA foreign_keys=OFF; DELETE FROM cust", "sql_error"),
        ("PRAGMA foreign_keys=OFF; DROP TABLE cust; CREATE TABLE cust (id int)", "sql_error"),
        (f"PRAGMA foreign_key=OFF; {REBUILD}", "statement_invalid"),
    ],
)
def test_references_are_not_broken(shop, script, code):
    run = shop.run(execute=script)
    assert (run.failure["code"], shop.ledger(run)) == (code, ["failed"])
    assert shop.ask("SELECT id FROM cust JOIN orders ON cust = id") == [1]


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM sales; PRAGMA foreign_keys=OFF; DROP TABLE cust",
        "PRAGMA foreign_keys=OFF; DELETE FROM sales; PRAGMA foreign_keys=ON; DELETE FROM cust",
        "PRAGMA foreign_keys=OFF",
        "PRAGMA foreign_keys=maybe; DROP TABLE cust",
        "PRAGMA journal_mode=truncate",
        "PRAGMA page_size=512",
        "PRAGMA auto_vacuum(1)",
        "PRAGMA encoding='UTF-16'",
    ],
)
def test_one_that_would_be_ignored_is_refused(shop, script):
    with pytest.raises(whyflow.Invalid) as raised:
        shop.run(execute=script)
    assert [each.code for each in raised.value.problems] == ["statement_invalid"]
    assert shop.tool("execute", statement=script).failure["code"] == "statement_invalid"


def test_others_work(sqlite):
    sqlite.output(execute="PRAGMA foreign_keys=ON; PRAGMA user_version=3")
    assert sqlite.output(query="PRAGMA user_version") == [{"user_version": 3}]
    assert sqlite.output(query="PRAGMA journal_mode") == [{"journal_mode": "delete"}]
