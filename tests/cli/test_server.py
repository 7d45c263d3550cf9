"""What only a server's client meets: roles, projects, lost answers, and leaving a run behind."""

import contextlib
import json
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner

import whyflow_cli
from tests.cli.servers import Server, relay
from tests.cli.support import BLOCKED, GATED, call, data, write
from tests.cli.test_both import BOOKING, FILES, PAYING
from tests.plugins.web.world import CUSTOMER, EMAIL, until
from tests.plugins.web.world import World as _World
from whyflow.access import ROLES
from whyflow_cli.remote import transport
from whyflow_web.cli_calls import CALLS


@pytest.fixture
def server(home, tmp_path, monkeypatch):
    with Server(tmp_path / "server") as server:
        monkeypatch.setenv("WHYFLOW_SERVER", server.url)
        monkeypatch.setenv("WHYFLOW_TOKEN", server.token(name="root"))
        yield server


def test_every_action_whose_answer_is_lost_is_done_once_by_two_servers(server, monkeypatch):
    seen, lost = set(), set()

    def route(name, key):
        """The first copy goes to one server and its answer is lost, and the second goes to the other."""
        if not CALLS[name].acts or key in seen:
            return second.url, True
        seen.add(key), lost.add(name)
        return server.url, False

    with Server(server.home, services=["web"]) as second, relay(route) as losing:
        monkeypatch.setenv("WHYFLOW_SERVER", losing.url)
        assert data("publish", write(PAYING, "paying.yaml"))["changed"]
        call("run", "paying", code=1)
        call("retry", "last", "--yes", code=1)
        Path("mended").touch()
        call("retry", "--cause", data("runs", "--by-cause")[0]["id"], "--yes")
        call("rerun", "last", "-i", "amount=6", "--yes")
        assert len(data("runs")) == 4
        assert Path("ledger").read_text() == "paid\n" * 2
        assert data("disable", "paying")["changed"] and data("enable", "paying")["changed"]
        assert data("emit", "paid")["first"]
        span = "--from", "2020-01-01", "--to", "2020-01-01"
        [filled] = data("backfill", "paying", *span)["runs"]
        call("delete", "run", filled["run"], "--yes")
        for words in ("create", "disable", "enable"):
            call("account", words, "shop")
        call("forget", "pay-6")
        call("delete", "run", "last", "--yes")
        call("delete", "workflow", "paying", "--yes")
        for words, code in (("approve", 0), ("reject", 1), ("cancel", 0)):
            call("run", write(GATED), code=3)
            call(words, "last", code=code)
        call("run", write(FILES), "-i", "scan=ledger")
        assert data("artifacts", "last", "copy")[0]["size"] == 10
        call("run", write(BOOKING))
        call("undo", "last", "--yes")
        assert len(data("runs")) == 8
    assert {"backfill", "undo", "create_account", "retry_cause", "delete_run"} <= lost


def test_a_run_is_followed_through_a_restart_and_started_once(server, monkeypatch):
    call("publish", write(GATED))
    with contextlib.ExitStack() as stack:
        fronts = [Server(server.home, services=["web"]).__enter__()]

        def route(name, _):
            if name == "run" and len(fronts) == 2:
                fronts[0].__exit__()
                fronts.append(stack.enter_context(Server(server.home, services=["web"])))
            elif name == "run":
                fronts.append(fronts[0])
                return fronts[0].url, False
            return fronts[-1].url, True

        monkeypatch.setenv("WHYFLOW_SERVER", stack.enter_context(relay(route)).url)
        call("run", "gated", code=3)
    assert len(server.engine.runs()) == 1


def test_an_answer_that_never_comes_is_told_as_such(server, monkeypatch):
    call("publish", write(GATED))
    monkeypatch.setattr(transport, "PATIENCE_SECONDS", 0.2)
    with relay(lambda name, _: (server.url, name != "run")) as losing:
        assert data("run", "gated", "--server", losing.url, code=2)["error"]["code"] == "answer_lost"
    assert len(losing.seen) > 2 and len(server.engine.runs()) == 1


def test_a_follower_that_loses_the_server_names_its_run(server, monkeypatch):
    monkeypatch.setattr(transport, "PATIENCE_SECONDS", 0.2)
    with relay(lambda name, _: (server.url, name != "glance")) as losing:
        hint = data("run", write(GATED), "--server", losing.url, code=2)["error"]["hint"]
    assert hint.endswith(f"whyflow resume {server.engine.runs()[0]['id']}")


def test_a_start_whose_answer_was_never_stored_is_answered_with_its_run(server, monkeypatch):
    call("publish", write(GATED))
    real, answered = server.engine.run, []

    def failing(*arguments, **options):
        real(*arguments, **options)
        raise RuntimeError("between the start and its answer")

    def route(name, _):
        answered.append(name)
        return server.url, answered.count("run") != 1

    monkeypatch.setattr(server.engine, "run", failing)
    with relay(route) as losing:
        run = call("run", "gated", "--detach", "--server", losing.url).stdout.strip()
    assert [each["id"] for each in server.engine.runs()] == [run]


def test_ctrl_c_leaves_the_run_to_the_server_and_logs_follow_it(server, spawn):
    following = spawn("run", write(BLOCKED))
    until(Path("started").exists)
    assert "blocked v1" in following.stderr.readline()
    following.send_signal(signal.SIGINT)
    assert "It goes on without this command" in following.communicate(timeout=60)[1]
    assert following.returncode == 3
    logs = spawn("logs", "last", "work", "-f")
    assert logs.stdout.readline() == "began\n"
    Path("go").touch()
    assert (logs.stdout.read(), logs.wait(60)) == ("ended\n", 0)
    assert call("resume", "last").stdout == "finished\n"


def test_a_running_step_is_killed(server):
    call("run", write(BLOCKED), "--detach")
    until(Path("started").exists)
    assert data("kill", "last")["status"] == "failed"


def test_a_terminal_asks_in_place(server, terminal):
    screen = terminal("run", write(GATED))
    screen.reply("later", "a\n")
    assert screen.finish() == 0
    assert data("show", "last", "review")["decisions"][0]["by"] == "root"


def test_without_a_worker_following_ends_and_says_so(home, tmp_path, monkeypatch):
    with Server(tmp_path / "server", services=["web"]) as server:
        monkeypatch.setenv("WHYFLOW_TOKEN", server.token())
        assert "whyflow serve" in call("run", write(GATED), "--server", server.url, code=3).stderr


def test_a_pipe_is_uploaded_and_a_path_is_sent_as_typed(server):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=("through",), daemon=True).start()
    Path("flows").mkdir()
    call("publish", write(FILES.replace("inputs:\n", "inputs:\n  into: {format: path}\n"), "flows/a.yaml"))
    run = data("run", "files", "-i", "scan=pipe", "-i", "into=out")
    assert (run["inputs"]["scan"]["size"], run["inputs"]["into"]) == (7, str(Path("flows/out").absolute()))


def test_an_approver_decides_and_sees_nothing_else(server, monkeypatch):
    run = data("run", write(GATED.replace("{title", "{approvers: [maria], title")), code=3)["id"]
    monkeypatch.setenv("WHYFLOW_TOKEN", server.token("approver", name="maria"))
    assert "Pay 250 EUR?" in call("pending").stdout
    assert data("show", run, code=2)["error"]["code"] == "not_allowed"
    assert data("approve", run) == {"id": run}
    until(lambda: server.engine.get(run).status == "succeeded")


def test_code_is_uploaded_only_within_the_tokens_projects(server, monkeypatch):
    call("publish", write(GATED + "project: hr\n"))
    write(GATED.replace("gated", "mine") + "project: shop\n", "mine.yaml")
    write(GATED + "project: shop\n", "thief.yaml")
    write("name: parent\nproject: shop\nsteps: [{id: a, workflow: ./thief.yaml}]", "parent.yaml")
    monkeypatch.setenv("WHYFLOW_TOKEN", server.token("publisher", "shop", name="publisher"))
    assert data("publish", "mine.yaml", code=2)["error"]["code"] == "not_allowed"
    monkeypatch.setenv("WHYFLOW_TOKEN", server.token("admin", "shop", name="admin"))
    for command in ("publish", "run", "backtest"):
        for file in ("flow.yaml", "thief.yaml", "parent.yaml"):
            assert data(command, file, code=2)["error"]["code"] == "not_allowed"
    call("publish", "mine.yaml")
    assert [(each["name"], each["latest"]) for each in server.engine.workflows()] == [
        ("gated", 1),
        ("mine", 1),
    ]


def test_an_accounts_own_admin_chooses_no_folder_of_the_server(server, monkeypatch):
    server.engine.create_account("shop")
    monkeypatch.setenv("WHYFLOW_TOKEN", server.token("admin", "shop", name="admin"))
    for command in ("run", "publish"):
        assert data(command, write(GATED + "project: shop\n"), code=2)["error"]["code"] == "not_allowed"
    assert server.engine.workflows() == []


def test_a_file_whose_folder_the_server_lacks_is_refused(server):
    Path("gone").mkdir()

    def route(name, _):
        if name == "run":
            shutil.rmtree("gone")
        return server.url, True

    with relay(route) as far:
        refused = data("run", write(GATED, "gone/flow.yaml"), "--server", far.url, code=2)
    assert refused["error"]["code"] == "not_on_server"


# Each command, and the least role that isn't refused for its role. {run} has failed in the project shop.
COMMANDS = {
    "approver": ["pending"],
    "viewer": [
        *(
            "runs",
            "runs --by-cause",
            "workflows",
            "status",
            "plugins",
            "nodes",
            "nodes set",
            "triggers",
            "calls",
        ),
        *(f"{each} {{run}}" for each in ("show", "why", "timeline", "effects", "calls", "compare")),
        *(f"{each} {{{run}}}" for each in ("show", "why", "timeline", "effects") for run in "abcd"),
        *("show {run} {step}", "why {run} {step}", "call {run}-1", "show {b} review", "show {c} pay"),
        *("versions refund", "diff refund 1 2", "why refund", "triggers refund"),
    ],
    "operator": [
        *("logs {run}", "logs {run} -f", "artifacts {run}", "eval {run} inputs", "why {run} {step} @"),
        *("effects --key k", "backtest refund", "test refund", "emit k --project shop"),
        *("run refund --test -i invoice=INV-1", "rerun {run} --test --plan", "resume {run}"),
        *(f"{each} {{run}}" for each in ("approve", "reject", "cancel", "kill")),
        *("answer {run} --value 1", "resolve {run} --done"),
    ],
    "publisher": [
        *("run refund -i invoice=INV-1 --detach", "retry {run} --plan", "rerun {run} --plan"),
        *(
            "undo {run} --plan",
            "backfill refund --from 2020-01-01 --to 2020-01-01 --plan",
            "retry --cause {cause} --plan",
            "publish refund@1",
            "disable refund",
            "enable refund",
        ),
    ],
    "admin": [
        *("account list", "account create other", "account disable other", "account enable other"),
        *(
            "show {run} --reveal",
            "conversation {run} {step}",
            "audit",
            "account list",
            "tools refund",
            "forget k",
        ),
        *(
            "test refund --from-run {run}",
            "run refund@2 -i invoice=INV-1 --detach",
            "backtest refund --reveal",
        ),
        *("retry {run} --version latest --plan", "prune --older-than 9d", "artifacts {run} --reveal"),
    ],
}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with _World(tmp_path_factory.mktemp("world")) as world:
        path = world.folder / "refund.yaml"
        world.engine.run(
            world.engine.load(path, path.read_text() + "\n# v2\n"), {"invoice": "INV-0"}, test=True
        )
        invoices = {"a": "INV-1", "b": "INV-LARGE", "c": "INV-DROP", "run": "INV-GUEST"}
        names = {key: world.run("refund", invoice=invoice) for key, invoice in invoices.items()}
        names["d"] = world.engine.retry(names["run"], consent=True).id
        names["step"] = world.engine.get(names["run"]).failure["step"]
        world.names = names | {"cause": world.engine.runs_by_cause()[0]["id"]}
        yield world


def ask(world, token, command, *more):
    env = {"WHYFLOW_SERVER": world.url, "WHYFLOW_TOKEN": token}
    words = [*command.format(**world.names).split(), *more]
    return CliRunner(env=env).invoke(whyflow_cli.main, words, catch_exceptions=False)


@pytest.mark.parametrize(("role", "command"), [(r, c) for r, each in COMMANDS.items() for c in each])
def test_a_command_takes_its_role(world, role, command):
    result = ask(world, world.tokens[role], command)
    assert "takes the role" not in result.output and "None" not in result.output
    if role in ("approver", "viewer"):
        assert result.exit_code == 0, result.output
        assert not [each for each in (CUSTOMER, EMAIL, "INV-") if each in result.output]
    if role != "approver":
        below = ask(world, world.tokens[ROLES[ROLES.index(role) - 1]], command, "--json")
        assert (below.exit_code, json.loads(below.stdout)["error"]["code"]) == (2, "not_allowed")


def test_another_project_learns_nothing_and_changes_nothing(world):
    token, before = world.token("outsider", "admin", "elsewhere"), world.engine.audit()
    for command in (each for commands in COMMANDS.values() for each in commands):
        result = ask(world, token, command, "--json")
        if "{" in command or "refund" in command:
            assert json.loads(result.stdout)["error"]["code"] == "not_found", command
        else:
            assert "refund" not in result.output and world.names["run"] not in result.output, command
    for words in ("show last", "show last:refund", f"show {world.names['run'][:4]}", "run refun"):
        assert "refund" not in ask(world, token, words).output.replace("named refund", "")
    assert world.engine.audit() == before
