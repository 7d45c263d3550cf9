"""Commands as people type them in their first hour."""

import pytest

from tests.cli.support import GATED, PATIENCE, TYPO, call, data, write
from tests.waiting import until

pytestmark = pytest.mark.usefixtures("home")


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("flow.yaml", "whyflow run flow.yaml"),
        ("validate flow.yaml", "Did you mean check?"),
        ("run flow", "For the file here, write flow.yaml."),
        ("run flow.yaml pin=hunter22", "-i NAME=VALUE"),
        ("run flow.yaml --pin hunter22", "-i NAME=VALUE"),
    ],
)
def test_a_slip_is_told_what_to_type(words, told):
    write(GATED)
    said = call(*words.split(), code=2).stderr
    assert told in said
    assert "hunter22" not in said


def test_help_and_json_may_come_first():
    assert call("help", "retry").stdout == call("retry", "--help").stdout
    assert call("--json", "runs").stdout == call("runs", "--json").stdout


@pytest.mark.parametrize("choice", ["--resend", "--fail"])
def test_nobody_is_asked_about_a_write_that_is_not_in_doubt(choice):
    call("run", write(GATED), code=3)
    assert data("resolve", "last", choice, code=2)["error"]["code"] == "not_waiting"


@pytest.mark.parametrize("command", ["retry", "rerun"])
def test_a_plan_says_when_it_leaves_out_an_edit(command):
    call("run", write(TYPO), code=1)
    assert "has changed" not in call(command, "last", "--plan").stdout
    write(TYPO.replace("custmer", "customer"))
    assert "add --version latest" in call(command, "last", "--plan").stdout
    assert "add --version latest" not in call(command, "last", "--plan", "--version", "latest").stdout


def test_a_template_that_gives_null_is_told_to_get_a_default():
    text = """
    name: stamp
    steps: [{id: a, bash: {script: "true", env: {AT: "${{ run.scheduled_for }}"}}}]
    """
    assert "not_null(" in data("run", write(text), code=1)["failure"]["fix"]


def test_a_loop_says_that_it_repeated_no_write():
    text = """
    name: remind
    steps: [{id: send, for_each: [a, b], bash: "true", idempotency_key: "remind:${{ item }}"}]
    """
    assert "without repeating" not in call("run", write(text)).stderr
    assert "without repeating 2 earlier writes" in call("run", "flow.yaml").stderr
    assert "2 items did not write again" in call("why", "last", "send").stdout


def test_a_daemon_without_a_scheduler_applies_retention(home, spawn):
    call("run", write("{name: old, steps: [{id: a, set: 1}]}"))
    call("run", write(GATED), code=3)
    (home / "settings.yaml").write_text("retention: 1s")
    daemon = spawn("serve", "--only", "worker")
    until(lambda: [run["status"] for run in data("runs")] == ["waiting"])
    daemon.terminate()
    assert "Pruned 1 " in daemon.communicate(timeout=PATIENCE)[1]
