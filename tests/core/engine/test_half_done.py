"""A business key on a step that wrote through a child or its operations, and then failed."""

import pytest

from tests.core.engine.bench import Nodes

KID = "- {id: pay, act: pay, undo: {act: refund}}\n- {id: check, look: {name: check, fails: FAILS}}"
PARENT = "- {id: c, workflow: kid.yaml, effect: write, idempotency_key: 'pay:1'}"


def begin(bench, fails=1, kid=KID, parent=PARENT):
    bench.write(kid.replace("FAILS", str(fails)), "kid")
    return bench.run(parent)


def paid(bench):
    return bench.world.acts.count("pay")


def test_an_unrelated_run_does_not_repeat_the_writes_and_a_retry_finishes_them(bench):
    first, second = begin(bench, fails=2), bench.run(PARENT)
    assert (second.failure["code"], paid(bench)) == ("key_half_done", 1)
    assert first.id in second.failure["cause"]
    assert bench.engine.effect_with_key("pay:1")["state"] == "failed"
    retry = bench.engine.retry(first.id)
    assert (retry.status, bench.run(PARENT).failure["code"]) == ("failed", "key_half_done")
    assert bench.engine.retry(retry.id).status == "succeeded"
    assert (bench.ledger(bench.engine.retry(second.id)), paid(bench)) == ([("c", "deduplicated")], 1)


def test_nor_does_one_repeat_the_write_of_an_operation(bench):
    def pay_and_fail(_, ctx):
        ctx.write("pay", lambda key: bench.world.acts.append("pay"), connector="bank")
        raise ValueError

    bench.open(Nodes(work=pay_and_fail))
    runs = [bench.run("- {id: a, work: 1, idempotency_key: 'pay:1'}") for _ in range(2)]
    assert ([run.failure["code"] for run in runs], paid(bench)) == (["plugin_error", "key_half_done"], 1)


def test_nor_does_another_item_of_the_same_run(bench):
    loop = PARENT.replace("id: c,", "id: c, for_each: [1, 1], on_item_error: finish,")
    run = begin(bench, parent=loop.replace("pay:1", "pay:${{ item }}"))
    assert (bench.engine.step_report(run.id, "c", 1)["failure"]["code"], paid(bench)) == ("key_half_done", 1)


@pytest.mark.parametrize("way", ["undo", "forget"])
def test_the_key_is_free_once_a_person_has_seen_to_it(bench, way):
    first = begin(bench)
    bench.engine.undo(first.id) if way == "undo" else bench.engine.forget("pay:1")
    assert (bench.run(PARENT).status, paid(bench)) == ("succeeded", 2)


def test_pruning_the_run_does_not_free_it(bench):
    bench.engine.delete_run(begin(bench).id)
    assert (bench.run(PARENT).failure["code"], paid(bench)) == ("key_half_done", 1)


@pytest.mark.parametrize(
    ("kid", "times"),
    [
        (KID.replace("act: pay,", "act: pay, idempotency_key: own,"), 1),
        (f"undo_on_failure: true\nsteps:\n{KID}", 2),
        ("- {id: pay, act: {name: pay, fails: FAILS}}", 2),
    ],
    ids=["a key of its own", "undone", "failed"],
)
def test_a_write_that_needs_no_guard_leaves_the_key_free(bench, kid, times):
    assert begin(bench, kid=kid).status == "failed"
    assert (bench.run(PARENT).status, paid(bench)) == ("succeeded", times)
