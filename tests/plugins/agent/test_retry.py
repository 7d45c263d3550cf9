"""A retry of the run goes on with the conversation where that is safe, and its plan says so."""

import json

import pytest

from tests.core.engine.bench import Nodes
from tests.plugins.agent.model_server import Say, Status, call
from tests.plugins.agent.support import EMAIL, PIN, code, output
from whyflow import Engine, Failure, Refused

GET, UPDATE, PUT = call("desk__get", id=1), call("desk__update", id=1), call("desk__put", id=1)
DOWN = Status(402)
FREE = {"tools": ["desk.*"], "needs_approval": []}


def turns(model):
    return [seen.turn for seen in model.seen]


def made(rig):
    return [name.removeprefix("desk.") for name, _ in rig.desk.calls]


def test_no_turn_or_write_is_repeated_through_several_retries(rig, model):
    rig.desk.faults = [Failure("timeout", "No answer.")]
    model.plays(PUT, DOWN, DOWN, UPDATE, DOWN, "Done")
    run = rig.run(**FREE, llm={"prices": {"input": 1e4, "output": 0}})
    for kept in (2, 2, 4):
        assert code(run) == "llm_quota_exhausted"
        plan = rig.engine.retry_plan(run.id)
        assert (plan["checkpoints"], plan["resends"]) == ({"work": kept}, [])
        run = rig.engine.retry(run.id)
    assert (output(run), turns(model), made(rig)) == ("Done", [1, 2, 2, 2, 3, 3], ["put", "put", "update"])
    conversation = rig.engine.conversation(run.id, "work")
    assert [each["role"] for each in conversation["messages"]].count("assistant") == 3
    assert conversation["cost_usd"] == 1


def test_the_writes_of_a_sibling_retry_still_need_consent(rig, model):
    model.plays(GET, DOWN, UPDATE, "Done")
    run = rig.run(**FREE)
    again = rig.engine.retry(run.id)
    assert sum(f"did in run {run.id}" in each["text"] for each in rig.engine.timeline(again.id)) == 1
    assert rig.engine.retry_plan(run.id)["resends"] == ["work"]


def test_masked_values_are_swapped_back_and_stay_sealed(rig, model):
    rig.desk.ticket = {"id": 1, "email": EMAIL, "pin": PIN}
    model.plays(GET, DOWN, DOWN, lambda seen: call("desk__update", **seen.result), "Done")
    run = rig.run(**FREE, connections={"desk": {"type": "desk", "mask": {"fields": ["email", "pin"]}}})
    for _ in range(2):
        rig.restart()
        run = rig.engine.retry(run.id)
    assert (output(run), rig.desk.calls[1:]) == ("Done", [("desk.update", rig.desk.ticket)])
    assert EMAIL.encode() not in rig.stored()
    assert f": {PIN}".encode() not in rig.stored().replace(b'":', b": ")
    assert EMAIL not in json.dumps([seen.body for seen in model.seen])


def test_a_call_that_had_not_finished_is_approved_again(rig, model):
    model.plays(Say(calls=[*UPDATE.calls, *PUT.calls]), "Done")
    run = rig.engine.approve(rig.run(tools=["desk.*"]).id)
    rig.engine.cancel(run.id)
    again = rig.engine.retry(run.id)
    assert again.waiting[0]["details"]["tool"] == "desk.put"
    assert (output(rig.engine.approve(again.id)), made(rig)) == ("Done", ["update", "put"])
    assert turns(model) == [1, 2]


def test_a_write_in_doubt_needs_consent_and_keeps_its_key(rig, model):
    rig.desk.faults = [Failure("timeout", "No answer.")]
    model.plays(UPDATE, "Done")
    run = rig.run(**FREE)
    rig.engine.cancel(run.id)
    with pytest.raises(Refused, match="in doubt"):
        rig.engine.retry(run.id)
    assert output(rig.engine.retry(run.id, consent=True)) == "Done"
    assert (turns(model), len(set(rig.desk.keys))) == ([1, 2], 1)


def test_items_and_sub_agents_go_on_too(rig, model):
    rig.write("helper", **FREE)
    model.plays(call("helper"), UPDATE, "Helped", "First", call("helper"), PUT, "Helped", DOWN, "Second")
    run = rig.run(agents=["helper.yaml"], needs_approval=[], step={"for_each": [1, 2]})
    assert rig.engine.retry_plan(run.id)["checkpoints"] == {"work": 2}
    assert (output(rig.engine.retry(run.id)), made(rig)) == (["First", "Second"], ["update", "put"])


def test_a_sub_agent_that_failed_after_a_write_is_not_called_again(rig, model):
    rig.write("helper", **FREE)
    model.plays(call("helper"), UPDATE, DOWN, call("helper"), "Done")
    assert (output(rig.run(agents=["helper.yaml"], needs_approval=[])), made(rig)) == ("Done", ["update"])
    failed, refused = model.seen[-1].results
    assert "had sent writes" in failed and refused.startswith("Not sent. The same call has failed before.")


def test_an_agent_in_a_child_run_goes_on(rig, model):
    rig.write("inner", **FREE)
    model.plays(UPDATE, DOWN, "Done")
    run = rig.run(top={"steps": [{"id": "work", "workflow": {"file": "inner.yaml"}}]})
    assert (output(rig.engine.retry(run.id)), made(rig)) == ("Done", ["update"])


@pytest.mark.parametrize(
    ("ending", "before", "edit", "start"),
    [
        (call("give_up", reason="No."), {}, {}, None),
        (GET, {"max_turns": 2}, {}, None),
        (DOWN, {}, {}, "work"),
        (DOWN, {}, {"prompt": "Do something else."}, None),
        (DOWN, {}, {"llm": {"model": "other"}}, None),
        (DOWN, {"prompt": "Help with ${{ run.id }}."}, {}, None),
    ],
)
def test_when_it_starts_over(rig, model, ending, before, edit, start):
    model.plays(UPDATE, ending, "Done")
    run = rig.run(**FREE, **before)
    rig.write(**FREE, **before, **edit)
    plan = rig.engine.retry_plan(run.id, start, "latest")
    assert (plan["checkpoints"], plan["resends"]) == ({}, ["work"])
    assert output(rig.engine.retry(run.id, start, "latest", consent=True)) == "Done"
    assert turns(model) == [1, 2, 1]


def test_a_dead_end_drops_what_an_earlier_retry_kept(rig, model):
    model.plays(GET, DOWN, call("give_up", reason="No."), "Done")
    run = rig.engine.retry(rig.run(**FREE).id)
    assert code(run) == "goal_not_met"
    assert (output(rig.engine.retry(run.id)), turns(model)) == ("Done", [1, 2, 2, 1])


def test_checkpoints_are_not_given_to_a_node_type_that_has_changed(rig):
    def work(config, ctx):
        ctx.remember("one", lambda: 1, checkpoint=True)
        return ctx.remember("two", lambda: 1 / config["ok"], checkpoint=True)

    path = rig.write(top={"steps": [{"id": "work", "mine": {"ok": 0}}]})
    with Engine(rig.engine.home, plugins=[rig.desk, Nodes(mine=work)]) as engine:
        run = engine.run(engine.load(path))
    with Engine(
        rig.engine.home, plugins=[rig.desk, Nodes(options={"replay_version": 2}, mine=work)]
    ) as engine:
        assert "--from work" in engine.retry(run.id).failure["fix"]
