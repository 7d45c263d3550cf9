"""Reports tell apart what differs."""


def test_large_items_are_labelled_by_their_fields(bench):
    rows = [{"note": "n" * 70, "tags": [], "id": number} for number in (7, 8)]
    run = bench.run("inputs: {rows: {}}\nsteps: [{id: a, for_each: inputs.rows, set: 1}]", {"rows": rows})
    labels = [each["label"][:14] for each in bench.engine.step_report(run.id, "a")["items"]]
    assert labels == ["id: 7, note: n", "id: 8, note: n"]


def test_two_long_texts_are_told_apart_by_where_they_differ(bench):
    flow = "inputs: {a: {}, b: {}}\nsteps: [{id: a, if: inputs.a == inputs.b, set: 1}]"
    run = bench.run(flow, {"a": "x" * 90 + "a", "b": "x" * 90 + "b"})
    assert bench.engine.step_report(run.id, "a")["why"].endswith("and they differ at character 91.")


def test_a_step_whose_condition_failed_did_not_run(bench):
    run = bench.run("inputs: {a: {default: x}}\nsteps: [{id: a, if: inputs.a.b > 1, set: 1}]")
    step = bench.engine.step_report(run.id, "a")
    assert (step["status"], step["ran_because"]) == ("failed", None)


def test_two_lists_have_changes(bench):
    run = bench.run("- {id: a, set: [1, 2]}")
    changes = bench.engine.step_report(run.id, "a")["changes"]
    assert changes == {"added": [], "removed": [], "changed": [], "more": False}
