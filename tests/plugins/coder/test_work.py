"""What a coder step gives, shows and costs, and where its agent can reach."""

import functools
import http.server
import json
import sys
import threading

import pytest

import whyflow
from tests.plugins.coder.support import git

EDIT = ["run", "echo two >> a.txt"]
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_it_gives_the_answer_the_files_and_a_patch_and_leaves_the_checkout_alone(shop):
    (shop.repository / "draft.txt").write_text("not committed")
    before = {path: path.read_bytes() for path in shop.repository.rglob("*") if path.is_file()}
    add = ["run", r"printf '\0\1' > 'né w.bin'; git add -A; git commit -qm x; echo 3 > c.txt"]
    run = shop.code(
        [["say", "Let me see."], EDIT, add, ["run", f"touch {shop.repository}/x"], ["say", "Done."]]
    )
    assert (run.output["answer"], run.output["files"]) == ("Done.", ["a.txt", "c.txt", "né w.bin"])
    assert run.output["base"] == git(shop.repository, "rev-parse", "HEAD").strip()
    assert {path: path.read_bytes() for path in shop.repository.rglob("*") if path.is_file()} == before
    (shop.folder / "p").write_bytes(shop.artifacts(run, "fix")["changes.patch"])
    git(shop.repository, "apply", "../p")
    assert (shop.repository / "a.txt").read_text() == "one\ntwo\n"
    assert (shop.repository / "né w.bin").read_bytes() == b"\0\1"


def test_the_agents_git_settings_run_nothing_and_hide_nothing(shop):
    settings = "git config core.fsmonitor 'touch ran'; git config diff.external true"
    run = shop.code([["run", f"echo b.txt > .git/info/exclude; echo 2 > b.txt; {settings}"]])
    assert run.output["files"] == ["b.txt"]
    assert b"+2" in shop.artifacts(run, "fix")["changes.patch"]


def test_it_copies_from_an_address_and_the_agent_has_the_network(shop):
    git(shop.repository, "update-server-info")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=shop.repository)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/.git"
        try:
            run = shop.code([["run", f"git remote > seen; git ls-remote {url} HEAD >> seen"]], repository=url)
        finally:
            server.shutdown()
    assert shop.text(run, "seen").split() == [run.output["base"], "HEAD"]


def test_it_starts_from_a_ref_or_a_linked_worktree(shop, tmp_path):
    git(shop.repository, "worktree", "add", "-qb", "side", tmp_path / "side")
    (tmp_path / "side/a.txt").write_text("side\n")
    git(tmp_path / "side", "commit", "-qam", "Side")
    assert shop.text(shop.code([], ref="side")) == "side\n"
    assert shop.text(shop.code([], repository=str(tmp_path / "side"))) == "side\n"


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"ref": "--help"}, "git_failed", "no branch, tag or commit --help"),
        ({"repository": "."}, "git_failed", "could not be copied"),
        ({"repository": "nowhere"}, "git_failed", "There is no folder"),
        ({"repository": "git@localhost:a/b"}, "config_invalid", "SSH"),
        ({"connection": {"command": "no-such-agent"}}, "coder_missing", "no-such-agent"),
    ],
)
def test_what_cannot_start_fails_at_once(shop, keys, code, words):
    run = shop.code([], **keys)
    assert shop.attempts(run) == [code]
    assert words in run.failure["cause"]


@pytest.mark.parametrize(
    "keys",
    [
        {"prompt": " "},
        {"repository": None},
        {"budget_usd": 0},
        {"approvers": []},
        {"needs_approval": ["exec"]},
        {"output_schema": {"n": "integer"}},
        {"session_of": "fxi"},
        {"connection": {"home_files": {"../x": ""}}},
        {"connection": {"keys": {"KEY": ["sk-typed-into-the-file"]}}},
    ],
)
def test_check_refuses(shop, keys):
    with pytest.raises(whyflow.Invalid):
        shop.engine.load(shop.file([], **keys))


def test_the_conversation_has_messages_calls_and_cost_but_no_thought_or_secret(shop, monkeypatch):
    monkeypatch.setenv("API_KEY", "sk-very-secret-1234")
    moves = [
        ["think", "Privately."],
        ["say", "First."],
        ["run", "echo $KEY"],
        ["cost", 0.25],
        ["say", "Done."],
    ]
    run = shop.code([*moves, ["cost", 0.75]], connection={"env": {"KEY": "${{ secrets.API_KEY }}"}})
    messages = shop.messages(run)
    assert [each["role"] for each in messages] == ["user", "assistant", "assistant", "tool", "assistant"]
    assert messages[2]["tool_calls"][0]["arguments"] == {"command": "echo $KEY"}
    assert messages[3]["text"].strip() == whyflow.HIDDEN
    assert (messages[-1]["cost_usd"], run.summary["cost_usd"]) == (0.75, 0.75)
    assert "Privately" not in json.dumps([messages, shop.engine.timeline(run.id)])


@pytest.mark.parametrize("moves", [[], [["cost", 0]], [["cost", 1, "EUR"]]])
def test_unknown_cost_is_not_zero(shop, moves):
    run = shop.code([*moves, ["say", "Done."]], budget_usd=1)
    assert (run.status, run.summary["cost_usd"]) == ("succeeded", None)
    assert "could not be kept" in shop.remarks(run)


def test_the_budget_ends_all_and_a_retry_goes_on_with_a_fresh_one(shop):
    run = shop.code([EDIT, ["cost", 2.5], ["hang"], ["cost", 3], ["say", "Done."]], budget_usd=2)
    assert (shop.attempts(run), run.summary["cost_usd"], shop.left_running(run)) == (
        ["budget_exceeded"],
        2.5,
        [],
    )
    again = shop.engine.retry(run.id)
    assert (again.output["answer"], shop.text(again), shop.sessions(again)) == ("Done.", "one\ntwo\n", 1)
    assert shop.engine.conversation(again.id, "fix")["cost_usd"] == 0.5


def test_an_answer_that_is_paid_for_is_kept_past_the_budget(shop):
    assert shop.code([["say", "Done."], ["cost", 3]], budget_usd=2).output["answer"] == "Done."


def test_data_is_checked_and_repaired(shop):
    moves = [["say", '{"n": "x"}'], ["end"], ["say", 'See:\n```sh\nls\n```\nSo:\n```json\n{"n": 1}\n```']]
    run = shop.code(moves, output_schema=SCHEMA)
    assert run.output["data"] == {"n": 1}
    assert "can't be used" in shop.prompts(run)[1][1]


@pytest.mark.parametrize(
    ("move", "code"), [(["end"], "coder_output_invalid"), (["end", "refusal"], "coder_gave_up")]
)
def test_after_a_dead_end_a_retry_starts_over(shop, move, code):
    run = shop.code([EDIT, move], output_schema=SCHEMA)
    again = shop.engine.retry(run.id)
    assert shop.attempts(run) == shop.attempts(again) == [code]
    assert shop.workspace(again, "fix") != shop.workspace(run, "fix")


def test_a_line_without_end_is_refused(shop):
    shop.write("limits: {value_size: 100KiB}", "home/settings.yaml")
    assert shop.attempts(shop.code([["flood", 500_000], ["hang"]])) == ["limit_exceeded"]


def test_later_steps_and_rounds_go_on_in_the_session(shop):
    more = {"connection": "agent", "session_of": "fix", "prompt": "More."}
    count = {"id": "count", "bash": {"script": "wc -l < a.txt", "workspace_of": "more"}}
    repeat = {"until": "steps.count.output == '4'", "every": "0s"}
    loop = {"id": "loop", "repeat": repeat, "steps": [{"id": "more", "coder": more}, count]}
    run = shop.code([EDIT, ["end"]] * 3, loop)
    assert run.status == "succeeded"
    assert ([text for _, text in shop.prompts(run)], shop.sessions(run)) == (
        ["Mend it.", "More.", "More."],
        1,
    )


def test_a_step_goes_on_in_its_own_last_round(shop):
    repeat = {"until": "output.answer == 'b'", "every": "0s"}
    moves = [EDIT, ["say", "a"], ["cost", 1], ["end"], EDIT, ["say", "b"], ["cost", 3]]
    run = shop.code(moves, session_of="fix", step={"repeat": repeat})
    assert (shop.text(run), run.summary["cost_usd"]) == ("one\ntwo\ntwo\n", 3)


def test_it_gets_its_settings_and_sees_nothing_of_the_engine(shop, monkeypatch):
    monkeypatch.setenv("OTHER", "leak")
    look = f"cat ~/model ~/.x/y > seen; echo $OTHER >> seen; ls {shop.folder}/home ~/.. >> seen"
    run = shop.code([["run", look]], connection={"options": {"model": "big"}, "home_files": {".x/y": "!"}})
    seen = shop.text(run, "seen")
    assert seen.startswith("big!\n")
    assert "whyflow.db" not in seen and "notebook" not in seen


def test_under_an_account_it_keeps_to_the_project(shop, tmp_path):
    shared = shop.connection([EDIT])
    shop.write(json.dumps({"connections": {"agent": shared}}), "home/settings.yaml")
    shop.confine(connections=["agent"])
    config = {"connection": "agent", "prompt": "Mend it.", "repository": "repo"}
    assert shop.run_node("coder", config).output["files"] == ["a.txt"]
    git(tmp_path, "clone", "-q", shop.repository, "outside")
    assert shop.run_node("coder", config | {"repository": "../outside"}).failure["code"] == "path_refused"
    own = shared | {"command": "/bin/sh", "read": []}
    closed = ({"logins": ["."], "login_files": [name]} for name in (".env", "home/settings.yaml"))
    for reach in ({"read": ["../outside"]}, {"logins": ["../outside"]}, *closed):
        run = shop.run_node("coder", config | {"connection": "own"}, connections={"own": own | reach})
        assert run.failure["code"] == "path_refused"


def test_without_the_sdk_it_says_what_to_install(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "acp", None)
    assert "pip install" in shop.code([]).failure["fix"]
