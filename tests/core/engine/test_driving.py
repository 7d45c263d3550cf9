"""Who drives a run, with how many threads, and what a stop reaches."""

import threading
import time

import pytest

import whyflow
from tests.core.engine.bench import Nodes
from tests.waiting import until
from whyflow.runtime.workers.worker import Worker


@pytest.mark.parametrize("first_waits", [False, True])
def test_no_more_attempts_work_at_once_than_the_setting_allows(bench, first_waits):
    at_work, most = set(), []

    def counts(value, ctx):
        if first_waits:
            ctx.sleep_until("nap", ctx.now() + 3600)
        at_work.add(value)
        time.sleep(0.002)
        most.append(len(at_work))
        at_work.remove(value)
        return value

    bench.open(Nodes(counts=counts), settings={"steps_at_once": 3})
    run = bench.run(f"- {{id: a, for_each: {list(range(60))}, parallel: 60, counts: '${{{{ item }}}}'}}")
    assert (bench.step(run, "a")["output"], max(most) <= 3) == (list(range(60)), True)


def test_waiting_items_take_no_place_among_the_steps_at_work(bench):
    bench.open(settings={"steps_at_once": 1})
    assert len(bench.run("- {id: a, for_each: [1, 2, 3], parallel: 3, approval: Go}").waiting) == 3


def test_a_waiting_run_is_cancelled_while_the_worker_is_full(bench):
    with bench.worker(settings={"runs_at_once": 1}):
        waiting = bench.engine.follow(bench.run("- {id: ok, approval: Go}", detach=True).id)
        bench.run("- {id: a, act: {name: a, hold: true}}", name="busy", detach=True)
        assert bench.world.entered["a"].wait(30)
        cancelled = bench.engine.cancel(waiting.id, detach=True)
        bench.world.released["a"].set()
    assert cancelled.status == "cancelled"


def test_ending_one_worker_leaves_the_engine_usable(bench):
    stop = threading.Event()
    stop.set()
    bench.engine.work(stop)
    assert bench.run("- {id: a, act: a}").status == "succeeded"


def test_ctrl_c_stops_only_the_run_that_its_thread_follows(bench, monkeypatch):
    sleep = Worker.sleep

    def interrupted_once(worker, seconds):
        if threading.current_thread() is threading.main_thread():
            assert bench.world.entered["mine"].wait(30)
            monkeypatch.undo()
            threading.Timer(0.3, bench.world.released["mine"].set).start()
            raise KeyboardInterrupt
        return sleep(worker, seconds)

    text = "- {id: a, act: {name: %s, hold: true}}\n- {id: b, act: after %s}"
    with bench.background(text % ("other", "other"), name="other") as other:
        monkeypatch.setattr(Worker, "sleep", interrupted_once)
        threading.Timer(0.15, bench.world.released["other"].set).start()
        with pytest.raises(KeyboardInterrupt):
            bench.run(text % ("mine", "mine"))
    assert (other.run.status, bench.engine.get("last:flow").status) == ("succeeded", "interrupted")
    assert "after mine" not in bench.world.acts


def test_a_command_gives_up_a_run_that_is_decided_for_the_workers(bench):
    text = """
        - {id: slow, act: {name: slow, hold: true}, needs: []}
        - {id: ok, approval: Go, needs: []}
        - {id: pay, act: pay, needs: [ok]}
    """
    with bench.background(text) as started:
        until(bench.engine.pending)
        bench.engine.approve(started.id, detach=True)
        bench.world.released["slow"].set()
    assert (started.run.stall and started.run.stall.reason, bench.world.acts) == ("no_worker", ["slow"])
    with bench.worker():
        assert bench.engine.follow(started.id).status == "succeeded"
    assert bench.world.acts == ["slow", "pay"]


# PostgreSQL times leases by its own clock, which this can't move.
@pytest.mark.parametrize("bench", ["sqlite"], indirect=True)
def test_a_machine_that_slept_past_the_lease_keeps_its_step_running(bench, monkeypatch):
    real, slept = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(slept))
    tend, rounds = Worker.tend, []

    def sleeping_once(worker, **options):
        if bench.world.entered["a"].is_set():
            slept[:] = [3600]
            rounds.append(None)
        return tend(worker, **options)

    monkeypatch.setattr(Worker, "tend", sleeping_once)
    bench.open()
    with bench.background("- {id: a, act: {name: a, hold: true}}") as started:
        until(lambda: len(rounds) > 4 or started.run)
        bench.world.released["a"].set()
    assert (started.run.status, started.run.summary["restarts"]) == ("succeeded", [])


FINALLY = "steps: [{id: a, set: 1}]\nfinally:\n"


def test_a_cancel_during_finally_lets_the_clean_up_finish(bench):
    text = FINALLY + "- {id: tidy, for_each: [x, y], act: {name: '${{ item }}', hold: true}}"
    with bench.background(text) as started:
        assert bench.world.entered["x"].wait(30)
        bench.engine.cancel(started.id, follow=False)
        bench.world.released["y"].set()
        bench.world.released["x"].set()
    assert (started.run.status, bench.world.acts) == ("succeeded", ["x", "y"])


def test_a_cancel_ends_a_wait_in_finally_and_the_run_says_so(bench):
    run = bench.run(FINALLY + "- {id: q, ask: What}\n- {id: tidy, act: tidy}")
    assert bench.engine.cancel(run.id).status == "cancelled"
    assert bench.statuses(run) == {"a": "succeeded", "q": "stopped", "tidy": "succeeded"}


def test_a_step_that_has_written_is_never_called_skipped(bench):
    run = bench.run(
        """
        - {id: limit, if: '`false`', set: 3}
        - {id: a, act: {name: a, value: 1}, repeat: {until: output == steps.limit.output}}
        """
    )
    assert (run.status, run.failure and run.failure["code"]) == ("failed", "value_missing")


def test_a_write_whose_output_cannot_be_masked_is_not_tried_again(bench, monkeypatch):
    from whyflow.secrets import redactor

    learn = redactor._learn_text

    def broken(text, *rest):
        if text == "poison":
            raise RuntimeError
        return learn(text, *rest)

    def writes(value, ctx):
        bench.world.acts.append("write")
        return "poison"

    monkeypatch.setattr(redactor, "_learn_text", broken)
    bench.open(Nodes(effect="write", writes=writes))
    run = bench.run("- {id: a, writes: 1, retry: 3, mask: {patterns: ['p.*q']}}")
    assert (run.failure["code"], bench.world.acts) == ("masking_failed", ["write"])


def test_an_interrupted_managed_step_keeps_its_business_key(bench):
    def pays(value, ctx):
        ctx.write("pay", lambda key: bench.world.acts.append("pay"), connector="c")
        bench.world.entered["paid"].set()
        with ctx.on_stop(bench.world.released["paid"].set):
            assert bench.world.released["paid"].wait(60)
        ctx.raise_if_stopped()

    text = "- {id: a, pays: 1, idempotency_key: 'pay:1'}"
    bench.open(Nodes(pays=pays))
    with bench.background(text) as first:
        assert bench.world.entered["paid"].wait(30)
        bench.engine.stop()
        bench.engine.stop()
    bench.open(Nodes(pays=pays))
    second = bench.run(text)
    assert (second.status, bench.world.acts) == ("waiting", ["pay"])
    assert [bench.engine.resume(run.id).status for run in (first, second)] == ["succeeded"] * 2
    assert bench.world.acts == ["pay"]


def test_what_was_learned_is_stored_although_the_first_commit_of_it_was_refused(bench):
    family = bench.engine._host.run_trees.of("tree")
    family.redactor.value({"password": "hunter2-long"})
    refused = family.news()
    assert refused and family.news() == refused
    family.stored(refused)
    assert family.news() == []


def stored_text(bench, run):
    return "".join(batch.data for batch in bench.engine._host.store.journal(run.id))


def test_an_operations_key_hides_what_it_holds_and_still_replays(bench):
    def mails(address, ctx):
        ctx.write(f"mail {address}", lambda key: bench.world.acts.append(address), connector="mail")
        ctx.note(f"sent {address}", "remark", "Sent.")
        ctx.refuse_call(f"no {address}", "x.y", {}, "No.", group=f"group {address}")
        ctx.sleep_until(f"nap {address}", ctx.now() + 60)
        return ctx.approve(f"ok {address}", "Go?").verdict

    bench.open(Nodes(mails=mails))
    text = """
        inputs: {to: {type: string, secret: true}}
        steps: [{id: a, mails: '${{ inputs.to }}'}]
    """
    run = bench.run(text, {"to": "ada@example.com"})
    assert bench.open(Nodes(mails=mails)).approve(run.id).status == "succeeded"
    assert bench.world.acts == ["ada@example.com"]
    assert "ada@example.com" not in stored_text(bench, run)


def test_a_key_that_is_only_masked_later_still_replays(bench):
    def mails(value, ctx):
        ctx.write("mail ada-lovelace", lambda key: bench.world.acts.append("mail"), connector="mail")
        ctx.remember("learn", lambda: {"password": "ada-lovelace"})
        ctx.sleep_until("nap", ctx.now() + 60)

    bench.open(Nodes(mails=mails))
    assert (bench.run("- {id: a, mails: 1}").status, bench.world.acts) == ("succeeded", ["mail"])


def test_a_masked_approver_is_hidden_and_still_the_only_one_who_decides(bench):
    bench.open(Nodes(effect="read", owner=lambda value, ctx: {"email": "ada@example.com"}))
    run = bench.run(
        """
        - {id: a, owner: 1, mask: {fields: [email]}}
        - {id: ok, approval: {title: Go, approvers: ['${{ steps.a.output.email }}']}}
        """
    )
    for stranger in ("bob", "***"):
        with pytest.raises(whyflow.Refused, match="may decide") as refusal:
            bench.engine.approve(run.id, by=stranger)
        assert "ada@" not in refusal.value.message
    assert bench.engine.approve(run.id, by="ada@example.com").status == "succeeded"
    assert "ada@example.com" not in stored_text(bench, run)


def test_a_refused_answer_does_not_quote_a_masked_choice(bench):
    bench.open(Nodes(effect="read", owner=lambda value, ctx: {"password": "hunter2-long"}))
    run = bench.run(
        """
        - {id: a, owner: 1}
        - {id: q, ask: {title: Which, schema: {enum: ['${{ steps.a.output.password }}', other]}}}
        """
    )
    with pytest.raises(whyflow.Invalid) as refusal:
        bench.open().answer(run.id, value="wrong")
    assert "hunter2" not in refusal.value.message


def test_the_workers_log_does_not_quote_an_unforeseen_error(bench, monkeypatch, caplog):
    def broken(writer, unit):
        raise ValueError(unit.step.config)

    monkeypatch.setattr("whyflow.runtime.runs.moves.Preparation", broken)
    bench.run("- {id: a, set: {password: hunter2-long}}", detach=True)
    with bench.worker():
        until(lambda: "was dropped: ValueError" in caplog.text)
    assert "hunter2" not in caplog.text
