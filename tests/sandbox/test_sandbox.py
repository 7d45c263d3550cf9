"""The `sandbox` key, in real bubblewrap."""

import contextlib
import os
import signal
import threading

import pytest

import whyflow
from tests.processes import Site
from tests.waiting import until
from whyflow.processes import running
from whyflow.processes.ending import MARKER, having


def test_it_runs_programs_reads_its_folder_and_writes_to_its_own(bench):
    bench.write("from the folder", "note.txt")
    script = """
        cat note.txt > "$TMPDIR/a"; cp "$TMPDIR/a" ~/b; cp ~/b "$WHYFLOW_ARTIFACTS/copy"
        awk '{print $3}' /tmp/b; cat "$GIVEN" -
    """
    config = {"script": script, "env": {"GIVEN": "${{ inputs.file }}"}, "stdin": "!"}
    run = bench.run_node("bash", config, sandbox=True, files={"file": bench.write("given", "../given.txt")})
    assert run.output == "folder\ngiven!", run.failure
    assert bench.artifacts(run) == {"copy": b"from the folder"}
    assert bench.output("bash", "ls -A /tmp | grep -c '^[ab]$' || :", sandbox=True) == "0"
    assert not [path for path in (bench.folder / "home/scratch").rglob("*") if path.is_file()]


def test_it_gets_only_its_own_variables(bench, monkeypatch):
    monkeypatch.setenv("OF_THE_ENGINE", "inherited")
    config = {"script": "env | cut -d= -f1", "env": {"OWN": "1"}, "parse": "lines"}
    names = {name for name in bench.output("bash", config, sandbox=True) if not name.startswith("WHYFLOW_")}
    assert names == {"OWN", "PATH", "HOME", "TMPDIR", "LANG", "PWD", "SHLVL", "_"}


def test_its_variables_reach_neither_bubblewrap_nor_a_command_line(bench):
    config = {
        "script": "tr '\\0' ' ' < /proc/1/environ; tr '\\0' ' ' < /proc/1/cmdline",
        "env": {"A": "hush"},
    }
    said = bench.output("bash", config, sandbox=True)
    assert "bwrap" in said
    assert "hush" not in said


@pytest.mark.parametrize("sandbox", [True, {"read": [".."]}, {"write": [".."]}])
def test_homes_and_secret_files_stay_hidden_whatever_holds_them(bench, tmp_path, sandbox):
    hidden = [".env", "deep/.env", ".env.local", "linked", "../user/key", "home/planted"]
    for name in [*hidden, ".env.example"]:
        bench.write(f"of {name}\n", name)
    (bench.folder / "deep/er").mkdir()
    (bench.folder / "deep/er/.env").symlink_to(bench.folder / "linked")
    script = f"cat {' '.join(hidden)} .env.example 2>/dev/null || :; ls -A home"
    assert bench.output("bash", script).count("of ") == 7
    assert set(bench.output("bash", script, sandbox=sandbox).splitlines()) == {"of .env.example", "scratch"}


def test_a_home_cant_be_moved_out_of_its_hiding(bench):
    failure = bench.failure("bash", "touch made; mv ../work ../moved", sandbox={"write": [".."]})
    assert "busy" in failure["cause"]
    assert (bench.folder / "made").exists()


def test_verify_and_undo_get_their_steps_sandbox(bench):
    look = "ls home/whyflow.db > $OUT 2>&1 || :"
    run = bench.run(f"""
        name: flow
        undo_on_failure: true
        steps:
          - id: a
            sandbox: {{write: [out]}}
            bash: kill -9 $$
            verify: {{bash: {{script: "{look}", env: {{OUT: out/verify}}}}, happened: "`true`"}}
            undo: {{bash: {{script: "{look}", env: {{OUT: out/undo}}}}}}
          - {{id: b, fail: No luck}}
    """)
    assert run.status == "failed"
    assert all("No such file" in (bench.folder / "out" / name).read_text() for name in ("verify", "undo"))


def test_a_workflow_that_lies_in_the_users_home_sees_none_of_it(bench):
    bench.write("private", "../user/key")
    flow = "{name: a, steps: [{id: a, bash: ls -A, sandbox: true}], output: '${{ steps.a.output }}'}"
    assert bench.run(bench.write(flow, "../user/flow.yaml")).output == ""


def test_it_sees_no_other_process_and_has_no_privilege(bench):
    script = f"""
        [ ! -e /proc/{os.getpid()}/root/{bench.folder}/home/whyflow.db ]; [ ! -e /etc/shadow ]
        set -- /proc/[0-9]*; echo $#; grep CapEff /proc/self/status
    """
    assert bench.output("bash", script, sandbox=True).split() == ["2", "CapEff:", "0" * 16]


def test_read_and_write_open_what_they_name_and_no_more(bench, tmp_path):
    bench.write("shared", "../shared/a")
    (tmp_path / "link").symlink_to(tmp_path / "shared")
    sandbox = {"read": [str(tmp_path / "link"), "~/data"], "write": ["out"]}
    bench.write("mine", "../user/data/b")
    bench.output("bash", f"cat ../link/a {tmp_path}/user/data/b > out/both", sandbox=sandbox)
    assert (bench.folder / "out/both").read_text() == "sharedmine"
    for path in ("../shared/a", "beside", "../above", "/elsewhere"):
        assert "Read-only" in bench.failure("bash", f"echo x > {path}", sandbox=sandbox)["cause"]


@pytest.mark.parametrize("path", ["~", "/", "home", "home/whyflow.db", ".env", "/proc/1", "missing", "link"])
def test_what_it_never_shows_cant_be_asked_for(bench, path):
    bench.write("A=1", ".env")
    (bench.folder / "link").symlink_to("home")
    assert bench.failure("bash", "true", sandbox={"read": [path]})["code"] == "sandbox_refused"


def test_the_network_is_off_until_it_is_allowed(bench, server):
    failure = bench.failure("bash", f"curl -sS {server.url}", sandbox=True)
    assert "sandbox: {network: true}" in failure["fix"]
    assert server.connections == 0
    assert bench.output("bash", f"curl -sS {server.url}", sandbox={"network": True}) == "hello"


@pytest.mark.parametrize(
    ("node_type", "config", "allow"),
    [
        ("bash", "echo x > out/a", "write: [out]"),
        ("bash", "touch 'two words/a'", 'write: ["two words"]'),
        ("bash", "mkdir made", "write: [.]"),
        ("bash", "cat ../shared/a", "read: [TOP/shared/a]"),
        ("bash", "ls ../shared", "read: [TOP/shared]"),
        ("bash", "echo x > ../shared/new", "write: [TOP/shared]"),
        ("bash", "greet", "read: [TOP/tools]"),
        ("bash", {"script": "true", "cwd": "../shared"}, "read: [../shared]"),
        ("python", "open('out/a', 'w').close()", "write: [out]"),
        ("python", "open('../shared/a').close()", "read: [TOP/shared/a]"),
    ],
)
def test_the_card_says_what_to_allow_and_that_helps(bench, tmp_path, monkeypatch, node_type, config, allow):
    for name in ("out/old", "two words/old", "../shared/a"):
        bench.write("", name)
    bench.write("#!/bin/sh\necho hi", "../tools/bin/greet").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/tools/bin:{os.environ['PATH']}")
    allow = allow.replace("TOP", str(tmp_path))
    assert f"sandbox: {{{allow}}}" in bench.failure(node_type, config, sandbox=True)["fix"]
    key, path = allow.split(": ")
    bench.output(node_type, config, sandbox={key: [path.strip('["]')]})


@pytest.mark.parametrize("script", ["cat missing", "no_such_program", "exit 3", "cat /nowhere/at/all"])
def test_other_failures_dont_blame_the_sandbox(bench, script):
    assert "sandbox" not in bench.failure("bash", script, sandbox=True)["fix"]


def test_the_card_for_a_secret_file_points_to_env(bench):
    bench.write("A=1", ".env")
    assert "secrets.NAME" in bench.failure("bash", "source .env", sandbox=True)["fix"]


@pytest.mark.parametrize("bwrap", [None, "echo 'bwrap: No permissions to make a namespace' >&2; exit 1"])
def test_it_never_runs_without_the_sandbox(bench, monkeypatch, bwrap):
    tools = bench.write("", "tools/keep").parent
    (tools / "bash").symlink_to("/bin/bash")
    if bwrap:
        bench.write(f"#!/bin/sh\n{bwrap}", "tools/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))
    run = bench.run_node("bash", ": > ran", sandbox={"write": ["."]})
    assert run.failure["code"] == "sandbox_unavailable"
    assert ("No permissions" in run.failure["cause"]) if bwrap else ("apt install" in run.failure["fix"])
    assert [each["state"] for each in bench.engine.effects(run.id)] == ["failed"]
    assert not (bench.folder / "ran").exists()


def test_it_is_refused_on_a_step_that_starts_no_process(bench):
    with pytest.raises(whyflow.Invalid, match="sandbox applies only to a step that starts processes"):
        bench.run_node("set", 1, sandbox=True)
    with pytest.raises(whyflow.Invalid, match="network"):
        bench.run_node("bash", "true", sandbox={"netwrok": True})
    with pytest.raises(whyflow.Invalid):
        bench.run_node("bash", "true", sandbox={"read": ["${{ run.id }}"]})


def test_a_timeout_lets_traps_run_and_ends_all_that_it_started(bench):
    script = "trap 'echo bye > out/bye; exit' TERM; env -i setsid flock out/lock sleep 300 & wait"
    run = bench.run_node("bash", script, sandbox={"write": ["out"]}, timeout="2s", effect="read")
    assert run.failure["code"] == "timeout"
    assert (bench.folder / "out/bye").read_text() == "bye\n"
    assert bench.left_running(run) == []
    bench.output("bash", "flock -n out/lock true")


def test_nothing_outlives_a_step_that_succeeds(bench):
    script = "flock out/lock sleep 300 >/dev/null 2>&1 & until ! flock -n out/lock true; do sleep 0.01; done"
    bench.output("bash", script, sandbox={"write": ["out"]})
    bench.output("bash", "flock -n out/lock true")


def test_a_step_waits_only_for_background_processes_that_can_print(bench, monkeypatch):
    monkeypatch.setattr(running, "_LINGER", 3600)
    script = "sleep 3600 >/dev/null 2>&1 & (sleep 0.2; echo late) & echo early"
    assert bench.output("bash", script, sandbox=True) == "early\nlate"


def test_a_script_that_is_killed_leaves_its_write_in_doubt(bench):
    assert [wait["kind"] for wait in bench.run_node("bash", "kill -9 $$", sandbox=True).waiting] == [
        "in_doubt"
    ]


@pytest.mark.parametrize("ending", ["kill", "crash"])
def test_a_kill_or_the_engines_death_ends_it(bench, ending):
    flow = """
        name: flow
        steps:
          - id: a
            bash: "[ -e out/began ] || { touch out/began; sleep 300; }"
            sandbox: {write: [out]}
            effect: idempotent
    """
    with contextlib.closing(Site(bench.folder)) as site:
        run, worker = site.detach(flow), site.worker()
        until((bench.folder / "out/began").exists)
        assert any(attempt.startswith(run) for _, attempt in having(MARKER))
        site.engine.kill(run) if ending == "kill" else worker.send_signal(signal.SIGKILL)
        until(lambda: not any(attempt.startswith(run) for _, attempt in having(MARKER)))
        if ending == "crash":
            assert site.command("resume", run)[0] == 0
            assert site.engine.get(run).status == "succeeded"


def test_python_steps_each_get_a_sandbox_of_their_own(bench):
    bench.write("A=1", ".env")
    bench.write(
        """
        import os, pathlib
        def look():
            pathlib.Path(os.environ["WHYFLOW_ARTIFACTS"], "a").write_text("kept")
            return os.path.isfile(".env")
        """,
        "tools.py",
    )
    run = bench.run("""
        name: flow
        steps:
          - {id: before, python: {function: "tools.py:look"}}
          - {id: first, python: {function: "tools.py:look"}, sandbox: true}
          - {id: second, python: {function: "tools.py:look"}, sandbox: true}
        output: ${{ [steps.before.output, steps.first.output, steps.second.output] }}
    """)
    assert run.output == [True, False, False], run.failure
    assert bench.artifacts(run, "second") == {"a": b"kept"}


def test_packages_are_installed_in_the_sandbox_and_serve_no_step_outside(bench):
    code = "import greeting, os\nreturn [greeting.__file__, os.access(greeting.__file__, os.W_OK)]"
    config = {"code": code, "requires": [bench.wheel()], "env": {"UV_OFFLINE": "1"}}
    inside, writable = bench.output("python", config, sandbox=True)
    assert not writable
    assert bench.output("python", config)[0] != inside
    (bench.folder / config["requires"][0]).rename(bench.folder.parent / config["requires"][0])
    config["requires"] = [f"../{config['requires'][0]}"]
    assert bench.failure("python", config, sandbox=True)["code"] == "install_failed"


def test_a_node_type_can_always_sandbox_a_process_and_talk_with_it(bench):
    workspace = bench.write("", "home/workspaces/1/keep").parent

    def talk(config, ctx):
        (child_in, ours_in), (ours_out, child_out), heard = os.pipe(), os.pipe(), []
        program = whyflow.Program(
            ["sh", "-c", "echo ready; read a; echo $a > note; ls .. ../..; echo log >&2"],
            cwd=str(workspace),
            stdin=child_in,
            stdout=child_out,
            sandbox=whyflow.Sandbox(),
            needs=whyflow.Sandbox(write=[str(workspace)]),
        )

        def converse():
            with open(ours_out) as hearing, open(ours_in, "w", buffering=1) as saying:
                saying.write(f"you are {hearing.readline()}")
                heard.extend(hearing.read().split())

        with ctx.start_process(program) as process:
            os.close(child_in), os.close(child_out)
            (thread := threading.Thread(target=converse)).start()
            process.wait()
        thread.join()
        return [heard, process.masked_stderr()]

    class Plugin:
        @whyflow.hookimpl
        def whyflow_node_types(self):
            return [whyflow.NodeType("talk", whyflow.Json, talk, starts_processes=True)]

    bench.use(Plugin())
    assert bench.output("talk", 1) == [["..:", "1", "../..:", "workspaces"], "log\n"]
    assert (workspace / "note").read_text() == "you are ready\n"
