import json
import socket
import sqlite3
import textwrap

import pytest

import whyflow
from tests.core.engine.bench import Bench
from tests.report_types import faults
from whyflow import reports

REFUND = """
inputs:
  amount: {type: number}
  limit: {type: number, default: 1000}
steps:
  - id: review
    if: inputs.amount > inputs.limit
    approval: Refund?
  - id: total
    set: ${{ inputs.amount }}
  - id: pay
    act: {name: pay, value: "${{ steps.total.output }}"}
  - id: note
    act: note
"""
PIN = "pin-4711-of-a-customer"
MASKED = f"""
- id: fetch
  look: {{name: fetch, value: {{pin: {PIN}, amount: 5}}}}
  mask: {{fields: [pin]}}
- id: pay
  act:
    name: pay
    value: {{code: "${{{{ steps.fetch.output.pin }}}}", amount: "${{{{ steps.fetch.output.amount }}}}"}}
"""


@pytest.fixture
def lab(tmp_path):
    """What is played doesn't depend on the database."""
    bench = Bench(tmp_path, "")
    yield bench
    bench.close()


def played(bench, text, old="", new="", **options):
    text = textwrap.dedent(text)
    assert old in text
    acts = list(bench.world.acts)
    found = bench.engine.backtest(bench.load(text.replace(old, new)), **options)
    assert bench.world.acts == acts
    assert faults(reports.BacktestReport, found) == []
    return found


def told(*arguments, **options):
    return [(each["kind"], each["text"]) for each in played(*arguments, **options)["differences"]]


def refunds(bench, *amounts):
    runs = [bench.run(REFUND, {"amount": each}) for each in amounts]
    for run in runs:
        if not run.ended:
            bench.engine.approve(run.id)
    return [run.id for run in runs]


def test_a_raised_limit_gives_the_runs_and_their_range(bench):
    _, low, high, _ = refunds(bench, 20, 1040, 1980, 5000)
    bench.run(REFUND, {"amount": 1500}, test=True)
    found = played(bench, REFUND, "> inputs.limit", "> `2000`")
    assert (found["played"], found["same"]) == (4, 2)
    [difference] = found["differences"]
    assert (difference["text"], difference["runs"]) == (
        "would no longer ask for approval at review",
        [high, low],
    )
    assert difference["detail"].startswith("the input amount 1040 to 1980")
    assert played(bench, REFUND, last=3)["played"] == 3


def test_nothing_is_stored(lab):
    refunds(lab, 20, 1500)
    database = sqlite3.connect(lab.home / "whyflow.db")
    before = list(database.iterdump())
    assert told(lab, REFUND, "act: note", "act: other") == [("changed", "would send another name at note")]
    assert list(database.iterdump()) == before
    database.close()


def test_what_waits_for_a_changed_request_is_unknown(lab):
    refunds(lab, 250)
    [difference] = played(lab, REFUND, "set: ${{ inputs.amount }}", "set: 297.5")["differences"]
    assert (difference["step"], difference["detail"], difference["unknown"]) == (
        "pay",
        "250 → 297.5",
        ["note"],
    )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("set: ${{ inputs.amount }}", "set: ${{ abs(inputs.amount) }}", []),
        ("set: ${{ inputs.amount }}", "set: ${{ inputs.amount.net }}", [("fails", "would fail at total")]),
        ("> inputs.limit", "> `10`", [("runs", "would now ask for approval at review")]),
        ("  - id: note\n    act: note\n", "", [("skips", "would no longer run at note")]),
        ("act: note\n", "act: note\n  - {id: more, act: more}\n", [("new", "would run a new step at more")]),
        ("act: note\n", "act: note\n  - {id: stop, fail: No.}\n", [("fails", "would fail at stop")]),
        ("act: note\n", "act: note\n  - {id: pause, wait: 1h}\n", [("new", "would now wait at pause")]),
        ("act: note\n", "act: note\noutput: 1\n", [("output", "would give another output")]),
        (
            "act: note\n",
            "act: note\n    idempotency_key: k\n",
            [("changed", "would use another business key at note")],
        ),
        ("{type: number}", "{type: number, minimum: 500}", [("refused", "would refuse its inputs")]),
    ],
)
def test_each_kind_of_change(lab, old, new, expected):
    refunds(lab, 250)
    assert told(lab, REFUND, old, new) == expected


def test_a_changed_default_says_what_it_assumes_of_a_run_of_the_first_release(lab, monkeypatch):
    monkeypatch.setattr("whyflow.engine.starting.defaulted", lambda *_: None)
    refunds(lab, 1500)
    assert told(lab, REFUND, "default: 1000", "default: 1200") == [("unknown", "unknown at its inputs")]
    [difference] = played(lab, REFUND, "default: 1000", "default: 2000")["differences"]
    assert difference["detail"].endswith("if limit had the default, and wasn't given")


def test_a_run_that_waits_or_was_cancelled_is_played_as_far_as_it_came(lab):
    runs = [lab.run(REFUND, {"amount": 1500}) for _ in range(2)]
    lab.engine.cancel(runs[0].id)
    assert told(lab, REFUND, "act: note", "act: other") == []
    found = played(lab, REFUND, "> inputs.limit", "> `2000`")["differences"]
    assert {(each["kind"], each["step"], len(each["runs"])) for each in found} == {
        ("skips", "review", 2),
        ("runs", "pay", 2),
    }


def test_a_changed_timeout_goes_by_the_recorded_times(lab):
    text = "timeout: 5h\nsteps:\n- {id: pause, wait: 2h}\n- {id: a, act: a}"
    assert lab.run(text).status == "succeeded"
    assert told(lab, text, "5h", "3h") == []
    assert ("status", "would end as expired, not succeeded") in told(lab, text, "5h", "1h")
    assert lab.run(text.replace("5h", "1h")).status == "expired"
    assert told(lab, text, "5h", "1h", last=1) == []
    assert told(lab, text, last=1) == [("unknown", "unknown at pause")]


def test_a_child_that_expired_with_its_parent_is_the_same(lab):
    child = lab.load("- {id: pause, wait: 2h}", "child")
    assert lab.run("timeout: 1h\nsteps: [{id: call, workflow: child.yaml}]").status == "expired"
    assert lab.engine.backtest(child)["same"] == 1


def test_a_dropped_item_does_not_shift_the_others(lab):
    text = "- {id: each, for_each: '`[1, 2, 3]`', act: {name: each, value: '${{ item }}'}}"
    lab.run(text)
    assert told(lab, text, "1, 2", "2") == [("skips", "would no longer run for some items at each")]
    assert told(lab, text, "2, 3", "2, 3, 4") == [("runs", "would run for another item at each")]


def test_a_changed_retry_meets_the_recorded_failures(lab):
    text = "- {id: a, look: {name: a, fails: 2}, retry: {attempts: 3, delay: 1s}}"
    lab.run(text)
    assert told(lab, text, "attempts: 3", "attempts: 5") == []
    assert told(lab, text, "attempts: 3", "attempts: 2") == [("fails", "would fail at a")]
    text = text.replace("name: a, fails: 2", "name: b, fails: 9")
    lab.run(text)
    assert told(lab, text, "attempts: 3", "attempts: 5", last=1) == [("runs", "would try again at a")]


def test_a_retry_is_played_with_the_results_that_it_reused(lab):
    text = """
    - {id: a, act: {name: a, value: "${{ run.id }}"}}
    - {id: b, act: {name: b, fails: 1, value: "${{ steps.a.output }}"}}
    """
    assert lab.engine.retry(lab.run(text).id, consent=True).status == "succeeded"
    assert told(lab, text) == []
    assert told(lab, text, "name: a", "name: c", last=1) == [("changed", "would send another name at a")]


def test_a_supplied_output_stands(lab):
    text = """
    - {id: a, look: {name: a, fails: 1}}
    - {id: b, act: {name: b, value: "${{ steps.a.output.total }}"}}
    """
    assert lab.engine.retry(lab.run(text).id, outputs={"a": {"total": 4}}, consent=True).status == "succeeded"
    assert told(lab, text) == []
    [difference] = played(lab, text, "steps.a.output.total", "mul(steps.a.output.total, `2`)", last=1)[
        "differences"
    ]
    assert difference["detail"] == "4 → 8"


def test_a_child_by_file_is_played_too(lab):
    child = "inputs: {n: {type: number}}\nsteps:\n- {id: pay, act: {name: pay, value: '${{ inputs.n }}'}}\n"
    text = "- {id: call, workflow: {file: child.yaml, inputs: {n: 1}}}\n- {id: note, act: note}"
    lab.write(child, "child")
    lab.run(text)
    assert told(lab, text, "n: 1", "n: 2") == [("changed", "would send another value at call › pay")]
    lab.write(child + "# A remark.\n", "child")
    assert told(lab, text) == []
    lab.write(child + "- {id: stop, fail: No.}\n", "child")
    assert told(lab, text) == [("fails", "would fail at call › stop"), ("fails", "would fail at call")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("- id: pay\n", "- id: pay\n  if: starts_with(steps.fetch.output.pin, 'pin')\n"),
        ("- id: pay\n", "- id: pay\n  if: starts_with(steps.fetch.output.pin, 'x')\n"),
        ("${{ steps.fetch.output.pin }}", "a-guess"),
        ("${{ steps.fetch.output.pin }}", "${{ length(steps.fetch.output.pin) }}"),
    ],
)
def test_a_changed_expression_over_a_masked_value_is_unknown_unless_revealed(lab, old, new):
    lab.run(MASKED)
    assert told(lab, MASKED, old, new) == [("unknown", "unknown at pay")]
    revealed = played(lab, MASKED, old, new, reveal=True)
    assert "unknown" not in [each["kind"] for each in revealed["differences"]]
    assert "4711" not in json.dumps([(each["text"], each["detail"]) for each in revealed["differences"]])


@pytest.mark.parametrize("guess", [PIN, "another"])
def test_a_guess_in_place_of_a_masked_result_is_not_confirmed(lab, guess):
    lab.run(MASKED)
    fetch = f"look: {{name: fetch, value: {{pin: {PIN}, amount: 5}}}}"
    assert told(lab, MASKED, fetch, f"set: {{pin: {guess}, amount: 5}}") == [("unknown", "unknown at fetch")]


GUESSED = f"""
- {{id: fetch, look: {{name: fetch, value: [{PIN}]}}, mask: true}}
- {{id: copy, set: ["${{{{ steps.fetch.output[0] }}}}"]}}
- {{id: label, set: plain}}
- id: pay
  if: steps.label.output != 'stop'
  act: {{name: pay, value: ["${{{{ steps.copy.output }}}}", tag]}}
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tag]", "GUESS]"),
        ("tag]", """"${{ join('', ['GUESS']) }}"]"""),
        ("set: plain", "set: GUESS"),
        ("set: plain", "fail: GUESS"),
        ("!= 'stop'", "== 'GUESS'"),
        ("mask: true", """mask: true, repeat: {until: "`true`", collect: "['GUESS']"}"""),
        ('set: ["${{ steps.fetch.output[0] }}"]', "for_each: [1], set: GUESS"),
    ],
)
def test_a_right_guess_is_answered_like_a_wrong_one(lab, old, new):
    assert lab.run(GUESSED).status == "succeeded"
    right, wrong = (
        json.dumps(played(lab, GUESSED, old, new.replace("GUESS", guess))).replace(guess, "GUESS")
        for guess in (PIN, PIN.replace("4711", "0815"))
    )
    assert right == wrong
    assert "4711" not in wrong


@pytest.mark.parametrize(
    "step",
    [
        "if: VALUE == 'x', act: a",
        "if: VALUE > `1`, act: a",
        "if: VALUE, act: a",
        "for_each: VALUE, act: a",
        "set: '${{ VALUE.name }}'",
        "set: '${{ add(VALUE, `1`) }}'",
        "set: '${{ from_json(VALUE) }}'",
        "set: '${{ VALUE }}', repeat: {until: output == 'x', max: 1}",
        "set: '${{ VALUE }}', repeat: {until: '`true`', collect: output}",
        "fail: '${{ VALUE }}'",
        "wait: '${{ VALUE }}'",
        "wait: {until: '${{ VALUE }}'}",
    ],
)
def test_a_step_that_is_reached_only_now_quotes_no_masked_value(lab, step):
    text = f"""
    - {{id: fetch, look: {{name: fetch, value: {{pin: {PIN}}}}}, mask: {{fields: [pin]}}}}
    - {{id: halt, fail: stop}}
    - {{id: late, {step.replace("VALUE", "steps.fetch.output.pin")}}}
    """
    lab.run(text)
    differences = played(lab, text, "fail: stop", "set: go")["differences"]
    assert differences
    assert "4711" not in json.dumps([(each["text"], each["detail"]) for each in differences])


@pytest.mark.parametrize("rounds", ["", ", repeat: {until: '`true`', collect: output}"])
def test_a_changed_output_quotes_no_masked_value_of_a_loop(lab, rounds):
    text = f"""
    steps:
      - {{id: fetch, for_each: [1, 2], look: {{name: fetch, value: [{PIN}]}}, mask: true{rounds}}}
      - {{id: copy, for_each: steps.fetch.output, set: "${{{{ item }}}}"{rounds}}}
    output: ["${{{{ steps.copy.output }}}}", "${{{{ steps.fetch.output }}}}"]
    """
    assert lab.run(text).status == "succeeded"
    differences = played(lab, text, "[1, 2]", "[1]")["differences"]
    assert "output" in [each["kind"] for each in differences]
    assert "4711" not in json.dumps([(each["text"], each["detail"]) for each in differences])


def test_a_change_beside_a_masked_value_is_told(lab):
    lab.run(MASKED)
    assert told(lab, MASKED) == []
    [difference] = played(lab, MASKED, "steps.fetch.output.amount", "add(steps.fetch.output.amount, `1`)")[
        "differences"
    ]
    assert difference["detail"] == "5 → 6"


def test_without_the_key_a_run_with_masked_values_is_unknown(lab):
    lab.run(MASKED)
    (lab.home / "key").unlink()
    lab.open()
    assert [kind for kind, _ in told(lab, MASKED)] == ["unknown"]


def test_secrets_are_compared_by_name(lab, monkeypatch):
    text = """
    - {id: a, set: "${{ from_json(secrets.ONE).id }}"}
    - {id: b, act: {name: b, value: ["${{ secrets.ONE }}", "${{ steps.a.output }}"]}}
    """
    monkeypatch.setenv("ONE", '{"id": "a-telling-secret"}')
    assert lab.run(text).status == "succeeded"
    monkeypatch.delenv("ONE")
    assert told(lab, text) == []
    [difference] = played(lab, text, "{ secrets.ONE", "{ secrets.TWO")["differences"]
    assert (difference["kind"], difference["step"]) == ("changed", "b")
    assert "telling" not in json.dumps(difference)
    assert told(lab, text, ").id", ").other") == [("unknown", "unknown at a")]


def test_a_text_is_read_as_if_it_stood_at_the_path(lab):
    lab.write("- {id: a, set: 1}", "child")
    path, text = lab.folder / "absent.yaml", "name: flow\nsteps: [{id: call, workflow: child.yaml}]"
    assert list(lab.engine.load(path, text).children) == ["child.yaml"]
    assert [each.code for each in lab.engine.check(path, text.replace("child", "other"))] == ["file_missing"]
    assert not path.exists()
    with pytest.raises(whyflow.Refused, match="at least 1"):
        lab.engine.backtest(lab.engine.load(path, text), 0)


def test_artifacts_come_with_a_recorded_result(lab):
    text = """
    - {id: make, bash: 'echo one > "$WHYFLOW_ARTIFACTS/a.txt"; echo two > "$WHYFLOW_ARTIFACTS/b.txt"'}
    - {id: use, act: {name: use, value: '${{ steps.make.artifacts."a.txt" }}'}}
    """
    assert lab.run(text).status == "succeeded"
    assert told(lab, text) == []
    assert told(lab, text, '"a.txt"', '"b.txt"') == [("changed", "would send another value.name at use")]
    assert told(lab, text, "echo one", "echo three") == [("changed", "would send another script at make")]


def test_a_changed_connection_or_unrecorded_field_is_a_difference(lab):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        text = f"""
        connections:
          shop: {{type: http, base_url: "http://127.0.0.1:{unheard.getsockname()[1]}/v1"}}
        steps:
          - {{id: get, http: {{connection: shop, path: /orders, headers: {{X-Team: first-team}}}}}}
        """
        assert lab.run(text).status == "failed"
    assert told(lab, text) == []
    assert told(lab, text, "/v1", "/v2") == [("changed", "would use the changed connection shop at get")]
    [difference] = played(lab, text, "first-team", "second-team")["differences"]
    assert "headers" in difference["text"] and "team" not in json.dumps(difference)


def test_a_given_input_is_told_from_an_equal_default(lab):
    text = "inputs: {n: {default: 1}}\nsteps: [{id: a, act: {name: a, value: '${{ inputs.n }}'}}]"
    given, left_out = lab.run(text, {"n": 1}), lab.run(text)
    again = [lab.engine.rerun(each.id, test=False, consent=True).id for each in (given, left_out)]
    [difference] = played(lab, text, "default: 1", "default: 2")["differences"]
    assert (difference["runs"], difference["detail"]) == ([again[1], left_out.id], "1 → 2")


def test_a_child_by_name_is_compared_by_its_version(lab):
    text = "- {id: sub, workflow: {name: child}}"
    lab.engine.publish(lab.load("- {id: a, act: a}", "child"))
    lab.run(text)
    found = played(lab, text)
    assert (found["same"], found["unseen"]) == (1, ["the steps of the child that sub calls by name"])
    lab.engine.publish(lab.load("- {id: a, act: b}", "child"))
    assert told(lab, text) == [("changed", "would call another version of child at sub")]


@pytest.mark.parametrize("edit", [("n: 1", "n: 2"), ("1h", "2h"), ("inputs: {n: 1}", "if: 'false'")])
def test_a_run_whose_trigger_has_changed_is_unknown(lab, edit):
    text = "inputs: {n: {default: 0}}\ntriggers: [{every: 1h, inputs: {n: 1}}]\nsteps: [{id: a, set: 1}]"
    lab.engine.publish(lab.load(text))
    fired = lab.engine.fire(lab.engine.bindings()[0], {})["run"]
    lab.run(text)
    assert (told(lab, text), played(lab, text)["unseen"]) == ([], [])
    found = played(lab, text, *edit)
    assert [(each["kind"], each["runs"]) for each in found["differences"]] == [("unknown", [fired])]
    assert found["unseen"] == ["the runs that its new or changed triggers would start"]


def test_what_no_record_holds_is_named(lab):
    lab.home.mkdir(exist_ok=True)
    (lab.home / "settings.yaml").write_text("connections: {books: {type: sql, url: 'sqlite:///books.db'}}")
    lab.open()
    lab.write("- {id: q, sql: {connection: books, query: select 1}}", "child")
    text = """
    - {id: job, bash: 'bash "$(cat which.txt)"'}
    - {id: sub, workflow: child.yaml}
    """
    assert played(lab, text)["unseen"] == [
        "installed programs and packages, and files that a script finds by a computed path",
        "the shared connection books",
    ]
    assert played(lab, "- {id: a, set: books}")["unseen"] == []
