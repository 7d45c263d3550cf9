import json

import pytest

import whyflow
from tests.core.engine.bench import Nodes

BRANCHES = """\
    inputs: {amount: {default: 250}, limit: {default: 1000}}
    steps:
      - {id: fetch, set: {body: {amount: "${{ inputs.amount }}"}}}
      - id: big
        if: steps.fetch.output.body.amount > inputs.limit && inputs.limit > 0
        set: 1
      - {id: small, else_of: big, set: 2}
      - {id: note, set: "${{ steps.big.output }}"}
      - {id: mail, needs: [note], set: 3}
      - {id: last, set: 4}
"""
TOO_SMALL = "body.amount of fetch (250) is not greater than the input limit (1000)"


def whys(bench, run):
    return {step["id"]: step["why"] for step in bench.engine.report(run.id)["steps"]}


def test_every_step_says_why_it_ran_or_did_not(bench):
    first_cause = f"was skipped because its condition was false: {TOO_SMALL}."
    assert whys(bench, bench.run(BRANCHES)) == {
        "fetch": "fetch ran at the start of the run.",
        "big": f"big {first_cause}",
        "small": "small ran because its alternative big was skipped.",
        "note": f"note was skipped because it reads the output of big, which {first_cause}",
        "mail": f"mail was skipped because it depends on note, and through it on big, which {first_cause}",
        "last": "last ran after note and mail had ended.",
    }


def test_the_other_branch_says_why_too(bench):
    said = whys(bench, bench.run(BRANCHES, {"amount": 5000}))
    true = (
        "condition was true: body.amount of fetch (5000) is greater than the input limit (1000); "
        "the input limit (1000) is greater than 0."
    )
    assert said["big"] == f"big ran because its {true}"
    assert said["small"] == f"small was skipped in favour of its alternative big, whose {true}"
    assert said["mail"] == "mail ran because note, which it needs, had succeeded."


def test_why_follows_a_skip_to_its_first_cause(bench):
    run = bench.run(BRANCHES)
    answer = bench.engine.why(run.id, "mail")
    assert answer["headline"] == "mail was skipped because it needs note, which was skipped."
    assert answer["lines"] == [
        "note was skipped because it reads the output of big, which was skipped.",
        "big was skipped because its condition was false.",
        f"no   {TOO_SMALL}",
        "-    inputs.limit > 0 was not checked",
    ]
    assert [link["step"] for link in answer["chain"]] == ["mail", "note", "big"]
    skip = bench.step(run, "mail")["skip"]
    assert (skip["reason"], skip["step"], skip["cause"]["step"]) == ("upstream_skipped", "note", "big")


def test_a_step_has_what_it_read_and_its_condition_in_parts(bench):
    run = bench.run(BRANCHES)
    big = bench.step(run, "big")
    assert [(read["path"], read["value"]) for read in big["reads"]] == [
        ("steps.fetch.output.body.amount", 250),
        ("inputs.limit", 1000),
    ]
    assert [part["result"] for part in big["condition"]["parts"]] == [False, None]
    assert big["line"] == 5
    report = bench.engine.report(run.id)
    assert report["steps"][1] == big
    assert json.loads(json.dumps(report)) == report


def test_failures_explain_the_steps_below(bench):
    run = bench.run("""\
        - {id: soft, fail: Out of paper, on_error: continue}
        - {id: after, needs: [soft], set: 1}
        - {id: hard, look: {name: x, fails: 9}, retry: {attempts: 2, delay: 1s}}
        - {id: never, set: 1}
    """)
    assert whys(bench, run) == {
        "soft": "soft failed: Out of paper. The run went on, under on_error: continue.",
        "after": "after was skipped because it needs soft, which failed: Out of paper.",
        "hard": "hard failed after 2 attempts: x went wrong.",
        "never": "never did not run because hard failed.",
    }
    hard = bench.step(run, "hard")
    assert [(each["number"], each["status"]) for each in hard["attempts"]] == [(1, "failed"), (2, "failed")]
    assert [(span["kind"], span["reason"], span["attempt"]) for span in hard["spans"]] == [
        ("work", None, 1),
        ("timer", "retry", 1),
        ("work", None, 2),
    ]
    assert hard["wall_seconds"] >= hard["active_seconds"] + 0.99
    assert bench.engine.report(run.id)["failure_path"] == ["soft", "hard"]
    assert bench.engine.why(run.id)["lines"][-1] == "Not run: never."


def test_changes_list_the_fields_added_removed_and_changed(bench):
    bench.open(Nodes(edit=lambda value, ctx: {"keep": 1, "on": True, "deep": {"new": [2]}}))
    step = bench.step(bench.run("- {id: a, edit: {keep: 1, on: 1, deep: {old: x}}}"), "a")
    assert step["changes"] == {
        "added": [{"path": "deep.new", "value": [2]}],
        "removed": [{"path": "deep.old", "value": "x"}],
        "changed": [{"path": "on", "before": 1, "after": True}],
        "more": False,
    }


def test_a_large_value_is_put_back_into_what_a_step_received(bench):
    rows = list(range(5000))
    run = bench.run("inputs: {rows: {}}\nsteps: [{id: a, set: {rows: '${{ inputs.rows }}'}}]", {"rows": rows})
    assert bench.step(run, "a")["received"] == {"rows": rows}


def test_hidden_values_stay_hidden_in_what_was_read(bench, monkeypatch):
    monkeypatch.setenv("TOKEN", "very-secret-text")
    run = bench.run("""\
        - {id: a, set: {password: open-sesame}}
        - {id: b, set: ["${{ steps.a.output.password }}", "${{ secrets.TOKEN }}"]}
    """)
    assert [read["value"] for read in bench.step(run, "b")["reads"]] == ["***", "***"]
    everything = json.dumps([bench.engine.report(run.id), bench.engine.timeline(run.id)])
    assert "very-secret-text" not in everything
    assert "open-sesame" not in everything


LOOP = """\
    - id: each
      for_each: [{name: a, fails: 0}, {name: b, fails: 1}, {name: c, fails: 0}, {name: d, fails: 0}]
      if: item.name != 'c'
      on_item_error: %s
      look: {name: "${{ item.name }}", fails: "${{ item.fails }}", value: "${{ index }}"}
"""


def test_a_loop_counts_its_items_and_each_has_a_report(bench):
    run = bench.run(LOOP % "continue")
    step = bench.step(run, "each")
    assert step["why"].endswith("Of 4 items, 2 succeeded, 1 failed and 1 was skipped.")
    assert [(item["status"], item["output"]) for item in step["items"]] == [
        ("succeeded", 0),
        ("failed", None),
        ("skipped", None),
        ("succeeded", 3),
    ]
    assert (step["loop"]["done"], step["loop"]["failed"], step["handled"]) == (4, 1, True)
    item = bench.engine.step_report(run.id, "each", 1)
    assert item.keys() == step.keys()
    assert (item["why"], item["value"]) == ("each[1] failed: b went wrong.", {"name": "b", "fails": 1})
    assert {read["path"]: read["value"] for read in item["reads"]}["index"] == 1
    assert (
        bench.engine.why(run.id, "each", 2)["headline"]
        == "each[2] was skipped because its condition was false."
    )


def test_an_item_whose_turn_never_came_says_so(bench):
    run = bench.run(LOOP % "stop")
    assert run.summary["headline"] == "flow v1 failed at each[1]"
    assert bench.engine.step_report(run.id, "each", 3)["why"] == "each[3] did not run because each[1] failed."


def test_polls_have_their_results(bench):
    run = bench.run("""\
        - id: poll
          set: ${{ add(not_null(previous, 0), 1) }}
          repeat: {until: output >= 3, every: 5s}
    """)
    step = bench.step(run, "poll")
    polls = [(poll["output"], poll["condition"]["result"]) for poll in step["polls"]]
    assert polls == [(1, False), (2, False), (3, True)]
    assert {read["path"]: read["value"] for read in step["reads"]} == {"previous": 2, "output": 3}
    assert step["why"].endswith("It took 3 rounds.")


def test_a_reused_step_names_the_run_that_made_it(bench):
    first = bench.run("- {id: a, set: 1}\n- {id: b, look: {name: x, fails: 1}}")
    second = bench.engine.retry(first.id)
    assert whys(bench, second)["a"] == f"a did not run again: its result from run {first.id} was reused."
    assert bench.engine.why(second.id)["lines"] == ["1 of 2 steps ran, and 1 was reused."]
    assert f"It was retried as {second.id}." in bench.engine.why(first.id)["lines"]


@pytest.mark.parametrize(
    ("step", "item", "message", "hint"),
    [
        ("eech", None, "has no step eech.", "Did you mean each?"),
        ("each", 2, "each has no item 2.", "Its 2 items count from 0 to 1."),
        ("each", -1, "each has no item -1.", "Its 2 items count from 0 to 1."),
        ("plain", 0, "plain has no items, since it has no for_each.", "Leave out --item."),
    ],
)
def test_an_unknown_step_or_item_is_refused_with_a_hint(bench, step, item, message, hint):
    run = bench.run("- {id: each, for_each: [1, 2], set: 1}\n- {id: plain, set: 1}")
    for ask in (bench.engine.step_report, bench.engine.why, bench.engine.logs, bench.engine.conversation):
        with pytest.raises(whyflow.NotFound) as refusal:
            ask(run.id, step, item)
        assert refusal.value.message.endswith(message)
        assert refusal.value.hint == hint


def test_a_long_chain_of_skips_gives_short_reports(bench):
    steps = ["- {id: s0, if: 'false', set: 1}"]
    steps += [f"- {{id: s{n}, needs: [s{n - 1}], set: 1}}" for n in range(1, 1200)]
    run = bench.run("\n".join(steps))
    last = bench.engine.report(run.id)["steps"][-1]
    assert last["skip"]["cause"]["step"] == "s0"
    assert len(json.dumps(last)) < 2000
    assert "The chain goes on through 1,189 more steps." in bench.engine.why(run.id, "s1199")["lines"]


def test_a_value_that_every_item_sends_is_not_repeated_without_end(bench):
    bench.open(Nodes("write", send=lambda value, ctx: None))
    text = "x" * 500_000
    run = bench.run(
        """\
        inputs: {text: {}, list: {}}
        steps:
          - {id: each, for_each: inputs.list, send: {body: "${{ inputs.text }}"}}
        """,
        {"text": text, "list": list(range(100))},
    )
    report = bench.engine.report(run.id)
    assert len(json.dumps(report)) < 6_000_000
    assert [report["effects"][each]["partial"] for each in (0, -1)] == [False, True]
    assert bench.engine.step_report(run.id, "each", 99)["effects"][0]["input"] == {"body": text}


def test_a_loop_over_a_hidden_list_still_counts_its_items(bench):
    run = bench.run("""\
        - {id: source, set: [0, 0, 0, 0, 1], mask: true}
        - id: each
          for_each: steps.source.output
          on_item_error: continue
          look: {name: "x${{ index }}", fails: "${{ item }}"}
        - {id: after, set: "${{ steps.each.status }}"}
    """)
    _, each, after = bench.engine.report(run.id)["steps"]
    assert each["why"].endswith("Of 5 items, 4 succeeded and 1 failed.")
    assert after["reads"][0]["value"] == "succeeded"
    assert bench.engine.step_report(run.id, "each", 4)["value"] == "***"
