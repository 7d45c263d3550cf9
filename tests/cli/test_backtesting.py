import pytest

from tests.cli.support import call, data, write

pytestmark = pytest.mark.usefixtures("home")

FLOW = """
name: flow
inputs: {amount: {type: number}}
steps:
  - {id: large, if: "inputs.amount > `100`", bash: echo large}
  - {id: small, else_of: large, bash: echo small}
tests:
  - {name: a small one, inputs: {amount: 1}}
"""


def test_a_backtest_exits_by_whether_all_are_the_same():
    assert "no live runs" in call("backtest", write(FLOW)).stdout
    for amount in (5, 150):
        call("run", "flow.yaml", "-i", f"amount={amount}")
    found = data("backtest", "flow.yaml")
    assert (found["workflow"], found["played"], found["same"], found["differences"]) == ("flow", 2, 2, [])
    shown = call("backtest", "flow.yaml").stdout
    assert "the same, in all that was compared" in shown and "Not compared: installed programs" in shown
    assert "counts in each" not in shown
    write(FLOW.replace("100", "200"))
    shown = call("backtest", "flow.yaml", code=1).stdout
    assert "2 runs played against flow.yaml" in shown and "would no longer run at large" in shown
    assert "1 run has findings. A run with several counts in each of their lines." in shown
    assert data("backtest", "flow.yaml", "--last", 1, code=1)["played"] == 1


def test_publishing_a_change_shows_its_backtest():
    call("run", write(FLOW), "-i", "amount=150")
    assert "would now run at small" in call("publish", write(FLOW.replace("100", "200"))).stdout
    assert data("publish", "flow.yaml")["backtest"] is None


def test_tests_list_the_branches_that_none_takes():
    shown = call("test", write(FLOW)).stdout
    assert "large runs, since" in shown and "large is skipped" not in shown and "small runs" not in shown
    both = write(FLOW + "  - {name: a large one, inputs: {amount: 500}}\n")
    assert "No test takes" not in call("test", both).stdout
