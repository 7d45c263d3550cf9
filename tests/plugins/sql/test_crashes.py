"""Each write on PostgreSQL is made once, and nobody is asked unless the server can't say."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import whyflow
from tests.plugins.sql.conftest import CONNECTIONS
from tests.processes import Site
from tests.waiting import until
from whyflow_sql import postgresql

INSERT = "INSERT INTO sales VALUES (:ref, 1) RETURNING ref"
STEP = {"id": "load", "sql": {"connection": "db", "execute": INSERT, "params": {"ref": "a"}}}
OUTPUT = {"rowcount": 1, "rows": [{"ref": "a"}]}

# In the engine's own process: it signals itself just before or after the commit to the user's database.
TRAP = """
import os, signal, sqlalchemy, time

def spring(place):
    if os.path.exists(place):
        number = int(open(place).read())
        os.unlink(place)
        os.kill(os.getpid(), number)
        while os.path.exists("hold"):
            time.sleep(0.01)

def commit(connection, commit=sqlalchemy.Connection.commit):
    spring("before")
    commit(connection)
    spring("after")

sqlalchemy.Connection.commit = commit
"""


def flow(*steps):
    return json.dumps(
        {"name": "flow", "connections": CONNECTIONS, "steps": steps, "output": "${{ steps.load.output }}"}
    )


class Caller:
    """Calls the tool as an agent does."""

    @whyflow.hookimpl
    def whyflow_node_types(self):
        def call(refs, ctx):
            [tool] = ctx.tools("db.execute")
            for ref in refs:
                ctx.call_tool(ref, tool, {"statement": INSERT, "params": {"ref": ref}})

        return [whyflow.NodeType("caller", whyflow.Json, call, effect="managed")]


@pytest.mark.parametrize(
    ("step", "refs", "output"),
    [
        (STEP, ["a"], OUTPUT),
        (STEP | {"repeat": {"until": "previous != null", "max": 2, "every": "1s"}}, ["a", "a"], OUTPUT),
        (
            {"tool": {"name": "db.execute", "args": {"statement": INSERT, "params": {"ref": "a"}}}},
            ["a"],
            OUTPUT,
        ),
        ({"caller": ["a", "b"]}, ["a", "b"], None),
    ],
    ids=["step", "rounds", "tool", "agent"],
)
def test_the_crash_sweep_on_postgres(postgres, step, refs, output):
    postgres.kit.use(Caller())
    file = postgres.kit.write(flow({"id": "load"} | step), "flow.json")
    for trial in postgres.kit.crash_sweep():
        postgres.ask("TRUNCATE sales")
        run = trial.run(file)
        assert (run.status, run.output, postgres.refs()) == ("succeeded", output, refs), trial


@pytest.fixture
def site(whyflow_kit):
    site = Site(whyflow_kit.folder)
    site.write("plugins/sitecustomize.py", TRAP)
    site.write("flow.json", flow(STEP))
    yield site
    site.close()


def killed(site, place):
    site.write(place, str(signal.SIGKILL.value))
    assert site.command("run", "flow.json")[0] == -signal.SIGKILL


def slow_commits(db):
    db.ask(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN PERFORM pg_sleep(1); RETURN NULL; END $$"
    )
    db.ask(
        "CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON sales INITIALLY DEFERRED "
        "FOR EACH ROW EXECUTE FUNCTION pause()"
    )


def sleepers(db, select="pid"):
    return db.ask(
        f"SELECT {select} FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    )


@pytest.mark.parametrize("place", ["trap.effect_started.load", "before", "after"])
def test_a_kill_around_the_commit_on_postgres(postgres, site, place):
    killed(site, place)
    assert postgres.refs() == (["a"] if place == "after" else [])
    assert (site.engine.resume("last").output, postgres.refs()) == (OUTPUT, ["a"])


def test_a_kill_while_postgres_is_committing(postgres, site):
    slow_commits(postgres)
    engine = site.start("run", "flow.json")
    until(lambda: sleepers(postgres))
    engine.kill()
    engine.wait()
    assert (site.engine.resume("last").output, postgres.refs()) == (OUTPUT, ["a"])


def test_a_frozen_worker_cannot_commit_to_postgres_later(postgres, site):
    site.write("home/settings.yaml", "lease: 1s")
    site.write("before", "0")  # No signal: it waits there to be frozen.
    hold = site.write("hold")
    run = site.detach(flow(STEP))
    frozen = site.worker()
    until(lambda: not (site.folder / "before").exists())
    site.freeze(frozen)
    hold.unlink()
    site.worker()
    until(lambda: site.engine.get(run).status == "succeeded")
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    frozen.wait()
    assert postgres.refs() == ["a"]


@pytest.mark.parametrize("during", ["statement", "commit"])
def test_a_lost_connection_to_postgres(postgres, during):
    if during == "commit":
        slow_commits(postgres)
    statements = [INSERT, "SELECT pg_sleep(1)"] if during == "statement" else INSERT
    with ThreadPoolExecutor() as pool:
        running = pool.submit(postgres.run, execute=statements, params={"ref": "a"})
        until(lambda: sleepers(postgres, "pg_terminate_backend(pid)"))
        run = running.result()
    assert (run.status, postgres.refs()) == ("succeeded", ["a"])
    assert len(postgres.kit.engine.step_report(run.id, "node")["attempts"]) == 2


def test_a_shutdown_leaves_no_doubt_on_postgres(postgres, site):
    site.write(
        "flow.json",
        flow(STEP | {"sql": STEP["sql"] | {"execute": ["DO 'BEGIN PERFORM pg_sleep(2); END'", INSERT]}}),
    )
    with ThreadPoolExecutor() as pool, whyflow.Engine(site.home, database="") as leaving:
        running = pool.submit(leaving.run, leaving.load(site.folder / "flow.json"))
        until(lambda: sleepers(postgres))
        leaving.stop()
        leaving.stop()
        assert (running.result().status, postgres.refs()) == ("interrupted", [])
    assert (site.engine.resume("last").output, postgres.refs()) == (OUTPUT, ["a"])


@pytest.mark.parametrize(("place", "mode"), [("after", "fast"), ("before", "immediate")])
def test_postgres_can_say_after_its_own_restart(postgres, postgres_server, site, place, mode):
    killed(site, place)
    postgres_server.restart(mode)
    assert (site.engine.resume("last").output, postgres.refs()) == (OUTPUT, ["a"])


def test_an_id_that_postgres_gave_out_again_is_not_taken_for_ours(postgres, postgres_server, site):
    killed(site, "before")
    postgres_server.restart("immediate")
    for _ in range(5):
        postgres.ask("SELECT pg_current_xact_id()")
    run = site.engine.resume("last")
    assert (run.status, postgres.refs()) in [("waiting", []), ("succeeded", ["a"])]


def test_it_stays_in_doubt_while_postgres_is_away(postgres, postgres_server, site, monkeypatch):
    monkeypatch.setattr(postgresql, "PATIENCE", 0.2)
    killed(site, "after")
    postgres_server.stop()
    run = site.engine.resume("last")
    postgres_server.start()
    assert ([each["kind"] for each in run.waiting], postgres.refs()) == (["in_doubt"], ["a"])


def test_a_user_without_special_rights_can_ask_postgres(postgres, site, monkeypatch):
    name = f"clerk_{postgres.outside.url.database}"
    postgres.ask(f"CREATE USER {name} PASSWORD 'paper-and-ink'")
    postgres.ask(f"GRANT SELECT, INSERT ON sales TO {name}")
    url = postgres.outside.url.set(username=name, password="paper-and-ink")
    monkeypatch.setenv("SALES_URL", url.render_as_string(hide_password=False))
    killed(site, "after")
    assert (site.engine.resume("last").output, postgres.refs()) == (OUTPUT, ["a"])


def test_sqlite_cannot_say(sqlite, site):
    killed(site, "after")
    assert ([each["kind"] for each in site.engine.resume("last").waiting], sqlite.refs()) == (
        ["in_doubt"],
        ["a"],
    )
