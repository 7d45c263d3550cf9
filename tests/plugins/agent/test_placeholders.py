"""What the model sees of masked values, and where they may go."""

import json
import re

import pytest

from tests.plugins.agent.model_server import Say, Status, call
from tests.plugins.agent.support import EMAIL, PIN, output
from whyflow import Failure

GET = call("desk__get", id=1)
SECRET = "tok-very-private-99"


@pytest.fixture
def start(rig):
    rig.secrets(TOKEN=SECRET)
    rig.desk.ticket = {
        "id": 1,
        "email": EMAIL,
        "pin": PIN,
        "body": f"Write to {EMAIL}.",
        "card": {"last": "42"},
    }
    desk = {"type": "desk", "token": "${{ secrets.TOKEN }}", "mask": {"fields": ["email", "pin", "card"]}}
    connections = {"desk": desk, "other": {"type": "desk"}}
    defaults = {"connections": connections, "tools": ["desk.*", "other.*"], "needs_approval": []}
    return lambda **options: rig.run(**defaults | options)


def sent(model):
    return json.dumps([seen.body for seen in model.seen])


def test_read_edit_write_loses_nothing_across_a_restart(rig, model, start):
    model.plays(
        GET, lambda seen: call("desk__update", **seen.result, state="closed"), Status(500), GET, "Done"
    )
    run = start(needs_approval=["desk.update"])
    assert run.waiting[0]["details"]["arguments"]["pin"] == "***"
    rig.restart()
    assert output(rig.engine.approve(run.id)) == "Done"
    assert rig.desk.calls[1] == ("desk.update", rig.desk.ticket | {"state": "closed"})
    first, _, again = model.seen[-1].results
    assert first == again == model.seen[1].results[0]
    ticket = json.loads(first)
    assert re.fullmatch(r"\[hidden:[a-z]+\]", ticket["email"])
    assert ticket["body"] == f"Write to {ticket['email']}."
    for value in (EMAIL, f":{PIN}", '"last"'):
        assert value not in sent(model).replace("\\", "")
        assert value.encode() not in rig.stored()


def test_a_placeholder_goes_back_only_to_its_connection(rig, model, start):
    model.plays(GET, lambda seen: call("other__update", id=1, text=f"FYI {seen.result['email']}"), "Done")
    run = start()
    assert "may only be sent back" in model.seen[2].results[1]
    assert [name for name, _ in rig.desk.calls] == ["desk.get"]
    assert [each["sent"] for each in rig.calls(run)] == [True, False]


def test_a_value_that_two_connections_gave_may_go_to_either(rig, model, start):
    model.plays(
        GET, call("other__get", id=1), lambda seen: call("other__put", id=1, to=seen.result["email"]), "Done"
    )
    output(start())
    assert len(set(model.seen[2].results)) == 1
    assert rig.desk.calls[-1] == ("other.put", {"id": 1, "to": EMAIL})


def test_a_placeholder_is_not_given_to_a_sub_agent(rig, model, start):
    (rig.folder / "child.yaml").write_text(
        "{name: kid, inputs: {to: {type: string}}, steps: [{id: a, set: 1}]}"
    )
    model.plays(GET, lambda seen: call("kid", to=seen.result["email"]), "Done")
    run = start(agents=["child.yaml"])
    assert (output(run), rig.engine.report(run.id)["children"]) == ("Done", [])


def test_an_invented_placeholder_is_not_sent(rig, model, start):
    model.plays(GET, call("desk__update", id=1, email="[hidden:1]"), "Done")
    output(start())
    assert "stands for nothing" in model.seen[2].results[1]
    assert len(rig.desk.calls) == 1


def test_a_secret_is_neither_shown_nor_swapped_nor_overwritten(rig, model, start):
    rig.desk.ticket = {"id": 1, "hook": f"https://example.com/?t={SECRET}", "card": {"key": SECRET}}
    model.plays(GET, lambda seen: call("desk__update", **seen.result), "Done")
    output(start())
    assert model.seen[1].result == {"id": 1, "hook": "https://example.com/?t=***", "card": "***"}
    assert "stands for a secret" in model.seen[2].results[1]
    assert len(rig.desk.calls) == 1


def test_stars_that_hide_nothing_are_plain_text(rig, model, start):
    rig.desk.ticket = {"id": 1, "email": EMAIL, "body": "***bold***"}
    model.plays(GET, lambda seen: call("desk__update", **seen.result), "Done")
    output(start())
    assert rig.desk.calls[1] == ("desk.update", rig.desk.ticket)


def test_a_failure_is_masked_too(rig, model, start):
    detail = json.dumps({"pin": PIN, "email": EMAIL})
    rig.desk.faults = [
        Failure("api_rejected", f"{EMAIL} with {SECRET}", detail=detail, sent=True, retry="never")
    ]
    model.plays(GET, "Done")
    output(start())
    assert model.seen[1].result["error"] == "api_rejected"
    assert not re.search(f"{EMAIL}|{SECRET}|{PIN}", model.seen[1].results[0])


def test_later_steps_compute_with_the_true_output(rig, model, start):
    model.plays(GET, lambda seen: Say(calls=[("submit_output", {"to": seen.result["email"]})]))
    schema = {"type": "object", "properties": {"to": {"type": "string", "pattern": "@"}}}
    later = {
        "id": "mail",
        "tool": {"name": "other.put", "args": {"id": 1, "to": "${{ steps.work.output.to }}"}},
    }
    assert output(start(output_schema=schema, then=[later])) == {"to": "***"}
    assert rig.desk.calls[-1] == ("other.put", {"id": 1, "to": EMAIL})


def test_a_wholly_masked_step_can_still_read_its_tools(rig, model, start):
    rig.desk.ticket["subject"] = "Printer on fire"
    model.plays(GET, lambda seen: seen.result["subject"])
    run = start(step={"mask": True})
    assert model.seen[1].result["subject"] == "Printer on fire"
    assert output(run) == "***"
    assert b"Printer" not in rig.stored()
