"""Queries and writes, on real databases."""

import json
import sqlite3
import sys

import pytest

import whyflow

INSERT = "INSERT INTO sales (ref, amount) VALUES (:ref, :amount)"
ROWS = [{"ref": "a", "amount": 19.9, "unused": 1}, {"ref": "b'); DROP TABLE sales; --", "amount": 2}]


def test_rows_go_in_and_come_out_as_objects(db):
    assert db.output(execute=INSERT, params=ROWS) == {"rowcount": 2, "rows": []}
    run = db.run(query="SELECT * FROM sales WHERE amount > :least ORDER BY ref;", params={"least": 0})
    assert run.output == [{"ref": each["ref"], "amount": each["amount"]} for each in ROWS]
    assert db.ledger(run) == []


@pytest.mark.parametrize("join", [list, "; -- then\n".join])
def test_a_statement_without_values_runs_once(db, join):
    db.ask("INSERT INTO sales VALUES ('old', 1)")
    output = db.output(execute=join(["DELETE FROM sales", f"{INSERT} RETURNING amount"]), params=ROWS)
    assert output == {"rowcount": 3, "rows": [{"amount": 19.9}, {"amount": 2}]}
    assert len(db.refs()) == 2


def test_rows_are_counted_whatever_the_first_word(db):
    statement = "WITH new AS (SELECT 'a', 1) INSERT INTO sales SELECT * FROM new"
    assert db.output(execute=f"{statement}; -- and\nUPDATE sales SET amount = 2")["rowcount"] == 2


def test_an_empty_list_writes_nothing(db):
    assert (db.output(execute=INSERT, params=[])["rowcount"], db.refs()) == (0, [])


def test_a_fault_undoes_everything_and_is_not_tried_again(db):
    run = db.run(execute=["CREATE TABLE other (a int)", INSERT], params=[*ROWS, {"ref": "c", "amount": -1}])
    assert (run.failure["code"], db.ledger(run), db.refs()) == ("sql_error", ["failed"], [])
    assert len(db.kit.engine.step_report(run.id, "node")["attempts"]) == 1
    db.ask("CREATE TABLE other (a int)")


@pytest.mark.parametrize(
    "statement",
    ["DELETE FROM sales", "DROP TABLE sales", "WITH a AS (SELECT 1) DELETE FROM sales RETURNING *"],
)
def test_a_query_cannot_write(db, statement):
    db.ask("INSERT INTO sales VALUES ('a', 1)")
    assert (db.run(query=statement).failure["code"], db.refs()) == ("sql_error", ["a"])


def test_nor_can_a_function_that_a_query_calls(postgres):
    postgres.ask("CREATE FUNCTION add() RETURNS void LANGUAGE sql AS $$ INSERT INTO sales VALUES ('a', 1) $$")
    assert "Write execute" in postgres.run(query="SELECT add()").failure["fix"]
    assert postgres.refs() == []


def test_postgres_itself_refuses_a_statement_that_was_not_seen(postgres):
    postgres.ask(f"ALTER DATABASE {postgres.outside.url.database} SET standard_conforming_strings = off")
    run = postgres.tool(
        "query", statement="EXPLAIN SELECT '\\''; COMMIT; INSERT INTO sales VALUES (1, 1) --'"
    )
    assert "multiple commands" in run.failure["cause"]
    assert postgres.refs() == []


@pytest.mark.parametrize("statement", ["ATTACH '{}' AS other", "VACUUM INTO '{}'"])
def test_a_query_makes_no_file(sqlite, statement):
    file = sqlite.kit.folder / "other.db"
    assert (sqlite.run(query=statement.format(file)).status, file.exists()) == ("failed", False)


def test_colons_and_semicolons_in_quotes_and_comments_are_text(db):
    query = """SELECT 'a :b; 100% \\:c ''d'' \\' AS ":e;", /* :f; */ :g AS g -- :h;"""
    assert db.output(query=query, params={"g": "%s :i"}) == [{":e;": "a :b; 100% \\:c 'd' \\", "g": "%s :i"}]


@pytest.mark.parametrize(("refs", "found"), [(["a", "c"], [{"ref": "a"}]), ([], [])])
def test_a_list_can_be_searched(db, refs, found):
    db.ask("INSERT INTO sales VALUES ('a', 1), ('b', 1)")
    among = "IN (SELECT value FROM json_each(:refs))" if db.outside.name == "sqlite" else "= ANY(:refs)"
    assert db.output(query=f"SELECT ref FROM sales WHERE ref {among}", params={"refs": refs}) == found


def test_a_trigger_is_one_statement(sqlite):
    trigger = """CREATE TRIGGER twice AFTER INSERT ON sales BEGIN
        UPDATE sales SET ref = CASE WHEN 1 THEN 'b' END; INSERT INTO sales VALUES ('c', 1); END"""
    sqlite.output(execute=f"{trigger}; INSERT INTO sales VALUES ('a', 1);")
    assert sqlite.refs() == ["b", "c"]


def test_a_block_is_one_statement_on_postgres(postgres):
    block = "DO $do$ DECLARE n int:=1; BEGIN INSERT INTO sales VALUES ($$a;:b$$, n); END $do$"
    postgres.output(
        execute=f"/* a /* b */ ; */ {block}; INSERT INTO sales VALUES (E'\\';', :n::int)", params={"n": 1}
    )
    assert postgres.refs() == ["';", "a;:b"]


def test_the_types_of_postgres(postgres):
    digits = "12345678901234567.891"
    query = f"""SELECT {digits} AS n, date '2026-01-02' AS day, timestamp '2026-01-02 03:04' AS at,
        interval '1 month 2 hours' AS span, '\\x00ff'::bytea AS data, ARRAY[1.5] AS list,
        '{{"n": {digits}}}'::jsonb AS doc, :doc::jsonb AS given, 'a"\\' = ANY(:list) AS found"""
    [row] = postgres.output(query=query, params={"doc": {"a": [1]}, "list": ['a"\\', None]})
    assert whyflow.json_text([row.pop("n"), row.pop("doc")]) == f'[{digits},{{"n":{digits}}}]'
    assert row == {
        "day": "2026-01-02",
        "at": "2026-01-02T03:04:00",
        "span": "P1MT2H",
        "data": {"base64": "AP8="},
        "list": [1.5],
        "given": {"a": [1]},
        "found": True,
    }


def test_a_long_number_arrives_with_all_its_digits(db):
    numbers = ["12345678901234567.891", "123456789012345678901234567890"]
    db.kit.run(
        """
        name: flow
        inputs: {rows: {type: array}}
        connections: {db: {type: sql, url: "${{ secrets.SALES_URL }}"}}
        steps:
          - id: a
            sql:
              connection: db
              execute: INSERT INTO sales (ref) VALUES (:n)
              params: ${{ inputs.rows }}
        """,
        {"rows": [{"n": whyflow.parse_json(each)} for each in numbers]},
    )
    assert db.refs() == numbers


@pytest.mark.parametrize("digits", ["12345678901234567.891", "0.12345678901234567891", "9" * 25])
def test_sqlite_may_not_round_a_number_in_an_exact_column(sqlite, digits):
    def store(*statements):
        sql = {"connection": "db", "execute": statements, "params": {"n": "${{ inputs.n }}"}}
        flow = {"name": "flow", "inputs": {"n": {}}, "steps": [{"id": "a", "sql": sql}]}
        flow["connections"] = {"db": {"type": "sql", "url": "sqlite:///sales.db"}}
        return sqlite.kit.run(json.dumps(flow), {"n": whyflow.parse_json(digits)})

    first = "INSERT INTO sales VALUES ('a', 1)"
    for statement in ("INSERT INTO Sales VALUES ('b', :n)", "UPDATE sales SET amount = :n"):
        run = store(first, statement)
        assert (run.failure["code"], sqlite.ledger(run), sqlite.refs()) == ("params_invalid", ["failed"], [])
        assert "sales.amount" in run.failure["cause"]
    sqlite.ask('CREATE TABLE "all kinds" (id integer, exact text, near real)')
    assert store(*['INSERT INTO "all kinds" VALUES (1, :n, :n)'] * 2).status == "succeeded"
    assert sqlite.ask('SELECT exact FROM "all kinds"') == [digits] * 2


def test_rows_that_would_lose_data_are_refused(db):
    assert "Two columns" in db.run(query="SELECT 1 AS a, 2 AS a").failure["cause"]


def test_endless_rows_are_refused(db):
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT :wide AS a FROM n"
    assert db.run(query=query, params={"wide": "x" * 20_000}).failure["code"] == "limit_exceeded"


def test_a_timeout_rolls_back_and_leaves_no_doubt(db):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    run = db.run({"timeout": "1s"}, execute=[INSERT, endless], params=ROWS)
    assert (run.failure["code"], db.ledger(run), db.refs()) == ("timeout", ["failed"], [])
    assert len(db.kit.engine.step_report(run.id, "node")["attempts"]) == 1


def test_a_commit_that_is_refused_has_failed(db):
    db.ask("CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree DEFERRABLE INITIALLY DEFERRED)")
    run = db.run(execute="INSERT INTO tree VALUES (1, 2)")
    assert (run.failure["code"], db.ledger(run), db.ask("SELECT id FROM tree")) == (
        "sql_error",
        ["failed"],
        [],
    )


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("db.query", {"statement": "SELECT '${{ run.id }}'"}),
        ("db.execute", {"statement": "${{ run.id }}"}),
        ("db.${{ run.id }}", {"statement": "${{ run.id }}"}),
        ("db.execute", "${{ {statement: run.id} }}"),
    ],
)
def test_a_tool_step_takes_no_template_for_its_statement(whyflow_kit, name, args):
    connections = {"db": {"type": "sql", "url": "sqlite:///sales.db"}}
    with pytest.raises(whyflow.Invalid) as refusal:
        whyflow_kit.run_node("tool", {"name": name, "args": args}, connections=connections)
    assert [each.code for each in refusal.value.problems] == ["template_in_script"]


def test_a_tool_step_takes_templates_in_params(sqlite):
    run = sqlite.tool("query", statement="SELECT :id AS id", params={"id": "${{ run.id }}"})
    assert run.output == [{"id": run.id}]


def test_the_tools_are_a_read_and_a_write(db):
    written = db.tool("execute", statement=INSERT, params=ROWS[0])
    assert (written.output["rowcount"], db.ledger(written)) == (1, ["done"])
    assert db.tool("query", statement="SELECT ref FROM sales").output == [{"ref": "a"}]
    assert db.tool("query", statement="COMMIT; DELETE FROM sales").failure["code"] == "statement_invalid"


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"query": "SELECT '${{ run.id }}'"}, "template_in_script"),
        ({"execute": "${{ run.id }}"}, "template_in_script"),
        ({"execute": ["SELECT 1", "SELECT ${{ run.id }}"]}, "template_in_script"),
        ({"query": "SELECT 1", "execute": "SELECT 1"}, "config_invalid"),
        ({"query": "SELECT 1; SELECT 2"}, "statement_invalid"),
        ({"execute": "DELETE FROM sales; /**/ commit"}, "statement_invalid"),
        ({"execute": "-- nothing"}, "statement_invalid"),
        ({"execute": INSERT, "params": [ROWS[0], {"ref": "b"}]}, "params_invalid"),
        ({"execute": "INSERT INTO sales VALUES (?, ?)", "params": ROWS}, "params_invalid"),
        ({"query": "SELECT 1 IN (:a)", "params": {"a": [1]}}, "params_invalid"),
        ({"query": "SELECT :ref", "params": ROWS}, "params_invalid"),
    ],
)
def test_check_finds_a_slip(sqlite, config, code):
    with pytest.raises(whyflow.Invalid) as raised:
        sqlite.run(**config)
    assert [each.code for each in raised.value.problems] == [code]


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("no address", "config_invalid"),
        ("nosuch://user@127.0.0.1/db", "driver_missing"),
        ("sqlite:///no/folder.db", "database_refused"),
        ("sqlite://", "database_refused"),
    ],
)
def test_a_url_that_cannot_work_has_sent_nothing(sqlite, monkeypatch, url, code):
    monkeypatch.setenv("SALES_URL", url)
    run = sqlite.run(execute="CREATE TABLE a (b int)")
    assert (run.failure["code"], sqlite.ledger(run)) == (code, ["failed"])


def test_a_query_creates_no_database(sqlite):
    (file := sqlite.kit.folder / "sales.db").unlink()
    assert (sqlite.run(query="SELECT 1").failure["code"], file.exists()) == ("database_refused", False)


def test_a_wrong_password_is_not_shown(postgres, monkeypatch):
    url = postgres.outside.url.set(password="not-the-password", drivername="postgres")
    monkeypatch.setenv("SALES_URL", url.render_as_string(hide_password=False))
    run = postgres.run(query="SELECT 1")
    assert run.failure["code"] == "database_refused"
    assert "not-the-password" not in repr(postgres.kit.engine.report(run.id))


@pytest.mark.parametrize(
    "keys", [{"url": "postgresql://ada:hunter2-horse@db/x"}, {"password": "hunter2-horse"}]
)
def test_a_typed_password_is_refused(whyflow_kit, keys):
    connections = {"db": {"type": "sql", "url": "postgresql://ada@db/x", **keys}}
    with pytest.raises(whyflow.Invalid) as raised:
        whyflow_kit.run_node("set", 1, connections=connections)
    assert [each.code for each in raised.value.problems] == ["credential_in_file"]


def test_without_sqlalchemy_it_says_what_to_install(sqlite, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    assert "pip install SQLAlchemy" in sqlite.run(query="SELECT 1").failure["fix"]


def test_a_locked_database_is_busy_and_unchanged(sqlite):
    holder = sqlite3.connect(sqlite.kit.folder / "sales.db")
    holder.execute("BEGIN IMMEDIATE")
    run = sqlite.run({"retry": 1}, execute=INSERT, params=ROWS)
    holder.close()
    assert (run.failure["code"], sqlite.ledger(run)) == ("database_busy", ["failed"])
