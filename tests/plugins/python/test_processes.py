"""When a process is used again, and what happens when one ends."""

import json
import os
import signal

import psutil
import pytest

from tests.processes import Site
from tests.waiting import is_running, until

PID = "import os\nreturn os.getpid()"
SLEEP = """import os, time
open('paid', 'a').write('x')
open('pid', 'w').write(f'{os.getpid()}\\n')
time.sleep(300)"""


def test_a_process_serves_one_run_with_one_env_and_one_folder(bench):
    first = bench.outputs(PID, {"code": PID, "env": {"A": "1"}}, {"code": PID, "cwd": ".."}, PID)
    assert first[0] == first[3] and len({*first, os.getpid()}) == 4
    assert bench.output(PID) not in first
    until(lambda: not any(map(psutil.pid_exists, first)))


def test_each_step_has_its_own_variables(bench, monkeypatch):
    code = (
        "import os\nreturn [os.getenv(f'WHYFLOW_{each}') for each in ('STEP', 'IDEMPOTENCY_KEY', 'KEPT_FOR')]"
    )
    first, second = bench.outputs(code, code)
    assert (first[0], second[0], first[2]) == ("s0", "s1", None) and first[1] != second[1]


def test_so_has_a_module_that_reads_them_as_it_is_imported(bench):
    bench.write("import os\nSTEP = os.getenv('WHYFLOW_STEP')\ndef get(): return STEP", "job.py")
    assert bench.outputs(*[{"function": "job.py:get"}] * 2) == ["s0", "s1"]


@pytest.mark.parametrize(
    "mark",
    [
        "os.chdir('/')",
        "os.environ['LEFT'] = '1'",
        "sys.stdout = None",
        "decimal.getcontext().prec = 2",
        "threading.Timer(0.1, print).start()",
        "os.spawnlp(os.P_NOWAIT, 'true', 'true')",
    ],
)
def test_a_process_that_a_step_has_marked_is_not_used_again(bench, mark):
    assert len({*bench.outputs(f"import decimal, os, sys, threading\n{mark}\n{PID}", PID)}) == 2


@pytest.mark.parametrize("file", ["job.py", "helper.py"])
def test_an_edit_of_the_same_size_and_time_is_not_missed(bench, file):
    bench.write("import helper\ndef get(): return helper.VALUE + 1", "job.py")
    bench.write("VALUE = 1", "helper.py")
    edit = (
        f"import os, pathlib, py_compile\nfile = pathlib.Path('{file}')\npy_compile.compile(file)\n"
        "was = file.stat()\nfile.write_text(file.read_text().replace('1', '5'))\n"
        "os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))"
    )
    get = {"function": "job.py:get"}
    assert bench.outputs(get, edit, get) == [2, None, 6]


def test_a_folder_that_was_made_anew_is_entered_anew(bench):
    bench.write("old", "build/file")
    read = {"cwd": "build", "code": "return open('file').read()"}
    swap = "import os\nos.rename('build', 'old')\nos.mkdir('build')\nopen('build/file', 'w').write('new')"
    assert bench.outputs(read, swap, read) == ["old", None, "new"]


def test_modules_of_one_name_in_two_folders_are_kept_apart(bench):
    for folder in "ab":
        bench.write("from helper import VALUE\ndef get(): return VALUE", f"{folder}/job.py")
        bench.write(f"VALUE = '{folder}'", f"{folder}/helper.py")
    assert bench.outputs({"function": "a/job.py:get"}, {"function": "b/job.py:get"}) == ["a", "b"]


def test_a_process_that_died_while_idle_is_replaced(bench):
    kill = {
        "env": {"A": "1"},
        "args": {"pid": "${{ steps.s0.output }}"},
        "code": "import os\nos.kill(pid, 9)",
    }
    first, _, second = bench.outputs(PID, kill, PID)
    assert first != second


def test_a_pool_of_processes_works(bench):
    bench.write(
        """
        import multiprocessing
        def square(n): return n * n
        def squares(method):
            with multiprocessing.get_context(method).Pool(1) as pool:
                return pool.map(square, [2, 3])
        """,
        "job.py",
    )
    steps = [{"function": "job.py:squares", "args": {"method": each}} for each in ("fork", "spawn")]
    assert bench.outputs(*steps) == [[4, 9]] * 2


def test_a_timeout_ends_it_and_its_children(bench):
    run = bench.run_node("python", "import subprocess\nsubprocess.run(['sleep', '300'])", timeout="1s")
    assert (run.failure["code"], bench.ledger(run), bench.left_running(run)) == ("timeout", ["in_doubt"], [])


def test_a_kill_ends_it(bench):
    run = bench.meanwhile(lambda _: bench.engine.kill("last"), SLEEP)
    assert (run.failure["code"], is_running(bench.pid())) == ("killed", False)


def test_an_exception_leaves_no_child(bench):
    run = bench.run_node("python", "import subprocess\nsubprocess.Popen(['sleep', '300'])\nraise ValueError")
    assert (run.failure["code"], bench.left_running(run)) == ("python_error", [])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_write_that_is_killed_from_outside_is_in_doubt(bench, number):
    run = bench.meanwhile(lambda pid: os.kill(pid, number), SLEEP, retry=3)
    assert ([each["kind"] for each in run.waiting], bench.ledger(run)) == (["in_doubt"], ["in_doubt"])
    assert (bench.folder / "paid").read_text() == "x"


def test_so_is_one_whose_program_is_killed(bench):
    run = bench.run_node("python", "import subprocess\nsubprocess.run('kill -9 $$', shell=True, check=True)")
    assert bench.ledger(run) == ["in_doubt"]


@pytest.mark.parametrize(
    ("code", "words"),
    [("import ctypes\nctypes.string_at(0)", "signal 11"), ("import os\nos._exit(3)", "code 3")],
)
def test_a_process_that_dies_harms_nothing_else(bench, code, words):
    failure = bench.failure(code, effect="none")
    assert failure["code"] == "python_died" and words in failure["cause"]
    assert bench.output("return 1") == 1


@pytest.mark.parametrize("interpreter", ["no-such-python", "false"])
def test_a_python_that_does_not_start_has_written_nothing(bench, interpreter):
    run = bench.run_node("python", {"code": "pass", "interpreter": interpreter})
    assert (run.failure["code"], bench.ledger(run)) == ("python_not_started", ["failed"])


@pytest.mark.parametrize("watchdog_dies", [False, True])
def test_a_reused_process_does_not_outlive_its_engine(bench, watchdog_dies):
    site = Site(bench.folder)
    site.write(
        "flow.yaml", f"name: flow\nsteps:\n- {{id: a, python: pass}}\n- id: b\n  python: {json.dumps(SLEEP)}"
    )
    try:
        engine, pid = site.start("run", "flow.yaml"), bench.pid()
        for child in psutil.Process(engine.pid).children():
            if watchdog_dies and child.pid != pid:
                child.kill()
        engine.kill()
        engine.wait()
        if not watchdog_dies:
            until(lambda: not is_running(pid))
        assert [each["kind"] for each in site.engine.resume("last").waiting] == ["in_doubt"]
        assert not is_running(pid)
    finally:
        site.close()
