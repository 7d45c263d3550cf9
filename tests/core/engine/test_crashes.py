"""The crash sweep, and the journal's own properties."""

from collections import Counter

import pytest

import whyflow
from tests.core.engine.bench import Nodes, World
from whyflow.testing import Person, crash_sweep

CHILD = """
name: child
inputs: {n: {type: number}}
steps:
  - {id: inner, act: {name: inner, value: "${{ inputs.n }}"}}
output: ${{ inputs.n }}
"""
PARENT = """
name: parent
concurrency: 1
steps:
  - {id: start, look: {name: start, value: {password: sealed-value}}}
  - {id: left, needs: [start], act: left}
  - {id: right, needs: [start], if: "false", act: right}
  - {id: other, else_of: right, needs: [start], act: keyed, idempotency_key: "once:1"}
  - {id: each, for_each: "`[1, 2]`", parallel: 2, act: "item ${{ item }}"}
  - {id: ok, approval: Go}
  - {id: sub, workflow: {file: child.yaml, inputs: {n: 7}}}
  - {id: saga, saga: 1}
finally:
  - {id: tidy, act: tidy}
output: ["${{ steps.sub.output }}", "${{ length(steps.start.output.password) > 5 && 'whole' }}"]
"""
WRITES = ["left", "keyed", "item 1", "item 2", "inner", "first", "second", "tidy"]


def test_every_crash_leads_to_the_same_outcome_with_each_write_made_once(bench, request):
    (bench.folder / "child.yaml").write_text(CHILD)
    (bench.folder / "parent.yaml").write_text(PARENT)
    new_database = request.getfixturevalue("postgres_server").new_database if bench.database else None
    places, doubts = Counter(), 0

    for trial in crash_sweep(bench.folder, new_database):
        world, asked = World(), []

        def saga(value, ctx, world=world):
            for name in ("first", "second"):
                ctx.write(
                    name, lambda key, name=name: world.acts.append(name), connector="c", input={"name": name}
                )
                ctx.sleep_until(f"after {name}", ctx.now() + 60)

        def checks(wait, world=world, asked=asked):
            asked.append(wait["input"]["name"])
            return whyflow.Reconciled(asked[-1] in world.acts)

        run = trial.run(
            bench.folder / "parent.yaml", plugins=[world, Nodes(saga=saga)], person=Person(checks=checks)
        )

        assert run.status == "succeeded", (trial, run.failure)
        assert trial.engine.report(run.id, reveal=True)["output"] == [7, "whole"], trial
        assert sorted(name for name in world.acts if name != "start") == sorted(WRITES), trial
        runs = trial.engine.runs()
        states = [each["state"] for summary in runs for each in trial.engine.effects(summary["id"])]
        assert (len(runs), states) == (2, ["done"] * len(WRITES)), trial
        assert trial.engine.effect_with_key("once:1")["state"] == "done", trial
        if trial.where and "lost" in trial.where:
            assert not asked, trial
        places[(trial.where or "nowhere").split(" of ")[0]] += 1
        doubts += len(asked)

    assert (
        min(places[f"{when} {what}"] for when in ("before", "after") for what in ("a commit", "the work"))
        >= 10
    )
    assert places["at a commit whose reply was lost"] >= 10
    assert doubts >= 2 * len(WRITES)


def test_the_sweep_shows_up_a_write_that_bypasses_the_ledger(whyflow_kit):
    path = whyflow_kit.write("name: careless\nsteps: [{id: a, careless: 1}]")
    counts = set()
    for trial in whyflow_kit.crash_sweep():
        sent = []
        trial.run(path, plugins=[Nodes(careless=lambda value, ctx, sent=sent: sent.append(1))])
        counts.add(len(sent))
    assert counts == {1, 2}


def test_replaying_shows_up_code_that_is_not_safe_to_repeat(whyflow_kit):
    outside, inside = [], []

    def node(value, ctx):
        outside.append(1)
        return [ctx.remember(key, lambda: inside.append(1) or len(inside)) for key in "ab"]

    whyflow_kit.use(Nodes(node=node))
    whyflow_kit.replay_every_operation()
    assert whyflow_kit.run_node("node", None).output == [1, 2]
    assert (len(outside), len(inside)) == (3, 2)


def test_the_kits_person_decides_or_says_what_is_missing(whyflow_kit):
    assert whyflow_kit.run_node("ask", "How many?", person=Person(answers={"node": 3})).output == 3
    assert whyflow_kit.run_node("approval", "Go?", person=Person(rejects=["node"])).status == "rejected"
    with pytest.raises(AssertionError, match="an answer for node"):
        whyflow_kit.run_node("ask", "How many?", person=Person())
