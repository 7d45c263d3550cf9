import pytest

from whyflow import explain
from whyflow.explain.wording import gist
from whyflow.failures import FailureRecord

FLOW = """\
    inputs: {amount: {default: 250}}
    steps:
      - {id: fetch, set: {amount: "${{ inputs.amount }}"}}
      - {id: pay, if: steps.fetch.output.amount > 1000, act: x}
    output: ${{ steps.fetch.output }}
"""


def test_runs_part_at_a_condition_with_both_sets_of_values(bench):
    a, b = bench.run(FLOW).id, bench.run(FLOW, {"amount": 5000}).id
    found = bench.engine.compare(a, b)
    assert found["sentences"] == [
        "Both ran flow v1.",
        f"The input amount is 250 in {a} and 5000 in {b}.",
        f"They parted at pay. In {a}, the condition of pay was false: amount of fetch (250) is not greater "
        f"than 1000. In {b}, it was true: amount of fetch (5000) is greater than 1000.",
        "Both succeeded.",
        f"In the output, amount is 250 in {a} and 5000 in {b}.",
        f"{a} has no writes, and {b} has 1 write (1 done).",
    ]
    assert (
        found["inputs"] == found["outputs"] == [{"path": "amount", "a": 250, "b": 5000, "change": "changed"}]
    )
    assert [(row["id"], row["a"], row["b"], row["same_data"]) for row in found["steps"]] == [
        ("fetch", "succeeded", "succeeded", False),
        ("pay", "skipped", "succeeded", True),
    ]


def test_on_the_same_path_they_part_where_the_data_first_differs(bench):
    a, b = bench.run(FLOW).id, bench.run(FLOW, {"amount": 300}).id
    parted = bench.engine.compare(a, b)["diverged_at"]
    assert parted["why"] == f"fetch returned other data: amount is 250 in {a} and 300 in {b}."
    assert bench.engine.compare(a, bench.run(FLOW).id)["diverged_at"] is None


def test_runs_part_at_a_failure(bench):
    a, b = (bench.run("- {id: get, look: {name: x, fails: 1}}").id for _ in range(2))
    parted = bench.engine.compare(a, b)["diverged_at"]
    assert (parted["kind"], parted["why"]) == (
        "failure",
        f"In {a}, get failed: x went wrong. In {b}, get succeeded.",
    )


def test_they_part_at_the_step_that_failed_and_not_at_one_that_it_held_up(bench):
    flow = """\
        inputs: {bad: {default: false}}
        steps:
          - {id: build, needs: [], wait: 1h}
          - {id: package, needs: [build], set: 1}
          - {id: lint, needs: [], set: "${{ inputs.bad && inputs.bad.style }}"}
    """
    good, bad = bench.run(flow, test=True).id, bench.run(flow, {"bad": True}).id
    found = bench.engine.compare(good, bad)
    assert found["headline"] == "parted at lint"
    assert bench.engine.get(bad).summary["failure"]["gist"] in found["diverged_at"]["why"]


@pytest.mark.parametrize(
    ("steps", "headline", "told"),
    [
        ("[{id: a, set: 1}]\noutput: ${{ inputs.x.deep }}", "parted at output", ["the output failed"]),
        ("[{id: a, fail: 'No ${{ to_string(inputs.x) }}'}]", "parted at a", ['No {"deep"', "No 2"]),
        (
            "[{id: a, for_each: '[{deep: 1}, inputs.x]', on_item_error: continue, set: '${{ item.deep }}'}]",
            "parted at a",
            ["a[1] failed"],
        ),
        ("[{id: a, fail: Always}]", "failed alike", ["a failed: Always"]),
    ],
)
def test_each_runs_failure_is_told(bench, steps, headline, told):
    flow = f"inputs: {{x: {{}}}}\nsteps: {steps}"
    found = bench.engine.compare(bench.run(flow, {"x": {"deep": 1}}).id, bench.run(flow, {"x": 2}).id)
    assert found["headline"] == headline
    assert [each for each in told if each not in " ".join(found["sentences"])] == []


def test_a_harmless_new_step_is_not_taken_for_the_cause(bench):
    a = bench.run("- {id: work, set: 1}").id
    b = bench.run("- {id: hello, set: 1}\n- {id: work, fail: Broken}").id
    assert bench.engine.compare(a, b)["diverged_at"]["why"].endswith("work failed: Broken.")


def test_a_failure_that_the_other_run_was_turned_away_from_leads_to_the_condition(bench):
    flow = """\
        inputs: {go: {default: false}}
        steps:
          - {id: gate, if: inputs.go, set: 1}
          - {id: work, needs: [gate], fail: Broken}
    """
    a, b = bench.run(flow).id, bench.run(flow, {"go": True}).id
    found = bench.engine.compare(a, b)
    assert (found["headline"], found["diverged_at"]["kind"]) == ("parted at gate", "condition")
    assert f"In {b}: work failed: Broken." in found["sentences"]


def test_hidden_values_are_never_called_the_same(bench):
    flow = "inputs: {pin: {type: string, secret: true}}\nsteps: [{id: a, set: '${{ inputs.pin }}'}]"
    found = bench.engine.compare(*(bench.run(flow, {"pin": pin}).id for pin in ("4711-4711", "0815-0815")))
    assert found["hidden"] == ["inputs.pin", "steps.a"]
    assert "What is hidden in pin was not compared." in found["sentences"]
    assert "Their inputs are the same." not in found["sentences"]
    assert not found["steps"][0]["same_data"]


def test_a_run_that_has_not_ended_has_not_parted(bench):
    flow = "- {id: a, set: 1}\n- {id: gate, approval: Go?}"
    found = bench.engine.compare(bench.engine.approve(bench.run(flow).id).id, bench.run(flow).id)
    assert (found["diverged_at"], found["unfinished"]) == (None, True)
    assert "not yet known" in found["headline"]


@pytest.mark.parametrize(
    ("script", "first"),
    [
        ("(echo loading; echo line 214 has 9 columns) >&2", "line 214 has 9 columns."),
        ("echo FAILED test_pay; echo 3 passed; echo warning: old >&2", "FAILED test_pay."),
    ],
)
def test_a_failure_on_one_line_leads_with_its_error(bench, script, first):
    run = bench.run(f"- {{id: a, bash: '{script}; exit 1'}}")
    assert run.summary["failure"]["gist"] == f"{first} The script exited with code 1."


def test_a_masked_value_is_hidden_in_the_gist(bench):
    flow = """
- {id: a, set: {pin: open-sesame}, mask: {fields: [pin]}}
- {id: b, bash: {script: 'echo error $PIN >&2; exit 1', env: {PIN: "${{ steps.a.output.pin }}"}}}
"""
    assert bench.run(flow).summary["failure"]["gist"] == "error ***. The script exited with code 1."


def test_a_failure_without_a_gist_shows_its_cause():
    cause = "The script exited with code 1. The end of stderr:\nno such file"
    assert gist(FailureRecord("script_failed", cause)) == cause.replace("\n", " ") + "."


def test_steps_that_one_version_lacks_keep_their_place(bench):
    a = bench.run("- {id: one, set: 1}\n- {id: old, set: 1}\n- {id: end, set: 1}").id
    b = bench.run("- {id: one, set: 1}\n- {id: new, set: 1}\n- {id: end, set: 1}").id
    found = bench.engine.compare(a, b)
    assert [(row["id"], bool(row["a"]), bool(row["b"])) for row in found["steps"]] == [
        ("one", True, True),
        ("old", True, False),
        ("new", False, True),
        ("end", True, True),
    ]
    assert found["versions"] == [1, 2]
    assert found["sentences"][1:3] == ["The step new was added.", "The step old was removed."]


def test_version_changes_name_fields_keys_and_children(bench):
    text = "%ssteps:\n  - {id: a, set: {x: %s}%s}\n  - {id: b, workflow: {file: child.yaml}}\n"
    bench.write("- {id: inner, set: 1}", "child")
    old = bench.load(text % ("", "1", ""))
    bench.write("- {id: inner, set: 2}", "child")
    new = bench.load(text % ("timeout: 1h\n", "true", ", if: 'true'"))
    changes = explain.version_changes(old, new)
    assert changes["sentences"] == [
        "In a, if and set.x changed.",
        "The workflow's timeout changed.",
        "The child workflow child.yaml was changed.",
    ]
    assert "+timeout: 1h\n" in changes["diff"]
    assert "+- {id: inner, set: 2}\n" in changes["children"][0]["diff"]
    assert explain.version_changes(old, old)["same"]


def test_a_comment_changes_no_step(bench):
    old, new = bench.load("- {id: a, set: 1}\n"), bench.load("- {id: a,   set: 1} # why\n")
    assert explain.version_changes(old, new)["sentences"] == ["Only comments or layout changed."]


def test_a_workflow_is_described_with_its_graph_and_without_secret_defaults(bench):
    described = explain.describe_workflow(
        bench.load("""\
            inputs: {who: {type: string}, pin: {type: string, secret: true, default: "4711-4711"}}
            steps:
              - {id: a, if: 'true', set: 1}
              - {id: b, else_of: a, set: 1}
              - {id: c, needs: [b], set: 1}
              - {id: d, set: "${{ steps.a.status }}"}
            finally:
              - {id: e, set: 1}
        """)
    )
    assert [(edge["from"], edge["to"], edge["kind"]) for edge in described["edges"]] == [
        ("a", "b", "else"),
        ("b", "c", "needs"),
        ("a", "d", "reads"),
        ("b", "d", "after"),
        ("c", "d", "after"),
        ("d", "e", "finally"),
    ]
    assert [(each["name"], each["required"]) for each in described["inputs"]] == [
        ("who", True),
        ("pin", False),
    ]
    assert "4711" not in str(described)


def test_an_undo_is_not_counted_as_a_write(bench):
    flow = """
    inputs: {full: {default: false}}
    undo_on_failure: true
    steps: [{id: book, act: x, undo: {act: y}}, {id: check, if: inputs.full, fail: Full}]
    """
    a, b = bench.run(flow).id, bench.run(flow, {"full": True}).id
    found = bench.engine.compare(a, b)
    assert [(each["step"], each["a"], each["b"]) for each in found["effects"]] == [("book", "done", "undone")]
    assert f"{a} has 1 write (1 done), and {b} has 1 write (1 undone)." in found["sentences"]
