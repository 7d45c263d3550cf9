"""Real processes: pipes, signals and the daemon."""

import json
import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.cli.support import BLOCKED, GATED, PATIENCE, PROGRAM, call, data, write
from tests.waiting import until
from whyflow.runtime.host import Clock

HOSTILE = r"""
name: hostile
steps:
  - id: say
    bash: printf 'a\033]0;title\007é'
output: ${{ steps.say.output }}
"""


def at_work(spawn, *words):
    process = spawn("run", write(BLOCKED), *words)
    until(Path("started").exists)
    return process


def read_until(stream, text):
    assert any(text in line for line in stream), f"{text} was never said."


def test_a_piped_run_imports_neither_rich_nor_other_commands(spawn):
    write("name: three\nsteps: [{id: a, set: 1}, {id: b, set: 2}, {id: c, bash: 'true'}]")
    listing = (
        "import atexit, sys, whyflow_cli; atexit.register(lambda: print(*sys.modules)); whyflow_cli.main()"
    )
    process = spawn("run", "flow.yaml", program=[sys.executable, "-c", listing])
    modules, progress = process.communicate(timeout=PATIENCE)
    assert (process.returncode, "\x1b" in progress) == (0, False)
    assert re.findall(r"\b(?:rich\b|whyflow_cli\.commands\.\w+)", modules) == ["whyflow_cli.commands.running"]


def test_a_pipe_gets_text_as_it_is_in_any_locale(spawn, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert spawn("run", write(HOSTILE)).communicate(timeout=PATIENCE)[0] == "a\x1b]0;title\x07é\n"


def test_closed_pipes_stop_neither_the_run_nor_its_exit_code(spawn):
    reader, writer = os.pipe()
    os.close(reader)
    assert spawn("run", write(HOSTILE), stdout=writer, stderr=writer).wait(PATIENCE) == 0
    showing = spawn("show", "last", "--json", stdout=writer)
    os.close(writer)
    unopened = ["bash", "-c", '"$@" <&- >&- 2>&-', "bash", *PROGRAM]
    assert spawn("run", "flow.yaml", program=unopened).wait(PATIENCE) == 0
    assert (showing.stderr.read(), showing.wait(PATIENCE)) == ("", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_step_finish_and_says_how_to_go_on(spawn, number):
    process = at_work(spawn, "--json")
    process.send_signal(number)
    read_until(process.stderr, "Stopping: steps under way")
    Path("go").touch()
    read_until(process.stderr, "whyflow resume")
    assert [step["status"] for step in json.load(process.stdout)["steps"]] == ["succeeded", "pending"]
    assert process.wait(PATIENCE) == 3
    assert call("resume", "last").stdout == "finished\n"
    assert Path("started").read_text() == "x\n"


def test_a_second_signal_skips_the_grace_and_leaves_the_write_to_a_person(spawn, home):
    home.mkdir()
    (home / "settings.yaml").write_text("grace: 1h\n")
    process = at_work(spawn)
    process.send_signal(signal.SIGINT)
    read_until(process.stderr, "Stopping: steps under way")
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.stderr.read()
    assert process.wait(PATIENCE) == 3
    assert "--done" in call("resume", "last", code=3).stderr
    assert data("resolve", "last", "--resend", code=2)["error"]["code"] == "needs_consent"
    assert data("resolve", "last", "--done", "--output", '"seen"')["steps"][0]["output"] == "seen"
    assert Path("started").read_text() == "x\n"


def test_logs_are_followed_and_a_step_is_killed_from_outside(spawn):
    process = at_work(spawn)
    following, interrupted = (spawn("logs", "last", "work", "-f") for _ in range(2))
    assert following.stdout.readline() == interrupted.stdout.readline() == "began\n"
    interrupted.send_signal(signal.SIGINT)
    assert (interrupted.stderr.read().strip(), interrupted.wait(PATIENCE)) == ("✗ Interrupted.", 130)
    assert data("kill", "last", "work")["failure"]["code"] == "killed"
    assert (process.wait(PATIENCE), following.wait(PATIENCE)) == (1, 0)


def test_the_daemon_drives_detached_runs_and_stops_on_a_signal(spawn):
    daemon = spawn("serve", "--only", "worker")
    until(lambda: data("status")["workers"])
    assert f"process {daemon.pid}" in call("status").stdout
    run = call("run", write(GATED), "--detach").stdout.strip()
    until(lambda: data("pending"))
    assert call("approve", run).stdout == "paid\n"
    daemon.terminate()
    out, log = daemon.communicate(timeout=PATIENCE)
    assert (daemon.returncode, out) == (0, "")
    assert re.search(rf"^\d{{4}}-\S+Z INFO +Run {run} of gated: succeeded", log, re.MULTILINE)
    assert "Did you mean worker?" in call("serve", "--only", "wroker", code=2).stderr


def pending():
    return [(each["kind"], each["run"], each["commands"]) for each in data("pending")]


def test_a_run_whose_command_was_killed_is_pending_and_is_named_by_its_queue(spawn):
    process = spawn("run", write(f"concurrency: 1{BLOCKED}"))
    until(Path("started").exists)
    [run] = [each["id"] for each in data("runs")]
    assert pending() == []
    process.kill()
    process.wait()
    assert pending() == [("interrupted", run, [f"whyflow resume {run}"])]
    assert data("status")["needing_a_person"] == 1
    call("run", "flow.yaml", code=3)
    assert f"It waits for the end of run {run}." in data("show", "last")["why"]


def test_a_killed_command_s_run_is_pending_once_its_timer_is_over(spawn, monkeypatch):
    process = spawn("run", write("name: naps\nsteps: [{id: nap, wait: 1h}, {id: a, set: 1}]"))
    read_until(process.stderr, "nap")
    until(lambda: data("show", "last")["status"] == "waiting")
    process.kill()
    process.wait()
    assert pending() == []
    monkeypatch.setattr(Clock, "now", lambda _: time.time() + 3601)
    [(kind, run, commands)] = pending()
    assert (kind, commands) == ("interrupted", [f"whyflow resume {run}"])
    call("resume", run)
    assert pending() == []
