"""An error says what is wrong, and holds no row's value."""

import pytest

SSN = "078-05-1120"


@pytest.fixture
def fails():
    def cause(db, statement):
        db.ask(
            "CREATE TABLE cust (id int, ssn text UNIQUE, salary int CONSTRAINT cap CHECK (salary < 99999))"
        )
        db.ask(f"""INSERT INTO cust VALUES (1, '{SSN}', 87654), (2, 'id" {SSN}', 1)""")
        run = db.run(execute=statement)
        shown = repr([run.failure, db.kit.engine.step_report(run.id, "node"), db.kit.engine.effects(run.id)])
        assert run.failure["code"] == "sql_error"
        assert [each for each in (SSN, "87654", "175308") if each in shown] == []
        return run.failure["cause"]

    return cause


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("UPDATE cust SET salary = salary * 2", "cap"),
        ("UPDATE cust SET ssn = (SELECT ssn FROM cust WHERE id = 1)", "ssn"),
        ("SELECT nosuch FROM cust", "nosuch"),
        ("SELECT id FROM cust WHERE ORDER BY 1", '"ORDER"'),
    ],
)
def test_on_both(db, fails, statement, said):
    assert said in fails(db, statement)


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("SELECT ssn::int FROM cust", "invalid input syntax for type integer: ***"),
        ("SELECT ssn::int FROM cust WHERE id = 2", "integer: ***"),
        ("SELECT salary::text::smallint FROM cust", "value *** is out of range for type smallint"),
        ("SELECT make_date(2000, salary, 1) FROM cust", "out of range"),
        ("SELECT ssn::json FROM cust", "type json"),
        ("SELECT ssn::regclass FROM cust", "relation *** does not exist"),
        ("ALTER TABLE cust ALTER ssn TYPE varchar(5)", "varying(5)"),
        ("DO $$ BEGIN RAISE 'bad %', (SELECT ssn FROM cust LIMIT 1); END $$", "line 1 at RAISE: error P0001"),
        ("DO $$ BEGIN RAISE 'too late'; END $$", "too late"),
        ("SELECT salry FROM cust", "cust.salary"),
        ("SELECT ssn,, id FROM cust", "LINE 1"),
    ],
)
def test_on_postgres(postgres, fails, statement, said):
    assert said in fails(postgres, statement)


@pytest.mark.parametrize(
    "statement", ["SELECT json_extract('{}', ssn) FROM cust", "SELECT ssn || x'ff' AS a FROM cust"]
)
def test_on_sqlite(sqlite, fails, statement):
    assert "***" in fails(sqlite, statement)
