"""What an account confines besides addresses, also for two of them against each other."""

import contextlib
import json
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import whyflow
from tests.plugins.web.world import World
from tests.postgres_server import postgres_server, postgres_url  # noqa: F401
from tests.processes import Site
from tests.waiting import until
from whyflow_scheduler.service import WATCHERS


def flow(bench, project, *steps, name=None, **top):
    """A workflow in its project's own folder, whose output is that of its last step."""
    steps = [{"id": f"s{number}", **each} for number, each in enumerate(steps)]
    name = name or f"{project}-flow"
    text = {"name": name, "steps": steps, "output": f"${{{{ steps.{steps[-1]['id']}.output }}}}", **top}
    text |= {"project": project} if project else {}
    return bench.engine.load(bench.write(json.dumps(text), f"{project or 'free'}/{name}.json"))


def run(bench, project, *steps, test=False, **top):
    return bench.engine.run(flow(bench, project, *steps, **top), test=test)


def code(result):
    assert result.status == "failed", result.output
    return result.failure["code"]


def look(bench):
    for each in bench.engine.bindings():
        WATCHERS[each.kind](bench.engine, each, threading.Event()).look()


@pytest.fixture
def two(bench):
    bench.write('connections: {north_db: {type: sql, url: "${{ secrets.DB }}"}}', "home/settings.yaml")
    bench.engine.create_account("north", secrets=["NORTH_*"], connections=["north_db"])
    bench.engine.create_account("south", secrets=["SOUTH_*"])
    return bench


def test_each_gets_only_its_own_secrets(two, monkeypatch):
    for name in ("NORTH_KEY", "SOUTH_KEY"):
        monkeypatch.setenv(name, f"value-of-{name}")
    for project, own, other in (("north", "NORTH", "SOUTH"), ("south", "SOUTH", "NORTH")):
        assert run(two, project, {"set": f"${{{{ length(secrets.{own}_KEY) }}}}"}).status == "succeeded"
        for test in (False, True):
            assert (
                code(run(two, project, {"set": f"${{{{ secrets.{other}_KEY }}}}"}, test=test))
                == "secret_refused"
            )
        assert run(two, project, {"bash": "env | grep -c _KEY=value || :"}).output == "0"
    two.engine.publish(
        flow(two, "north", {"set": 1}, triggers=[{"webhook": {"secret": "${{ secrets.SOUTH_KEY }}"}}])
    )
    assert "may not read the secret SOUTH_KEY" in two.engine.bindings()[0].problem


def test_a_linked_dotenv_gives_nothing_of_another_project(two):
    (two.folder / "north").mkdir()
    (two.folder / "north/.env").symlink_to(two.write("NORTH_KEY=kept-by-south", "south/.env"))
    assert code(run(two, "north", {"set": "${{ secrets.NORTH_KEY }}"})) == "path_refused"


def test_a_shared_connection_takes_a_grant_and_keeps_its_own_secrets(two):
    two.write("DB=sqlite:///shared.db", "home/.env")
    two.write(f"DB=sqlite:///{two.folder}/north/mine.db", "north/.env")
    step = {"sql": {"connection": "north_db", "execute": "CREATE TABLE t (a)"}}
    assert code(run(two, "south", step)) == "connection_refused"
    assert run(two, "north", step).status == "succeeded"
    assert [path.name for path in two.folder.glob("*/*.db") if "whyflow" not in path.name] == ["shared.db"]


def test_it_calls_only_its_own_workflows(two):
    for project in ("north", "south", None):
        two.engine.publish(flow(two, project, {"set": f"of {project}"}, name=f"of-{project}"))
    assert run(two, "north", {"workflow": {"name": "of-north"}}).output == "of north"
    assert run(two, None, {"workflow": {"name": "of-north"}}).output == "of north"
    for other in ({"name": "of-south"}, {"name": "of-None"}, {"file": "../south/of-south.json"}):
        assert code(run(two, "north", {"workflow": other})) == "workflow_refused"
    two.write("{name: of-south, steps: [{id: a, set: 1}]}", "north/namesake.yaml")
    assert code(run(two, "north", {"workflow": "namesake.yaml"})) == "workflow_refused"
    two.write("{name: child, steps: [{id: a, bash: 'echo > here'}]}", "north/child.yaml")
    assert "Read-only" in run(two, "north", {"workflow": "child.yaml"}).failure["cause"]


def test_it_follows_only_its_own_workflows(two):
    inputs = {"inputs": {"of": {}}, "triggers": [{"on_run": {}, "inputs": {"of": "${{ event.workflow }}"}}]}
    two.engine.publish(flow(two, "north", {"set": 1}, name="watcher", **inputs))
    for project in ("north", "south", None):
        run(two, project, {"fail": "No luck"})
    look(two)
    assert [each["inputs"] for each in two.engine.runs(workflow="watcher")] == [{"of": "north-flow"}]


@pytest.mark.parametrize(
    ("followed", "said"),
    [
        ("south-flow", "can't fire. The account of north"),
        (["south-*", "north-flow"], "fires only in part. The account of north"),
        (["*-flow", "not-yet-published"], None),
    ],
)
def test_a_trigger_that_names_another_projects_workflow_says_so(two, followed, said):
    two.engine.publish(
        flow(two, "north", {"set": 1}, name="watcher", triggers=[{"on_run": {"workflow": followed}}])
    )
    for project in ("north", "south"):
        two.engine.publish(flow(two, project, {"set": 1}))
    [trigger], why = two.engine.triggers("watcher"), two.engine.why_not_started("watcher")["why"]
    if said:
        assert said in why
        assert re.search(r"so not south-(flow|\*)\.$", trigger["problem"])
    else:
        assert trigger["problem"] is None
        assert "account" not in why


def test_a_business_key_gives_no_other_projects_output(bench):
    def pay(project):
        step = {"bash": "echo $WHYFLOW_RUN_ID", "idempotency_key": "pay:1"}
        return (result := run(bench, project, step)).id, result.output

    before, _ = pay("north")
    for project in ("north", "south", "west"):
        bench.engine.create_account(project)
    assert pay("north")[1] == before
    firsts = {project: pay(project) for project in ("south", "west")}
    assert all(id == output == pay(project)[1] for project, (id, output) in firsts.items())
    with pytest.raises(whyflow.Refused, match="More than one project"):
        bench.engine.forget("pay:1")
    assert bench.engine.forget("south::pay:1")["run"] == firsts["south"][0]
    assert bench.engine.effect_with_key("::pay:1")["run"] == before
    assert pay("south")[1] != firsts["south"][0]


def test_the_last_success_of_another_project_is_not_given(two):
    run(two, "south", {"set": "of south"}, name="same")
    assert run(two, "north", {"set": "${{ run.last_success }}"}, name="same").output is None


@pytest.mark.parametrize("path", ["../south/data.db", "link/data.db", "../home/whyflow.db"])
def test_no_path_outside_its_folders(two, path):
    for project in ("north", "south"):
        with contextlib.closing(sqlite3.connect(two.write("", f"{project}/data.db"))) as database:
            database.execute("CREATE TABLE t (a)")
    (two.folder / "north/link").symlink_to("../south")

    def tries(path):
        api = {"type": "http", "base_url": "http://127.0.0.1:1", "ca_file": path}
        yield run(two, "north", {"bash": f"cat {path} >/dev/null", "sandbox": {"read": [path]}})
        yield run(two, "north", {"bash": "true", "sandbox": {"write": [path]}})
        yield run(two, "north", {"bash": "true", "mock": {"$file": path}}, test=True)
        database = {"db": {"type": "sql", "url": f"sqlite:///{path}"}}
        yield run(two, "north", {"sql": {"connection": "db", "query": "SELECT 1"}}, connections=database)
        if path != "data.db":
            yield run(two, "north", {"http": {"connection": "api"}}, connections={"api": api})
            yield run(two, "north", {"bash": {"script": "true", "cwd": path.rpartition("/")[0]}})

    assert {each.status for each in tries("data.db")} == {"succeeded"}
    assert {code(each) for each in tries(path)} == {"path_refused"}
    assert "outside its folders" in run(two, "north", {"bash": f"cat {path}"}).failure["fix"]
    with pytest.raises(whyflow.Refused, match="outside its folders"):
        run(two, "north", {"set": 1}, inputs={"file": {"format": "file", "default": path}})


def test_sqlite_cant_change_what_the_whole_process_uses(two):
    step = {"sql": {"connection": "db", "execute": "PRAGMA soft_heap_limit = 0"}}
    result = run(two, "north", step, connections={"db": {"type": "sql", "url": "sqlite:///a.db"}})
    assert "not authorized" in result.failure["cause"]


def test_a_function_outside_its_folders_is_not_read(two):
    two.write("def f(): return 1", "south/code.py")
    assert code(run(two, "north", {"python": {"function": "../south/code.py:f"}})) == "path_refused"


def test_a_files_trigger_sees_only_its_folders(two):
    files = {"files": ["*.csv", "../south/*.csv"], "settle": "0s", "inputs": {"files": "${{ event.files }}"}}
    two.engine.publish(flow(two, "north", {"set": 1}, inputs={"files": {}}, triggers=[files]))
    [binding] = two.engine.bindings()
    (watcher := WATCHERS["files"](two.engine, binding, threading.Event())).look()
    (two.folder / "north/link.csv").symlink_to(two.write("", "south/theirs.csv"))
    two.write("", "north/ours.csv")
    [started] = until(lambda: watcher.look() or two.engine.runs())
    assert started["inputs"] == {"files": ["ours.csv"]}


def test_each_installs_its_packages_apart(two):
    places = set()
    for project in ("north", "south"):
        (two.folder / project).mkdir()
        (wheel := two.folder / two.wheel()).rename(two.folder / project / wheel.name)
        env = {"UV_OFFLINE": "1", "UV_FIND_LINKS": "."}
        step = {"code": "import greeting\nreturn greeting.__file__", "requires": ["greeting"], "env": env}
        places.add(run(two, project, {"python": step}).output)
    assert len(places - {None}) == 2


def test_a_published_project_reads_its_copy_and_writes_its_data(two):
    for project in ("north", "south"):
        two.write(f"project: {project}\nworkflows: [flow.yaml]", f"{project}/whyflow.yaml")
        two.write(f"of {project}", f"{project}/note")
        text = f"""
            name: {project}
            inputs: {{from: {{default: note}}, to: {{format: path, default: kept}}}}
            steps:
              - id: a
                bash:
                  script: cat "$A" > "$B"
                  env: {{A: "${{{{ inputs.from }}}}", B: "${{{{ inputs.to }}}}"}}
                sandbox: {{write: [$WHYFLOW_DATA]}}
        """
        two.write(text, f"{project}/flow.yaml")
        two.engine.publish_project(whyflow.gather_project([two.folder / project]))
        assert (result := two.engine.run(project)).status == "succeeded", result.failure
    theirs = two.engine.workflow("south").data_folder / "kept"
    for inputs in ({"from": str(theirs)}, {"to": str(theirs)}):
        assert code(two.engine.run("north", inputs)) == "script_failed"
    assert theirs.read_text() == "of south"


def test_plugins_that_dont_declare_it_are_refused(bench):
    class Plugin:
        @whyflow.hookimpl
        def whyflow_node_types(self):
            def read(path, ctx):
                with ctx.account.open(ctx.folder / path) as file:
                    return file.read().decode()

            return [
                whyflow.NodeType("careless", whyflow.Json, lambda *_: 1),
                whyflow.NodeType("careful", whyflow.Json, read, honours_account=True),
            ]

        @whyflow.hookimpl
        def whyflow_connectors(self):
            return [whyflow.Connector("careless", whyflow.Json, lambda *_: whyflow.Connection())]

    bench.use(Plugin())
    waiting = run(bench, "kit", {"approval": "Go?"}, {"careless": 1})
    bench.confine()
    assert code(bench.engine.approve(waiting.id)) == "node_type_refused"
    with pytest.raises(whyflow.Refused) as refusal:
        bench.run_node("careless", 1)
    assert refusal.value.code == "node_type_refused"
    assert (
        bench.failure("tool", "c.any", connections={"c": {"type": "careless"}})["code"]
        == "connection_refused"
    )
    assert bench.output("careful", bench.write("text", "a").name) == "text"
    assert bench.failure("careful", bench.write("A=1", ".env").name)["code"] == "path_refused"


def test_a_disabled_account_starts_nothing(two):
    two.engine.publish(flow(two, "north", {"fail": "No"}, triggers=[{"on_run": {}}]))
    failed = two.engine.run("north-flow")
    two.engine.disable_account("north")
    for start in (two.engine.run, two.engine.retry, two.engine.rerun):
        with pytest.raises(whyflow.Refused) as refusal:
            start("north-flow" if start == two.engine.run else failed.id)
        assert refusal.value.code == "account_inactive"
    assert two.engine.fire(two.engine.bindings()[0], {})["reason"] == "account_inactive"
    assert "whyflow account enable north" in two.engine.why_not_started("north-flow")["commands"]
    assert code(run(two, None, {"workflow": {"name": "north-flow"}})) == "account_inactive"
    assert run(two, "south", {"set": 1}).status == "succeeded"
    two.engine.enable_account("north")
    assert two.engine.fire(two.engine.bindings()[0], {})["started"]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_its_unfinished_runs_are_held_until_it_is_enabled(bench, database, request):
    bench._engine = engine = whyflow.Engine(
        bench.folder / "home",
        database=request.getfixturevalue("postgres_url") if database == "postgres" else "",
    )
    engine.create_account("north")
    asking = run(bench, "north", {"approval": "Go?"}, {"set": "done"}, name="asking")
    doomed = run(bench, "north", {"approval": "Go?"}, name="doomed")
    queued = engine.run(flow(bench, "north", {"set": "done"}, name="queued"), detach=True)
    slow = {"bash": "touch began; until [ -e go ]; do sleep 0.02; done", "sandbox": {"write": ["."]}}
    with ThreadPoolExecutor() as pool:
        working = pool.submit(run, bench, "north", slow, {"set": "done"})
        until((bench.folder / "north/began").exists)
        engine.disable_account("north")
        bench.write("", "north/go")
        working = working.result()
    runs = (asking, queued, working)
    assert [engine.get(each.id).status for each in runs] == ["held"] * 3
    assert "account_inactive" in json.dumps(engine.why(working.id))
    for each in runs:
        assert engine.get(each.id).summary["commands"] == [
            "whyflow account enable north",
            f"whyflow cancel {each.id}",
        ]
    assert engine.report(working.id)["steps"][0]["status"] == "succeeded"
    with pytest.raises(whyflow.Refused, match="account_inactive"):
        engine.resume(queued.id)
    assert engine.cancel(doomed.id).status == "cancelled"
    engine.enable_account("north")
    assert "held" not in [engine.get(each.id).status for each in runs]
    engine.approve(asking.id)
    assert [engine.resume(each.id).output for each in runs] == ["done"] * 3


def test_a_run_goes_on_if_it_is_enabled_before_its_step_ends(two):
    slow = {"bash": "touch began; until [ -e go ]; do sleep 0.02; done", "sandbox": {"write": ["."]}}
    with ThreadPoolExecutor() as pool:
        working = pool.submit(run, two, "north", slow, {"set": "done"})
        until((two.folder / "north/began").exists)
        two.engine.disable_account("north")
        until(lambda: not two.engine._host.store.signals([two.engine.get("last").id]))
        two.engine.enable_account("north")
        two.write("", "north/go")
        assert working.result().output == "done"


def test_the_commands_and_their_audit(tmp_path):
    with contextlib.closing(Site(tmp_path)) as site:
        grants = ["--secret", "SHOP_*", "--connection", "db", "--host", "10.0.0.0/8"]
        site.write("home/settings.yaml", "connections: {db: {type: sql, url: 'sqlite://'}}")
        status, said = site.command("account", "create", "shop", "--connection", "nosuch")
        assert (status, site.engine.accounts()) == (2, [])
        assert "no connection nosuch" in said
        assert "Choose from db." in said
        assert site.command("account", "create", "shop", *grants)[0] == 0
        assert site.command("account", "disable", "shop")[0] == 0
        site.write("flow.yaml", "{name: a, project: shop, steps: [{id: a, set: 1}]}")
        status, said = site.command("run", "flow.yaml")
        assert status == 2
        assert "account_inactive" in said
        assert "disabled  SHOP_*" in site.command("account", "list")[1]
        for wrong in ({}, {"replace": True, "hosts": ["10.*"]}, {"replace": True, "secrets": "SHOP"}):
            with pytest.raises(whyflow.Refused):
                site.engine.create_account("shop", **wrong)
        assert site.engine.create_account("shop", replace=True)["enabled"] is False
        actions = [each["action"] for each in site.engine.audit(projects=["shop"])]
        assert actions == ["create_account", "disable_account", "create_account"]


def test_only_an_admin_of_all_projects_changes_one_over_the_api(tmp_path):
    with World(tmp_path) as world:
        own = world.token("boss", "admin", "north")
        for project in ("north", "south"):
            assert world.ask("admin", "POST", "accounts", {"project": project}).status_code == 200
        changes = [("accounts", {"project": "north", "replace": True}), ("accounts/north/enable", None)]
        for caller in ("publisher", own):
            for path, body in (*changes, ("accounts/south/disable", None)):
                assert world.ask(caller, "POST", path, body).status_code == 403
        assert [each["project"] for each in world.get(own, "accounts")["accounts"]] == ["north"]
        assert world.ask("publisher", "GET", "accounts").status_code == 403
        assert world.ask("admin", "POST", "accounts/north/disable").json()["enabled"] is False
        assert world.get("admin", "audit?action=disable_account")["entries"][0]["by"] == "admin"


def test_a_childs_write_is_undone_under_an_account(two):
    flow(two, "north", {"bash": "echo booked", "undo": {"bash": "echo cancelled"}}, name="child")
    parent = run(two, "north", {"workflow": {"file": "child.json"}}, {"fail": "No."}, undo_on_failure=True)
    assert (parent.summary["undo"]["status"], parent.summary["undo"]["undone"]) == ("done", 1)


def test_a_disabled_account_undoes_nothing(two):
    booked = run(two, "north", {"bash": "true", "undo": {"bash": "true"}})
    two.engine.disable_account("north")
    with pytest.raises(whyflow.Refused) as refusal:
        two.engine.undo(booked.id, consent=True)
    assert (refusal.value.code, two.engine.get(booked.id).status) == ("account_inactive", "succeeded")
