"""A misspelt key stops the run, in every place where an expression stands."""

import pytest

from tests.core.engine.test_triggering import Bells, publish, reasons

ORDER = "- {id: o, set: {lines: [{id: 1, amount: 90000, risky: true}]}}\n"
LINES = "steps.o.output.lines"
PAY = "- {id: pay, act: pay}\n"


@pytest.mark.parametrize(
    ("test", "typo", "meant"),
    [
        (f"sum({LINES}[*].KEY) > 1000", "amuont", "amount"),
        (f"max({LINES}[*].KEY) > 1000", "amuont", "amount"),
        (f"length({LINES}[?KEY]) > 0", "riksy", "risky"),
        (f"max_by({LINES}, &amount).KEY", "riksy", "risky"),
        (f"max_by({LINES}, &amount).KEY > 1000", "amuont", "amount"),
        (f"{LINES} | [0].KEY", "riksy", "risky"),
        (f"contains({LINES}[*].KEY, true)", "riksy", "risky"),
    ],
)
def test_a_misspelt_condition_on_an_approval_never_pays(bench, test, typo, meant):
    flow = f'{ORDER}- {{id: review, if: "{test}", approval: Pay}}\n{PAY}'
    run = bench.run(flow.replace("KEY", typo))
    assert (run.status, run.failure["code"]) == ("failed", "value_missing")
    assert f"Did you mean {meant}?" in run.failure["fix"]
    assert bench.run(flow.replace("KEY", meant)).status == "waiting"
    assert bench.world.acts == []


@pytest.mark.parametrize(
    "step",
    [
        f'for_each: "{LINES}[*].amuont", act: each',
        f'for_each: "{LINES}[?amount > 1000].amuont", approval: Pay',
        f'act: "Pay ${{{{ sum({LINES}[*].amuont) }}}}"',
        f'set: "${{{{ {LINES} }}}}", repeat: {{until: "sum(output[*].amuont) == 0"}}',
        f'set: "${{{{ {LINES} }}}}", repeat: {{until: true, collect: "output[*].amuont"}}',
    ],
)
def test_a_misspelt_key_fails_its_step(bench, step):
    run = bench.run(f"{ORDER}- {{id: typo, {step}}}\n{PAY}")
    assert (run.failure["code"], bench.statuses(run)["typo"]) == ("value_missing", "failed")
    assert bench.world.acts == []


def test_a_misspelt_key_in_the_output_fails_the_run(bench):
    run = bench.run(f"steps:\n{ORDER}output: ${{{{ {LINES}[*].amuont }}}}\n")
    assert (run.status, run.failure["code"]) == ("failed", "value_missing")


def test_a_trigger_refuses_an_event_rather_than_ignore_it(bench):
    engine = bench.open(Bells())
    [bell] = publish(bench, '{bell: x, if: "length(event.lines[?riksy]) > 0"}')
    engine.fire(bell, {"lines": [{"risky": True}]})
    assert (reasons(engine), engine.runs()) == (["event_refused"], [])


def test_a_key_that_differs_by_an_invisible_character_is_spelt_out(bench):
    run = bench.run("""- {id: a, set: {"\\uFEFFref": 1}}\n- {id: b, set: "${{ steps.a.output.ref }}"}""")
    assert 'Did you mean "\\ufeffref"?' in run.failure["fix"]
