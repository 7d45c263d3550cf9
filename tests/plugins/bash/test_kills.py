"""A script that a signal ends never said how far it got."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.plugins.shop import open_shop

RETRY = {"attempts": 3, "delay": "1ms"}
PAY = "sh -c 'echo paid >> paid; echo $$ > pid; exec sleep 300'"


def signalled(bench, script, number=signal.SIGKILL, **keys):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bench.bash, script, **keys)
        os.kill(bench.pid("pid"), number)
        return running.result()


def in_doubt(bench, run):
    return ([wait["kind"] for wait in run.waiting], bench.ledger(run)) == (["in_doubt"], ["in_doubt"])


@pytest.mark.parametrize(
    "script",
    [
        f"exec {PAY}",
        f"{PAY}; echo on",
        f"id=$({PAY}; echo on)",
        f"{PAY} | cat",
        f"{PAY} | grep -q ok",
        f"pay() {{ {PAY} | grep -q ok; }}; pay",
        f"id=$({PAY} | grep ok)",
        f"trap 'rm -f lock' EXIT; {PAY} | grep -q ok",
        f"{PAY} & wait $!",
    ],
)
def test_a_killed_write_is_in_doubt_and_not_tried_again(bench, script):
    assert in_doubt(bench, signalled(bench, script, retry=RETRY))
    assert (bench.folder / "paid").read_text() == "paid\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGALRM])
@pytest.mark.parametrize("script", [f"exec {PAY}", f"{PAY}; echo on"])
def test_any_signal_counts(bench, script, number):
    assert in_doubt(bench, signalled(bench, script, number))


@pytest.mark.parametrize("rest", ["", "| grep -q ok"])
def test_a_write_that_timeout_ends_is_in_doubt(bench, rest):
    run = bench.bash(f"timeout 0.1 sleep 300 {rest}", retry=RETRY)
    assert in_doubt(bench, run)
    assert "timeout ended a command" in run.waiting[0]["cause"]


def test_a_killed_write_keeps_its_business_key(bench):
    script = f"[ -e paid ] && echo again >> paid || {PAY}"
    first = signalled(bench, script, idempotency_key="pay:1")
    assert in_doubt(bench, first)
    [wait] = bench.bash(script, idempotency_key="pay:1").waiting
    assert (wait["kind"], wait["other_run"]) == ("in_doubt", first.id)
    assert (bench.folder / "paid").read_text() == "paid\n"


@pytest.mark.parametrize("effect", ["read", "idempotent"])
def test_what_is_safe_to_repeat_is_tried_again(bench, effect):
    run = signalled(bench, f"[ -e paid ] || {PAY}; echo ok", effect=effect, retry=RETRY)
    assert (run.status, run.output) == ("succeeded", "ok")


@pytest.mark.parametrize("script", [f"exec {PAY}", f"{PAY}; echo on"])
def test_a_killed_read_fails_and_names_the_signal(bench, script):
    failure = signalled(bench, script, effect="read").failure
    assert "signal 9" in failure["cause"]
    assert "memory" in failure["fix"]


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("yes | head -1", 141),
        ("yes | (exit 3)", 3),
        ("(exit 255) | (exit 4)", 4),
        ("exit 128", 128),
        ("exit 200", 200),
        ("exit 255", 255),
    ],
)
def test_other_codes_are_plain_failures(bench, script, code):
    run = bench.bash(script)
    assert (f"code {code}" in run.failure["cause"], bench.ledger(run)) == (True, ["failed"])


@pytest.mark.parametrize(
    "script",
    [
        "sh -c 'kill $$' | false || true; echo on",
        "set +e; sh -c 'kill $$' | false; [[ $?/${PIPESTATUS[0]} == 1/143 ]] && echo on",
        "x=$(sh -c 'kill $$' | false) || echo on",
    ],
)
def test_a_kill_that_the_script_handles_is_its_own_affair(bench, script):
    assert bench.output(script) == "on"


@pytest.mark.parametrize("setting", ["trap 'echo undo >> undone' ERR", ". ./lib.sh"])
def test_a_scripts_own_trap_runs_once(bench, setting):
    (bench.folder / "lib.sh").write_text("trap 'echo undo >> undone' ERR")
    bench.failure(f"{setting}\nx=$(false | cat; echo on)")
    assert (bench.folder / "undone").read_text() == "undo\n"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize(
    ("script", "state", "paid"),
    [
        ("curl -s -m 1 -X POST $SHOP/slow", "in_doubt", 1),
        ("id=$(curl -s -X POST $SHOP/drop | cat)", "in_doubt", 1),
        ("bash pay.sh", "in_doubt", 1),
        ("curl -fsS -X POST $SHOP/504", "in_doubt", 1),
        ("curl -fsS -X POST $SHOP/400", "failed", 3),
        ("curl -fsS -X POST $SHOP/500", "failed", 3),
        ("echo 'curl: (28) Failed to connect to shop port 80' >&2; exit 28", "failed", 0),
        ("exit 28", "failed", 0),
    ],
)
def test_a_write_whose_answer_curl_lost_is_in_doubt(bench, script, state, paid):
    (bench.folder / "pay.sh").write_text("curl -sS -X POST $SHOP/drop")
    with open_shop() as shop:
        run = bench.bash({"script": script, "env": shop.env}, retry=RETRY)
    assert (bench.ledger(run), shop.paid) == ([state], paid)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_under_a_business_key_so_is_one_that_the_server_failed_at(bench):
    with open_shop() as shop:
        script = {"script": "curl -fsS -X POST $SHOP/500", "env": shop.env}
        run = bench.bash(script, retry=RETRY, idempotency_key="pay:1")
    assert (bench.ledger(run), shop.paid) == (["in_doubt"], 1)
