"""Numbers with more digits than SQLite has."""

import json

import pytest

import whyflow
from tests.plugins.sql.conftest import CONNECTIONS

THIRD = "33.33333333333333333333"
LONG = [THIRD, "0.30000000000000004", "9" * 25]


def run(db, digits, **config):
    sql = {"connection": "db", **config, "params": {"n": "${{ inputs.n }}"}}
    flow = {"name": "flow", "inputs": {"n": {}}, "connections": CONNECTIONS}
    flow |= {"steps": [{"id": "a", "sql": sql}], "output": "${{ steps.a.output }}"}
    return db.kit.run(json.dumps(flow), {"n": whyflow.parse_json(digits)})


@pytest.mark.parametrize("digits", [THIRD, "1" + "0" * 24 + "1"])
def test_a_long_number_compares_as_a_number(db, digits):
    db.ask("INSERT INTO sales VALUES ('small', 2), ('big', 1e30)")
    above = run(db, digits, query="SELECT ref FROM sales GROUP BY ref HAVING sum(amount) > :n")
    assert above.output == [{"ref": "big"}]
    renamed = "SELECT count(*) AS n FROM (SELECT abs(amount) AS ref FROM sales) s WHERE ref > :n"
    assert run(db, digits, query=renamed).output == [{"n": 1}]
    run(db, digits, execute="DELETE FROM sales WHERE abs(amount) < :n")
    assert db.refs() == ["big"]


@pytest.mark.parametrize("digits", LONG)
@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO sales VALUES (:n, 1)",
        'INSERT INTO "sales" (amount, "ref") VALUES (abs(1), NULL), (round(1, 0), :n)',
        "INSERT INTO sales SELECT CAST(:n AS TEXT), 1",
        "UPDATE sales SET ref = :n WHERE abs(amount) < :n",
        "UPDATE sales SET ref = '' || :n WHERE amount = 0",
    ],
)
def test_a_text_column_keeps_every_digit(db, statement, digits):
    db.ask("INSERT INTO sales VALUES (NULL, 0), (NULL, 1e30)")
    assert run(db, digits, execute=statement).status == "succeeded"
    assert [each for each in db.refs() if each] == [digits]


@pytest.mark.parametrize("test", ["ref = :n", ":n = s.ref", "s.ref IN ('a', :n)", "NOT ref <> :n"])
def test_a_text_column_is_searched_by_every_digit(sqlite, test):
    sqlite.ask(f"INSERT INTO sales VALUES ('{'9' * 25}', 1), ('{'9' * 24}8', 2)")
    assert run(sqlite, "9" * 25, query=f"SELECT amount FROM sales s WHERE {test}").output == [{"amount": 1}]


@pytest.mark.parametrize("digits", LONG)
@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO sales SELECT :n, 1",
        "INSERT INTO sales VALUES (coalesce(:n, 0), 1)",
        "INSERT INTO inbox VALUES (:n)",
        "CREATE TEMP TABLE kept (a text); INSERT INTO kept SELECT :n",
    ],
)
def test_digits_are_not_lost_on_the_way_to_a_text_column(sqlite, statement, digits):
    sqlite.ask("CREATE VIEW inbox AS SELECT 1 AS n")
    sqlite.ask("CREATE TRIGGER t INSTEAD OF INSERT ON inbox BEGIN INSERT INTO sales VALUES (NEW.n, 1); END")
    failure = run(sqlite, digits, execute=statement).failure
    assert (failure["code"], "AS TEXT" in failure["fix"], sqlite.refs()) == ("params_invalid", True, [])


def test_a_column_without_a_type_takes_only_what_a_float_holds(sqlite):
    sqlite.ask("CREATE TABLE loose (a, b text)")
    insert = "INSERT INTO loose VALUES (:n, '0.3')"
    assert run(sqlite, THIRD, execute=insert).failure["code"] == "params_invalid"
    run(sqlite, "0.30000000000000004", execute=insert)
    assert sqlite.ask("SELECT a FROM loose") == [0.1 + 0.2]


@pytest.mark.parametrize("given", [f"[{'9' * 25}]", f'[{{"amount": {THIRD}}}]'])
def test_a_list_with_a_long_number_is_not_rounded_by_json_each(sqlite, given):
    refused = run(sqlite, given, execute="INSERT INTO sales SELECT value, 1 FROM json_each(:n)")
    assert (refused.failure["code"], sqlite.refs()) == ("params_invalid", [])
    assert run(sqlite, given, execute="INSERT INTO sales VALUES (:n, 1)").status == "succeeded"
    assert sqlite.refs() == [given.replace(" ", "")]
