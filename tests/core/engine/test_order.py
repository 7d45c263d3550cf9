import pytest

import whyflow
from tests.waiting import until


def test_steps_read_each_other_and_give_the_output(bench):
    run = bench.run(
        """
        inputs: {n: {type: number}}
        steps:
          - {id: a, set: {twice: "${{ mul(inputs.n, 2) }}"}}
          - {id: b, act: {name: b, value: "got ${{ steps.a.output.twice }}"}}
        output: ${{ steps.b.output }}
        """,
        {"n": 4},
    )
    assert (run.status, run.output) == ("succeeded", "got 8")
    assert (
        bench.step(run, "b")["reads"][0] | {"path": "steps.a.output.twice", "value": 8}
        == bench.step(run, "b")["reads"][0]
    )


@pytest.mark.parametrize(
    ("big", "ran", "skips"), [(True, "a", {"b": "alternative_ran"}), (False, "b", {"a": "condition_false"})]
)
def test_the_step_after_an_if_else_pair_runs_once(bench, big, ran, skips):
    run = bench.run(
        """
        inputs: {big: {type: boolean}}
        steps:
          - {id: a, if: inputs.big, act: {name: a, value: a}}
          - {id: b, else_of: a, act: {name: b, value: b}}
          - {id: c, act: {name: c, value: "${{ not_null(steps.a.output, steps.b.output) }}"}}
        output: ${{ steps.c.output }}
        """,
        {"big": big},
    )
    assert (bench.world.acts, run.output, bench.skips(run)) == ([ran, "c"], ran, skips)


@pytest.mark.parametrize(("n", "ran"), [(1, "a"), (2, "b"), (3, "c")])
def test_a_chain_of_alternatives_runs_exactly_one(bench, n, ran):
    text = """
        inputs: {n: {type: number}}
        steps:
          - {id: a, if: inputs.n == 1, act: a}
          - {id: b, else_of: a, if: inputs.n <= 2, act: b}
          - {id: c, else_of: b, act: c}
        """
    bench.run(text, {"n": n})
    assert bench.world.acts == [ran]


def test_skips_spread_to_steps_that_need_or_read(bench):
    run = bench.run(
        """
        - {id: off, if: "false", act: "off"}
        - {id: broken, act: {name: broken, fails: 1}, on_error: continue}
        - {id: needs_off, needs: ["off"], act: x}
        - {id: reads_off, set: "${{ steps.off.output }}"}
        - {id: reads_broken, set: "${{ steps.broken.output }}"}
        - {id: guarded, set: "${{ steps.broken.output || steps.broken.failure.code }}"}
        """
    )
    assert run.status == "succeeded"
    assert run.summary["handled_failures"] == ["broken"]
    assert bench.skips(run) == {
        "off": "condition_false",
        "needs_off": "upstream_skipped",
        "reads_off": "upstream_skipped",
        "reads_broken": "upstream_failed",
    }
    assert bench.step(run, "guarded")["output"] == "boom"


def test_branches_run_side_by_side_and_a_plain_step_joins_them(bench):
    text = """
        - {id: a, needs: [], act: {name: a, hold: true}}
        - {id: b, needs: [], act: {name: b, hold: true}}
        - {id: join, act: join}
        """
    with bench.background(text) as started:
        assert bench.world.entered["a"].wait(30) and bench.world.entered["b"].wait(30)
        bench.world.released["b"].set()
        bench.world.released["a"].set()
    assert started.run.status == "succeeded"
    assert bench.world.acts[2:] == ["join"]


def test_after_a_failure_work_finishes_waits_stop_and_the_rest_does_not_run(bench):
    text = """
        - {id: slow, needs: [], act: {name: slow, hold: true}}
        - {id: nap, needs: [], wait: 1h}
        - {id: bad, needs: [], fail: "no"}
        - {id: after, needs: [slow], act: after}
        """
    with bench.background(text) as started:
        until(lambda: bench.engine.step_report(started.id, "nap")["status"] == "stopped")
        bench.world.released["slow"].set()
    assert bench.statuses(started.run) == {
        "slow": "succeeded",
        "nap": "stopped",
        "bad": "failed",
        "after": "not_run",
    }
    assert (started.run.failure["code"], started.run.failure["step"]) == ("step_failed", "bad")


def test_finally_runs_after_a_failure_and_sees_it(bench):
    run = bench.run(
        """
        steps:
          - {id: bad, fail: oh no}
        finally:
          - {id: first, act: {name: first, fails: 1}}
          - id: tell
            if: run.status == 'failed'
            set: ["${{ run.failure.step }}", "${{ steps.bad.output }}"]
        """
    )
    assert (run.status, run.failure["step"]) == ("failed", "bad")
    assert bench.step(run, "tell")["output"] == ["bad", None]


def test_a_failure_in_finally_fails_a_run_that_had_succeeded(bench):
    run = bench.run("steps: [{id: a, set: 1}]\nfinally: [{id: z, fail: late}, {id: more, act: more}]")
    assert (run.status, run.failure["step"], bench.world.acts) == ("failed", "z", ["more"])


def test_a_missing_value_fails_without_a_retry_or_a_write(bench):
    run = bench.run(
        """
        - {id: a, set: {customer: 1}}
        - {id: b, retry: 3, act: {name: b, value: "${{ steps.a.output.custmer }}"}}
        """
    )
    assert (run.failure["code"], run.failure["line"]) == ("value_missing", 5)
    assert (len(bench.step(run, "b")["attempts"]), bench.world.acts, bench.ledger(run)) == (1, [], [])


def test_a_fault_in_the_output_fails_the_run(bench):
    run = bench.run("steps: [{id: a, set: {x: 1}}]\noutput: ${{ steps.a.output.y }}")
    assert (run.status, run.failure["code"], run.failure["step"]) == ("failed", "value_missing", None)


def test_bad_inputs_are_refused_before_anything_is_stored(bench):
    with pytest.raises(whyflow.Invalid) as refusal:
        bench.run("inputs: {n: {type: number}}\nsteps: [{id: a, act: a}]", {"m": 1})
    assert len(refusal.value.problems) == 2
    assert bench.engine.runs() == []


def test_last_success_is_the_last_live_one(bench):
    text = (
        "steps: [{id: a, set: '${{ add(run.last_success.output || 0, 1) }}'}]\noutput: ${{ steps.a.output }}"
    )
    assert [bench.run(text, test=test).output for test in (False, False, True, False)] == [1, 2, 3, 3]


def test_a_changed_file_is_a_new_version(bench):
    texts = ["- {id: a, set: 1}", "- {id: a, set: 1}", "- {id: a, set: 2}"]
    assert [bench.run(text).summary["version"] for text in texts] == [1, 1, 2]


def test_the_same_key_gives_the_same_run(bench):
    ids = [bench.run("- {id: a, act: a}", key=key).id for key in ("k", "k", "other")]
    assert ids[0] == ids[1] != ids[2]
    assert bench.world.acts == ["a", "a"]


def test_an_id_may_start_with_a_digit(bench):
    run = bench.run("""
    steps: [{id: 2fa, set: a}, {id: 007, needs: [2fa], set: b}]
    output: ${{ [steps.2fa.output, steps.007.output] }}
    """)
    assert run.output == ["a", "b"]


def test_clean_up_may_need_a_step_of_the_body(bench):
    run = bench.run("""
    steps: [{id: mount, set: 1}, {id: bad, fail: x}, {id: lock, set: 1}]
    finally: [{id: unmount, needs: [mount], act: unmount}, {id: unlock, needs: [lock], act: unlock}]
    """)
    assert bench.world.acts == ["unmount"]
    assert bench.step(run, "unlock")["why"] == "unlock was skipped because it needs lock, which did not run."
