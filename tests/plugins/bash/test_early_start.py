"""bash loads while its step is being stored, and runs nothing until it has been."""

import os
import subprocess
import sys
import time

import psutil
import pytest

import whyflow
from tests.plugins.bash.support import Bench
from tests.waiting import until
from whyflow.processes.running import RunningProcess
from whyflow.runtime.attempts import early, execution
from whyflow.sql import SQLiteStore

SCRIPT = "touch ran; echo $$"
KILLED_IN_THE_COMMIT = """
import os, sys, psutil, whyflow
from whyflow.sql import SQLiteStore

def commit(self, change, commit=SQLiteStore.commit):
    for child in psutil.Process().children():
        print(child.pid, flush=True)
        os.kill(os.getpid(), 9)
    return commit(self, change)

SQLiteStore.commit = commit
engine = whyflow.Engine(sys.argv[1])
engine.run(engine.load(sys.argv[2]))
"""


def shells():
    return [each for each in psutil.Process().children() if each.name() == "bash"]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def in_the_commit(monkeypatch):
    """Has a function called with the waiting bash, before its step is stored. Gives the ids of those seen."""
    monkeypatch.setattr(early, "_FRESH_SECONDS", 60)

    def arrange(act=lambda shell: None):
        seen, original = [], SQLiteStore.commit

        def commit(*arguments):
            for shell in (each for each in shells() if each.pid not in seen):
                seen.append(shell.pid)
                act(shell)
            return original(*arguments)

        monkeypatch.setattr(SQLiteStore, "commit", commit)
        return seen

    return arrange


def test_the_script_waits_for_the_commit_in_the_process_that_then_runs_it(bench, in_the_commit):
    ran = []

    def look(shell):
        until(lambda: shell.status() == psutil.STATUS_SLEEPING)
        time.sleep(0.05)
        ran.append((bench.folder / "ran").exists())

    seen = in_the_commit(look)
    assert [int(bench.output(SCRIPT))] == seen
    assert ran == [False]


def test_it_sees_what_a_script_that_starts_late_sees(bench, in_the_commit, monkeypatch):
    script = {
        "script": 'test -d "$WHYFLOW_ARTIFACTS"; echo "$0 $- $PWD $A"; cat; ls /dev/fd; compgen -v',
        "env": {"A": "a"},
        "stdin": "given\n",
    }
    seen = in_the_commit()
    first = bench.output(script)
    monkeypatch.setattr(early, "_is_plain", lambda attempt: False)
    assert (bench.output(script), len(seen)) == (first, 1)
    assert "WHYFLOW_GATE" not in first


def test_each_attempt_has_its_own_variables(bench, in_the_commit):
    seen = in_the_commit()
    script = 'echo "$$ $WHYFLOW_ATTEMPT $WHYFLOW_IDEMPOTENCY_KEY" >> said; [ $WHYFLOW_ATTEMPT = 2 ]'
    run = bench.bash(script, effect="idempotent", retry={"attempts": 2, "delay": "1ms"})
    [key] = {entry["key"] for entry in bench.engine.effects(run.id)}
    assert (bench.folder / "said").read_text() == f"{seen[0]} 1 {key}\n{seen[1]} 2 {key}\n"


@pytest.mark.parametrize("fate", ["killed", "stale"])
def test_one_that_is_no_longer_fit_is_replaced(bench, in_the_commit, monkeypatch, fate):
    def kill(shell):
        shell.kill()
        until(lambda: is_gone(shell.pid))

    seen = in_the_commit(kill) if fate == "killed" else in_the_commit()
    if fate == "stale":
        monkeypatch.setattr(early, "_FRESH_SECONDS", 0)
    assert int(bench.output(SCRIPT)) != seen[0]
    assert shells() == []


def test_nothing_runs_or_stays_if_the_commit_fails(bench, in_the_commit):
    def fail(shell):
        raise whyflow.StoreError("The disk is full.")

    seen = in_the_commit(fail)
    with pytest.raises(whyflow.StoreError):
        bench.bash(SCRIPT)
    until(lambda: not psutil.pid_exists(seen[0]))
    assert not (bench.folder / "ran").exists()


def test_nothing_runs_or_stays_if_the_engine_dies_in_the_commit(bench):
    path = bench.write({"id": "it", "bash": SCRIPT})
    command = [sys.executable, "-c", KILLED_IN_THE_COMMIT, bench.engine.home, path]
    pid = int(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    until(lambda: is_gone(pid))
    assert os.listdir(bench.folder) == [path.name]
    assert list(bench.engine.home.glob("scratch/*/*")) == []


def test_it_starts_late_if_code_would_run_before_its_gate(bench, in_the_commit, monkeypatch):
    (bench.folder / "first.sh").write_text("A=first")
    monkeypatch.setenv("BASH_ENV", str(bench.folder / "first.sh"))
    seen = in_the_commit()
    assert (bench.output("echo $A"), seen) == ("first", [])


def test_it_starts_late_if_a_plugin_has_a_say(tmp_path, in_the_commit):
    class Setting:
        @whyflow.hookimpl(wrapper=True)
        def whyflow_execute_node(self):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("A", "set around it")
                return (yield)

    seen = in_the_commit()
    with whyflow.Engine(tmp_path / "home", plugins=[Setting()]) as engine:
        assert (Bench(engine, tmp_path).output("echo $A"), seen) == ("set around it", [])


@pytest.fixture
def ahead(monkeypatch):
    """The ids of the shells that were waiting as a script's end was about to be recorded."""
    monkeypatch.setattr(early, "_FRESH_SECONDS", 60)
    seen, original = [], execution.conclude

    def conclude(*arguments):
        seen.extend(each.pid for each in shells())
        original(*arguments)

    monkeypatch.setattr(execution, "conclude", conclude)
    return seen


def test_the_next_script_loads_as_the_first_has_exited_and_is_told_its_own_key(bench, ahead):
    second = {"script": 'echo "$$ $WHYFLOW_IDEMPOTENCY_KEY $(cat made)"', "cwd": "new"}
    run = bench.run(
        {"id": "first", "bash": "mkdir new; echo before > new/made"},
        {"id": "second", "bash": second},
        output="${{ steps.second.output }}",
    )
    assert run.output == f"{ahead[0]} {bench.engine.effects(run.id)[1]['key']} before"


def test_a_script_never_sees_the_command_line_of_the_next(bench, ahead):
    search = "sleep 0.1; cat /proc/[0-9]*/cmdline 2>/dev/null | grep -ac 'only-in-the-secon[d]' || :"
    run = bench.run(
        {"id": "first", "bash": search},
        {"id": "second", "bash": ": only-in-the-second"},
        output="${{ steps.first.output }}",
    )
    assert (run.output, len(ahead)) == ("0", 1)


def test_the_next_script_is_dismissed_if_the_first_fails_after_its_exit(bench, ahead):
    run = bench.run(
        {"id": "first", "bash": {"script": "echo no json", "parse": "json"}}, {"id": "second", "bash": SCRIPT}
    )
    until(lambda: not psutil.pid_exists(ahead[0]))
    assert (run.failure["code"], bench.ledger(run)) == ("output_invalid", ["done"])
    assert not (bench.folder / "ran").exists()


def test_the_next_script_is_dismissed_if_the_run_was_cancelled_meanwhile(bench, ahead, monkeypatch):
    wait = RunningProcess.wait

    def cancelling(*arguments):
        bench.engine.cancel(bench.engine.runs()[0]["id"], follow=False)
        return wait(*arguments)

    monkeypatch.setattr(RunningProcess, "wait", cancelling)
    run = bench.run({"id": "first", "bash": "true"}, {"id": "second", "bash": SCRIPT})
    until(lambda: not psutil.pid_exists(ahead[0]))
    assert (run.status, (bench.folder / "ran").exists()) == ("cancelled", False)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"bash": "exit 1", "on_error": "continue"}, {"bash": "true"}),
        ({"bash": "true"}, {"bash": "true", "if": "steps.first.output == ''"}),
        ({"bash": "true"}, {"bash": {"script": "true", "env": {"A": "${{ steps.first.output }}"}}}),
    ],
)
def test_the_next_script_is_not_started_on_a_mere_guess(bench, ahead, first, second):
    run = bench.run({"id": "first", **first}, {"id": "second", **second})
    assert (run.status, bench.step(run, "second")["status"], ahead) == ("succeeded", "succeeded", [])


def test_the_next_script_does_not_run_in_a_folder_that_is_gone_by_its_turn(bench, ahead):
    second = {"script": f"touch {bench.folder}/ran", "cwd": "out"}
    run = bench.run(
        {"id": "first", "bash": 'ln -s "$WHYFLOW_ARTIFACTS" out'}, {"id": "second", "bash": second}
    )
    assert (run.failure["code"], len(ahead), (bench.folder / "ran").exists()) == ("folder_missing", 1, False)


def test_a_script_runs_in_the_folder_that_has_its_path_by_then(bench, in_the_commit):
    (folder := bench.folder / "work").mkdir()

    def replace(_):
        folder.rename(bench.folder / "old")
        folder.mkdir()

    in_the_commit(replace)
    bench.output({"script": "touch ran", "cwd": "work"})
    assert (folder / "ran").exists()
