"""A queue for each concurrency key, and which workers take a run."""

import pytest

import whyflow
from tests.waiting import until

PER_CUSTOMER = """
inputs: {customer: {}}
concurrency: {limit: 1, key: KEY}
steps:
  - {id: ask, approval: Go}
"""
ON_GPU = "runs_on: [gpu, eu]\nsteps: [{id: a, act: a}]"


def why(bench, run):
    return bench.engine.get(run.id).summary["why"]


@pytest.mark.parametrize("key", ["inputs.customer", "'${{ inputs.customer }}'"])
def test_runs_queue_only_behind_those_with_the_same_key(bench, key):
    runs = [bench.run(PER_CUSTOMER.replace("KEY", key), {"customer": each}) for each in "abbab"]
    assert [run.status for run in runs] == ["waiting", "waiting", "queued", "queued", "queued"]
    assert runs[3].stall.run == runs[0].id
    assert why(bench, runs[4]) == (
        "It waits for its turn: flow allows 1 run at once for the key b. It is number 2 in the queue. "
        f"It waits for the end of run {runs[1].id}."
    )
    bench.engine.approve(runs[1].id)
    assert [bench.engine.resume(run.id).status for run in runs[2:]] == ["waiting", "queued", "queued"]


def test_a_secret_key_stays_hidden_and_still_tells_runs_apart(bench):
    text = PER_CUSTOMER.replace("KEY", "upper(inputs.customer)").replace("{}", "{type: string, secret: true}")
    runs = [bench.run(text, {"customer": each}) for each in ("first-secret", "other-secret", "first-secret")]
    assert [run.status for run in runs] == ["waiting", "waiting", "queued"]
    assert "for the key ***." in why(bench, runs[2])


def test_a_key_that_cannot_be_worked_out_fails_the_run_before_any_step(bench):
    text = (
        "inputs: {order: {}}\nconcurrency: {limit: 1, key: inputs.order.customer}\nsteps: [{id: a, act: a}]"
    )
    run = bench.run(text + "\nfinally: [{id: z, act: z}]", {"order": {"custmer": 1}})
    assert (run.status, run.summary["failure"]["field"], bench.world.acts) == (
        "failed",
        "concurrency.key",
        [],
    )
    assert "customer" in run.summary["why"]
    assert bench.engine.rerun(run.id, inputs={"order": {"customer": 1}}).status == "succeeded"


def test_a_child_shares_its_ancestors_slot_only_for_the_same_key(bench):
    path = bench.write(
        """
        inputs: {customer: {type: string}, then: {type: string, default: ""}}
        concurrency: {limit: 1, key: inputs.customer}
        steps:
          - id: child
            if: inputs.then != ''
            workflow: {name: flow, inputs: {customer: "${{ inputs.then }}"}}
          - {id: ask, else_of: child, approval: Go}
        """
    )
    bench.engine.publish(workflow := bench.engine.load(path))
    for customer in "ab":
        parent = bench.engine.run(workflow, {"customer": customer, "then": "a"})
        child = bench.engine.get(parent.summary["children"][0])
        assert child.status == ("waiting" if customer == "a" else "queued")


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("concurrency: {key: run.date}", "limit"),
        ("concurrency: {limit: 1, key: inputs.nobody}", "nobody"),
        ("concurrency: {limit: 1, key: steps.a.output}", "steps"),
        ("concurrency: {limit: 1, key: secrets.TOKEN}", "secrets"),
        ("runs_on: gpu", "square brackets"),
        ("runs_on: ['big gpu']", "big-gpu"),
    ],
)
def test_what_cannot_work_is_refused(bench, written, words):
    with pytest.raises(whyflow.Invalid, match=words):
        bench.load(f"{written}\nsteps: [{{id: a, act: a}}]")


def test_a_run_waits_for_a_worker_with_all_its_labels_and_says_so(bench):
    with bench.worker(settings={"labels": ("eu",)}):
        run = bench.run(ON_GPU, detach=True)
        other = bench.run("- {id: b, act: b}", name="plain", detach=True)
        assert bench.engine.follow(other.id).status == "succeeded"
        for stuck in (bench.engine.follow(run.id), bench.engine.resume(run.id)):
            assert (stuck.status, stuck.stall.reason) == ("queued", "no_worker")
        assert stuck.summary["why"] == "No worker fits: it needs one with the labels eu and gpu."
        assert stuck.summary["commands"] == ["whyflow serve --label eu --label gpu"]
        with bench.worker(settings={"labels": ("gpu", "eu", "more")}):
            assert bench.engine.follow(run.id).status == "succeeded"
    assert bench.world.acts == ["b", "a"]


def test_a_run_waits_for_a_worker_with_its_node_types_instead_of_being_held(bench):
    with bench.worker(world=False):
        run = bench.run("- {id: a, act: a}", detach=True)
        assert "with the node type act" in bench.engine.follow(run.id).summary["why"]
        with bench.worker():
            assert bench.engine.follow(run.id).status == "succeeded"


def test_a_run_that_fits_no_worker_still_expires_and_can_be_cancelled(bench):
    with bench.worker(world=False):
        expiring, cancelled = (bench.run(f"timeout: 1h\n{ON_GPU}", detach=True) for _ in range(2))
        assert bench.open(world=False).cancel(cancelled.id).status == "cancelled"
        bench.clock.advance("61m")
        until(lambda: bench.engine.get(expiring.id).status == "expired")


def test_a_child_has_its_own_labels_or_else_its_parents(bench):
    bench.write("- {id: a, act: plain}", "plain")
    bench.write(ON_GPU, "gpu")
    text = "runs_on: [us]\nsteps: [{id: a, workflow: plain.yaml}, {id: b, workflow: gpu.yaml}]"
    with bench.worker(world=False, settings={"labels": ("us",)}), bench.worker():
        run = bench.run(text, detach=True)
        stall = bench.engine.follow(run.id).stall
        assert (stall.reason, bench.engine.get(stall.run).summary["workflow"]) == ("no_worker", "plain")
        with bench.worker(settings={"labels": ("us",)}):
            stall = bench.engine.follow(run.id).stall
            assert (bench.engine.get(stall.run).summary["workflow"], bench.world.acts) == ("gpu", ["plain"])


def test_a_run_from_a_terminal_runs_there_whatever_its_labels(bench):
    assert bench.run(ON_GPU).status == "succeeded"


def test_a_label_that_no_workflow_could_name_is_refused(bench):
    with pytest.raises(whyflow.Refused, match="can't be a label"):
        bench.open(settings={"labels": ("gpu,eu",)}).serve(["worker"])
