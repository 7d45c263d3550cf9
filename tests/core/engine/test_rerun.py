import pytest

import whyflow

GREET = """
inputs:
  who: {type: string}
  times: {type: integer, default: 1}
steps:
  - {id: greet, look: {name: "${{ inputs.who }}", value: "${{ inputs.times }}"}}
output: ${{ steps.greet.output }}
"""
PAY = """
inputs: {invoice: {type: string}, memo: {type: string, default: ""}}
steps:
  - {id: key, set: "${{ upper(inputs.invoice) }}"}
  - {id: pay, act: pay, idempotency_key: "pay:${{ steps.key.output }}"}
"""


def test_inputs_overlay_the_old_ones_and_are_checked(bench):
    run = bench.run(GREET, {"who": "ann"})
    workflow = bench.engine.workflow_of(run.id)
    rerun = bench.engine.rerun(run.id, bench.engine.read_inputs(workflow, [("times", "3")]))
    assert (rerun.output, rerun.summary["inputs"]) == (3, {"who": "ann", "times": 3})
    assert rerun.summary["origin"]["kind"] == "rerun"
    assert bench.world.acts == ["ann", "ann"]
    for wrong in ({"times": "many"}, {"time": 2}):
        with pytest.raises(whyflow.Invalid):
            bench.engine.rerun(run.id, wrong)


def test_it_keeps_its_version_unless_told_otherwise(bench):
    run = bench.run(GREET, {"who": "ann"})
    bench.write("steps: [{id: one, set: 1}]\noutput: changed")
    assert bench.engine.rerun(run.id).output == 1
    assert bench.engine.rerun(run.id, version="latest").output == "changed"


def test_writes_need_consent_but_not_in_a_test(bench):
    run = bench.run("- {id: a, act: a}\n- {id: b, look: b}")
    plan = bench.engine.rerun_plan(run.id)
    assert (plan["reused"], plan["runs"], plan["resends"]) == ([], ["a", "b"], ["a"])
    with pytest.raises(whyflow.Refused, match="a would repeat a write"):
        bench.engine.rerun(run.id)
    test = bench.engine.rerun(run.id, test=True)
    assert bench.engine.rerun(test.id).summary["mode"] == "test"
    assert bench.world.acts == ["a", "b"]
    assert bench.engine.rerun(run.id, consent=True).summary["mode"] == "live"
    assert bench.world.acts == ["a", "b", "a", "b"]


def test_a_rerun_of_a_retry_counts_what_that_reused(bench):
    run = bench.run("- {id: a, act: a}\n- {id: b, look: {name: b, fails: 1}}")
    retry = bench.engine.retry(run.id)
    assert [(each["step"], each["run"]) for each in bench.engine.rerun_plan(retry.id)["writes"]] == [
        ("a", run.id)
    ]
    bench.engine.delete_run(run.id)
    assert [(each["step"], each["state"]) for each in bench.engine.rerun_plan(retry.id)["writes"]] == [
        ("a", "unknown")
    ]


def test_a_business_key_guards_until_its_input_changes(bench):
    run = bench.run(PAY, {"invoice": "a"})
    rerun = bench.engine.rerun(run.id, {"memo": "again"})
    assert bench.ledger(rerun) == [("pay", "deduplicated")]
    assert bench.engine.rerun_plan(rerun.id, {"invoice": "b"})["resends"] == ["pay"]


def test_a_business_key_guards_in_a_child_too(bench):
    bench.write(PAY, "child")
    text = """
    inputs: {invoice: {type: string}}
    steps: [{id: sub, workflow: {file: child.yaml, inputs: {invoice: "${{ inputs.invoice }}"}}}]
    """
    run = bench.run(text, {"invoice": "a"})
    assert bench.engine.rerun_plan(run.id, {"invoice": "b"})["resends"] == ["sub"]
    bench.engine.rerun(run.id)
    assert bench.world.acts == ["pay"]


def test_hidden_inputs_stay_true_and_hidden(bench):
    text = """
    inputs: {pin: {type: string, secret: %s}, login: {type: object}}
    steps: [{id: use, look: "${{ inputs.pin }} ${{ inputs.login.password }} ${{ inputs.login.user }}"}]
    """
    run = bench.run(text % "true", {"pin": "4711", "login": {"user": "ann", "password": "sesame-1"}})
    bench.write(text % "false")
    edited = {"pin": "***", "login": {"user": "bob", "password": "***"}}
    rerun = bench.engine.rerun(run.id, edited, version="latest")
    assert bench.world.acts[-1] == "4711 sesame-1 bob"
    assert rerun.summary["inputs"] == edited
    assert "sesame-1" not in str(bench.engine.report(rerun.id))
    assert bench.engine.rerun(rerun.id, {"pin": "0815"}).summary["inputs"]["pin"] == "***"
    assert bench.world.acts[-1] == "0815 sesame-1 bob"


def test_an_idempotent_write_takes_no_key_that_a_related_run_has_undone(bench):
    first = bench.run("- {id: book, act: book, effect: idempotent, undo: {act: cancel}}", detach=True)
    second, third = (bench.engine.rerun(first.id, detach=True, consent=True) for _ in range(2))
    for run in (first, second):
        bench.engine.resume(run.id)
    bench.engine.undo(first.id, consent=True)
    for run in (first, third):
        bench.engine.resume(run.id)
    keys = [key for act, key in zip(bench.world.acts, bench.world.keys, strict=True) if act == "book"]
    assert keys[0] == keys[1] != keys[2]
