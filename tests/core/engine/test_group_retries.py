"""What a retry keeps of a group."""

import pytest

from tests.core.engine.test_groups import NESTED, ROWS, drafts
from tests.core.engine.test_retry import lists, refusal

REPORT = '- {id: total, set: "${{ length(steps.each.failed_items) }}"}\n'


def retried(bench, run, **options):
    """The retry, and what it did."""
    before = len(bench.world.acts)
    run = bench.engine.retry(run.id, **options)
    return run, bench.world.acts[before:]


def test_an_item_goes_on_from_its_failed_step(bench):
    run, acts = retried(bench, bench.run(ROWS.replace("HANDLING", "stop")))
    assert acts == ["second 1", "third 1", "first 2", "second 2", "third 2", "after"]
    assert bench.step(run, "each")["output"] == [dict.fromkeys(("first", "second", "third"))] * 3
    assert [bench.engine.step_report(run.id, step, 1)["reused"] for step in ("first", "second")] == [
        True,
        False,
    ]


def test_failed_rows_are_repaired_and_then_what_read_them_runs(bench):
    first = bench.run(ROWS.replace("HANDLING", "continue").replace("[0, 1, 0]", "[0, 1, 2]") + REPORT)
    plan = bench.engine.retry_plan(first.id)
    assert lists(plan) == (["first", "after"], ["each", "second", "third", "total"], [])
    assert plan["items"] == {"each": {"reused": 1, "total": 3}}
    second, acts = retried(bench, first)
    assert (acts, bench.step(second, "total")["output"]) == (["second 1", "third 1", "second 2"], 1)
    third, acts = retried(bench, second)
    assert (acts, third.summary["handled_failures"]) == (["second 2", "third 2"], [])
    assert refusal(bench.engine.retry, third.id).code == "nothing_to_retry"
    assert bench.engine.retry_plan(first.id)["resends"] == ["second", "third"]


def test_a_failure_handled_within_an_item_is_repaired_in_that_item_alone(bench):
    first = bench.run(
        """
        - id: each
          for_each: [0, 1]
          steps:
            - id: fetch
              look: {name: "fetch ${{ index }}", fails: "${{ item }}", value: 1}
              on_error: continue
            - {id: log, act: "log ${{ index }}"}
            - {id: use, look: {name: "use ${{ index }}", value: "${{ not_null(steps.fetch.output, 0) }}"}}
        """
    )
    assert first.summary["handled_failures"] == ["fetch"]
    run, acts = retried(bench, first)
    assert (acts, bench.step(run, "use")["output"]) == (["fetch 1", "use 1"], [1, 1])


def test_in_a_group_below_only_approvals_and_readers_run_again(bench):
    below = """- id: report
  steps:
    - {id: log, act: log}
    - {id: review, approval: Fine}
    - {id: tell, look: {name: tell, value: "${{ steps.each.failed_items }}"}}
"""
    first = bench.engine.approve(bench.run(ROWS.replace("HANDLING", "continue") + below).id)
    run, acts = retried(bench, first)
    assert (run.status, acts) == ("waiting", ["second 1", "third 1"])
    assert bench.engine.approve(run.id).status == "succeeded"
    assert (bench.world.acts.count("log"), bench.world.acts.count("tell")) == (1, 2)


def test_from_an_inner_step_it_runs_again_in_every_item_with_consent(bench):
    first = bench.run(NESTED)
    assert refusal(bench.engine.retry, first.id, from_step="book").code == "needs_consent"
    assert retried(bench, first, from_step="book", consent=True)[1] == ["book a1", "book a2", "book b3"]


def test_a_finished_group_is_reused_with_its_steps_through_several_retries(bench):
    text = NESTED + drafts("xx") + "- {id: last, act: {name: last, fails: 2}}"
    first = bench.run(text)
    run, acts = retried(bench, retried(bench, first)[0])
    assert (acts, run.status) == (["last"], "succeeded")
    for step in ("orders", "loop", "book", "draft"):
        assert bench.step(run, step)["output"] == bench.step(first, step)["output"]
    assert bench.engine.step_report(run.id, "book", "1.0")["reused_from"] == first.id


def test_a_group_that_repeats_goes_on_in_its_failed_round(bench):
    first = bench.run(
        """
        - id: loop
          repeat: {until: output.count == `3`, every: 1h}
          steps:
            - {id: count, act: {name: count, value: "${{ add(not_null(previous.count, 0), 1) }}"}}
            - id: send
              act:
                name: send ${{ steps.count.output }}
                fails: ${{ if(steps.count.output == `2`, 1, 0) }}
        """
    )
    began = bench.clock.now()
    run, acts = retried(bench, first)
    assert (run.status, acts) == ("succeeded", ["send 2", "count", "send 3"])
    assert bench.clock.now() - began == pytest.approx(3600, abs=60)


def test_a_group_that_ran_out_of_rounds_starts_over_with_consent(bench):
    first = bench.run(drafts("never"))
    assert refusal(bench.engine.retry, first.id).code == "needs_consent"
    assert retried(bench, first, consent=True)[1] == ["draft"] * 3


def test_an_output_is_supplied_for_one_inner_item(bench):
    first = bench.run(NESTED)
    run, acts = retried(bench, first, outputs={"book[0.0]": 50}, consent=True)
    assert (acts, bench.step(run, "note")["output"]) == ([], [{"sum": 50}, None, {"sum": 14}])
    for place in ("book", "book[0]", "book[0.7]", "lines[0.0]"):
        assert refusal(bench.engine.retry, first.id, outputs={place: 1})


def test_a_changed_inner_step_mends_an_unfinished_loop_but_not_a_finished_one(bench):
    text = ROWS.replace("HANDLING", "stop").replace("act: after", "act: {name: after, fails: 1}")
    first = bench.run(text)
    bench.write(text.replace("second $", "mended $").replace(', fails: "${{ item }}"', ""))
    second, acts = retried(bench, first, version="latest")
    assert acts[:2] == ["mended 1", "third 1"]
    bench.write(text)
    assert refusal(bench.engine.retry, second.id, version="latest").code == "step_changed"


def test_a_step_that_moved_into_a_group_is_not_written_again_unasked(bench):
    first = bench.run("- {id: pay, act: pay}\n- {id: last, act: {name: last, fails: 1}}")
    bench.write("- {id: each, for_each: [1], steps: [{id: pay, act: pay}]}\n- {id: last, act: last}")
    assert refusal(bench.engine.retry, first.id, version="latest").code == "step_changed"
    assert refusal(bench.engine.retry, first.id, version="latest", from_step="pay").code == "needs_consent"


def test_a_child_of_an_inner_step_is_continued(bench):
    bench.write("- {id: one, act: one}\n- {id: two, act: {name: two, fails: 1}}", "child")
    first = bench.run(
        "- {id: g, for_each: [0], steps: [{id: h, for_each: [0], workflow: {file: child.yaml}}]}"
    )
    child = bench.engine.report(first.summary["children"][0])
    assert (child["parent_step"], child["parent_item_path"]) == ("h", [0, 0])
    assert retried(bench, first)[1] == ["two"]
