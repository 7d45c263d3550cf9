from whyflow import explain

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
