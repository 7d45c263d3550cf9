"""No doubt is lost."""

from unittest.mock import Mock

import pytest

import whyflow
from tests.core.engine.bench import Nodes
from tests.waiting import until

HANGS = "timeout: 50ms, act: {name: pay, hold: true}"
LOST = "- {id: pay, act: {name: pay, fails: 1, sent: null}}\n"


def doubts(bench):
    return [(each["step"], each["item"]) for each in bench.engine.pending() if each["kind"] == "in_doubt"]


def test_a_doubt_is_pending_and_kept_until_it_is_settled(bench):
    run = bench.run(f"- {{id: pay, on_error: continue, {HANGS}}}")
    assert (run.status, doubts(bench)) == ("succeeded", [("pay", None)])
    assert bench.engine.prune(0) == {"deleted": 0, "kept": {"has a write in doubt": 1}}
    bench.engine.resolve(run.id, choice="fail")
    assert (doubts(bench), bench.engine.prune(0)["deleted"]) == ([], 1)


def test_a_doubt_is_pending_while_its_run_goes_on_and_holds_nothing_up(bench):
    steps = f"- {{id: pay, on_error: continue, {HANGS}}}\n- {{id: nap, wait: 1h}}\n- {{id: ok, approval: Go}}"
    run = bench.run(steps)
    assert ([wait["step"] for wait in run.waiting], doubts(bench)) == (["ok"], [("pay", None)])
    bench.engine.resolve(run.id, choice="done")
    assert [each["kind"] for each in bench.engine.pending()] == ["approval"]


def test_a_doubt_of_a_cancelled_child_is_settled_through_its_parent(bench):
    bench.write(LOST, "child")
    run = bench.engine.cancel(bench.run("- {id: sub, workflow: child.yaml}").id)
    assert (doubts(bench), bench.engine.prune(0)["deleted"]) == ([("pay", None)], 0)
    bench.engine.resolve(run.id, choice="done")
    assert (bench.engine.retry(run.id).status, bench.world.acts) == ("succeeded", ["pay"])


def test_a_cancelled_run_tells_of_a_doubt_below_it_until_that_is_settled(bench):
    bench.write(LOST, "inner")
    bench.write("- {id: sub, workflow: inner.yaml}", "child")
    run = bench.engine.cancel(bench.run("- {id: sub, workflow: child.yaml}").id)
    inner, why = bench.engine.get("last:inner").id, bench.engine.why(run.id)
    assert why["lines"][0] == run.summary["why"] and inner in why["concerns"]
    assert why["lines"][0].endswith(f"In its child run {inner}, the write of pay is still in doubt.")
    assert why["commands"][0] == f"whyflow resolve {inner} pay --done"
    bench.engine.resolve(inner, choice="done")
    why = bench.engine.why(run.id)
    assert "doubt" not in str(why["lines"]) and why["commands"] == [f"whyflow retry {run.id}"]


def test_the_key_of_a_step_stays_taken_while_a_write_within_it_is_in_doubt(bench):
    bench.write(LOST, "child")
    bench.open(Nodes(delegate=lambda value, ctx: ctx.run_child("child", {}, name="child")))
    bench.engine.publish(bench.engine.load(bench.folder / "child.yaml"))
    text = "- {id: sub, delegate: 1, idempotency_key: 'order:1'}"
    bench.engine.cancel(bench.run(text).id)
    assert (bench.run(text).waiting[0]["reason"], bench.world.acts) == ("key", ["pay"])


@pytest.mark.parametrize(
    "more", ["", "on_error: continue,", "for_each: [1],", "for_each: [1], on_error: continue,"]
)
def test_a_write_that_is_settled_as_done_counts_as_done_in_a_retry(bench, more):
    steps = f'{{id: pay, {more} {HANGS}}}, {{id: tell, set: "${{{{ steps.pay.output }}}}"}}'
    run = bench.run(f"steps: [{steps}]\noutput: ${{{{ steps.tell.output }}}}")
    bench.engine.resolve(run.id, choice="done", output="receipt")
    assert bench.engine.retry_plan(run.id)["reused"] == ["pay"]
    output = ["receipt"] if "for_each" in more else "receipt"
    assert (bench.engine.retry(run.id).output, bench.world.acts) == (output, ["pay"])


def test_it_also_counts_if_it_is_settled_after_a_retry_that_never_came_to_it(bench):
    run = bench.engine.cancel(bench.run(LOST).id)
    between = bench.engine.cancel(bench.engine.retry(run.id, consent=True, detach=True).id)
    bench.engine.resolve(run.id, choice="done")
    last = bench.engine.resume(bench.engine.retry(between.id).id)
    assert (last.status, bench.ledger(last), bench.world.acts) == (
        "succeeded",
        [("pay", "deduplicated")],
        ["pay"],
    )


def test_an_operation_that_is_settled_as_done_counts_too(bench):
    def send(key):
        bench.world.acts.append("pay")
        raise whyflow.Failure("lost", "No answer came.")

    bench.open(Nodes(inner=lambda value, ctx: ctx.write("w", send, connector="c", input=value)))
    run = bench.engine.cancel(bench.run("steps: [{id: a, inner: 1}]\noutput: ${{ steps.a.output }}").id)
    bench.engine.resolve(run.id, choice="done", output={"password": "hunter2-long"})
    again = bench.engine.retry(run.id)
    assert (again.output, bench.world.acts) == ({"password": "***"}, ["pay"])
    assert bench.engine.report(again.id, reveal=True)["output"] == {"password": "hunter2-long"}


def test_a_settlement_is_taken_in_although_its_command_died(bench, monkeypatch):
    run = bench.engine.cancel(bench.run(LOST).id)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(bench.engine._host.store, "claim", Mock(side_effect=KeyboardInterrupt))
        bench.engine.resolve(run.id, choice="done")
    assert (bench.open().retry(run.id).status, doubts(bench), bench.world.acts) == ("succeeded", [], ["pay"])


def test_consent_to_repeat_a_doubt_lapses_when_it_is_found_done(bench):
    run = bench.engine.cancel(bench.run(LOST).id)
    queued = bench.engine.rerun(run.id, consent=True, detach=True)
    bench.engine.resolve(run.id, choice="done")
    assert (bench.engine.resume(queued.id).waiting[0]["reason"], bench.world.acts) == ("repeat", ["pay"])


class Stubborn:
    """A node whose engine loses the database as it works, and whose work can't be ended at first."""

    def __init__(self, bench, monkeypatch):
        def gone(change):
            raise whyflow.StoreError("The database is gone.")

        def work(value, ctx):
            monkeypatch.setattr(bench.engine._host.store, "commit", gone)

        self.stuck = True
        self.plugin = Nodes("write", {"clean_up": self.clean_up}, slow=work)

    def clean_up(self, attempt):
        if self.stuck:
            raise OSError


@pytest.mark.parametrize("how", ["it stops", "a person says so", "its plugin is gone"])
def test_a_cancelled_held_run_keeps_its_slot_until_its_work_has_stopped(bench, monkeypatch, how):
    stubborn, text = Stubborn(bench, monkeypatch), "concurrency: 1\nsteps: [{id: a, slow: 1}]"
    dying = bench.open(stubborn.plugin)
    with pytest.raises(whyflow.StoreError):
        bench.run(text)
    dying.close()
    run = bench.open(stubborn.plugin).resume("last")
    queued = bench.engine.run(bench.load(text), detach=True)
    if how == "its plugin is gone":
        bench.open()
    held = bench.engine.cancel(run.id)
    assert (held.status, held.summary["held"]["stopping"]) == ("held", True)
    assert (
        "Stop requested" in held.summary["why"] and bench.engine.get(queued.id).summary["queue_position"] == 1
    )
    stubborn.stuck = how != "it stops"
    assert bench.engine.cancel(run.id, stopped=how != "it stops").status == "cancelled"
    assert (bench.engine.get(queued.id).summary["queue_position"], doubts(bench)) == (None, [("a", None)])


def test_a_cancelled_held_run_ends_when_its_child_has(bench):
    bench.write(
        "steps: [{id: ok, approval: Go}]\nfinally: [{id: tidy, act: {name: tidy, hold: true}}]", "child"
    )
    bench.open(Nodes(special=lambda value, ctx: 1))
    run = bench.run("- {id: sub, workflow: child.yaml}\n- {id: after, special: 1}")
    assert bench.open().resume(run.id).status == "held"
    bench.engine.resume(run.summary["children"][0], detach=True)
    with bench.worker():
        assert bench.engine.cancel(run.id, follow=False).summary["held"]["stopping"]
        assert bench.world.entered["tidy"].wait(60) and bench.engine.get(run.id).status == "held"
        bench.world.released["tidy"].set()
        until(lambda: bench.engine.get(run.id).status == "cancelled")


@pytest.mark.parametrize("retry", [1, 2])
def test_the_card_of_a_write_that_timed_out_says_why_it_was_not_tried_again(bench, retry):
    run = bench.run(f"- {{id: a, bash: sleep 30, timeout: 0.2s, retry: {retry}}}")
    assert (run.failure["code"], len(bench.step(run, "a")["attempts"])) == ("timeout", 1)
    assert ("not tried again, though retry allows 2" in run.failure["fix"]) == (retry == 2)
