"""Going on after faults, kills and waits for a person."""

import json
import pkgutil
import shutil
import subprocess
import sys
import threading

import pytest

from tests.plugins.coder.support import git
from tests.waiting import until
from whyflow.testing import Person

EDIT = ["run", "echo two >> a.txt"]
DONE = ["say", "Done."]
GATED = {"needs_approval": ["execute"]}


@pytest.mark.parametrize("how", ["resume", "load"])
def test_after_a_crash_it_goes_on_and_shows_and_charges_nothing_twice(shop, how):
    moves = [["say", "First."], EDIT, ["cost", 1], ["crash"], DONE, ["cost", 1.5]]
    run = shop.code(moves, connection={"env": {"RESUMES": how}})
    assert shop.attempts(run) == ["coder_crashed", "succeeded"]
    assert (shop.text(run), shop.sessions(run), run.summary["cost_usd"]) == ("one\ntwo\n", 1, 1.5)
    messages = shop.messages(run)
    assert [each["text"] for each in messages if each["role"] == "assistant"] == ["First.", "", "Done."]
    assert "You were interrupted" in shop.prompts(run)[1][1]


@pytest.mark.parametrize(
    ("how", "why"), [("no", "can't resume"), ("error", "No such"), ("crash", "broke off")]
)
def test_an_agent_that_cannot_resume_starts_over_and_says_so(shop, how, why):
    run = shop.code([EDIT, ["crash"], DONE], connection={"env": {"RESUMES": how}})
    assert (run.output["answer"], shop.sessions(run)) == ("Done.", 2)
    assert "starts over" in shop.remarks(run) and why in shop.remarks(run)
    assert shop.prompts(run)[1][1].startswith("Mend it.")


def test_a_new_session_is_told_of_the_earlier_tasks(shop):
    more = {"id": "more", "coder": {"connection": "agent", "session_of": "fix", "prompt": "More."}}
    run = shop.code([DONE], more, connection={"env": {"RESUMES": "no"}})
    assert "Task: Mend it.\nAnswer: Done." in shop.prompts(run)[1][1]


def test_an_agent_that_hangs_is_ended_and_resumed(shop):
    run = shop.code([EDIT, ["hang"], DONE], connection={"idle_timeout": "2s"})
    # On a busy machine, a slow start counts as a silence too.
    assert (set(shop.attempts(run)), shop.left_running(run)) == ({"coder_silent", "succeeded"}, [])
    assert shop.text(run) == "one\ntwo\n"


def test_a_timeout_ends_all_and_is_not_retried(shop):
    run = shop.code([["hang", True]], step={"timeout": "2s"})
    assert (shop.attempts(run), shop.left_running(run)) == (["timeout"], [])


@pytest.mark.parametrize("end", ["crash", "kill"])
def test_it_shows_its_work_live_and_goes_on_after_the_engine_or_the_run_is_killed(shop, end):
    file = shop.file([EDIT, ["hang"], DONE])
    code = "import sys, whyflow; e = whyflow.Engine(sys.argv[1]); e.run(e.load(sys.argv[2]))"
    with subprocess.Popen([sys.executable, "-c", code, shop.folder / "home", file]) as engine:
        try:
            until(lambda: list(shop.folder.glob("home/workspaces/*/private/home/hung")))
            run = shop.engine.get("last")
            until(lambda: any(each["role"] == "tool" for each in shop.messages(run)))
            if end == "kill":
                shop.engine.kill(run.id)
                engine.wait()
        finally:
            engine.kill()
    until(lambda: not shop.left_running(run))
    run = shop.engine.resume(run.id) if end == "crash" else shop.engine.retry(run.id)
    assert (run.output["answer"], shop.text(run), shop.sessions(run)) == ("Done.", "one\ntwo\n", 1)


@pytest.mark.parametrize("how", ["cancel", "hand_over"])
def test_a_cancel_or_a_hand_over_takes_effect_between_actions(shop, how):
    wait = ["run", "touch began; until [ -e go ]; do sleep 0.05; done"]
    file = shop.file([["cost", 1], wait, EDIT, DONE])
    first = shop.engine
    thread = threading.Thread(target=first.run, args=[first.load(file)])
    thread.start()
    until(lambda: list(shop.folder.glob("home/workspaces/*/files/began")))
    run = first.get("last")
    first.cancel(run.id, detach=True) if how == "cancel" else first.stop()
    (shop.workspace(run, "fix").folder / "go").touch()
    thread.join()
    assert (shop.text(run), shop.left_running(run)) == ("one\n", [])
    shop.restart()
    after = shop.engine.resume(shop.engine.retry(run.id).id if how == "cancel" else run.id)
    assert after.status == "succeeded", after.summary["why"]
    assert (shop.text(after), shop.sessions(after)) == ("one\ntwo\n", 1)
    assert shop.engine.conversation(run.id, "fix")["cost_usd"] == 1


def test_a_permission_waits_across_a_restart_with_no_process(shop):
    run = shop.code([["run", "echo b > b.txt", True, "edit"], EDIT, DONE], **GATED)
    assert (run.status, shop.left_running(run), shop.text(run)) == ("waiting", [], "one\n")
    shop.restart()
    assert "echo two >> a.txt" in json.dumps(shop.engine.pending())
    run = shop.engine.approve(run.id)
    assert (run.output["files"], shop.text(run), shop.sessions(run)) == (["a.txt", "b.txt"], "one\ntwo\n", 1)


@pytest.mark.parametrize(
    ("moves", "text"),
    [([["waver", "echo x > a.txt", "echo y > a.txt"]], "one\n"), ([EDIT, EDIT], "one\ntwo\n")],
)
def test_an_approval_covers_only_the_action_that_was_shown_and_only_once(shop, moves, text):
    run = shop.engine.approve(shop.code(moves, **GATED).id)
    assert (run.status, shop.text(run)) == ("waiting", text)


def test_a_rejection_reaches_the_agent(shop):
    run = shop.engine.reject(shop.code([EDIT, DONE], **GATED).id, comment="Too risky.")
    assert (run.output["answer"], run.output["files"]) == ("Done.", [])
    assert "Too risky." in shop.prompts(run)[1][1]


def test_an_expired_approval_fails_and_a_retry_asks_again(shop):
    run = shop.code([EDIT, DONE], expires="1h", **GATED)
    shop.clock.advance("2h")
    assert shop.engine.resume(run.id).failure["code"] == "approval_expired"
    again = shop.engine.approve(shop.engine.retry(run.id).id)
    assert (shop.text(again), shop.sessions(again)) == ("one\ntwo\n", 1)


def test_an_agent_that_does_not_ask_is_stopped(shop):
    run = shop.code([[*EDIT, False], ["hang"]], **GATED)
    assert (shop.attempts(run), shop.left_running(run)) == (["approval_skipped"], [])


def test_without_its_workspace_it_starts_over_and_says_so(shop):
    run = shop.code([EDIT, DONE], **GATED)
    shop.lose_workspaces()
    run = shop.engine.approve(run.id)
    assert "is gone" in shop.remarks(run) and "starts over" in shop.remarks(run)
    assert (run.status, [text for _, text in shop.prompts(run)]) == ("waiting", ["Mend it."])
    assert shop.engine.approve(run.id).output["files"] == ["a.txt"]


def lose_it_between_steps(shop, *later, **top):
    """`fix` edits, adds and commits, and then `more` would go on in its session."""
    edit = ["run", "echo two >> a.txt; printf '\\0\\377' > b.bin; git add -A; git commit -qm Mine"]
    more = {"id": "more", "coder": {"connection": "other", "session_of": "fix", "prompt": "More."}}
    connections = {
        "agent": shop.connection([edit, DONE]),
        "other": shop.connection([["run", "echo three >> a.txt"]]),
    }
    gate = {"id": "gate", "approval": {"title": "Go on?"}}
    run = shop.code([], gate, more | top, *later, top={"connections": connections})
    shop.lose_workspaces()
    return run


def test_a_later_step_rebuilds_a_lost_workspace_with_the_work_that_had_finished(shop):
    read = {"id": "read", "bash": {"script": "cat a.txt", "workspace_of": "fix"}}
    run = lose_it_between_steps(shop, read, for_each=[1, 2], parallel=2)
    shop.write("moved on\n", "repo/a.txt")
    git(shop.repository, "commit", "-qam", "Later")
    run = shop.engine.approve(run.id)
    assert run.status == "succeeded", run.failure
    assert shop.text(run, step="read") == "one\ntwo\nthree\n"
    assert (shop.workspace(run, "fix").folder / "b.bin").read_bytes() == b"\0\377"
    assert "Task: Mend it.\nAnswer: Done." in shop.prompts(run)[0][1]


def test_a_workspace_that_cannot_be_rebuilt_fails_the_step_until_it_can(shop):
    run = lose_it_between_steps(shop)
    shutil.move(shop.repository / ".git", shop.folder / "away")
    run = shop.engine.approve(run.id)
    assert run.failure["code"] == "workspace_gone"
    shutil.move(shop.folder / "away", shop.repository / ".git")
    run = shop.engine.retry(run.id)
    assert (shop.text(run), "starts over" in shop.remarks(run, "more")) == ("one\ntwo\nthree\n", True)
    assert b"+two\n+three\n" in shop.artifacts(run, "more")["changes.patch"]


def test_a_round_that_loses_its_workspace_keeps_the_changes_of_earlier_rounds(shop):
    repeat = {"until": "output.answer == 'Done.'", "every": "0s", "max": 2, "on_max": "continue"}
    run = shop.code([EDIT, ["end"], EDIT], session_of="fix", step={"repeat": repeat}, **GATED)
    shop.engine.approve(run.id)
    shop.lose_workspaces()
    assert shop.text(shop.engine.approve(run.id)) == "one\ntwo\n"
    assert shop.text(shop.engine.approve(run.id)) == "one\ntwo\ntwo\n"


def test_it_bears_a_replay_after_every_operation(shop):
    shop.replay_every_operation()
    run = shop.run(shop.file([["cost", 1], EDIT, DONE], **GATED), person=Person())
    assert (shop.text(run), run.summary["cost_usd"]) == ("one\ntwo\n", 1)
    assert list(shop.artifacts(run, "fix")) == ["changes.patch"]


@pytest.mark.parametrize("lost", ["session", "workspace"])
def test_that_it_starts_over_is_stored_before_a_crash_could_hide_it(shop, monkeypatch, lost):
    run = shop.code([EDIT, DONE], connection={"env": {"RESUMES": "no"}}, **GATED)
    if lost == "workspace":
        shop.lose_workspaces()
    # Once this has been done, the next worker would find nothing amiss.
    mending = {"session": "whyflow_coder.notebook.Notebook.save", "workspace": "whyflow_coder.git.clone"}[
        lost
    ]
    stored, mend = [], pkgutil.resolve_name(mending)

    def watched(*arguments):
        stored.append(shop.remarks(run))
        return mend(*arguments)

    monkeypatch.setattr(mending, watched)
    shop.engine.approve(run.id)
    assert "starts over" in stored[0]


def test_an_approval_does_not_hold_in_a_workspace_that_another_item_has_rebuilt(shop):
    more = {"connection": "other", "session_of": "fix", "prompt": "More.", **GATED}
    connections = {"agent": shop.connection([DONE]), "other": shop.connection([EDIT] * 9)}
    items = {"id": "more", "coder": more, "for_each": [1, 2], "parallel": 2}
    run = shop.code([], items, top={"connections": connections})
    shop.lose_workspaces()
    for item in (0, 1):
        run = shop.engine.approve(run.id, "more", item=item)
    assert (run.status, len(shop.engine.pending()), shop.text(run)) == ("waiting", 2, "one\n")


def test_a_copy_whose_recipe_another_retry_has_kept_still_gives_its_patch(shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("whyflow.runtime.attempts.workspaces.Workspaces.keep_recipe", lambda *_: None)
        run = shop.code([EDIT, DONE], **GATED)
    run = shop.engine.approve(run.id)
    assert b"+two" in shop.artifacts(run, "fix")["changes.patch"]
    assert run.status == "succeeded"
