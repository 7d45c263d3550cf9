"""What a run lacks in one process holds it, and costs neither a crash loop nor its work."""

import pytest

import whyflow
from tests.core.engine.bench import Nodes
from tests.waiting import until

SEALED_KEY = "- {id: pay, act: {name: pay, value: {password: hunter2-long}}, idempotency_key: 'pay:1'}"


def with_another_key(bench, monkeypatch, *plugins):
    with monkeypatch.context() as patch:
        patch.setenv("WHYFLOW_KEY", "whyflow-key-" + "0" * 64)
        return bench.open(*plugins)


def test_a_step_beside_one_that_needs_the_key_finishes_before_the_hold(bench, monkeypatch):
    bench.run(SEALED_KEY, name="first")
    with_another_key(bench, monkeypatch)
    run = bench.run("- {id: a, act: a, needs: []}\n" + SEALED_KEY.replace("id: pay,", "id: pay, needs: [],"))
    assert (run.status, bench.ledger(run)) == ("held", [("a", "done")])
    assert bench.open().resume(run.id).status == "succeeded"
    assert bench.world.acts == ["pay", "a"]


def test_an_attempt_that_meets_a_sealed_decision_is_held_and_goes_on_later(bench, monkeypatch):
    def works(value, ctx):
        ctx.write("one", lambda key: bench.world.acts.append("one"), connector="c")
        bench.world.entered["works"].set()
        assert bench.world.released["works"].wait(60)
        ctx.write("two", lambda key: bench.world.acts.append("two"), connector="c")

    nodes = Nodes(works=works)
    stranger = with_another_key(bench, monkeypatch, nodes)
    bench.open(nodes)
    with bench.background("- {id: q, ask: What, needs: []}\n- {id: w, works: 1, needs: []}") as started:
        assert bench.world.entered["works"].wait(30)
        until(stranger.pending)
        stranger.answer(started.id, value={"password": "hunter2-long"}, follow=False)
        bench.world.released["works"].set()
    assert (started.run.status, bench.world.acts) == ("held", ["one"])
    assert (stranger.resume(started.id).status, bench.world.acts) == ("succeeded", ["one", "two"])


def test_a_value_that_cannot_be_sealed_holds_the_run(bench):
    bench.home.mkdir(exist_ok=True)
    (bench.home / "key").write_text("")
    run = bench.run("- {id: a, look: {name: a, value: {password: hunter2-long}}}")
    assert (run.status, run.stall.reason) == ("held", "held")
    (bench.home / "key").unlink()
    assert bench.open().resume(run.id).status == "succeeded"


def test_a_secret_that_is_gone_on_waking_holds_the_run_and_keeps_its_work(bench, monkeypatch):
    def works(value, ctx):
        ctx.write("one", lambda key: bench.world.acts.append("one"), connector="c")
        return ctx.approve("ok", "Go?").verdict

    bench.open(Nodes(works=works))
    monkeypatch.setenv("TOKEN", "a-long-token")
    run = bench.run("- {id: w, works: '${{ secrets.TOKEN }}'}")
    monkeypatch.delenv("TOKEN")
    assert bench.engine.approve(run.id).status == "held"
    monkeypatch.setenv("TOKEN", "a-long-token")
    assert (bench.engine.resume(run.id).status, bench.world.acts) == ("succeeded", ["one"])


def test_a_command_that_lacks_a_plugin_does_not_hold_a_run_of_the_workers(bench):
    with bench.worker():
        run = bench.run("- {id: w, wait: 1h}\n- {id: a, act: a}", detach=True)
        until(lambda: bench.engine.get(run.id).status == "waiting")
    assert bench.open(world=False).cancel(run.id).status == "waiting"
    with bench.worker():
        assert bench.engine.follow(run.id).status == "cancelled"


def test_settling_an_ended_run_without_its_key_says_so(bench, monkeypatch):
    run = bench.run(
        """
        - {id: a, set: {password: hunter2-long}}
        - {id: b, act: {name: b, fails: 1, sent: null}, effect: idempotent}
        """
    )
    with pytest.raises(whyflow.Refused, match="sealed"):
        with_another_key(bench, monkeypatch).resolve(run.id, choice="done")


def test_a_command_that_lacks_a_plugin_can_resume_a_run_for_workers_that_have_it(bench):
    run = bench.run("- {id: a, act: a}", detach=True)
    assert bench.open(world=False).resume(run.id).status == "held"
    with bench.worker():
        assert bench.open(world=False).resume(run.id).status == "succeeded"
