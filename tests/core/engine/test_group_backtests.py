"""Backtests of workflows with groups."""

import pytest

from tests.core.engine.test_backtests import lab, played, told  # noqa: F401
from tests.core.engine.test_groups import NESTED, ROWS, drafts

TIMED = """
- id: slow
  timeout: 25s
  on_error: continue
  repeat: {until: "`false`", every: 10s}
  steps: [{id: poke, act: poke}]
- {id: each, for_each: [1], timeout: 1m, on_error: continue, steps: [{id: nap, wait: 1h}]}
"""
MASKED = """
- {id: fetch, look: {name: fetch, value: [{pin: "4711"}]}, mask: {fields: [pin]}}
- id: each
  for_each: steps.fetch.output
  output: ${{ steps.pay.output == 'x' }}
  steps: [{id: pay, if: "steps.each.item.pin != ''", act: pay}]
"""


@pytest.mark.parametrize("text", [NESTED, drafts("xxx"), ROWS.replace("HANDLING", "continue"), TIMED, MASKED])
def test_an_unchanged_group_is_the_same_also_in_a_retry(lab, text):  # noqa: F811
    text += "- {id: last, act: {name: last, fails: 1}}"
    lab.engine.retry(lab.run(text).id)
    assert told(lab, text) == []


@pytest.mark.parametrize(
    ("text", "old", "new", "kind", "words"),
    [
        (NESTED, "set: 10", "set: 11", "changed", "would send another value at book"),
        (NESTED, "lines: [1, 2]", "lines: [2]", "skips", "would no longer run for some items at book"),
        (NESTED, "lines: [3]", "lines: [3, 4]", "runs", "would run for another item at book"),
        (
            NESTED,
            "for_each: item.lines",
            "for_each: item.lines\n      if: '`false`'",
            "skips",
            "longer run at book",
        ),
        (drafts("xxx"), "'xxx'", "'xx'", "skips", "would make fewer rounds at draft"),
        (drafts("xx"), "'xx'", "'xxx'", "runs", "would make another round at draft"),
        (TIMED, "timeout: 1m", "timeout: 2h", "unknown", "its timeout has changed"),
        (MASKED, "pin != ''", "pin == '4711'", "unknown", "reads a masked value"),
        (MASKED, "steps.pay.output == 'x'", "item.pin == '4711'", "unknown", "reads a masked value"),
    ],
)
def test_a_change_is_found_at_the_inner_step(lab, text, old, new, kind, words):  # noqa: F811
    lab.run(text)
    first = played(lab, text, old, new)["differences"][0]
    assert first["kind"] == kind
    assert words in f"{first['text']}: {first['detail']}"
