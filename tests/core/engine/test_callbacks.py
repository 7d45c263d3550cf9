"""`run.callbacks.ID`: which key an address stands for, how long that lasts, and what `check` refuses."""

import contextlib

import pytest

import whyflow
from tests.core.engine.bench import Bench, Nodes

JOB = """
steps:
  - {id: order, act: {name: "${{ run.callbacks.done }}"}}
  - {id: done, receive: {expires: 1h}}
output: ${{ steps.done.output }}
"""
NESTED = """
steps:
  - {id: prefix, set: b}
  - id: shops
    for_each: [x, y]
    parallel: 2
    steps:
      - id: rows
        for_each: [1, 2]
        parallel: 2
        steps:
          - id: twice
            for_each: [first, second]
            tell: {to: "${{ run.callbacks.done }}", say: "${{ steps.shops.item }}${{ steps.rows.item }}"}
          - id: later
            steps: [{id: done, receive: KEY}]
        output: ${{ steps.later.output.done }}
    output: ${{ steps.rows.output }}
output: ${{ steps.shops.output }}
"""


@pytest.fixture
def told(bench):
    """By address, what the other side is to answer."""
    told = {}
    bench.open(
        Nodes("write", tell=lambda value, ctx: told.update({value["to"]: value["say"]})),
        settings={"public_url": "https://flows.example.com"},
    )
    return told


def answer_all(bench, told, run):
    for address, data in told.items():
        bench.engine.call_back(address, data)
    return bench.engine.follow(run.id)


def expired(bench, run):
    bench.clock.advance("2h")
    run = bench.engine.follow(run.id)
    assert run.summary["failure"]["code"] == "event_expired"
    return run


@pytest.mark.parametrize("key", ["{}", '"${{ steps.prefix.output }}:${{ steps.shops.item }}:${{ item }}"'])
def test_each_item_of_nested_groups_has_its_own_address(bench, told, key):
    run = bench.run(NESTED.replace("KEY", key))
    assert len(told) == len(run.waiting) == 4
    assert key == "{}" or sorted(each["event"] for each in run.waiting) == [
        "b:x:1",
        "b:x:2",
        "b:y:1",
        "b:y:2",
    ]
    assert answer_all(bench, told, run).output == [["x1", "x2"], ["y1", "y2"]]


def test_each_round_and_each_item_of_loops_side_by_side_has_its_own(bench, told):
    run = bench.run("""
    steps:
      - id: draft
        repeat: {until: output.done == 2}
        steps:
          - id: ask
            tell: {to: "${{ run.callbacks.done }}", say: "${{ add(not_null(previous.done, 0), 1) }}"}
          - {id: done, receive: {}}
      - {id: start, for_each: [a, b], tell: {to: "${{ run.callbacks.ends }}", say: "${{ item }}"}}
      - {id: ends, for_each: [a, b], receive: {}}
    output: ${{ steps.ends.output }}
    """)
    for given in (1, 2, 4):
        assert (run.status, len(told)) == ("waiting", given)
        run = answer_all(bench, told, run)
    assert run.output == ["a", "b"]


def test_a_run_that_skips_a_keyed_write_gets_the_callback_to_the_first_runs_address(bench, told):
    text = """
    steps:
      - {id: book, tell: {to: "${{ run.callbacks.done }}", say: booked}, idempotency_key: "book:1"}
      - {id: done, receive: "booking:1"}
    output: ${{ steps.done.output }}
    """
    bench.engine.cancel(bench.run(text).id)
    run = bench.run(text)
    assert bench.ledger(run) == [("book", "deduplicated")]
    assert answer_all(bench, told, run).output == "booked"


def test_a_key_lasts_as_long_as_the_step_that_gave_it_out_is_reused(bench, told):
    retried = expired(bench, bench.engine.retry(expired(bench, bench.run(JOB)).id))
    [address] = bench.world.acts
    bench.engine.call_back(address, "late")
    again = bench.engine.retry(retried.id)
    assert again.output == bench.engine.retry(again.id, "done").output == "late"

    afresh = [bench.engine.retry(again.id, "order", consent=True), bench.engine.rerun(again.id, consent=True)]
    assert [each.status for each in afresh] == ["waiting"] * 2 and len(set(bench.world.acts)) == 3
    bench.engine.call_back(bench.world.acts[1], "new")
    assert [bench.engine.follow(each.id).output for each in afresh] == ["new", None]


def test_a_retry_keeps_the_keys_of_the_items_whose_step_it_keeps(bench, told):
    run = bench.run("""
    steps:
      - id: each
        for_each: [a, b, c]
        parallel: 3
        on_item_error: continue
        steps:
          - {id: order, tell: {to: "${{ run.callbacks.done }}", say: "${{ item }}"}}
          - {id: check, look: {name: "${{ item }}", fails: "${{ if(item == 'b', 1, 0) }}"}}
          - {id: done, receive: {expires: 1h}}
    output: ${{ steps.each.output[*].done }}
    """)
    bench.engine.call_back(next(address for address, item in told.items() if item == "a"), "a")
    bench.clock.advance("2h")
    assert bench.engine.follow(run.id).output == ["a"]
    assert answer_all(bench, told, bench.engine.retry(run.id)).output == ["a", "b", "c"] and len(told) == 3


def test_a_write_that_failed_gives_out_a_new_address_and_one_in_doubt_the_same(bench, told):
    for sent, addresses in (("true", 2), ("null", 1)):
        bench.world.acts.clear()
        run = bench.run(JOB.replace('}}"}}', f'}}}}", fails: 9, sent: {sent}}}}}'))
        if not run.ended:
            bench.engine.cancel(run.id)
        bench.engine.retry(run.id, consent=True)
        assert (len(bench.world.acts), len(set(bench.world.acts))) == (2, addresses)


def test_a_child_that_is_continued_keeps_the_address_that_it_was_given(bench, told):
    child = """
    inputs: {to: {type: string}}
    steps: [{id: order, tell: {to: "${{ inputs.to }}", say: ready}}, {id: check, look: {name: a, fails: 1}}]
    """
    bench.write(child, "child")
    order = '{id: order, workflow: {file: child.yaml, inputs: {to: "${{ run.callbacks.done }}"}}}'
    run = bench.run(f"steps: [{order}, {{id: done, receive: {{}}}}]\noutput: ${{{{ steps.done.output }}}}")
    assert (
        answer_all(bench, told, bench.engine.retry(run.id, consent=True)).output == "ready" and len(told) == 1
    )


def test_the_schema_holds_from_the_moment_that_the_address_is_given_out(bench, told):
    run = bench.run(
        JOB.replace(
            "  - {id: done, receive: {",
            "  - {id: ok, approval: Go}\n  - {id: done, receive: {schema: {const: 2}, ",
        )
    )
    with pytest.raises(whyflow.Invalid, match="data"):
        bench.engine.call_back(bench.world.acts[0], 1)
    bench.engine.call_back(bench.world.acts[0], 2)
    assert bench.engine.approve(run.id).output == 2


def test_without_an_address_nothing_is_sent_and_a_test_run_needs_none(bench):
    assert bench.run(JOB).summary["failure"]["code"] == "no_address" and bench.world.acts == []
    assert bench.run(JOB, test=True).status == "succeeded"


def test_a_backtest_takes_the_callback_from_the_record(bench, told):
    run = bench.run(JOB)
    bench.engine.call_back(bench.world.acts[0], {"rows": 3})
    bench.engine.follow(run.id)
    assert bench.engine.evaluate(run.id, "run.callbacks.done", "order")["value"] == "***"
    assert bench.engine.backtest(bench.load(JOB + "description: The same."))["differences"] == []
    [group] = bench.engine.backtest(bench.load(JOB.replace("done.output", "done.output.rows")))["differences"]
    assert group["kind"] == "output"
    [group] = bench.engine.backtest(bench.load(JOB.replace("expires: 1h", "key: other")))["differences"]
    assert (group["kind"], group["step"]) == ("changed", "done")


GIVE = '{id: give, act: "${{ run.callbacks.done }}"}'
DONE = "{id: done, receive: {}}"


@pytest.mark.parametrize(
    ("steps", "code", "words"),
    [
        (DONE, "callback_unread", "no event could reach it"),
        (f'{GIVE[:-1]}, idempotency_key: "a:1"}}, {DONE}', "callback_skippable", "give has a business key"),
        (
            '{id: to, set: "${{ run.callbacks.done }}"}, '
            f'{{id: book, act: "${{{{ steps.to.output }}}}", idempotency_key: "a:1"}}, {DONE}',
            "callback_skippable",
            "book has a business key",
        ),
        (f"{GIVE}, {{id: done, set: 1}}", "callback_unavailable", "no receive step done"),
        (f"{DONE}, {GIVE}", "callback_unavailable", "doesn't stand below"),
        (f"{GIVE}, {DONE[:-1]}, for_each: [1]}}", "callback_unavailable", "for each item"),
        (f"{GIVE}, {DONE[:-1]}, repeat: {{until: output}}}}", "callback_unavailable", "which round"),
        (f"{GIVE}, {{id: g, for_each: [1], steps: [{DONE}]}}", "callback_unavailable", "each pass of g"),
        (
            f'{GIVE}, {{id: done, receive: "${{{{ steps.give.output }}}}"}}',
            "callback_unavailable",
            "isn't known yet",
        ),
        ('{id: a, if: "run.callbacks.done != null", set: 1}', "root_unavailable", "can't be read here"),
        ('{id: a, set: "${{ run.callbacks }}"}', "name_missing", "as a whole"),
        ('{id: a, set: "${{ map(&run.callbacks.no, [1]) }}"}', "callback_unavailable", "no receive step no"),
        ("{id: a, receive: {key: k, schema: {type: text}}}", "schema_invalid", "text"),
        ('{id: a, emit: " "}', "config_invalid", "empty"),
    ],
)
def test_check_refuses(tmp_path, steps, code, words):
    with contextlib.closing(Bench(tmp_path, None)) as bench:
        [problem] = bench.engine.check(bench.write(f"steps: [{steps}]"))
    assert problem.code == code and words in problem.message


def test_a_write_that_stands_for_another_brings_the_address_that_its_own_run_inherited(bench, told):
    flow = """
    - {id: order, act: {name: "${{ run.callbacks.done }}", fails: 1}}
    - {id: done, receive: {}}
    """
    failed = bench.run(flow)
    later = bench.engine.rerun(failed.id, detach=True)
    by_hand = bench.engine.retry(failed.id, outputs={"order": "placed"}, consent=True)
    assert bench.engine.resume(later.id).waiting[0]["reason"] == "repeat"
    bench.engine.resolve(later.id, choice="done")
    later = bench.engine.resume(later.id)
    assert [run.waiting[0]["event"] for run in (by_hand, later)] == [f"callback:{failed.id}:done"] * 2


def test_a_write_that_was_undone_gives_out_a_new_address(bench, told):
    run = bench.run("""
    undo_on_failure: true
    steps:
      - {id: order, tell: {to: "${{ run.callbacks.done }}", say: ready}, undo: {act: cancel}}
      - {id: done, receive: {}}
      - {id: check, look: {name: check, fails: 1}}
    """)
    assert answer_all(bench, told, run).status == "failed" and bench.world.acts == ["check", "cancel"]
    retried = bench.engine.retry(run.id)
    assert (retried.status, len(told)) == ("waiting", 2)
    assert answer_all(bench, told, retried).status == "succeeded"


@pytest.mark.parametrize("again", ["retry", "run"])
@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("run.callbacks.done", "{key: booked}"),
        ("steps.made.output", "{key: booked}"),
        ("steps.made.output", "{}"),
    ],
)
def test_the_confirmation_of_an_undone_write_confirms_no_other(bench, told, address, key, again):
    made = "run.callbacks.done" if "made" in address else "run.id"
    once = "" if key == "{}" else ", idempotency_key: book"
    flow = f"""
    undo_on_failure: true
    steps:
      - {{id: made, set: "${{{{ {made} }}}}"}}
      - {{id: book, tell: {{to: "${{{{ {address} }}}}", say: first}}, undo: {{act: cancel}}{once}}}
      - {{id: done, receive: {key}}}
      - {{id: check, look: {{name: check, fails: 1}}}}
    output: ${{{{ steps.done.output }}}}
    """
    run = bench.run(flow)
    assert answer_all(bench, told, run).status == "failed" and bench.world.acts == ["check", "cancel"]
    [old] = told
    bench.engine.call_back(old, "late")
    second = bench.engine.retry(run.id) if again == "retry" else bench.run(flow)
    assert (second.status, len(told)) == ("waiting", 2)
    assert not bench.engine.call_back(old, "later")
    assert bench.engine.call_back([*told][1], "second")
    assert bench.engine.follow(second.id).output == "second"


def test_an_undo_that_a_plugin_brings_takes_the_confirmation_back_too(bench):
    given = []
    options = {"undo": lambda address, result, ctx: given.append(address)}
    bench.open(
        Nodes("write", options, book=lambda address, ctx: given.append(address)),
        settings={"public_url": "https://flows.example.com"},
    )
    flow = "- {id: book, book: '${{ run.callbacks.done }}'}\n- {id: done, receive: booked}"
    run = bench.run(flow)
    bench.engine.call_back(given[0], "first")
    assert bench.engine.resume(run.id).status == "succeeded"
    bench.engine.undo(run.id, consent=True)
    assert bench.run(flow).status == "waiting"
    assert given[0] == given[1] != given[2]


@pytest.mark.parametrize(("key", "left"), [("", [False, True]), (", idempotency_key: book", [True])])
def test_a_confirmation_stays_while_another_write_that_gave_out_its_address_does(bench, told, key, left):
    flow = """
    - {id: book, tell: {to: "${{ run.callbacks.done }}", say: ok}, undo: {act: cancel}KEY}
    - {id: done, receive: booked}
    """.replace("KEY", key)
    for run, is_free in zip([answer_all(bench, told, bench.run(flow)), bench.run(flow)], left, strict=False):
        bench.engine.undo(run.id, consent=True)
        assert bench.engine.emit("booked")["first"] is is_free


def test_a_retry_that_was_queued_before_an_undo_waits_for_its_own_confirmation(bench):
    told = []

    def tell(value, ctx):
        told.append(value)
        if len(told) == 1:
            raise whyflow.Failure("lost", "No answer.", sent=None)

    bench.open(Nodes("write", tell=tell), settings={"public_url": "https://flows.example.com"})
    first = bench.run("""
    - {id: book, tell: "${{ run.callbacks.done }}", undo: {act: cancel}}
    - {id: done, receive: {}}
    """)
    bench.engine.cancel(first.id)
    retried = bench.engine.retry(first.id, consent=True, detach=True)
    bench.engine.call_back(told[0], "old")
    bench.engine.resolve(first.id, choice="done")
    bench.engine.undo(first.id, consent=True)
    assert (bench.engine.resume(retried.id).status, len(set(told))) == ("waiting", 2)


def test_an_undo_takes_back_only_the_confirmation_of_its_own_item(bench, told):
    run = bench.run("""
    - id: each
      for_each: [a, b]
      parallel: 2
      undo_on_failure: true
      on_item_error: continue
      steps:
        - {id: book, tell: {to: "${{ run.callbacks.done }}", say: "${{ item }}"}, undo: {act: cancel}}
        - {id: done, receive: "booked:${{ item }}"}
        - {id: check, if: "item == 'b'", fail: Full}
    """)
    assert answer_all(bench, told, run).status == "succeeded"
    assert [bench.engine.emit(f"booked:{each}")["first"] for each in "ab"] == [False, True]


@pytest.mark.parametrize(("field", "refused"), [("to", True), ("ref", False)])
def test_check_follows_an_address_through_a_set_into_a_child(tmp_path, field, refused):
    child = """
    inputs: {order: {type: object}}
    steps: [{id: book, act: "${{ inputs.order.FIELD }}", idempotency_key: "book:${{ inputs.order.ref }}"}]
    """
    parent = """
    - {id: data, set: {to: "${{ run.callbacks.done }}", ref: A}}
    - id: order
      workflow:
        file: child.yaml
        inputs: {order: {to: "${{ steps.data.output.to }}", ref: "${{ steps.data.output.ref }}"}}
    - {id: done, receive: {}}
    """
    with contextlib.closing(Bench(tmp_path, None)) as bench:
        bench.write(child.replace("FIELD", field), "child")
        assert [each.code for each in bench.engine.check(bench.write(parent))] == [
            "callback_skippable"
        ] * refused
