"""Groups: how their steps run, read each other, fail, wait and are told of."""

import pytest

import whyflow
from tests.core.engine.test_retry import refusal

NESTED = """
- {id: base, set: 10}
- id: orders
  for_each: [{id: a, lines: [1, 2]}, {id: b, lines: [3]}]
  steps:
    - {id: open, act: {name: "open ${{ item.id }}", value: "${{ index }}"}}
    - id: lines
      for_each: item.lines
      steps:
        - id: book
          act:
            name: book ${{ steps.orders.item.id }}${{ item }}
            value: "${{ add(item, steps.base.output) }}"
        - {id: note, if: "item != `2`", set: {sum: "${{ add(steps.book.output, steps.open.output) }}"}}
"""

ROWS = """
- id: each
  for_each: [0, 1, 0]
  on_item_error: HANDLING
  steps:
    - {id: first, act: "first ${{ index }}"}
    - {id: second, act: {name: "second ${{ index }}", fails: "${{ item }}"}}
    - {id: third, act: "third ${{ index }}"}
- {id: after, act: after}
"""

DRAFTS = """
- id: loop
  repeat: {until: steps.review.output.ok, max: 3ON_MAX}
  output: {text: "${{ steps.draft.output }}", ok: "${{ steps.review.output.ok }}"}
  steps:
    - {id: draft, act: {name: draft, value: "${{ not_null(previous.text, '') }}x"}}
    - {id: review, set: {ok: "${{ steps.draft.output == 'GOAL' }}"}}
"""


def drafts(goal, on_max=""):
    return DRAFTS.replace("GOAL", goal).replace("ON_MAX", on_max)


def test_nested_groups_read_inward_and_give_their_steps_outputs(bench):
    run = bench.run(NESTED)
    assert bench.world.acts == ["open a", "book a1", "book a2", "open b", "book b3"]
    assert bench.step(run, "orders")["output"] == [
        {"open": 0, "lines": [{"book": 11, "note": {"sum": 11}}, {"book": 12, "note": None}]},
        {"open": 1, "lines": [{"book": 13, "note": {"sum": 14}}]},
    ]
    effects = bench.engine.effects(run.id)
    assert [(each["entry"], each["item"], each["item_path"]) for each in effects[:3]] == [
        ("open[0]", 0, [0]),
        ("book[0.0]", 0, [0, 0]),
        ("book[0.1]", 1, [0, 1]),
    ]
    assert len(set(bench.world.keys)) == 5
    assert len(bench.engine.runs()) == 1


@pytest.mark.parametrize("item", ["0.1", [0, 1], (0, 1)])
def test_an_item_is_named_by_its_path(bench, item):
    run, engine = bench.run(NESTED), bench.engine
    book = engine.step_report(run.id, "book", item)
    assert (book["output"], book["value"], book["item_path"], book["group"]) == (12, 2, [0, 1], "lines")
    assert engine.why(run.id, "note", item)["status"] == "skipped"
    assert engine.evaluate(run.id, "[steps.orders.item.id, item]", "note", item)["value"] == ["a", 2]
    inner = engine.step_report(run.id, "lines", item)["steps"]
    assert [(each["id"], each["status"]) for each in inner] == [("book", "succeeded"), ("note", "skipped")]


def test_without_a_whole_path_a_step_is_told_of_over_its_items(bench):
    run = bench.run(NESTED)
    for item, paths in ((None, [[0, 0], [0, 1], [1, 0]]), (1, [[1, 0]])):
        assert [
            each["item_path"] for each in bench.engine.step_report(run.id, "book", item)["items"]
        ] == paths
    assert list(bench.statuses(run)) == ["base", "orders", "open", "lines", "book", "note"]
    for item, words in (("0.2", "lines has no item 2"), ("0.0.0", "in 2 loops"), ("x", "not an item")):
        assert words in refusal(bench.engine.step_report, run.id, "book", item).message


@pytest.mark.parametrize(
    ("handling", "status", "acts"),
    [("stop", "failed", 5), ("finish", "failed", 8), ("continue", "succeeded", 9)],
)
def test_a_failed_step_ends_its_item(bench, handling, status, acts):
    run = bench.run(ROWS.replace("HANDLING", handling))
    assert (run.status, len(bench.world.acts)) == (status, acts)
    assert (
        bench.engine.why(run.id, "third", 1)["headline"] == "third[1] did not run because second[1] failed."
    )
    failure = bench.engine.step_report(run.id, "each", 1)["failure"]
    assert (failure["step"], failure["item_path"], failure["code"]) == ("second", [1], "boom")
    assert run.summary["handled_failures"] == ["each"] * (handling == "continue")


def test_a_failure_stops_the_waits_of_its_own_item_alone(bench):
    run = bench.run(
        """
        - id: each
          for_each: [1, 0]
          parallel: 2
          on_item_error: continue
          steps:
            - {id: ask, needs: [], ask: Well}
            - {id: work, needs: [], act: {name: "work ${{ index }}", fails: "${{ item }}"}}
        """
    )
    assert [wait["item_path"] for wait in run.summary["waiting"]] == [[1]]
    assert bench.engine.answer(run.id, "ask", value="yes", item=1).status == "succeeded"


def test_the_steps_of_a_skipped_group_are_skipped_with_it(bench):
    run = bench.run(
        """
        - {id: maybe, if: "`false`", steps: [{id: inner, act: inner}]}
        - {id: other, else_of: maybe, steps: [{id: instead, act: instead}]}
        """
    )
    assert bench.world.acts == ["instead"]
    assert bench.step(run, "inner")["why"].startswith("inner was skipped because it stands in maybe")


def test_a_group_with_needs_waits_for_what_its_steps_read(bench):
    run = bench.run(
        """
        - {id: slow, ask: Well}
        - {id: both, needs: [], steps: [{id: use, set: "${{ steps.slow.output }}"}]}
        """
    )
    assert bench.statuses(run) == {"slow": "waiting", "both": "pending", "use": "pending"}


def test_a_group_repeats_on_its_own_output_without_waiting(bench):
    began = bench.clock.now()
    run = bench.run(drafts("xxx"))
    assert bench.step(run, "loop")["output"] == {"text": "xxx", "ok": True}
    assert bench.clock.now() - began < 5
    assert [each["entry"] for each in bench.engine.effects(run.id)] == ["draft[#1]", "draft[#2]", "draft[#3]"]
    assert [bench.engine.step_report(run.id, "draft", item)["output"] for item in (None, "#1")] == [
        "xxx",
        "x",
    ]
    assert len(bench.step(run, "draft")["spans"]) == 3


def test_a_group_runs_out_of_rounds_like_a_step(bench):
    assert bench.run(drafts("never")).summary["failure"]["code"] == "repeat_exhausted"
    assert bench.step(bench.run(drafts("never", ", on_max: continue")), "loop")["output"]["text"] == "xxx"


def test_a_failure_that_a_later_round_made_up_for_is_not_listed(bench):
    run = bench.run(
        """
        - id: loop
          repeat: {until: "steps.try.status == 'succeeded'"}
          steps: [{id: try, act: {name: try, fails: 2}, on_error: continue}]
        """
    )
    assert (bench.world.acts, run.summary["handled_failures"]) == (["try"] * 3, [])


@pytest.mark.parametrize("slow", ["wait: 2h", "look: {name: slow, hold: true}"])
def test_a_timeout_ends_one_item(bench, slow):
    text = """
        - id: each
          for_each: [true, false]
          timeout: 1h
          on_item_error: continue
          steps:
            - {id: slow, if: item, on_error: continue, SLOW}
            - {id: next, act: "next ${{ index }}"}
        """
    with bench.background(text.replace("SLOW", slow)) as background:
        if "look" in slow:
            assert bench.world.entered["slow"].wait(60)
            bench.clock.advance("61m")
    failure = bench.engine.step_report(background.id, "each", 0)["failure"]
    assert (background.run.status, bench.world.acts[-1]) == ("succeeded", "next 1")
    assert (failure["code"], failure["step"], "next 0" in bench.world.acts) == ("timeout", "each", False)


def test_a_timeout_covers_the_waits_between_rounds(bench):
    run = bench.run(
        '- {id: g, timeout: 25s, repeat: {until: "`false`", every: 10s}, steps: [{id: a, act: a}]}'
    )
    assert (run.summary["failure"]["code"], bench.world.acts) == ("timeout", ["a"] * 3)


GATED = """
- id: each
  for_each: [0, 1]
  parallel: 2GROUP
  steps:
    - {id: review, approval: Fine, REVIEW}
    - {id: pay, needs: [], act: "pay ${{ index }}"}
- {id: after, needs: [], act: after}
"""


@pytest.mark.parametrize(
    ("group", "review", "status"),
    [
        ("", "", "rejected"),
        ("\n  on_item_error: continue", "", "succeeded"),
        ("\n  on_error: continue", "", "succeeded"),
        ("", "on_error: continue", "succeeded"),
    ],
)
def test_an_approval_gates_its_item_and_unless_handled_what_follows(bench, group, review, status):
    run = bench.run(GATED.replace("GROUP", group).replace("REVIEW", review))
    assert bench.world.acts == []
    assert refusal(bench.engine.approve, run.id).code == "ambiguous"
    bench.engine.approve(run.id, "review", item=0)
    assert bench.world.acts == ["pay 0"]
    assert bench.engine.reject(run.id, "each", item=1).status == status
    assert bench.world.acts == ["pay 0"] + ["after"] * (status == "succeeded")


@pytest.mark.parametrize(("inner", "outer"), [("needs: [check]", ""), ("", "needs: [check]")])
def test_an_approval_that_nobody_was_asked_for_keeps_what_follows_shut(bench, inner, outer):
    run = bench.run(
        f"""
        - {{id: check, look: {{name: check, fails: 1}}, on_error: continue}}
        - {{id: group, steps: [{{id: review, approval: Fine, {inner}}}], {outer}}}
        - {{id: pay, if: "steps.group.status == 'succeeded'", act: pay}}
        - {{id: mail, act: mail}}
        """
    )
    assert (bench.world.acts, bench.skips(run)["mail"]) == (["check"], "not_approved")


def test_nobody_is_kept_asked_once_the_loop_has_failed(bench):
    run = bench.run(GATED.replace("GROUP", "").replace("REVIEW", ""))
    assert bench.engine.reject(run.id, item=0).status == "rejected"
    assert bench.engine.pending() == []


def test_a_cancel_stops_the_items_and_a_group_under_finally_still_runs(bench):
    run = bench.run(
        """
        steps:
          - {id: each, for_each: [0, 1], steps: [{id: ask, ask: Well}, {id: use, act: use}]}
        finally:
          - {id: tidy, steps: [{id: one, act: one}, {id: two, act: "${{ run.status }}"}]}
        """
    )
    run = bench.engine.cancel(run.id)
    assert bench.world.acts == ["one", "cancelled"]
    assert [bench.statuses(run)[step] for step in ("each", "ask", "use")] == ["stopped", "stopped", "not_run"]


def test_a_doubt_is_settled_by_its_item_path(bench):
    run = bench.run(
        NESTED.replace('value: "${{ add(item, steps.base.output) }}"', "sent: null\n            fails: 1")
    )
    assert f"whyflow resolve {run.id} book --item 0.0" in run.summary["commands"][0]
    run = bench.engine.resolve(run.id, "book", item="0.0", choice="done", output=5)
    assert bench.engine.step_report(run.id, "note", "0.0")["output"] == {"sum": 5}


def test_a_business_key_compares_what_its_own_item_read(bench):
    text = """
        - id: each
          for_each: inputs.rows
          on_item_error: finish
          steps:
            - {id: price, set: "${{ item }}"}
            - id: pay
              act: {name: pay, value: "${{ steps.price.output }}"}
              idempotency_key: pay:${{ index }}
        """
    text = "inputs: {rows: {type: array}}\nsteps:" + text
    bench.run(text, {"rows": [1, 2]})
    failure = bench.run(text, {"rows": [1, 3]}).summary["failure"]
    assert (failure["code"], failure["item"], bench.world.acts) == ("key_conflict", 1, ["pay", "pay"])


def test_a_masked_output_stays_hidden_in_its_groups(bench):
    run = bench.run(
        """
        - {id: plain, steps: [{id: pin, act: {name: pin, value: "${{ add(12, 30) }}"}, mask: true}]}
        - id: own
          output: ${{ add(steps.copy.output, 1) }}
          steps: [{id: copy, set: "${{ steps.plain.output.pin }}"}]
        """
    )
    assert [bench.step(run, step)["output"] for step in ("plain", "own")] == [{"pin": "***"}, "***"]
    assert bench.engine.step_report(run.id, "own", reveal=True)["output"] == 43


def test_a_value_is_followed_through_groups_items_and_rounds(bench):
    text = (
        NESTED + '- {id: last, act: {name: last, value: "${{ steps.orders.output[1].lines[0].note.sum }}"}}'
    )
    run = bench.run(text)
    hops = bench.engine.source(run.id, "last", "value")["hops"]
    assert [(hop["step"], hop["item_path"], hop["value"]) for hop in hops[1:]] == [
        ("orders", [1], 14),
        ("lines", [1, 0], 14),
        ("note", [1, 0], 14),
        ("book", [1, 0], 13),
        ("open", [1], 1),
    ]
    texts = [hop["text"] for hop in bench.engine.source(run.id, "book", "name", "0.1")["hops"]]
    assert any(
        text.startswith("item is in element 1 of a list that is read from item.lines") for text in texts
    )
    assert any(text.startswith("steps.orders.item.id is in element 0") for text in texts)
    hops = bench.engine.source(bench.run(drafts("xx")).id, "draft", "value")["hops"]
    assert (hops[-1]["step"], hops[-1]["value"]) == ("draft", "x")


def test_two_runs_part_at_the_inner_step(bench):
    runs = [bench.run(ROWS.replace("HANDLING", "stop")).id for _ in range(2)]
    parted = bench.engine.compare(*runs)["diverged_at"]
    assert (parted["step"], parted["kind"]) == ("second", "failure")


def test_a_test_mocks_and_fails_inner_steps(bench):
    tests = """tests:
  - name: mocked
    mocks: {second: "${{ item }}"}
    expect: {steps: {second: succeeded, each: succeeded}, effects: [first, second, third, after]}
  - {name: failed, failures: {second: boom}, expect: {failure: boom, steps: {third: not_run}}}
"""
    found = bench.engine.test(bench.load("steps:" + ROWS.replace("HANDLING", "stop") + tests))
    assert [each["mismatches"] for each in found] == [[], []]
    assert bench.world.acts == []


@pytest.mark.parametrize("text", [NESTED, drafts("xxx")])
def test_a_recorded_run_becomes_a_test_that_passes(bench, text):
    last = "orders" if text is NESTED else "loop"
    text = f"output: ${{{{ steps.{last}.output }}}}\nsteps:{text}"
    run = bench.run(text)
    case = bench.engine.case_from_run(bench.load(text), run.id)
    assert [each["mismatches"] for each in bench.engine.test(bench.load(text + case))] == [[]]


@pytest.mark.parametrize(
    ("group", "inner", "below", "code"),
    [
        ("", "", "set: '${{ steps.a.output }}'", "step_inside"),
        ("", "", "set: 1, needs: [a]", "step_inside"),
        ("", "if: steps.g.output", "set: 1", "step_below"),
        ("", "needs: [g]", "set: 1", "step_below"),
        ("", "if: steps.z.output", "set: 1", "step_below"),
        ("", "if: item", "set: 1", "root_unavailable"),
        ("", "if: steps.g.item", "set: 1", "root_unavailable"),
        ("for_each: [1]", "", "set: '${{ steps.g.item }}'", "output_missing"),
        ("for_each: [1]", "idempotency_key: fixed", "set: 1", "key_invalid"),
        ("repeat: {until: output}", "if: previous, repeat: {until: output}", "set: 1", "root_unavailable"),
        ("if: steps.a.output", "", "set: 1", "step_inside"),
        ("retry: 2", "", "set: 1", "key_misplaced"),
        ("set: 2", "", "set: 1", "node_type_repeated"),
        ("ouptut: 2", "", "set: 1", "unknown_key"),
        ("", "", "steps: []", "config_invalid"),
        ("", "", "steps: 3", "config_invalid"),
        ("", "", "steps: [{id: a, set: 1}]", "duplicate_id"),
        ("", "", "steps: [{id: z, steps: [{id: y, set: '${{ steps.z.output }}'}]}]", "duplicate_id"),
    ],
)
def test_check_refuses(bench, group, inner, below, code):
    with pytest.raises(whyflow.Invalid) as refused:
        bench.load(f"- {{id: g, steps: [{{id: a, act: a, {inner}}}], {group}}}\n- {{id: z, {below}}}")
    assert refused.value.problems[0].code == code
