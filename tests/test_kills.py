"""Real processes that are killed, paused and told to stop."""

import contextlib
import shutil
import signal

import pytest

import whyflow
from tests.processes import Site
from tests.waiting import is_running, until

# Each script holds a lock named after its engine, so that one of a successor can tell if it is still there.
WRITE = """
    exec 9>>"engine.$ENGINE"; flock -s 9
    for other in engine.*; do
      [[ $other == "engine.$ENGINE" ]] || flock probe flock -n "$other" true || echo "$1" >> beside
    done
    spring() {
      if rm "trap.$1" 2>/dev/null; then
        [[ $1 != after.pay ]] || trap '' TERM
        kill -9 $ENGINE; sleep 100
      fi
    }
    spring "before.$1"; echo "$1" >> writes; spring "after.$1"
"""
CHILD = """
    name: child
    steps:
      - {id: inner, bash: . write.sh inner}
      - {id: inner_ok, approval: Go}
    output: from the child
"""
FLOW = """
    name: flow
    steps:
      - {id: first, bash: . write.sh first}
      - {id: left, needs: [first], if: run.mode == 'live', bash: . write.sh left}
      - {id: right, needs: [first], else_of: left, bash: . write.sh right}
      - {id: side, needs: [first], bash: . write.sh side}
      - id: each
        for_each: [0, 1, 2]
        parallel: 2
        bash: {script: . write.sh each$N, env: {N: "${{ item }}"}}
      - {id: sub, workflow: child.yaml}
      - {id: ok, approval: Go}
      - {id: pay, bash: . write.sh pay, idempotency_key: "pay:1"}
    finally:
      - {id: tidy, bash: . write.sh tidy}
    output: ${{ steps.sub.output }}
"""
WRITES = ["each0", "each1", "each2", "first", "inner", "left", "pay", "side", "tidy"]

SLOW = """
    name: flow
    steps:
      - {id: slow, bash: "echo $$ >> started; until [[ -e go ]]; do sleep 0.02; done; echo slow >> writes"}
      - {id: next, bash: echo next >> writes}
"""

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="needs the flock program")


@pytest.fixture
def site(request, tmp_path):
    on_postgres = getattr(request, "param", "sqlite") == "postgres"
    database = request.getfixturevalue("postgres_url") if on_postgres else None
    with contextlib.closing(Site(tmp_path, database)) as site:
        # No test could wait this out, so whatever is taken over under it is taken over at once.
        site.write("home/settings.yaml", "lease: 1h\ngrace: 1h")
        yield site
        site.write("go")


on_both = pytest.mark.parametrize("site", ["sqlite", "postgres"], indirect=True)


def set_traps(site, traps):
    site.write("write.sh", WRITE)
    site.write("child.yaml", CHILD)
    site.write("flow.yaml", FLOW)
    for trap in traps.split():
        site.write(f"trap.{trap}")


def be_the_person(site):
    """Approve, and settle each write in doubt by looking at what arrived."""
    for wait in site.engine.pending():
        if wait["kind"] == "interrupted":
            continue  # The next command resumes it.
        place = {"run": wait["run"], "step": wait["step"], "item": wait["item"], "follow": False}
        name = wait["step"] + ("" if wait["item"] is None else str(wait["item"]))
        try:
            if wait["kind"] == "approval":
                site.engine.approve(**place)
            else:
                site.engine.resolve(**place, choice="done" if name in site.lines("writes") else "resend")
        except whyflow.Refused as refusal:
            # The list is a moment behind a decision that the run has yet to take in.
            if refusal.code not in ("already_decided", "not_waiting"):
                raise


def assert_nothing_shows_the_kills(site):
    run = site.engine.get("last:flow")
    assert (run.status, run.output) == ("succeeded", "from the child")
    assert sorted(site.lines("writes")) == WRITES
    assert {state for _, state in site.ledger()} == {"done"}
    assert "worker_lost" in site.restarts()
    assert site.lines("beside") == []
    assert list(site.folder.glob("trap.*")) == []


def test_a_command_is_killed_again_and_again(site):
    traps = "effect_started.first after.left before.each2 child_started.sub request_decided. after.pay"
    set_traps(site, f"{traps} step_ended.tidy")
    code, output = site.command("run", "flow.yaml")
    while not site.engine.get("last").ended:
        assert code in (3, -signal.SIGKILL) and len(site.processes) < 20, output
        # Looking at a write in doubt takes no process of its own.
        with contextlib.suppress(whyflow.Refused):
            site.engine.resolve("last", "no_such_step", choice="done", follow=False)
        be_the_person(site)
        code, output = site.command("resume", "last")
    assert_nothing_shows_the_kills(site)


def serve_until_the_end(site, homes):
    run, worker = site.detach(FLOW), site.worker(home=next(homes))

    def ended():
        nonlocal worker
        be_the_person(site)
        if worker.poll() is not None:
            assert worker.returncode == -signal.SIGKILL, worker.log.read_text()
            worker = site.worker(home=next(homes))
        return site.engine.get(run).ended

    until(ended, 240)
    assert_nothing_shows_the_kills(site)


def test_a_worker_is_killed_again_and_again(site):
    set_traps(
        site, "before.first after.side after.each1 after.inner run_ended. request_opened.ok before.tidy"
    )
    serve_until_the_end(site, iter(["home"] * 8))


@pytest.mark.parametrize("site", ["postgres"], indirect=True)
def test_other_machines_take_over_when_the_lease_ends(site):
    set_traps(site, "after.each0 before.inner after.pay")
    homes = [f"machine{number}" for number in range(4)]
    for home in homes:
        site.write(f"{home}/settings.yaml", "lease: 1s")
    serve_until_the_end(site, iter(homes))


def test_a_worker_that_dies_with_a_waiting_run_in_hand_is_taken_over_at_once(site):
    site.write("trap.attempt_waiting.ok")
    run = site.detach("name: flow\nsteps: [{id: ok, approval: Go}]")
    assert site.worker().wait(120) == -signal.SIGKILL
    site.engine.approve(run, follow=False)
    site.worker()
    until(lambda: site.engine.get(run).status == "succeeded")


def test_a_list_tells_how_far_a_killed_run_had_got(site):
    site.write("trap.attempt_started.b")
    site.detach("name: flow\nsteps: [{id: a, bash: sleep 0.1}, {id: b, bash: 'true'}]")
    assert site.worker().wait(120) == -signal.SIGKILL
    [run], [brief] = site.engine.runs(), site.engine.runs(whole=False)
    assert (run["status"], run["progress"]) == ("interrupted", {"done": 1, "total": 2})
    assert run["active_seconds"] == brief["active_seconds"] >= 0.1


@on_both
def test_a_worker_that_was_paused_past_its_lease_cannot_commit(site):
    site.write("home/settings.yaml", "lease: 1s")
    run, sleeper = site.detach(SLOW), site.worker()
    until(lambda: site.lines("started"))
    site.freeze(sleeper)
    site.write("go")
    until(lambda: site.lines("writes"))
    site.worker()
    until(site.engine.pending)
    before = site.engine.timeline(run)
    sleeper.send_signal(signal.SIGCONT)
    until(lambda: "taken over" in sleeper.log.read_text())
    assert (site.engine.timeline(run), site.ledger()) == (before, [("slow", "in_doubt")])
    site.engine.resolve(run, choice="done", follow=False)
    until(lambda: site.engine.get(run).status == "succeeded")
    assert site.lines("writes") == ["slow", "next"]


def signal_and_wait(process, number, notice):
    process.send_signal(number)
    until(lambda: notice in process.log.read_text())


def test_sigterm_lets_the_step_finish_and_hands_the_run_on(site):
    run, worker = site.detach(SLOW), site.worker()
    until(lambda: site.lines("started"))
    signal_and_wait(worker, signal.SIGTERM, "Stopping")
    site.write("go")
    assert (worker.wait(60), site.engine.get(run).status, site.lines("writes")) == (
        0,
        "interrupted",
        ["slow"],
    )
    assert site.engine.resume(run).status == "succeeded"
    assert (site.lines("writes"), site.restarts()) == (["slow", "next"], ["worker_stopped"])


def test_a_second_signal_skips_the_grace(site):
    run, worker = site.detach(SLOW), site.worker()
    [script] = until(lambda: site.lines("started"))
    signal_and_wait(worker, signal.SIGTERM, "Stopping")
    worker.send_signal(signal.SIGINT)
    assert (worker.wait(60), is_running(script)) == (0, False)
    assert (site.ledger(), site.engine.get(run).waiting[0]["kind"]) == ([("slow", "in_doubt")], "in_doubt")


@pytest.mark.parametrize(("stop", "status"), [("kill", "failed"), ("cancel", "cancelled")])
def test_a_run_is_stopped_after_its_command_has_died(site, stop, status):
    site.write("flow.yaml", SLOW + "    finally: [{id: tidy, bash: echo tidy >> writes}]")
    command = site.start("run", "flow.yaml")
    [script] = until(lambda: site.lines("started"))
    command.kill()
    command.wait()
    assert site.engine.get("last").status == "interrupted"
    assert (getattr(site.engine, stop)("last").status, is_running(script)) == (status, False)
    assert (site.lines("writes"), site.ledger()) == (["tidy"], [("slow", "in_doubt"), ("tidy", "done")])


@pytest.mark.parametrize("step", ["bash: kill -9 $PPID, effect: read", "fatal_config: 1"])
def test_a_run_that_kills_its_worker_five_times_is_held(site, step):
    site.write("flow.yaml", f"name: flow\nsteps: [{{id: a, {step}}}]")
    assert site.command("run", "flow.yaml", "--detach")[0] == 0
    assert [site.worker().wait(120) for _ in range(5)] == [-signal.SIGKILL] * 5
    survivor = site.worker()
    until(lambda: site.engine.get("last").status == "held" or survivor.poll())
    assert (survivor.poll(), site.restarts()) == (None, ["worker_lost"] * 5)
    assert site.engine.cancel("last").status == "cancelled"
