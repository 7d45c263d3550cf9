from tests.plugins.agent.conftest import model, protocol, rig  # noqa: F401
from tests.plugins.agent.model_server import call
from whyflow.testing import Person


def test_a_model_reads_and_writes_through_the_tools(sqlite, rig, model):  # noqa: F811
    insert = {"statement": "INSERT INTO sales VALUES (:ref, 1)", "params": {"ref": "a"}}
    model.plays(
        call("db__query", **insert),
        call("db__execute", **insert),
        call("db__query", statement="SELECT ref FROM sales"),
        "Done",
    )
    run = rig.run(tools=["db.*"], connections={"db": {"type": "sql", "url": str(sqlite.outside.url)}})
    assert ([each["kind"] for each in run.waiting], sqlite.refs()) == (["approval"], [])
    assert Person().see_through(rig.engine, run).output == "Done"
    assert "readonly" in str(model.seen[1].results[0])
    assert (model.seen[-1].result, rig.effects(run)) == ([{"ref": "a"}], ["done"])


def test_a_masked_value_is_bound_and_never_becomes_sql(db, rig, model, monkeypatch):  # noqa: F811
    def insert(statement):
        hidden = model.seen[1].result[0]["ref"]
        return call("db__execute", statement=statement.format(hidden), params={"ref": hidden})

    monkeypatch.setenv("SALES_URL", db.outside.url.render_as_string(hide_password=False))
    db.ask("INSERT INTO sales VALUES ('O''Brien', 1)")
    model.plays(
        call("db__query", statement="SELECT ref FROM sales"),
        lambda seen: insert("INSERT INTO sales VALUES ('{}', 2)"),
        lambda seen: insert("INSERT INTO sales VALUES (:ref, 3)"),
        "Done",
    )
    connection = {"type": "sql", "url": "${{ secrets.SALES_URL }}", "mask": {"fields": ["ref"]}}
    rig.run(tools=["db.*"], needs_approval=[], connections={"db": connection})
    assert "Not sent" in str(model.seen[2].results[-1])
    assert db.refs() == ["O'Brien"] * 2
