"""The side doors: words that quote a call's body, and workflows and runs that span two projects."""

import json

import pytest

from tests.plugins.agent.model_server import ModelServer, Say, call
from tests.plugins.web.world import until

HELPER = """
name: helper
connections:
  llm: {type: openai, base_url: MODEL_URL/v1, model: tiny}
  billing:
    type: http
    base_url: BILLING_URL
    tools:
      refund: {method: POST, path: /refunds, parameters: {invoice: {type: string, in: body}}}
      erase: {method: DELETE, path: /refunds}
steps:
  - id: work
    agent: {connection: llm, prompt: Help., tools: [billing.*], needs_approval: []}
"""


@pytest.fixture(scope="module")
def tokens(world):
    return {role: world.token(f"data {role}", role, "data") for role in ("viewer", "admin")}


def test_an_agents_calls_show_their_bodies_to_admins_alone(world):
    model = ModelServer()
    try:
        model.plays(call("billing__refund", invoice="INV-private"), call("billing__erase"), Say("Done."))
        world.publish("helper", HELPER.replace("MODEL_URL", model.url))
        run = world.run("helper")
    finally:
        model.close()
    views = ("", "/why", "/effects", "/timeline", "/steps/work", f"/compare?other={run}")
    paths = [*(f"runs/{run}{view}" for view in views), "calls", f"calls/{run}-1", f"calls/{run}-2"]
    # What the model sent, what the service answered, and its page for a method that it lacks.
    bodies = ["INV-private", "9007199254740993123", "DOCTYPE"]
    for role, expected in (("admin", bodies), ("publisher", [])):
        seen = json.dumps([world.get(role, path) for path in paths])
        assert [body for body in bodies if body in seen] == expected
    effects = world.get("operator", f"runs/{run}/effects")["effects"]
    assert [each["text"] for each in effects] == [
        "The write of work to billing was made.",
        "The write of work to billing failed.",
    ]
    assert world.get("viewer", f"runs/{run}/effects")["effects"][0]["entry"] is None


def test_a_workflow_that_moved_leaves_its_old_versions_behind(world, tokens):
    source = "name: moved\nproject: %s\nsteps: [{id: a, set: 1}]"
    for project in ("shop", "data"):
        world.publish("moved", source % project)
    assert [each["version"] for each in world.get(tokens["admin"], "workflows/moved/versions")] == [2]
    for method, path, body in [
        ("GET", "versions/1", None),
        ("GET", "diff?a=1&b=2", None),
        ("POST", "runs", {"version": 1}),
        ("POST", "publish", {"version": 1}),
    ]:
        assert world.ask(tokens["admin"], method, f"workflows/moved/{path}", body).status_code == 404
    assert world.engine.runs(workflow="moved") == []


def test_running_a_draft_does_not_hand_the_live_workflow_to_its_project(world, tokens):
    world.publish("drafted", "name: drafted\nproject: shop\nsteps: [{id: a, set: 1}]")
    (path := world.folder / "drafted.yaml").write_text(path.read_text().replace("shop", "data"))
    world.engine.run(world.engine.load(path))
    assert world.ask(tokens["admin"], "GET", "workflows/drafted").status_code == 404
    assert world.get("viewer", "workflows/drafted")["project"] == "shop"


def test_a_viewer_is_not_told_the_steps_of_a_foreign_child(world, tokens):
    run = world.run("nightly", invoice="INV-LARGE")
    seen = world.get(tokens["viewer"], f"runs/{run}")
    assert seen["why"] == "A child run needs a person."
    assert "review" not in json.dumps(seen)


def test_nothing_tells_of_a_foreign_parent(world):
    shop = world.token("shop admin", "admin", "shop")
    parent = world.run("nightly", invoice="INV-1")
    [child] = world.engine.get(parent).summary["children"]
    assert world.get(shop, f"runs/{child}")["parent_step"] is None
    refused = world.ask(shop, "DELETE", f"runs/{child}")
    assert refused.status_code == 409 and parent not in refused.text


def test_a_foreign_childs_failure_stays_withheld_once_it_is_deleted(world, tokens):
    world.publish(
        "lenient",
        "name: lenient\nproject: data\nsteps:\n"
        "  - {id: a, on_error: continue, workflow: {name: refund, inputs: {invoice: INV-GUEST}}}\n"
        "  - {id: b, fail: Stop}",
    )
    first = world.run("lenient")
    second = world.engine.retry(first).id
    world.engine.delete_run(first)
    assert "no email" in json.dumps(world.get("admin", f"runs/{second}"))
    assert "no email" not in json.dumps(world.get(tokens["admin"], f"runs/{second}"))


def test_a_write_that_a_foreign_child_left_in_doubt_is_out_of_reach(world, tokens):
    world.publish(
        "slow",
        "name: slow\nproject: shop\nsteps:\n"
        "  - {id: send, bash: sleep 600, timeout: 1s, on_error: continue}\n"
        "  - {id: gate, approval: Go on}",
    )
    world.publish("outer", "name: outer\nproject: data\nsteps: [{id: a, workflow: {name: slow}}]")
    run = world.run("outer")
    [child] = until(lambda: world.engine.get(run).summary["children"])
    body = {"entry": "send", "choice": "done"}
    assert world.ask(tokens["admin"], "POST", f"runs/{run}/resolve", body).status_code == 403
    assert world.engine.effects(child)[0]["state"] == "in_doubt"
