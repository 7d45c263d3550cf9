import pytest

import whyflow

PARENT = """
    steps: [{id: sub, workflow: {file: child.yaml, inputs: {n: 2}} %s}]
    output: ${{ steps.sub.output }}
    """


def child(bench, steps, more=""):
    bench.write(
        f"inputs: {{n: {{type: number}}}}\nsteps: [{steps}]\noutput: ${{{{ inputs.n }}}}\n{more}", "child"
    )


def test_a_child_gives_its_output_and_the_runs_link_both_ways(bench):
    child(bench, "{id: a, act: a}")
    run = bench.run(PARENT % "")
    [below] = bench.engine.runs(workflow="child")
    assert run.output == 2
    assert (below["parent"], run.summary["children"]) == (run.id, [below["id"]])
    assert bench.engine.get("last").id == run.id


def test_a_childs_request_is_decided_through_its_parent_and_its_file_is_held(bench):
    child(bench, "{id: ok, approval: Go}, {id: a, act: original}")
    run = bench.run("- {id: first, approval: Go}\n- {id: sub, workflow: {file: child.yaml, inputs: {n: 1}}}")
    child(bench, "{id: a, act: edited}")
    run = bench.open().approve(run.id)
    assert (run.status, run.summary["needs_person"], run.stall.reason) == ("waiting", True, "needs_person")
    assert bench.engine.approve(run.id).status == "succeeded"
    assert bench.world.acts == ["original"]


def test_deciding_the_child_continues_its_parent(bench):
    child(bench, "{id: ok, approval: Go}")
    run = bench.run(PARENT % "")
    bench.engine.approve(run.stall.run)
    assert bench.engine.get(run.id).status == "succeeded"


def test_another_attempt_continues_a_failed_child(bench):
    child(bench, "{id: a, act: a}, {id: b, act: {name: b, fails: 2}}")
    assert bench.run(PARENT % "").failure["code"] == "child_failed"
    assert bench.run(PARENT % ", retry: 2").status == "succeeded"
    assert bench.world.acts == ["a", "b", "a", "b", "b"]


def test_cancelling_a_parent_cancels_its_child(bench):
    child(bench, "{id: ok, approval: Go}", "finally: [{id: tidy, act: tidy}]")
    run = bench.engine.cancel(bench.run(PARENT % "").id)
    assert [each["status"] for each in bench.engine.runs()] == ["cancelled", "cancelled"]
    assert (bench.statuses(run), bench.world.acts) == ({"sub": "stopped"}, ["tidy"])


def test_a_kill_reaches_the_childs_step(bench):
    child(bench, "{id: a, act: {name: a, hold: true}}")
    with bench.background(PARENT % "") as started:
        assert bench.world.entered["a"].wait(30)
        bench.engine.kill(started.id, "sub")
    assert [each["failure"]["code"] for each in bench.engine.runs()] == ["killed", "killed"]


def test_a_loop_of_children(bench):
    child(bench, "{id: nap, wait: 1h}")
    text = """
        steps:
          - id: sub
            for_each: [1, 2, 3, 4, 5]
            parallel: 3
            workflow: {file: child.yaml, inputs: {n: "${{ item }}"}}
        output: ${{ steps.sub.output }}
        """
    assert bench.run(text).output == [1, 2, 3, 4, 5]


def test_a_child_of_a_test_run_is_a_test_run(bench):
    child(bench, "{id: a, act: a}")
    assert bench.run(PARENT % "", test=True).output == 2
    assert (bench.world.acts, {each["mode"] for each in bench.engine.runs()}) == ([], {"test"})


def test_a_childs_inputs_are_checked(bench):
    child(bench, "{id: a, act: a}")
    with pytest.raises(whyflow.Invalid, match="needs the input n"):
        bench.load("- {id: sub, workflow: child.yaml}")
    run = bench.run("- {id: sub, workflow: {file: child.yaml, inputs: {n: '${{ run.id }}'}}}")
    assert run.failure["code"] == "inputs_invalid"


def test_a_child_by_name_needs_a_live_version(bench):
    assert bench.run("- {id: sub, workflow: {name: nowhere}}").failure["code"] == "workflow_not_found"


def test_a_childs_text_input_keeps_its_spelling(bench):
    bench.write(
        "inputs: {v: {type: string}, n: {type: number}}\nsteps: [{id: a, set: 1}]\noutput: ${{ inputs }}",
        "child",
    )
    text = """
    steps: [{id: sub, workflow: {file: child.yaml, inputs: {v: 1.10, n: 1.10}}}]
    output: ${{ steps.sub.output }}
    """
    assert bench.run(text).output == {"v": "1.10", "n": 1.1}
