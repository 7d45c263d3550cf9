"""Attempts, approvals, questions and sub-agents."""

import json
import threading

import pytest

from tests.plugins.agent.model_server import Say, call
from tests.plugins.agent.support import code, output
from whyflow import Failure, Refused

UPDATE = call("desk__update", id=1, state="closed")
GET = call("desk__get", id=1)
CHILD = """
name: notify
description: Tell the team.
inputs: {text: {type: string}}
steps:
  - {id: check, if: inputs.text == 'boom', fail: It went wrong}
output: told ${{ inputs.text }}
"""


def outage():
    return Failure("api_error", "It answered 503.", sent=True)


def test_three_failures_close_a_tool(rig, model):
    rig.desk.faults = [outage() for _ in range(9)]
    model.plays(call("desk__get"), GET, GET, "Sorry")
    run = rig.run(tools=["desk.get"])
    assert output(run) == "Sorry"
    assert len(rig.desk.calls) == 2
    assert ["no more calls" in each for each in model.seen[-1].results] == [False, True, True]
    calls = rig.calls(run)
    assert [(each["attempt"], each["sent"]) for each in calls] == [
        (1, False),
        (2, True),
        (3, True),
        (4, False),
    ]
    assert len({each["group"] for each in calls}) == 1


def test_a_success_ends_the_group(rig, model):
    model.plays(*[call("desk__get"), call("desk__get"), GET] * 2, "Done")
    run = rig.run(tools=["desk.get"])
    assert [each["attempt"] for each in rig.calls(run)] == [1, 2, 3] * 2
    assert len(rig.desk.calls) == 2


def test_a_passing_fault_costs_no_turn_and_keeps_the_idempotency_key(rig, model):
    rig.desk.faults = [Failure("timeout", "No answer.")]
    model.plays(call("desk__put", id=1), call("desk__put", id=1), "Done")
    output(rig.run(tools=["desk.put"], needs_approval=[]))
    assert model.seen[1].result == {"saved": True}
    assert rig.desk.keys[0] == rig.desk.keys[1] != rig.desk.keys[2]


def test_a_write_waits_for_approval_across_a_restart(rig, model):
    model.plays(GET, UPDATE, "Done")
    run = rig.run(tools=["desk.*"], approvers=["ada"])
    [wait] = run.waiting
    assert wait["details"] == {"tool": "desk.update", "arguments": {"id": 1, "state": "closed"}}
    assert len(rig.desk.calls) == 1
    rig.restart()
    with pytest.raises(Refused):
        rig.engine.approve(run.id, by="eve")
    assert output(rig.engine.approve(run.id, by="ada")) == "Done"
    assert [name for name, _ in rig.desk.calls] == ["desk.get", "desk.update"]
    assert [seen.turn for seen in model.seen] == [1, 2, 3]
    assert (rig.effects(run), rig.attempts(run)) == (["done"], ["succeeded"])


def test_each_write_has_its_own_approval_and_a_refusal_goes_back(rig, model):
    model.plays(Say(calls=[("desk__update", {"id": 1}), ("desk__put", {"id": 2})]), "Half done")
    run = rig.run(tools=["desk.*"])
    assert rig.engine.reject(run.id, comment="Not that one").status == "waiting"
    assert output(rig.engine.approve(run.id)) == "Half done"
    assert rig.desk.calls == [("desk.put", {"id": 2})]
    assert "Not that one" in model.seen[1].results[0]


def test_nobody_is_asked_about_a_call_that_cannot_be_sent(rig, model):
    model.plays(call("desk__update", id="x"), "Done")
    run = rig.run(tools=["desk.*"])
    assert (output(run), rig.effects(run)) == ("Done", [])


@pytest.mark.parametrize(
    ("patterns", "asked"),
    [([], []), (["desk.put"], ["put"]), (["desk.*"], ["update", "put"]), (["desk.get"], ["get"])],
)
def test_needs_approval(rig, model, patterns, asked):
    model.plays(GET, UPDATE, call("desk__put", id=1), "Done")
    run, seen = rig.run(tools=["desk.*"], needs_approval=patterns), []
    while run.waiting:
        seen.append(run.waiting[0]["details"]["tool"].removeprefix("desk."))
        run = rig.engine.approve(run.id)
    assert (seen, len(rig.desk.calls)) == (asked, 3)


def test_a_result_is_not_accepted_beside_a_call_that_failed(rig, model):
    both = Say(calls=[("submit_output", {"closed": True}), ("desk__update", {"id": 1})])
    model.plays(both, call("submit_output", closed=False))
    run = rig.run(tools=["desk.*"], output_schema={"type": "object"})
    assert output(rig.engine.reject(run.id)) == {"closed": False}
    model.plays(both)
    run = rig.run(tools=["desk.*"], output_schema={"type": "object"})
    assert output(rig.engine.approve(run.id)) == {"closed": True}
    assert len(rig.desk.calls) == 1


@pytest.mark.parametrize("reply", [call("submit_output", value=[1, 2]), "[1, 2]"])
def test_an_output_that_is_not_an_object(rig, model, reply):
    model.plays(reply)
    assert output(rig.run(output_schema={"type": "array", "items": {"type": "integer"}})) == [1, 2]


@pytest.mark.parametrize(("choice", "sends"), [("done", 1), ("resend", 2), ("fail", 1)])
def test_a_write_in_doubt_goes_to_a_person_and_not_to_the_model(rig, model, choice, sends):
    rig.desk.faults = [Failure("timeout", "No answer.")]
    model.plays(UPDATE, "Done")
    run = rig.run(tools=["desk.*"], needs_approval=[])
    assert (run.waiting[0]["kind"], len(model.seen)) == ("in_doubt", 1)
    run = rig.engine.resolve(run.id, choice=choice)
    assert rig.attempts(run) == ["effect_in_doubt" if choice == "fail" else "succeeded"]
    assert len(rig.desk.calls) == sends


def test_the_model_learns_that_a_write_with_a_bad_result_was_made(rig, model):
    rig.desk.faults = [Failure("response_invalid", "Not JSON.", done=True)]
    model.plays(UPDATE, "Done")
    output(rig.run(tools=["desk.*"], needs_approval=[]))
    assert "The write was made" in model.seen[1].results[0]
    assert len(rig.desk.calls) == 1


def test_an_oversized_result_is_withheld_rather_than_cut(rig, model):
    rig.desk.ticket = {"body": "x" * 2000}
    model.plays(GET, "Done")
    output(rig.run(tools=["desk.get"], max_result_size=1000))
    assert "too large" in model.seen[1].results[0]
    assert "xxx" not in model.seen[1].results[0]


def test_questions(rig, model):
    model.plays(call("ask_person", question="Which?"), call("ask_person", question="Sure?"), "Done")
    run = rig.run(ask=True)
    assert (run.waiting[0]["kind"], run.waiting[0]["title"]) == ("question", "Which?")
    assert rig.engine.answer(run.id, value="The red one").waiting[0]["title"] == "Sure?"
    assert output(rig.engine.reject(run.id)) == "Done"
    assert model.seen[2].results == ["The red one", "The person declined to answer."]


def test_it_may_not_ask_unless_allowed(rig, model):
    model.plays(call("ask_person", question="Which?"), "Done")
    assert output(rig.run(tools=["desk.get"])) == "Done"
    assert "no tool ask_person" in model.seen[1].results[0]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [(UPDATE, "approval_expired"), (call("ask_person", question="?"), "question_expired")],
)
def test_expiry_ends_the_step(rig, model, reply, expected):
    model.plays(reply)
    run = rig.run(tools=["desk.*"], ask=True, expires="1h")
    rig.clock.ahead += 3601
    assert rig.attempts(rig.engine.resume(run.id)) == [expected]
    assert rig.desk.calls == []


def test_a_sub_agent_is_an_approved_child_run(rig, model):
    (rig.folder / "child.yaml").write_text(CHILD)
    model.plays(call("notify"), call("notify", text="boom"), call("notify", text="all"), "Done")
    run = rig.run(agents=["child.yaml"])
    assert run.waiting[0]["details"] == {"tool": "notify", "arguments": {"text": "boom"}}
    assert output(rig.engine.approve(rig.engine.approve(run.id).id)) == "Done"
    not_sent, failed, told = model.seen[-1].results
    assert not_sent.startswith("Not sent")
    assert "It went wrong" in failed
    assert told == "told all"
    assert model.seen[0].tools["notify"]["required"] == ["text"]
    assert len(rig.engine.report(run.id)["children"]) == 2


def test_a_published_sub_agent(rig, model):
    (rig.folder / "child.yaml").write_text(CHILD)
    rig.engine.publish(rig.engine.load(rig.folder / "child.yaml"))
    model.plays(call("notify", text="all"), lambda seen: seen.results[0])
    assert output(rig.run(agents=[{"name": "notify"}], needs_approval=[])) == "told all"


def test_what_a_sub_agent_spends_counts_against_the_budget(rig, model):
    llm = {"prices": {"input": 1000, "output": 0}}
    rig.write("helper", llm=llm)
    model.plays(call("helper"), "From the helper", "Never asked")
    run = rig.run(llm=llm, agents=["helper.yaml"], needs_approval=[], budget_usd=0.15)
    assert code(run) == "budget_exceeded"
    assert rig.engine.report(run.id)["cost_usd"] == pytest.approx(0.2)


def test_an_http_toolkit(rig, model):
    tool = {
        "method": "POST",
        "path": "/chat/completions",
        "parameters": {"messages": {"type": "array", "in": "body"}},
    }
    api = {"type": "http", "base_url": model.url, "tools": {"relay": tool}}
    model.plays(call("api__relay", messages=[]), "relayed", lambda seen: json.dumps(seen.result["status"]))
    run = rig.run(connections={"api": api}, tools=["api.*"])
    assert output(rig.engine.approve(run.id)) == "200"
    assert [(each["method"], each["status"]) for each in rig.calls(run)] == [("POST", 200)]


def test_storage_grows_with_the_conversation_and_not_its_square(rig, model):
    rig.desk.ticket = {"body": "marker"}
    model.plays(*[GET] * 30, "Done")
    output(rig.run(tools=["desk.get"], max_turns=31))
    rig.restart()
    assert 30 <= rig.stored().count(b"marker") <= 30 * 6


def test_parallel_items_share_a_connection_and_nothing_else(rig, model):
    together = threading.Barrier(4)

    def reply(seen):
        together.wait(60)
        return seen.texts[0] if seen.results else GET

    model.plays(reply)
    loop = {"for_each": ["a", "b", "c", "d"], "parallel": 4}
    assert output(rig.run(prompt="${{ item }}", tools=["desk.get"], step=loop)) == ["a", "b", "c", "d"]
