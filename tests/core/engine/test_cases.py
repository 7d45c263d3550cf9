import socket
from pathlib import Path

import pytest

import whyflow
from tests.core.engine.bench import Nodes

EXAMPLES = Path(__file__).parents[3] / "examples"
REFUND = """
inputs: {limit: {type: number, default: 100}}
steps:
  - {id: fetch, look: fetch, mock: {amount: 250}}
  - {id: review, if: steps.fetch.output.amount > inputs.limit, approval: Refund}
  - {id: pay, act: pay}
output: {amount: "${{ steps.fetch.output.amount }}", paid: true}
tests:
"""


def outcome(bench, case, text=REFUND):
    [result] = bench.engine.test(bench.load(f"{text}  - {{name: case, {case}}}"))
    assert result["passed"] == (not result["mismatches"])
    return result


def test_a_case_is_a_stored_test_run_that_touches_nothing(bench):
    expect = "{steps: {review: skipped}, output: {amount: 20, paid: true}, effects: [pay]}"
    result = outcome(bench, f"mocks: {{fetch: {{amount: 20}}}}, expect: {expect}")
    assert result["passed"]
    summary = bench.engine.get(result["run"]).summary
    assert (summary["mode"], summary["case"], bench.world.acts) == ("test", "case", [])
    assert bench.engine.rerun(result["run"]).output["amount"] == 20


def test_an_error_path(bench):
    assert outcome(bench, "failures: {pay: boom}, expect: {status: failed, failure: boom}")["passed"]
    assert outcome(bench, "failures: {pay: boom}, expect: {failure: boom}")["passed"]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("failures: {pay: boom}", "Expected the status succeeded, but it is failed at pay with boom"),
        ("failures: {pay: boom}, expect: {failure: bang}", "Expected the failure bang, but the run failed"),
        ("expect: {steps: {review: skipped}}", "Expected review to end as skipped, but it is succeeded."),
        ("expect: {output: {amount: 2, paid: true}}", "Expected output.amount to be 2, but it is 250."),
        ("expect: {output: {amount: 250, paid: 1}}", "Expected output.paid to be 1, but it is true."),
        ("expect: {output: {amount: 250}}", "Expected no output.paid, but it is true."),
        ("expect: {output: {amount: 250, paid: true, x: null}}", "Expected output.x, but it is missing."),
        ("expect: {output: null}", "Expected output to be null"),
        ("expect: {effects: []}", "Expected no write by pay"),
        ("expect: {effects: [pay, fetch]}", "Expected a write by fetch"),
    ],
)
def test_mismatches_are_told_in_words(bench, case, words):
    [mismatch] = outcome(bench, case)["mismatches"]
    assert mismatch.startswith(words)


def test_a_case_whose_input_is_refused_fails_alone(bench):
    text = (
        "inputs: {a: {type: string}}\nsteps: [{id: s, set: 1}]\ntests: [{name: x}, {name: y, inputs: {a: b}}]"
    )
    first, second = bench.engine.test(bench.load(text))
    assert "The input a is required" in first["mismatches"][0]
    assert (first["run"], second["passed"]) == (None, True)


def test_true_values_are_compared_and_not_shown(bench):
    text = "steps: [{id: s, set: \"${{ upper('sesame-1') }}\"}]\n"
    text += "output: {password: '${{ steps.s.output }}'}\ntests:\n"
    assert outcome(bench, "expect: {output: {password: SESAME-1}}", text)["passed"]
    wrong = outcome(bench, "expect: {output: {password: other}}", text)
    assert wrong["mismatches"] == ["output.password is hidden, and is not what was expected."]


def paste(bench, run):
    """Add a run's case to its file, and run that."""
    path = bench.folder / "flow.yaml"
    text = bench.engine.case_from_run(bench.engine.load(path), run.id)
    path.write_text(f"{path.read_text()}\n{text}")
    acts = list(bench.world.acts)
    [result] = bench.engine.test(bench.engine.load(path))
    assert (result["mismatches"], bench.world.acts) == ([], acts), text
    return text, bench.engine.get(result["run"])


AWKWARD = [
    "${{ inputs.x }}",
    "a `b` }} \\`",
    "1e3",
    "0o7",
    "no",
    "null",
    " x #y\n\tz ",
    "é\u2028😀",
    "",
    1e22,
    whyflow.parse_json("1e23"),
    whyflow.parse_json("1.123456789012345678"),
]
AWKWARD += [{"${{ key }}": 1, "index": 7, "<<": {"a": 1}}, None, [], True]


@pytest.mark.parametrize("plain", [True, False])
def test_a_recorded_run_plays_again_whatever_its_data(bench, plain):
    data = [each for each in AWKWARD if not plain or "${{" not in str(each)]
    bench.open(Nodes("read", fetch=lambda *_: data))
    run = bench.run("""
    steps:
      - {id: all, fetch: null}
      - {id: each, for_each: steps.all.output, act: {name: each, value: "${{ item }}"}}
      - {id: never, if: 1 == 2, act: never}
      - {id: stamp, set: "${{ run.id }}"}
    output: ["${{ steps.each.output[:10] }}", "${{ steps.stamp.output }}"]
    """)
    text, played = paste(bench, run)
    assert played.output == run.output
    assert bench.step(played, "each")["output"] == data
    assert "effects:\n        - each\n" in text


def test_pages_children_and_masked_values_play_again(bench):
    pages = {None: {"next": 1, "rows": [1]}, 1: {"next": 2, "rows": [2]}, 2: {"next": None, "rows": [3]}}
    bench.open(Nodes("read", page=lambda at, _: pages[at], login=lambda *_: {"password": "sesame-1"}))
    bench.write("steps: [{id: a, act: {name: a, value: 7}}]\noutput: ${{ steps.a.output }}", "child")
    text = """
    inputs: {pin: {type: string, secret: true}}
    steps:
      - {id: login, login: null}
      - id: rows
        page: ${{ previous.next || null }}
        repeat: {until: output.next == null, collect: output.rows}
      - {id: sub, workflow: child.yaml}
    output: ["${{ steps.rows.output }}", "${{ steps.sub.output }}", "${{ steps.login.output }}"]
    """
    case, played = paste(bench, bench.run(text, {"pin": "open-4711"}))
    assert played.output == [[1, 2, 3], 7, {"password": "***"}]
    assert '{"when": [1], "gives": {"next": 2, "rows": [2]}},' in map(str.strip, case.splitlines())
    assert "sesame-1" not in case
    assert "open-4711" not in case
    assert case.startswith("# Masked values")


@pytest.mark.parametrize(
    "step", ["act: {name: b, fails: 1}", "act: '${{ steps.a.output.missing }}'", "fail: no"]
)
def test_a_failed_run_plays_again(bench, step):
    run = bench.run(f"- {{id: a, look: {{name: a, value: {{}}}}}}\n- {{id: b, {step}}}\n- {{id: c, act: c}}")
    assert paste(bench, run)[1].failure["code"] == run.failure["code"]


@pytest.mark.parametrize("policy", ["continue", "finish", "stop"])
@pytest.mark.parametrize(
    "work",
    [
        "pay: '${{ item }}'",
        "steps: [{id: inner, pay: '${{ item }}'}, {id: after, act: after}]",
        "steps: [{id: inner, for_each: '[`1`, item]', pay: '${{ item }}'}]",
    ],
)
def test_the_items_that_failed_fail_again(bench, work, policy):
    def pay(amount, _):
        if amount == 2:
            raise whyflow.Failure("card_declined", "No.", sent=False)
        return amount

    def endings(run):
        return [each["status"] for each in bench.step(run, "each")["items"]]

    bench.open(Nodes("read", pay=pay))
    run = bench.run(f"steps: [{{id: each, for_each: '`[1, 2, 3]`', on_item_error: {policy}, {work}}}]")
    assert endings(run)[:2] == ["succeeded", "failed"]
    assert endings(paste(bench, run)[1]) == endings(run)


def test_a_failure_names_an_item_of_a_known_step(bench):
    with pytest.raises(whyflow.Invalid, match="There is no step b"):
        bench.load("steps: [{id: a, set: 1}]\ntests: [{name: t, failures: {'b[1]': oops}}]")


def test_a_retry_plays_again_with_what_it_reused(bench):
    run = bench.run("- {id: a, act: {name: a, value: 1}}\n- {id: b, act: {name: b, fails: 1}}")
    text, _ = paste(bench, bench.engine.retry(run.id))
    assert "effects:\n        - a\n        - b\n" in text


def test_runs_that_cannot_be_played(bench):
    run = bench.run("- {id: ok, approval: Go}")
    with pytest.raises(whyflow.Refused, match="is waiting"):
        bench.engine.case_from_run("flow@1", run.id)
    with pytest.raises(whyflow.Refused, match="not of other"):
        bench.engine.case_from_run(bench.load("- {id: a, set: 1}", "other"), run.id)


class Witness:
    """Notes the steps whose node type really runs."""

    def __init__(self):
        self.ran = []

    @whyflow.hookimpl(wrapper=True)
    def whyflow_execute_node(self, node_type, ctx):
        self.ran.append((node_type.name, ctx.step))
        return (yield)


@pytest.mark.parametrize(
    "path",
    [each for each in sorted(EXAMPLES.glob("*.yaml")) if "openapi" not in each.name],
    ids=lambda p: p.stem,
)
def test_the_tests_of_an_example_touch_nothing_outside(path, tmp_path, monkeypatch):
    witness, connections = Witness(), []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: connections.append(address))
    with whyflow.Engine(tmp_path, plugins=[witness]) as engine:
        workflow = engine.load(path)
        results = engine.test(workflow)
    assert results
    assert [each["mismatches"] for each in results if not each["passed"]] == []
    declared = {
        step.id
        for each in (workflow, *workflow.children.values())
        for step in each.steps
        if step.effect == "none"
    }
    assert {
        step for type, step in witness.ran if type not in ("set", "fail", "wait", "workflow", "approval")
    } <= declared
    assert connections == []
