"""An agent's calls count against the limits of their connections."""

import whyflow
from tests.plugins.agent.model_server import Status, call
from tests.plugins.agent.support import output

TOOLS = {"tools": ["desk.get", "desk.update"], "needs_approval": []}


def test_each_turn_of_the_model_waits_for_the_rate_within_one_attempt(rig, model):
    model.plays(call("desk__get", id=1), call("desk__get", id=2), "Done")
    run = rig.run(llm={"rate": "1/h"}, **TOOLS)
    assert (output(run), rig.attempts(run), len(model.seen)) == ("Done", ["succeeded"], 3)
    assert 7100 < rig.clock.ahead < 7400


def test_each_tool_call_waits_for_the_rate_of_its_own_connection(rig, model):
    model.plays(call("desk__update", id=1), call("desk__get", id=1), call("desk__update", id=2), "Done")
    run = rig.run(connections={"desk": {"type": "desk", "rate": "1/h", "at_once": 1}}, **TOOLS)
    assert (rig.attempts(run), len(rig.desk.calls), rig.effects(run)) == (["succeeded"], 3, ["done", "done"])
    assert 7100 < rig.clock.ahead < 7400


def test_a_tool_that_is_told_to_slow_down_is_tried_again_unknown_to_the_model(rig, model):
    model.plays(call("desk__get", id=1), "Done", call("desk__update", id=1), "Done")
    output(rig.run(**TOOLS))
    rig.desk.faults = [
        whyflow.Failure("rate_limited", "Too fast.", sent=True, too_fast=True) for _ in range(6)
    ]
    assert rig.effects(rig.run(**TOOLS)) == ["failed"] * 6 + ["done"]
    assert "Too fast" not in str(model.seen[-1].result)


def test_a_429_from_the_model_holds_back_another_process_too(rig, model):
    model.plays(Status(429, {"Retry-After": 40}), "Done")
    assert rig.run(step={"retry": {"attempts": 1}}).status == "failed"
    rig.restart()
    output(rig.run())
    assert rig.clock.ahead > 30
